"""Finds the job folders that belong together: crawls of one site, each compared with the last."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from crawlproj.errors import InputError
from crawlproj.store.files import STATE
from crawlproj.store.folder import AT_LIMIT, FINISHED, JobFolder
from crawlproj.store.reader import JobReader


def jobs_in(parents: Iterable[Path]) -> Iterator[JobFolder]:
    for parent in parents:
        for label in parent.glob(f"*/{STATE}/job.json"):
            with suppress(InputError):
                yield JobFolder(label.parent.parent)


def latest_finished(parents: Iterable[Path], series: str) -> Path | None:
    """`series` is the digest of a crawl's arguments, less `since`."""
    found = [
        # Format 1 has no `series`, but the two digests agree for a crawl without `since`.
        (job.label.started, (job.path / STATE / "job.json").stat().st_mtime, job.path)
        for job in jobs_in(parents)
        if (job.label.series or job.label.arguments) == series
        and job.label.ending in (FINISHED, AT_LIMIT)
    ]
    return max(found)[-1] if found else None


def compared_with(reader: JobReader) -> Path:
    """The folder that the job's `since` named. If it has been renamed, it is among the siblings."""
    job, wanted = reader.folder, reader.job.identity.get("since", "").removeprefix("crawl ")
    if not wanted:
        raise InputError(f"{job.path} was not compared with a crawl. Name one: diff DIR OLD")
    here = job.path.resolve()
    named = (here / job.label.since).resolve() if job.label.since else None
    if named and JobFolder(named).label.crawl == wanted:
        return named
    for sibling in jobs_in([here.parent]):
        if sibling.label.crawl == wanted:
            return sibling.path
    raise InputError(
        f"the crawl that {job.path} was compared with is no longer {named or 'beside it'}."
        " Name it: diff DIR OLD"
    )
