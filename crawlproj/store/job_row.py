"""Reads and writes the job's counters.

Workers that commit side by side must not all rewrite one row. So each adds to a delta row of its
own, a reader adds those up, and a transaction that has the whole crawl folds them into the job's.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from crawlproj.store.database import Database
from crawlproj.store.schema import JobState, check_format, to_json

_TABLES = ("counts", "lengths")
_NUMBERS = ("visits", "cookies", "pending")


@dataclass(slots=True)
class _Delta:
    """What one worker has changed since the deltas were last folded."""

    worker: int
    added: dict[str, dict[str, int]] = field(default_factory=dict)
    heard_at: float = 0.0
    live_origin: str | None = None
    clock_readings: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    def add_to(self, job: JobState) -> None:
        for name in _TABLES:
            table = getattr(job, name)
            for key, amount in self.added[name].items():
                table[key] = table.get(key, 0) + amount
        for name, amount in self.added["numbers"].items():
            setattr(job, name, getattr(job, name) + amount)
        job.workers[str(self.worker)] = (job.workers[str(self.worker)][0], self.heard_at)
        job.live_origin = self.live_origin or job.live_origin
        for boot, reading in self.clock_readings.items():
            if reading[0] > job.clock_readings.get(boot, [0])[0]:
                job.clock_readings[boot] = reading


class JobRow:
    """The job during one transaction. With `worker`, only that worker's delta is written."""

    def __init__(self, db: Database, worker: int | None = None) -> None:
        self._db, self._worker = db, worker
        self._reply = db.ask("SELECT state, (SELECT max(id) FROM urls) FROM job", plain=False)
        self._without_own: dict[str, dict[str, int]] = {}

    @cached_property
    def job(self) -> JobState:
        """The first use waits for the database."""
        rows = self._reply()
        states = [orjson.loads(state) for state, _ in rows]
        job = _job_from(next(state for state in states if "format" in state))
        job.urls = max(job.urls, rows[0][1] or 0)
        deltas = [_Delta(**state) for state in states if "format" not in state]
        own = [delta for delta in deltas if delta.worker == self._worker]
        for delta in sorted(deltas, key=lambda delta: delta.heard_at):
            if delta.worker != self._worker:
                delta.add_to(job)
        if self._worker:
            self._without_own = _amounts(job)
        for delta in own:
            delta.add_to(job)
        return job

    def save(self) -> None:
        job = self.job
        if not self._worker:
            save_job(self._db, job)
            return
        added = {}
        for name, amounts in _amounts(job).items():
            changes = Counter(amounts)
            changes.subtract(self._without_own[name])
            added[name] = {key: amount for key, amount in changes.items() if amount}
        heard_at = job.workers[str(self._worker)][1]
        delta = _Delta(self._worker, added, heard_at, job.live_origin, job.clock_readings)
        self._db.run(
            "INSERT INTO job VALUES (?, ?) ON CONFLICT (worker) DO UPDATE"
            " SET state = excluded.state WHERE job.state <> excluded.state",
            to_json(delta),
            self._worker,
        )


def load_job(db: Database) -> JobState:
    return JobRow(db).job


def save_job(db: Database, job: JobState) -> None:
    """Needs the lock on the whole crawl."""
    state = to_json(job)
    if db.has_named_locks:
        db.run("DELETE FROM job WHERE worker IS NOT NULL")
    db.run("UPDATE job SET state = ? WHERE state <> ?", state, state)


def _job_from(values: dict[str, Any]) -> JobState:
    check_format(values["format"], "the store")
    if "witness" in values:  # Its name in format 1, which commands read without a migration.
        values["live_origin"] = values.pop("witness")
    return JobState(**values)


def _amounts(job: JobState) -> dict[str, dict[str, int]]:
    numbers = {name: getattr(job, name) for name in _NUMBERS}
    return {name: dict(getattr(job, name)) for name in _TABLES} | {"numbers": numbers}
