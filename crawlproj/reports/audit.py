"""What a report finds. Pages are named by their nodes in the graph."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from crawlproj.config.secrets import Secrets, query_secrets
from crawlproj.console import counted
from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from crawlproj.reports.checks import find
from crawlproj.reports.findings import Finding
from crawlproj.reports.graph import Graph
from crawlproj.reports.jobs import state_of
from crawlproj.reports.site import Site
from crawlproj.reports.verdicts import outcome
from crawlproj.store.reader import JobReader

_TOP = 100
_MOST_HOPS_LISTED = 25
_UNCHECKED = {
    Skip.NOFOLLOW: "only pages that say nofollow have them. -s ROBOTSTXT_OBEY=False checks them.",
    Skip.ROBOTS: "robots.txt forbids them.",
    Skip.DEPTH: "they lie beyond DEPTH_LIMIT.",
    Skip.MAX_PER_HOST: "they lie beyond -a max_per_host.",
    Skip.MAX_PER_LEVEL: "they lie beyond -a max_per_level.",
    Skip.TRAP: "they were cut as a trap. -a traps=no checks them.",
}


@dataclass(slots=True)
class Chain:
    """Redirects that follow one another."""

    nodes: list[int]
    """The redirects in turn, or the first of very many."""
    hops: int
    target: str
    """Where it ends; for a loop, the URL that comes round again."""
    end: int | None
    """The target's node, if that was fetched and is no redirect."""
    loop: bool


class Audit:
    """Everything that a report tells of one job."""

    def __init__(self, reader: JobReader) -> None:
        job = self.job = reader.job
        self.state = state_of(reader)
        self.traps = reader.traps()
        self.skipped = {
            str(reason): number for reason in SKIPS if (number := job[f"skipped:{reason}"])
        }
        graph = self.graph = Graph(reader)
        site = self.site = Site(reader, graph)
        self.verdicts = site.verdicts
        self.findings = find(site)
        self.seed = job.identity.get("seed", "")
        self._hide_secrets()
        self.ignored = 0
        """How many findings `--ignore` has taken out."""
        self.root = root_of(job.identity.get("base_url") or self.seed)
        pages = self.pages = graph.pages
        self.recorded = [n for n, page in enumerate(pages) if page.recorded and not page.is_outside]
        """The site's own URLs that were asked for."""
        outside = (node for node, page in enumerate(pages) if page.is_outside)
        self.outside = sum(len(graph.linking_directly(node)) > 0 for node in outside)
        """How many addresses on other sites the site links to."""
        good = [node for node in self.recorded if pages[node].is_good and node not in site.aliases]
        html = [node for node in good if pages[node].is_html]

        self.chains = sorted(self._chains(), key=lambda chain: (not chain.loop, -chain.hops))
        self.duplicate_titles = _groups((pages[node].title, node) for node in html)
        self.duplicate_content = _groups((pages[n].duplicate_of or pages[n].url, n) for n in good)
        self.inlinks, self.orphans = site.inlinks, site.orphans
        self.change_counts = Counter(page.change for page in pages if page.change)
        self.changes = {
            kind: [node for node in self.recorded if pages[node].change == kind]
            for kind in ("gone", "changed", "new")
        }
        timed = (node for node in self.recorded if pages[node].elapsed is not None)
        self.slowest = heapq.nlargest(_TOP, timed, key=lambda node: pages[node].elapsed or 0)
        self.ranks: list[float] = graph.ranks.round(4).tolist()
        self.central = heapq.nlargest(_TOP, html, key=self.ranks.__getitem__)

    def _hide_secrets(self) -> None:
        """Reports end up in build logs and repositories, where a key in the seed must not."""
        secrets = Secrets()
        secrets.add(query_secrets(self.seed))
        if not secrets:
            return
        hide = secrets.hide
        self.seed = hide(self.seed)
        for page in self.graph.pages:
            page.url, page.location = hide(page.url), page.location and hide(page.location)
        self.verdicts.by_url = {hide(url): node for url, node in self.verdicts.by_url.items()}
        for finding in self.findings:
            finding.target, finding.detail = hide(finding.target), hide(finding.detail)
            finding.faults = [
                fault._replace(
                    target=finding.target, detail=finding.detail, through=hide(fault.through)
                )
                for fault in finding.faults
            ]

    def found_by(self, check: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.check.name == check]

    @property
    def unchecked(self) -> list[str]:
        """A sentence for each kind of link that may be broken without the report's knowing."""
        job = self.job
        sentences = [
            f"{counted(number, 'link')} went unchecked: {why}"
            for reason, why in _UNCHECKED.items()
            if (number := job[f"skipped:{reason}"])
        ]
        if queued := job["queued"]:
            sentences.append(
                f"{counted(queued, 'link')} went unchecked: the crawl has not got so far."
            )
        if job[f"skipped:{Skip.SCOPE}"] and "external" not in job.identity:
            sentences.append("Links to other sites were not checked: that takes -a external=yes.")
        if "assets" not in job.identity:
            sentences.append(
                "Images and documents were not checked: that takes a crawl with -a assets=yes."
            )
        return sentences

    def ending(self, chain: Chain) -> str:
        if chain.end is not None and self.pages[chain.end].recorded:
            return outcome(self.pages[chain.end])
        return self.verdicts.broken.get(self.graph.end(chain.nodes[0]), "Not fetched")

    def _chains(self) -> Iterable[Chain]:
        """One from each redirect that no other leads to, and one for each loop without such."""
        graph, pages = self.graph, self.pages
        targets = set(graph.next.values())
        heads = [node for node in self.recorded if pages[node].location and node not in targets]
        loops = {node for node in graph.loops if not pages[node].is_outside}
        for head in heads + sorted(loops - set(map(graph.end, heads))):
            last, hops = graph.ends.get(head, (head, 0))
            nodes, node = [head], graph.next.get(head)
            while node is not None and pages[node].location and node not in nodes:
                if len(nodes) == _MOST_HOPS_LISTED:
                    break
                nodes.append(node)
                node = graph.next.get(node)
            if last in graph.loops:
                yield Chain(nodes, len(nodes), str(pages[nodes[-1]].location), None, loop=True)
            elif location := pages[last].location:
                yield Chain(nodes, hops + 1, location, None, loop=False)
            else:
                yield Chain(nodes, hops, pages[last].url, last, loop=False)


def root_of(seed: str) -> str | None:
    """The URL of the site's top folder, if the crawl has one seed."""
    return seed.partition("?")[0].rpartition("/")[0] + "/" if "://" in seed else None


def _groups(keyed: Iterable[tuple[str | None, int]]) -> list[list[int]]:
    """The nodes that share a key, largest group first."""
    groups = defaultdict(list)
    for key, node in keyed:
        if key:
            groups[key].append(node)
    return sorted((nodes for nodes in groups.values() if len(nodes) > 1), key=len, reverse=True)
