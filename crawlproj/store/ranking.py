"""Recomputes PageRank a slice at a time, so that no commit takes long."""

from collections.abc import Iterator

import numpy as np

from crawlproj.frontier import pagerank
from crawlproj.store.database import Database
from crawlproj.store.schema import DONE, QUEUED, JobState
from crawlproj.store.urls import Urls

_SLICE = 10_000
"""Rows read or written for one commit."""
_EDGES_PER_ROW = 500
"""A pass over this many links costs about as much as one row."""
_SMALL_GRAPH = 200


class Ranker:
    """Holds the link graph, and reads only what is new. A URL's node is its place in `_ids`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._ids = np.empty(0, np.int64)
        """Sorted, and with gaps."""
        self._keys = np.empty(0, np.int64)
        """Sorted."""
        self._nodes = np.empty(0, np.int32)
        """The node of each key."""
        self._ranks = np.empty(0)
        self._sources = np.empty(0, np.int32)
        self._degrees = np.empty(0, np.int32)
        self._targets = np.empty(0, np.int32)
        self._visits = 0
        self._steps: Iterator[int] | None = None
        self._hosts: set[str] = set()

    def is_due(self, job: JobState) -> bool:
        """Whether `advance` has work to do."""
        skipped = sum(count for name, count in job.counts.items() if name.startswith("skipped:"))
        known = job["queued"] + job["claimed"] + job["done"] + skipped
        pause = pagerank.pages_between_rankings(job.visits, known)
        return self._steps is not None or job.visits - job.ranked_visits >= pause

    def advance(self, urls: Urls) -> None:
        job = urls.job
        if not self.is_due(job):
            return
        if self._steps is None:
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

    def _rank(self, last_id: int, visits: int) -> Iterator[int]:
        yield from self._read_urls(last_id)
        yield from self._read_links(visits)
        urls = len(self._ids)
        tolerance = 1e-12 if urls < _SMALL_GRAPH else 2e-3
        for _ in pagerank.iterate(
            self._ranks, self._sources, self._degrees, self._targets, tolerance
        ):
            yield (len(self._targets) + urls) // _EDGES_PER_ROW
        # Scaled so that the mean is 1, and rounded so that equal pages tie.
        self._ranks *= len(self._ranks)
        yield from self._write(-self._ranks.round(8), tolerance * 10)

    def _read_urls(self, last: int) -> Iterator[int]:
        known = len(self._ids)
        after = int(self._ids[-1]) if known else 0
        parts = []
        query = f"SELECT id, key FROM urls WHERE id > ? AND id <= ? ORDER BY id LIMIT {_SLICE}"
        while after < last and (rows := self._db.run(query, after, last)):
            after = rows[-1][0]
            parts.append(np.array(rows, np.int64))
            yield len(rows) // 4
        if parts:
            ids, keys = np.concatenate(parts).T
            by_key = np.argsort(keys)
            places = np.searchsorted(self._keys, keys[by_key])
            self._ids = np.concatenate([self._ids, ids])
            self._keys = np.insert(self._keys, places, keys[by_key])
            self._nodes = np.insert(self._nodes, places, by_key + known)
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
            sources.append(np.searchsorted(self._ids, [id_ for id_, _ in rows]).astype(np.int32))
            degrees.append(np.array([len(packed) // 8 for _, packed in rows], np.int32))
            targets.append(self._nodes.take(np.searchsorted(self._keys, keys), mode="clip"))
            yield len(rows) * 2
        self._sources, self._degrees = np.concatenate(sources), np.concatenate(degrees)
        self._targets = np.concatenate(targets)

    def _write(self, ranks: np.typing.NDArray[np.float64], least_change: float) -> Iterator[int]:
        for first in range(0, len(ranks), _SLICE):
            span = self._ids[first : first + _SLICE][[0, -1]].tolist()
            query = f"SELECT id, rank FROM urls WHERE id BETWEEN ? AND ? AND state <> {DONE}"
            stored = np.array(self._db.run(query, *span)).reshape(-1, 2)
            ids = stored[:, 0].astype(np.int64)
            new = ranks[np.searchsorted(self._ids, ids)]
            changed = np.abs(stored[:, 1] - new) > least_change * -new
            self._db.run(
                "UPDATE urls SET rank = r.rank FROM ROWS(id int, rank real) r WHERE urls.id = r.id",
                rows=list(zip(ids[changed].tolist(), new[changed].tolist(), strict=True)),
            )
            if changed.any():
                query = (
                    f"SELECT DISTINCT host FROM urls WHERE id BETWEEN ? AND ? AND state = {QUEUED}"
                )
                self._hosts.update(host for (host,) in self._db.run(query, *span))
            yield len(stored) // 4 + int(changed.sum())
