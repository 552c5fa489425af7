"""Copies into a job that has ended what the next crawl needs from the previous one."""

import time
from collections.abc import Iterator
from pathlib import Path

from crawlproj.changes import outage
from crawlproj.changes.compare import is_answer
from crawlproj.changes.copies import KEPT, Copies, Fate, kept_line
from crawlproj.changes.history import HISTORY, History
from crawlproj.store.files import written_whole
from crawlproj.store.folder import JobFolder
from crawlproj.store.reader import JobReader
from crawlproj.store.results import results, skipped_fingerprints


def take_back(folder: Path) -> None:
    """For a job that goes on, in which those files would hide the answers still to come."""
    for name in (HISTORY, KEPT):
        (folder / name).unlink(missing_ok=True)


def hand_over(previous: Copies, reader: JobReader, folder: JobFolder, store: str | None) -> int:
    """Returns how many answers were taken for an outage. The caller saves the folder's label."""
    doubted = _doubted(previous, reader)
    began = (previous.reader.folder.label.outage_since or time.time()) if doubted else None
    folder.label.outage_since = began
    if began and time.time() - began >= outage.PATIENCE:
        doubted = set()
    fates = dict.fromkeys(skipped_fingerprints(reader.db), Fate.SKIPPED)
    for visit in results(reader.db, reader.job):
        has_answered = is_answer(visit.status, visit.error) and visit.fingerprint not in doubted
        fates[visit.fingerprint] = Fate.ANSWERED if has_answered else Fate.FAILED
    with written_whole(folder.path / KEPT) as file:
        for page in previous.pages():
            if page.is_fleeting:
                continue
            fate = fates.get(page.fingerprint, Fate.UNREACHED)
            if (
                fate is not Fate.ANSWERED
                and page.status < 400
                and (copy := previous.get(page.fingerprint))
            ):
                file.write(kept_line(page._replace(fate=fate), copy))
    with Copies(folder.path, store=store) as copies, written_whole(folder.path / HISTORY) as file:
        History.of(previous).after(copies).write(file)
    return len(doubted)


def _doubted(previous: Copies, reader: JobReader) -> set[bytes]:
    job = reader.job
    if not job["reached"]:
        # With its seeds lost, the crawl has not asked for the rest of the site.
        lost = {key for key, _, _ in _asked_again(previous, reader)}
        return lost if sum(page.status < 300 for page in previous.pages()) > len(lost) else set()
    if job["change:gone"] + job["change:changed"] < outage.MANY:
        return set()
    return outage.pages_in_outage(_asked_again(previous, reader))


def _asked_again(
    previous: Copies, reader: JobReader
) -> Iterator[tuple[bytes, outage.Record, outage.Record]]:
    for visit in results(reader.db, reader.job):
        old, new = previous.get(visit.fingerprint), reader.visit(visit.fingerprint)
        was_good = old and old.record["status"] < 300
        if old and was_good and new and new.record["change"] and "carried" not in new.notes:
            yield visit.fingerprint, old.record, new.record
