"""What a report finds. Pages are named by their nodes in the graph."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus

import numpy as np

from crawlproj.errors import Error
from crawlproj.reasons import SKIPS
from crawlproj.reports.graph import Graph, Page
from crawlproj.reports.jobs import state_of
from crawlproj.store.reader import JobReader

_TOP = 100
_MOST_HOPS_LISTED = 25
_ERRORS: dict[str, str] = {
    Error.DNS: "Host not found",
    Error.CONNECT: "No connection",
    Error.TLS: "TLS failed",
    Error.TIMEOUT: "Timed out",
    Error.TRUNCATED: "Cut off",
    Error.DECODING: "Damaged body",
    Error.TOO_MANY_REDIRECTS: "Too many redirects",
    Error.TOO_LARGE: "Too large",
    Error.PROXY: "Proxy failed",
    Error.RENDER: "Browser failed",
    Error.MEMORY: "Out of memory",
    Error.EXTRACTION: "Extraction failed",
    Error.CALLBACK: "Callback failed",
}
# A visitor's browser would not have had these.
_OUR_ERRORS = (
    Error.TOO_LARGE,
    Error.PROXY,
    Error.RENDER,
    Error.MEMORY,
    Error.EXTRACTION,
    Error.CALLBACK,
)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def outcome(page: Page) -> str:
    """Such as `404 Not Found` or `Timed out`."""
    if page.error and (page.status or 0) < 400:
        return _ERRORS.get(page.error, page.error)
    return f"{page.status} {_PHRASES.get(page.status or 0, '')}".rstrip()


@dataclass(slots=True)
class Chain:
    nodes: list[int]
    """The redirects in turn, or the first of very many."""
    hops: int
    target: str
    """Where it ends; for a loop, the URL that comes round again."""
    end: int | None
    """The target's node, if that was fetched and is no redirect."""
    loop: bool


class Audit:
    def __init__(self, reader: JobReader) -> None:
        job = self.job = reader.job
        self.state = state_of(reader)
        self.traps = reader.traps()
        self.skipped = {
            str(reason): number for reason in SKIPS if (number := job[f"skipped:{reason}"])
        }
        graph = self.graph = Graph(reader)
        pages = self.pages = graph.pages
        self.recorded = [node for node, page in enumerate(pages) if page.recorded]
        good = [node for node in self.recorded if pages[node].is_good]
        html = [node for node in good if pages[node].is_html]

        broken = [node for node in self.recorded if self._is_broken(node)]
        self.broken = sorted(broken, key=lambda node: -len(graph.linking(node)))
        self.unread = [node for node in self.recorded if pages[node].error in _OUR_ERRORS]
        self.chains = sorted(self._chains(), key=lambda chain: (not chain.loop, -chain.hops))
        self.duplicate_titles = _groups((pages[node].title, node) for node in html)
        self.duplicate_content = _groups((pages[n].duplicate_of or pages[n].url, n) for n in good)
        self.inlinks, listed = self._count_inlinks()
        self.has_sitemap = bool(listed)
        self.orphans = [n for n in html if n in listed and pages[n].depth and not self.inlinks[n]]
        self.change_counts = Counter(page.change for page in pages if page.change)
        self.changes = {
            kind: [node for node in self.recorded if pages[node].change == kind]
            for kind in ("gone", "changed", "new")
        }
        timed = (node for node in self.recorded if pages[node].elapsed is not None)
        self.slowest = heapq.nlargest(_TOP, timed, key=lambda node: pages[node].elapsed or 0)
        self.ranks: list[float] = graph.ranks.round(4).tolist()
        self.central = heapq.nlargest(_TOP, html, key=self.ranks.__getitem__)

    def problem(self, node: int) -> str:
        return "Redirect loop" if node in self.graph.loops else outcome(self.pages[node])

    def ending(self, chain: Chain) -> str:
        if chain.end is not None:
            return outcome(self.pages[chain.end])
        last = self.graph.end(chain.nodes[0])
        return self.problem(last) if self._is_broken(last) else "Not fetched"

    def _is_broken(self, node: int) -> bool:
        page = self.pages[node]
        if node in self.graph.next:
            return node in self.graph.loops
        return (page.status or 0) >= 400 or bool(page.error and page.error not in _OUR_ERRORS)

    def _chains(self) -> Iterable[Chain]:
        """One from each redirect that no other leads to, and one for each loop without such."""
        graph, pages = self.graph, self.pages
        targets = set(graph.next.values())
        heads = [node for node in self.recorded if pages[node].location and node not in targets]
        for head in heads + sorted(graph.loops - set(map(graph.end, heads))):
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

    def _count_inlinks(self) -> tuple[list[int], set[int]]:
        """How many pages link to each node, and the nodes that a sitemap lists."""
        is_sitemap = np.array([page.is_sitemap for page in self.pages], bool)
        any_sitemap = is_sitemap.any()
        counts, listed = [], set()
        for node in range(len(self.pages)):
            sources = self.graph.linking(node)
            listings = int(np.count_nonzero(is_sitemap[sources])) if any_sitemap else 0
            counts.append(len(sources) - listings)
            if listings:
                listed.add(node)
        return counts, listed


def _groups(keyed: Iterable[tuple[str | None, int]]) -> list[list[int]]:
    """The nodes that share a key, largest group first."""
    groups = defaultdict(list)
    for key, node in keyed:
        if key:
            groups[key].append(node)
    return sorted((nodes for nodes in groups.values() if len(nodes) > 1), key=len, reverse=True)
