"""What happens to a store before and after a run: creation, checks and recovery."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from crawlproj.errors import InputError
from crawlproj.model import Link
from crawlproj.store.clock import job_time
from crawlproj.store.database import Database
from crawlproj.store.files import Files
from crawlproj.store.intake import Offer, rejudge, take_offers
from crawlproj.store.leases import LEASE_SECONDS, dismiss
from crawlproj.store.migrations import migrate
from crawlproj.store.plan import Plan
from crawlproj.store.retry import requeue_failures
from crawlproj.store.schema import PROGRESS_TABLES, JobState, create_tables
from crawlproj.store.store import transaction
from crawlproj.store.urls import Urls

_SEEDS_AT_ONCE = 10_000
_KEPT_AFRESH = ("tokens", "edition", "clock_offset", "clock_readings")


def open_crawl(db: Database, plan: Plan, *, owner: str, fresh: JobState) -> JobState:
    """The caller holds the job folder's lock, so the workers of that `owner` are dead."""
    with db.writing():
        if not db.has_tables():
            create_tables(db)
        migrate(db)
    with transaction(db, plan) as urls:
        now = job_time(db, urls.job)
        _dismiss_dead(urls, owner)
        if not (urls.job["reached"] or urls.job.workers):
            _start_afresh(urls, fresh)
        _check_identity(urls.job.identity, fresh.identity)
        if not urls.job.workers:
            db.run("UPDATE hosts SET retry_at = 0, down_since = NULL WHERE retry_at > 0")
        # Stands in for the first worker, so that another machine does not start afresh meanwhile.
        urls.job.tokens += 1
        urls.job.workers[str(urls.job.tokens)] = (f"{owner}/0", now)
    return urls.job


def close_crawl(db: Database, plan: Plan, folder: Path, *, owner: str) -> None:
    with transaction(db, plan) as urls:
        _dismiss_dead(urls, owner)
        Files(folder, db).recover(urls.job)


def _dismiss_dead(urls: Urls, owner: str) -> None:
    now, is_local = job_time(urls.db, urls.job), not urls.db.holds_records
    for token, (holder, heard_at) in list(urls.job.workers.items()):
        if is_local or holder.startswith(f"{owner}/") or heard_at < now - LEASE_SECONDS:
            dismiss(urls, int(token), now)
    urls.flush_hosts()


def _start_afresh(urls: Urls, fresh: JobState) -> None:
    """A run that reached no seed leaves nothing final, only the pauses that sites asked for."""
    for table in PROGRESS_TABLES:
        urls.db.run(f"DELETE FROM {table}")
    kept = {name: getattr(urls.job, name) for name in _KEPT_AFRESH}
    urls.job = replace(fresh, id=secrets.token_hex(8), **kept)


def _check_identity(stored: dict[str, str], given: dict[str, str]) -> None:
    for name in {**stored, **given}:
        if stored.get(name) != given.get(name):
            was, now = (f"{name}={d[name]}" if name in d else f"no {name}" for d in (stored, given))
            raise InputError(
                f"this job was started with {was}, which cannot change to {now}."
                " Use another JOBDIR (or job) for a different crawl."
            )


def prepare_run(db: Database, plan: Plan, folder: Path, policy: dict[str, Any]) -> None:
    """Cut off uncommitted output, and apply rules and limits that have changed."""
    with transaction(db, plan) as urls:
        job = urls.job
        Files(folder, db).recover(job)
        if job.policy == policy:
            return
        if job.policy.get("politeness_key") != policy.get("politeness_key"):
            db.run(
                "UPDATE hosts SET slot = r.slot FROM ROWS(name text, slot text) r"
                " WHERE hosts.name = r.name",
                rows=[(n, plan.politeness.slot_of(n)) for (n,) in db.run("SELECT name FROM hosts")],
            )
        job.policy, job.levels, job.files_tried = policy, {}, 0
        if plan.limits.per_level:
            levels = db.run(
                "SELECT depth, count(*) FROM visits v JOIN urls u ON u.id = v.id"
                " WHERE start IS NOT NULL AND coalesce(status, 0) NOT BETWEEN 300 AND 399"
                " GROUP BY depth"
            )
            job.levels = {str(depth): count for depth, count in levels}
        rejudge(urls)


def retry_failures(db: Database, plan: Plan, folder: Path) -> int:
    """Queue the failed URLs again, after `prepare_run`. Returns how many there are."""
    # The new files must not outlast the commit that describes them.
    db.sync_commits()
    try:
        with transaction(db, plan) as urls:
            return requeue_failures(urls, folder)
    finally:
        with transaction(db, plan) as urls:
            Files(folder, db).recover(urls.job)


def add_seeds(db: Database, plan: Plan, seeds: Iterable[Link], mark: str) -> None:
    """Does nothing if seeds with this `mark` are all in already."""
    links = iter(seeds)
    while True:
        with transaction(db, plan) as urls:
            if urls.job.seeded == mark:
                return
            offers: list[Offer] = [
                (link, link.step, None) for link in islice(links, _SEEDS_AT_ONCE)
            ]
            take_offers(urls, offers)
            # Long seeding is a sign of life, or a machine that joins would start afresh.
            now = job_time(db, urls.job)
            urls.job.workers = {key: (owner, now) for key, (owner, _) in urls.job.workers.items()}
            if len(offers) < _SEEDS_AT_ONCE:
                urls.job.seeded = mark
                return
