"""Takes lines out of the output files, inside a transaction, which makes a new edition of them.

With SQLite the new files are drafts until the commit. With PostgreSQL the stored pieces change,
and each job folder drops its copy when it sees the new edition.
"""

import os
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from crawlproj.store.database import Database
from crawlproj.store.files import blocks, draft_name, sync_folder, writing_to
from crawlproj.store.schema import JobState


class Span(NamedTuple):
    """Some whole lines of a file."""

    start: int
    length: int


def remove_lines(db: Database, folder: Path, job: JobState, spans: dict[str, list[Span]]) -> None:
    """`spans` has sorted spans for each file. `Files.recover` completes this after the commit."""
    job.edition += 1
    for name, gaps in spans.items():
        if not gaps:
            continue
        if db.holds_records:
            _remove_from_chunks(db, name, gaps)
        else:
            _write_draft(folder, job, name, gaps)
        job.lengths[name] -= sum(gap.length for gap in gaps)


def _write_draft(folder: Path, job: JobState, name: str, gaps: list[Span]) -> None:
    path = folder / draft_name(name, job.edition)
    with writing_to(path):
        path.parent.mkdir(exist_ok=True)
        with (folder / name).open("rb") as old, path.open("wb") as new:
            for start, end in _between(gaps, 0, job.lengths[name]):
                new.writelines(blocks(old, start, end))
            new.flush()
            os.fsync(new)
        sync_folder(path.parent)


def _remove_from_chunks(db: Database, name: str, gaps: list[Span]) -> None:
    run, starts = db.run, [gap.start for gap in gaps]
    removed = [0, *accumulate(gap.length for gap in gaps)]
    query = "SELECT finish, length(data) FROM chunks WHERE file = ? AND finish > ?"
    where = "WHERE file = ? AND finish = ?"
    # In this order no chunk moves onto another.
    for finish, size in run(f"{query} ORDER BY finish", name, starts[0]):
        start = finish - size
        first, last = bisect_left(starts, start), bisect_left(starts, finish)
        if removed[last] - removed[first] == size:
            run(f"DELETE FROM chunks {where}", name, finish)
            continue
        if first < last:
            ((data,),) = run(f"SELECT data FROM chunks {where}", name, finish)
            kept = _between(gaps[first:last], start, finish)
            data = b"".join(data[low - start : high - start] for low, high in kept)
            run(f"UPDATE chunks SET data = ? {where}", data, name, finish)
        run(f"UPDATE chunks SET finish = ? {where}", finish - removed[last], name, finish)


def _between(gaps: list[Span], start: int, end: int) -> Iterator[tuple[int, int]]:
    """The starts and ends of what the gaps leave."""
    for gap in gaps:
        yield start, gap.start
        start = gap.start + gap.length
    yield start, end
