"""The crawl as a graph: a node for each visit, with its links and where it redirects."""

import sys
from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np
import orjson
from numpy.typing import NDArray

from crawlproj.frontier import pagerank
from crawlproj.model import OUTSIDE_NOTE, Kind, Route, fingerprint_of
from crawlproj.reports.jobs import Memo, Record, has_own_requests, is_good, visits
from crawlproj.reports.output import shortened
from crawlproj.store import queries
from crawlproj.store.reader import JobReader
from crawlproj.store.urls import halves, unpack_keys
from crawlproj.urls import fingerprint

Nodes = NDArray[np.int32]
NOWHERE = -1
_KEYS_AT_ONCE = 250_000


@dataclass(slots=True)
class Page:
    """The part of a record that a report needs."""

    url: str
    depth: int
    recorded: bool = False
    is_sitemap: bool = False
    is_html: bool = False
    is_outside: bool = False
    """It is on another site, and was only asked whether it exists."""
    is_speculative: bool = False
    """Its address was first read out of a script."""
    offline: bool = False
    skipped: str | None = None
    status: int | None = None
    error: str | None = None
    location: str | None = None
    title: str | None = None
    elapsed: float | None = None
    size: int | None = None
    fetched_at: str | None = None
    duplicate_of: str | None = None
    change: str | None = None
    content_type: str | None = None
    description: str | None = None
    canonical: str | None = None
    lang: str | None = None
    noindex: bool = False
    moves_fragment: bool = False
    """It redirects to a fragment of its own choice."""

    @property
    def is_good(self) -> bool:
        return 200 <= (self.status or 0) < 300 and not self.error

    def take(self, record: Record) -> None:
        get = record.get
        self.recorded, self.is_html = True, get("links") is not None and not self.is_sitemap
        self.status, self.error, self.location = get("status"), get("error"), get("location")
        self.elapsed, self.size, self.fetched_at = get("elapsed"), get("size"), get("fetched_at")
        self.duplicate_of, self.change = get("duplicate_of"), get("change")
        self.title, self.description = _text(get("title")), _text(get("description"))
        self.content_type, self.lang = _shared(get("content_type")), _shared(_text(get("lang")))
        self.canonical, self.noindex = get("canonical"), bool(get("noindex"))


def _text(value: object) -> str | None:
    # A field of the user's may have put a list there.
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return shortened(text, 500) or None


def _shared(text: str | None) -> str | None:
    return text and sys.intern(text)


