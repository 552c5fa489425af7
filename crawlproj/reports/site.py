"""The crawled site as the checks see it: its pages, their facts, and where each link stands."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from crawlproj.content.facts import LINK, LOADED, NOTE, RELATED, Facts, Mention, PageFacts
from crawlproj.frontier.robots import Robots
from crawlproj.reports.graph import NOWHERE, Graph
from crawlproj.reports.jobs import Memo
from crawlproj.reports.verdicts import Verdicts
from crawlproj.store.reader import JobReader
from crawlproj.urls import LinkResolver, clean_path, host_of, origin_of, parse, path_of, resolve

_SEARCH_ENGINE = "Googlebot"
# A plain relative path is always valid, and only the graph can say more of it.
_MAY_BE_WRONG = re.compile(r"[#:\\]|//").search


class Link(NamedTuple):
    """One reference of one page."""

    page: int
    written: str
    line: int
    text: str
    role: str
    url: str | None
    """None unless it is a valid http or https address."""
    target: int


class Translations(NamedTuple):
    """What a page's hreflang links name."""

    pages: set[int]
    hosts: dict[str, set[str]]
    """By each path that they name."""


class Site:
    """Pages are named by their nodes. Only a crawl with `-a audit=yes` has facts and lines."""

    def __init__(self, reader: JobReader, graph: Graph) -> None:
        self._reader, self.graph, self.pages = reader, graph, graph.pages
        self.has_facts = "audit" in reader.job.identity
        self.verdicts = Verdicts(graph, in_folder="base_url" in reader.job.identity)
        self._resolver = LinkResolver()
        self._rooted: defaultdict[tuple[str, str], dict[str, str | None]] = defaultdict(dict)
        self._node_of = Memo(graph.node_of, spare=len(self.pages))
        self.aliases = self._aliases() if self.has_facts else {}
        """For each second spelling of a page, such as /index.html beside /, the first."""
        self.facts: dict[int, Facts] = {}
        # Each version of a page is asked about by all the others.
        self.translations = lru_cache(maxsize=1024)(self._read_translations)
        self.invalid_links: list[Link] = []
        self.insecure_loads: list[Link] = []
        """What https pages load over http."""
        # One string for a page takes a tenth of the memory of a set.
        anchors: dict[int, str] = {}
        fragments: defaultdict[int, set[str]] = defaultdict(set)
        self._bases: dict[int, tuple[str, str]] = {}
        for node, page in self._unpacked(range(len(self.pages))):
            self.facts[node], anchors[node] = page.facts, "\0".join(page.anchors)
            self._bases[node] = page.base, page.codec
            secure = self.pages[node].url.startswith("https:")
            mentions = [
                mention
                for mention in page.references
                if _MAY_BE_WRONG(mention[0]) or mention[3] == LOADED
            ]
            for reference, url in zip(mentions, self._resolved(page, mentions), strict=True):
                written, _, _, role = reference
                if url is None:
                    if role != RELATED and _leads_nowhere(written):
                        self.invalid_links.append(Link(node, *reference, url, NOWHERE))
                elif role == LINK:
                    if "#" in written:
                        fragments[self._node_of[url]].add(written.partition("#")[2])
                elif secure and role == LOADED and url.startswith("http:"):
                    self.insecure_loads.append(Link(node, *reference, url, NOWHERE))
        fragments.pop(NOWHERE, None)
        # Many redirects may lead to one page with many anchors.
        self._anchor_set = lru_cache(maxsize=16)(lambda node: set(anchors[node].split("\0")))
        self.missing_fragments = {
            node: missing
            for node in sorted(fragments, key=self.page_at)
            if (missing := self._missing(node, fragments[node]))
        }
        """By the node that is linked to, which may be a redirect."""

    def _unpacked(self, nodes: Container[int]) -> Iterator[tuple[int, PageFacts]]:
        for node, packed in self._reader.notes(NOTE) if self.has_facts else ():
            if node in nodes and node not in self.aliases:
                yield node, PageFacts.unpacked(packed)

    def _resolved(self, page: PageFacts, mentions: list[Mention]) -> list[str | None]:
        # Without their fragments, most addresses are ones that have been resolved before.
        addresses = [mention[0].partition("#")[0] or "#" for mention in mentions]
        origin, codec = origin_of(page.base), page.codec
        # The resolver remembers for one folder, but a path from the root holds for the whole site.
        rooted = self._rooted[origin, codec]
        unknown = [address for address in addresses if address not in rooted]
        urls = dict(
            zip(unknown, self._resolver.resolve_each(unknown, page.base, codec), strict=True)
        )
        rooted.update(
            pair for pair in urls.items() if pair[0].startswith(("/", "https://", "http://"))
        )
        return [urls[address] if address in urls else rooted[address] for address in addresses]

    def _aliases(self) -> dict[int, int]:
        spellings = defaultdict(list)
        for node, page in enumerate(self.pages):
            if page.is_html and page.is_good:
                spellings[clean_path(page.url), page.duplicate_of or page.url].append(node)
        aliases: dict[int, int] = {}
        for nodes in spellings.values():
            if len(nodes) > 1:
                nodes.sort(key=lambda node: self.pages[node].url)
                starts = [node for node in nodes if not self.pages[node].depth]
                usual = max(starts or nodes, key=lambda n: len(self.graph.linking_directly(n)))
                aliases |= {node: usual for node in nodes if node != usual}
        return aliases

    def _missing(self, node: int, fragments: set[str]) -> set[str]:
        # A page that only forwards to another usually hands the fragment on with a script.
        for _ in range(3):
            if self.graph.moves_fragment(node):
                return set()
            node = self.page_at(node)
            if node not in self.facts or self.facts[node].is_shell:
                return set()
            anchors = self._anchor_set(node)
            fragments = {each for each in fragments - anchors if is_missing(each, anchors)}
            if (refresh := self.facts[node].refresh) is None:
                break
            if (node := self.target(node, refresh)[1]) == NOWHERE:
                return set()
        return fragments

    def page_at(self, node: int) -> int:
        """The page that a visitor gets, after redirects and in its usual spelling."""
        end = self.graph.end(node)
        return self.aliases.get(end, end)

    def target(self, node: int, written: str) -> tuple[str | None, int]:
        """The URL and node of an address that the page wrote."""
        url = resolve(written, *self._bases[node])
        return url, NOWHERE if url is None else self._node_of[url]

    def _read_translations(self, node: int) -> Translations:
        named = [self.target(node, written) for _, written in self.facts[node].hreflangs]
        hosts: dict[str, set[str]] = {}
        for url, _ in named:
            if url:
                hosts.setdefault(clean_path(url), set()).add(host_of(url))
        return Translations({self.page_at(n) for _, n in named if n != NOWHERE}, hosts)

    def linking(self, node: int) -> list[int]:
        """The pages and sitemaps that link straight to it, each in one spelling."""
        sources: list[int] = self.graph.linking_directly(node).tolist()
        return [n for n in sources if n not in self.aliases] if self.aliases else sources

    def links_to(self, targets: Iterable[int]) -> Iterator[Link]:
        """Every link to those nodes. One of a sitemap, or of a page with no facts, has line 0."""
        wanted: defaultdict[int, set[int]] = defaultdict(set)
        for target in targets:
            for source in (*self.linking(target), *[target] * (target in self.facts)):
                wanted[source].add(target)
        for node, page in self._unpacked(wanted) if wanted else ():
            found, sought = set(), wanted[node]
            for reference, url in zip(
                page.references, self._resolved(page, page.references), strict=True
            ):
                if url and (target := self._node_of[url]) in sought:
                    found.add(target)
                    yield Link(node, *reference, url, target)
            sought -= found
        for node in sorted(wanted):
            for target in sorted(wanted[node] - {node}):
                url = self.pages[target].url
                yield Link(node, url, 0, "", "", url, target)

    @cached_property
    def documents(self) -> dict[int, Facts]:
        """The pages that visitors read, as opposed to frames, snippets and forwarding stubs."""
        return {
            node: facts
            for node, facts in self.facts.items()
            if not (facts.refresh or facts.is_frameset)
            and (facts.is_document or node in self.clicks)
        }

    @cached_property
    def indexable(self) -> dict[int, Facts]:
        """Those of them that a search engine would list."""
        return {
            node: facts
            for node, facts in self.documents.items()
            if not self.pages[node].noindex and not self.has_other_canonical(node)
            if not facts.says_not_found and self.is_open_to_search(node)
        }

    def has_other_canonical(self, node: int) -> bool:
        page = self.pages[node]
        # Only the paths are compared, since a preview of a site names the live site's pages.
        if not page.canonical or clean_path(page.canonical) == clean_path(page.url):
            return False
        canonical = self._node_of[page.canonical]
        return canonical == NOWHERE or self.page_at(canonical) != node

    def is_open_to_search(self, node: int) -> bool:
        url = self.pages[node].url
        return self._robots[origin_of(url)].allows(path_of(url))

    @cached_property
    def _robots(self) -> Memo[Robots]:
        return Memo(lambda origin: Robots.parse(self._reader.robots(origin), _SEARCH_ENGINE))

    @cached_property
    def _is_sitemap(self) -> NDArray[np.bool]:
        return np.array([page.is_sitemap for page in self.pages], bool)

    @cached_property
    def listed(self) -> dict[int, None]:
        """The URLs that sitemaps list."""
        if not self._is_sitemap.any():
            return {}
        return {
            node: None
            for node, page in enumerate(self.pages)
            if not page.is_sitemap and self._is_sitemap[self.graph.linking_directly(node)].any()
        }

    @cached_property
    def inlinks(self) -> list[int]:
        """How many pages link to each node, directly or through a redirect."""
        linking = map(self.graph.linking, range(len(self.pages)))
        if not self._is_sitemap.any():
            return list(map(len, linking))
        return [int(np.count_nonzero(~self._is_sitemap[sources])) for sources in linking]

    @cached_property
    def orphans(self) -> list[int]:
        """The pages that only a sitemap leads to."""
        linked = {usual for alias, usual in self.aliases.items() if self.inlinks[alias]}
        return [
            node
            for node in sorted(set(map(self.page_at, self.listed)) - linked)
            if (page := self.pages[node]).is_html and page.is_good
            if page.depth and not self.inlinks[node]
        ]

    @cached_property
    def clicks(self) -> dict[int, int]:
        """The fewest links from a start page. A record's depth counts sitemaps as links too."""
        clicks = self.graph.clicks()
        for alias, usual in self.aliases.items():
            if alias in clicks:
                clicks[usual] = min(clicks[alias], clicks.get(usual, clicks[alias]))
        return clicks


def _leads_nowhere(written: str) -> bool:
    """For an address that is not http or https. Most other schemes open an application."""
    url = parse(written, "https://host/")
    return url is None or url.protocol == "file:" or len(url.protocol) == len("C:")


def is_missing(fragment: str, anchors: set[str]) -> bool:
    """Whether a browser would find no place for it, though it is meant to name one."""
    parsed = parse(f"#{fragment}", "https://host/")
    name = parsed.hash[1:].partition(":~:")[0] if parsed else ""
    # Scripts read routes and parameters there.
    if name.lower() in ("", "top") or name[0] in "/!?" or "=" in name:
        return False
    return name not in anchors and unquote(name) not in anchors
