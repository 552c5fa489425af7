"""Queues a job's failed URLs again, and takes back all that their visits had added.

One transaction does it all, so a URL never has two records, and a crawl that is killed afterwards
only has to resume.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, batched
from pathlib import Path
from typing import NamedTuple

import orjson

from crawlproj.model import Outcome
from crawlproj.store.database import Database
from crawlproj.store.files import ITEMS, PAGES
from crawlproj.store.removal import Span, remove_lines
from crawlproj.store.schema import QUEUED, to_json
from crawlproj.store.urls import Urls

_UNDO = "undo"
"""The key in a failed visit's notes of its tallies, and of where its items are."""
_FAILED = "start IS NOT NULL AND (error IS NOT NULL OR status >= 400)"
_AT_ONCE = 5000


class _Failure(NamedTuple):
    number: int
    record: Span
    items: Span | None


def has_failed(outcome: Outcome) -> bool:
    return bool((record := outcome.record) and (record["error"] or record["status"] >= 400))


def note_failures(outcomes: list[Outcome], start: int) -> None:
    """Notes what a retry must take back. The outcomes' items are about to be written at `start`."""
    for outcome in outcomes:
        size = sum(map(len, outcome.items))
        if has_failed(outcome):
            undo = {"tallies": outcome.tallies, "count": len(outcome.items), "items": (start, size)}
            outcome.notes = outcome.notes | {_UNDO: undo}
        start += size


def requeue_failures(urls: Urls, folder: Path) -> int:
    """Returns how many there were."""
    failures = sorted(_requeue(urls))
    if not failures:
        return 0
    job, run = urls.job, urls.db.run
    run(
        "DELETE FROM visits WHERE number IN (SELECT number FROM ROWS(number int) r)",
        rows=[(failure.number,) for failure in failures],
    )
    run("DELETE FROM contents WHERE NOT EXISTS (SELECT 1 FROM visits v WHERE v.id = contents.id)")
    _close_gaps(urls, failures)
    job.ranked_visits = min(job.ranked_visits, job.visits)
    items = [failure.items for failure in failures if failure.items]
    _move_notes(urls.db, items)
    _remove_typed_items(urls.db, items, job.lengths.get(ITEMS, 0))
    records = [failure.record for failure in failures]
    remove_lines(urls.db, folder, job, {PAGES: records, ITEMS: items})
    return len(failures)


def _requeue(urls: Urls) -> Iterator[_Failure]:
    job = urls.job
    found = urls.db.run(f"SELECT id, number, start, length, notes FROM visits WHERE {_FAILED}")
    for part in batched(found, _AT_ONCE, strict=False):
        rows = {row.id: row for row in urls.where_in("id", (id_ for id_, *_ in part))}
        for id_, number, start, length, notes in part:
            row, undo = rows[id_], orjson.loads(notes or "{}").get(_UNDO, {})
            # A form is never sent twice, and a URL that today's rules forbid keeps its record.
            if row.route().asks("method") or urls.plan.judge(row.url, row.route(), None):
                continue
            urls.move(row, QUEUED)
            row.attempts = 0
            urls.edited(row)
            urls.hosts[row.host].fetched -= 1
            if job.levels.get(str(row.depth)):
                job.levels[str(row.depth)] -= 1
            for tally in ("failed", *undo.get("tallies", ())):
                job.count(tally, -1)
            job.count("items", -undo.get("count", 0))
            items = Span(*undo["items"]) if undo.get("count") else None
            yield _Failure(number, Span(start, length), items)
        urls.flush()


def _close_gaps(urls: Urls, failures: list[_Failure]) -> None:
    """The later visits move up, in number and in the place of their records."""
    ends = [failure.number for failure in failures[1:]] + [urls.job.visits + 1]
    shifts, size = [], 0
    for count, (failure, end) in enumerate(zip(failures, ends, strict=True), 1):
        size += failure.record.length
        shifts.append((failure.number, end, count, size))
    # The numbers are negative meanwhile, because they must be unique after each row's update.
    urls.db.run(
        "UPDATE visits SET number = r.count - number, start = start - r.size"
        " FROM ROWS(low int, high int, count int, size int) r"
        " WHERE number > r.low AND number < r.high",
        rows=shifts,
    )
    urls.db.run("UPDATE visits SET number = -number WHERE number < 0")
    urls.job.visits -= len(failures)


def _move_notes(db: Database, gaps: list[Span]) -> None:
    """The failures that stay must still know where their items are, for a later retry."""
    removed = [0, *accumulate(gap.length for gap in gaps)]
    for id_, text in db.run(f"SELECT id, notes FROM visits WHERE {_FAILED}") if gaps else ():
        notes = orjson.loads(text or "{}")
        if place := notes.get(_UNDO, {}).get("items"):
            place[0] -= removed[bisect_left(gaps, place[0], key=lambda gap: gap.start)]
            db.run("UPDATE visits SET notes = ? WHERE id = ?", to_json(notes), id_)


def _remove_typed_items(db: Database, gaps: list[Span], length: int) -> None:
    if not gaps:
        return
    db.run(
        "DELETE FROM typed_items WHERE finish IN (SELECT t.finish FROM ROWS(low int, size int) r"
        " JOIN typed_items t ON t.finish > r.low AND t.finish <= r.low + r.size)",
        rows=gaps,
    )
    ends = [gap.start for gap in gaps[1:]] + [length]
    removed = accumulate(gap.length for gap in gaps)
    db.run(
        "UPDATE typed_items SET finish = r.size - finish FROM ROWS(low int, high int, size int) r"
        " WHERE finish > r.low AND finish <= r.high",
        rows=list(zip((gap.start for gap in gaps), ends, removed, strict=True)),
    )
    db.run("UPDATE typed_items SET finish = -finish WHERE finish < 0")