class Graph:
    """The visits in their order, then the URLs without a visit that a report speaks of."""

    def __init__(self, reader: JobReader) -> None:
        self.pages: list[Page] = []
        self._by_url: dict[str, int] = {}
        self._by_key: dict[int, int] = {}
        self._outside: dict[str, int] = {}
        for node, visit in enumerate(queries.visited(reader.db, reader.job)):
            self.pages.append(Page(visit.url, visit.depth))
            self._by_key[visit.key] = node
            if visit.start is not None and (visit.url not in self._by_url or _came_back(visit)):
                self._by_url[visit.url] = node
        self._has_outside = "external" in reader.job.identity
        for node, answer in reader.notes(OUTSIDE_NOTE) if self._has_outside else ():
            page = self.pages[node]
            page.take(answer)
            page.is_outside, page.offline = True, answer["offline"]
            self._outside[page.url] = node
        self._visits = len(self.pages)
        if reader.job.identity.keys() & {"audit", "external"}:
            for key, url, depth, reason, is_outside in queries.unvisited(reader.db):
                self._by_key[key] = len(self.pages)
                self.pages.append(Page(url, depth, is_outside=bool(is_outside), skipped=reason))
        self._sources, self._starts = self._read_links(reader)
        self.next = self._redirects()
        """For each redirect whose target was fetched, that target."""
        self.ends, self.loops = _ends(self.next)
        """Where each of those comes to rest and after how many hops. A loop is named by a node."""
        self.redirected_from: defaultdict[int, list[int]] = defaultdict(list)
        for node in self.next:
            if self.end(node) != node:
                self.redirected_from[self.end(node)].append(node)
        self.ranks = self._rank(reader)

    def node_of(self, url: str) -> int:
        node = self._by_url.get(url)
        if node is None:
            node = self._by_key.get(halves(fingerprint(url))[0], self._outside.get(url))
        if node is None and self._has_outside:
            node = self._by_key.get(halves(fingerprint_of(url, Route(Kind.OUTSIDE)))[0])
        return NOWHERE if node is None else node

    def end(self, node: int) -> int:
        return self.ends[node][0] if node in self.ends else node

    def linking_directly(self, node: int) -> Nodes:
        return self._sources[self._starts[node] : self._starts[node + 1]]

    def linking(self, node: int) -> Nodes:
        """The other pages and sitemaps that link to it, or to a URL that redirects to it."""
        if node not in self.redirected_from:
            return self.linking_directly(node)
        ways = [node, *self.redirected_from[node]]
        sources = np.unique(np.concatenate([self.linking_directly(way) for way in ways]))
        return sources[sources != node]

    def moves_fragment(self, node: int) -> bool:
        """Whether a redirect on the way from it puts a fragment in place of the link's own."""
        for _ in range(self.ends.get(node, (node, 0))[1]):
            if self.pages[node].moves_fragment:
                return True
            node = self.next[node]
        return False

    def clicks(self) -> dict[int, int]:
        """The fewest links from a start page to each node. Unlike depth, it ignores sitemaps."""
        pages = self.pages
        order = np.argsort(self._sources, kind="stable")
        nodes = np.arange(len(pages) + 1, dtype=np.int32)
        targets = np.repeat(nodes[:-1], np.diff(self._starts))[order]
        firsts = np.searchsorted(self._sources[order], nodes).tolist()
        clicks: dict[int, int] = {}
        level = {
            node
            for node, page in enumerate(pages)
            if page.recorded and not (page.depth or page.is_outside)
        }
        for number in count():
            level = {way for node in level for way in (node, self.end(node)) if way not in clicks}
            if not level:
                break
            clicks |= dict.fromkeys(level, number)
            sources, level = [node for node in level if pages[node].is_html], set()
            for node in sources:
                level.update(targets[firsts[node] : firsts[node + 1]].tolist())
        return clicks

    def _read_links(self, reader: JobReader) -> tuple[Nodes, list[int]]:
        """Every link's source, in the order of the targets, and where each target's begin."""
        node_of = Memo(self.node_of, spare=len(self.pages)).__getitem__
        own_requests = has_own_requests(reader)
        targets, degrees = array("i"), array("i")
        packs = queries.packed_links(reader.db, reader.job)
        for node, ((_, record), packed) in enumerate(zip(visits(reader), packs, strict=True)):
            page = self.pages[node]
            notes = orjson.loads(packed.notes or "{}")
            page.is_sitemap = (record is None and not page.is_outside) or "listed" in notes
            page.moves_fragment = "fragment" in notes
            page.is_speculative = "was_speculative" in notes
            found: set[int] = set()
            if record:
                page.take(record)
            if is_good(record) if record else page.is_sitemap:
                # The record has the links that were not followed; only the keys have assets.
                found.update(map(node_of, (record and record.get("links")) or ()))
                found.update(map(node_of, notes.get("related", ())))
                keys = packed.beside + (packed.credited if own_requests or not record else b"")
                if keys:
                    found.update(self._by_key.get(key, NOWHERE) for key in unpack_keys(keys))
                found -= {node, NOWHERE}
            targets.fromlist(list(found))
            degrees.append(len(found))
        pairs = np.array(targets, np.int64)
        del targets
        pairs <<= 32
        pairs |= np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
        pairs.sort()
        starts = np.searchsorted(pairs, np.arange(len(self.pages) + 1, dtype=np.int64) << 32)
        return pairs.astype(np.int32), starts.tolist()

    def _redirects(self) -> dict[int, int]:
        targets = {}
        for node, page in enumerate(self.pages):
            target = self.node_of(page.location) if page.location else NOWHERE
            # One that seems to lead to itself, yet has no error, awaits its other spelling.
            if target != NOWHERE and (target != node or page.error):
                targets[node] = target
        return targets

    def _rank(self, reader: JobReader) -> NDArray[np.float64]:
        """PageRank over the links that give credit, scaled to a mean of 1."""
        size = self._visits
        if not size:
            return np.zeros(len(self.pages))
        keys = np.fromiter(self._by_key, np.int64)
        nodes = np.fromiter(self._by_key.values(), np.int32)
        keys, nodes = keys[nodes < size], nodes[nodes < size]
        order = np.argsort(keys)
        keys, nodes = keys[order], nodes[order]
        degrees: list[NDArray[np.intp]] = []
        targets: list[Nodes] = []
        batch, lengths = bytearray(), []
        packs = queries.packed_links(reader.db, reader.job)
        for node, (page, packed) in enumerate(zip(self.pages[:size], packs, strict=True)):
            credited = packed.beside if page.location else packed.credited
            batch += b"" if page.is_sitemap else credited
            lengths.append(0 if page.is_sitemap else len(credited) // 8)
            if len(batch) >= 8 * _KEYS_AT_ONCE or node == size - 1:
                wanted = np.frombuffer(bytes(batch), "<i8")
                places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
                fetched = keys[places] == wanted
                owners = np.repeat(np.arange(len(lengths)), lengths)
                degrees.append(np.bincount(owners[fetched], minlength=len(lengths)))
                targets.append(nodes[places[fetched]])
                batch, lengths = bytearray(), []
        edges = np.concatenate(targets)
        del targets
        ranks = np.ones(size)
        for _ in pagerank.iterate(
            ranks,
            np.arange(size, dtype=np.int32),
            np.concatenate(degrees).astype(np.int32),
            edges,
            tolerance=1e-9 if len(edges) < 200_000 else 1e-3,
        ):
            pass
        return np.pad(ranks * size, (0, len(self.pages) - size))


def _came_back(visit: queries.Visited) -> bool:
    """From a cookie check. This visit, and not the redirect before it, is the page."""
    return bool(visit.key == halves(fingerprint_of(visit.url, Route(respelled=True)))[0])


def _ends(following: dict[int, int]) -> tuple[dict[int, tuple[int, int]], set[int]]:
    """Walks each redirect once, however many chains it is part of."""
    ends: dict[int, tuple[int, int]] = {}
    loops = set()
    for node in following:
        path: dict[int, None] = {}
        while node in following and node not in ends and node not in path:
            path[node] = None
            node = following[node]
        if node in path:
            loops.add(node)
        end, hops = ends.get(node, (node, 0))
        for step in reversed(path):
            hops += 1
            ends[step] = (end, hops)
    return ends, loops
