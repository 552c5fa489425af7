"""Recomputes PageRank a slice at a time, so that no commit takes long."""

from collections.abc import Iterator

import numpy as np

from crawlproj.frontier import pagerank
from crawlproj.store.database import Database
from crawlproj.store.schema import DONE, QUEUED
from crawlproj.store.urls import Urls

_SLICE = 10_000
"""Rows read or written for one commit."""
_EDGES_PER_ROW = 500
"""A pass over this many links costs about as much as one row."""
_SMALL_GRAPH = 200


class Ranker:
    """Holds the link graph, and reads only what is new.

    A URL's node is its id less 1. Ids have no gaps, since this order always locks the whole crawl.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._keys = np.empty(0, np.int64)
        """Sorted."""
        self._nodes = np.empty(0, np.int32)
        """The node of each key."""
        self._seeds = np.empty(0, np.int32)
        self._ranks = np.empty(0)
        self._sources = np.empty(0, np.int32)
        self._degrees = np.empty(0, np.int32)
        self._targets = np.empty(0, np.int32)
        self._visits = 0
        self._steps: Iterator[int] | None = None
        self._hosts: set[str] = set()

    def advance(self, urls: Urls) -> None:
        job = urls.job
        if self._steps is None:
            due = pagerank.pages_between_rankings(job.visits, job.urls)
            if job.visits - job.ranked_visits < due:
                return
            job.ranked_visits, job.ranked_urls = job.visits, job.urls
            self._steps = self._rank(job.urls, job.visits)
        urls.flush()
        work = 0
        while self._steps and work < _SLICE:
            cost = next(self._steps, None)
            if cost is None:
                self._steps = None
            work += cost or 0
        while self._hosts:
            urls.reranked(self._hosts.pop())

    def _rank(self, urls: int, visits: int) -> Iterator[int]:
        yield from self._read_urls(urls)
        yield from self._read_links(visits)
        tolerance = 1e-12 if urls < _SMALL_GRAPH else 5e-4
        for _ in pagerank.estimate(
            self._ranks, self._sources, self._degrees, self._targets, self._seeds, tolerance
        ):
            yield (len(self._targets) + urls) // _EDGES_PER_ROW
        # Scaled so that the mean is 1, and rounded so that equal pages tie.
        self._ranks *= len(self._ranks)
        yield from self._write(-self._ranks.round(8), tolerance * 40)

    def _read_urls(self, last: int) -> Iterator[int]:
        known = len(self._keys)
        parts = []
        for first in range(known + 1, last + 1, _SLICE):
            query = (
                "SELECT key, referer IS NULL AND depth = 0 FROM urls"
                " WHERE id BETWEEN ? AND ? ORDER BY id"
            )
            rows = self._db.run(query, first, min(first + _SLICE - 1, last))
            parts.append(np.array(rows, np.int64))
            yield len(rows) // 4
        if parts:
            keys, is_seed = np.concatenate(parts).T
            by_key = np.argsort(keys)
            places = np.searchsorted(self._keys, keys[by_key])
            self._keys = np.insert(self._keys, places, keys[by_key])
            self._nodes = np.insert(self._nodes, places, by_key + known)
            self._seeds = np.append(self._seeds, np.flatnonzero(is_seed) + known).astype(np.int32)
            self._ranks = np.concatenate([self._ranks, np.full(len(keys), 1 - pagerank.DAMPING)])

    def _read_links(self, last: int) -> Iterator[int]:
        sources, degrees, targets = [self._sources], [self._degrees], [self._targets]
        while self._visits < last:
            upto = min(self._visits + _SLICE // 10, last)
            rows = self._db.run(
                "SELECT id, CASE WHEN status BETWEEN 300 AND 399 THEN beside ELSE credited END"
                " FROM visits WHERE number > ? AND number <= ?",
                self._visits,
                upto,
            )
            self._visits = upto
            keys = np.frombuffer(b"".join(packed for _, packed in rows), "<i8")
            sources.append(np.array([id_ - 1 for id_, _ in rows], np.int32))
            degrees.append(np.array([len(packed) // 8 for _, packed in rows], np.int32))
            targets.append(self._nodes.take(np.searchsorted(self._keys, keys), mode="clip"))
            yield len(rows) * 2
        self._sources, self._degrees = np.concatenate(sources), np.concatenate(degrees)
        self._targets = np.concatenate(targets)

    def _write(self, ranks: np.typing.NDArray[np.float64], least_change: float) -> Iterator[int]:
        for first in range(0, len(ranks), _SLICE):
            span = (first + 1, min(first + _SLICE, len(ranks)))
            query = f"SELECT id, rank FROM urls WHERE id BETWEEN ? AND ? AND state <> {DONE}"
            stored = np.array(self._db.run(query, *span)).reshape(-1, 2)
            ids = stored[:, 0].astype(np.int64)
            ids = ids[np.abs(stored[:, 1] - ranks[ids - 1]) > least_change * -ranks[ids - 1]]
            self._db.run(
                "UPDATE urls SET rank = r.rank FROM ROWS(id int, rank real) r WHERE urls.id = r.id",
                rows=list(zip(ids.tolist(), ranks[ids - 1].tolist(), strict=True)),
            )
            if len(ids):
                query = (
                    f"SELECT DISTINCT host FROM urls WHERE id BETWEEN ? AND ? AND state = {QUEUED}"
                )
                self._hosts.update(host for (host,) in self._db.run(query, *span))
            yield len(stored) // 4 + len(ids)
