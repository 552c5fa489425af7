"""One worker's connection to the crawl.

An exchange commits what the worker has done, and claims what it does next. On SQLite, or for a
lone worker, it is one transaction that locks the whole crawl. Several workers on PostgreSQL make
it two, which lock only the hosts and slots that they change; then the whole crawl is locked only
for upkeep.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproj.model import Batch, Grant, StoredCookie
from crawlproj.store import queries
from crawlproj.store.backlog import choose
from crawlproj.store.batch import Commit
from crawlproj.store.candidates import Choice, ask_choice
from crawlproj.store.claims import Claim
from crawlproj.store.cookies import CookieTable
from crawlproj.store.database import Database, LeaseLost
from crawlproj.store.ending import wind_up
from crawlproj.store.files import Files
from crawlproj.store.intake import credited_hosts
from crawlproj.store.leases import LEASE_SECONDS, Clock, dismiss
from crawlproj.store.locks import PAGE_LIMIT, locks_for, needs_whole_crawl, slot_locks
from crawlproj.store.plan import Plan
from crawlproj.store.schema import JobState
from crawlproj.store.urls import Urls

if TYPE_CHECKING:
    from crawlproj.store.ranking import Ranker

_HEARTBEAT = 1.0
_COPY_INTERVAL = 2.0
_UPKEEP_INTERVAL = 5.0


@contextmanager
def transaction(
    db: Database, plan: Plan, worker: int = 0, locks: Collection[str] | None = None
) -> Iterator[Urls]:
    with db.writing(locks):
        urls = Urls(db, plan, worker, locks)
        yield urls
        urls.close()


class Store:
    """Used from one thread at a time. After any error, a new Store takes its place."""

    def __init__(
        self,
        db: Database,
        folder: Path,
        plan: Plan,
        *,
        owner: str = "",
        warc_size: int = 1 << 30,
        clock: Callable[[Database, Callable[[], JobState]], Clock] = Clock,
    ) -> None:
        self._db, self._plan, self._owner, self._clock = db, plan, owner, clock
        self._files = Files(folder, db, warc_size)
        self.token = 0
        self._moves = 0
        self._cookies = CookieTable(db)
        self._copied_at = 0.0
        self._upkeep_at = 0.0
        self._was_silent = False
        self._needs_whole_crawl = True
        """For the next exchange."""
        self._ranker: Ranker | None = None
        if plan.order.reranks:
            from crawlproj.store import ranking

            self._ranker = ranking.Ranker(db)

    def join(self) -> None:
        """Become a worker. An earlier one of the same owner is dead, and need not be waited for."""
        with transaction(self._db, self._plan) as urls:
            now, job = self._clock(self._db, lambda: urls.job).now, urls.job
            self._dismiss(urls, now, lambda owner, _: owner == self._owner)
            self.token = job.tokens = job.tokens + 1
            job.workers[str(self.token)] = (self._owner, now)

    def exchange(self, batch: Batch) -> Grant:
        archives = [outcome.archive() for outcome in batch.outcomes if outcome.archive]
        if self._needs_whole_crawl or needs_whole_crawl(batch):
            grant = self._exchange_alone(batch, archives)
        else:
            grant = self._exchange_side_by_side(batch, archives)
        if self._db.holds_records and time.monotonic() > self._copied_at + _COPY_INTERVAL:
            self._copied_at = time.monotonic()
            with self._db.reading():
                self._files.copy_records()
        return grant

    def close(self) -> None:
        self._db.close()

    def _exchange_alone(self, batch: Batch, archives: list[tuple[bytes, bytes]]) -> Grant:
        with transaction(self._db, self._plan, self.token) as urls:
            clock, cookies = self._commit(urls, batch, archives, self._credited_hosts(batch))
            job, now = urls.job, clock.now
            self._dismiss(urls, now, lambda _, heard_at: heard_at < now - LEASE_SECONDS)
            if batch.leaving:
                dismiss(urls, self.token, now)
                grant = Grant()
            else:
                if self._ranker:
                    self._ranker.advance(urls)
                choice = choose(urls, self.token, batch, now)
                grant = Claim(urls, self.token, batch, choice).fill(clock)
                if not (job["claimed"] or grant.more):
                    wind_up(urls, grant, now, self._moves)
            self._report(job, grant, cookies)
        self._upkeep_at = now + _UPKEEP_INTERVAL
        self._needs_whole_crawl = not (job["claimed"] and self._may_go_side_by_side(job))
        return grant

    def _exchange_side_by_side(self, batch: Batch, archives: list[tuple[bytes, bytes]]) -> Grant:
        db, plan, token = self._db, self._plan, self.token
        credited = self._credited_hosts(batch)
        with transaction(db, plan, token, locks_for(batch) | credited) as urls:
            clock, cookies = self._commit(urls, batch, archives, credited)
            asked = ask_choice(urls, token, batch, clock.now)
        choice, grant = asked(), Grant()
        if choice.hosts or batch.load:
            with transaction(db, plan, token, self._locks_to_claim(batch, choice)) as urls:
                claim = Claim(urls, token, batch, choice)
                earlier, clock = clock, self._clock(db, lambda: urls.job)
                clock.exact = earlier.exact
                self._check_in(urls, clock.now)
                grant = claim.fill(clock)
        self._report(urls.job, grant, cookies)
        if self._needs_upkeep(urls.job, clock):
            self._needs_whole_crawl = grant.more = True
        return grant

    def _may_go_side_by_side(self, job: JobState) -> bool:
        """PageRank and the limit on each level need all the hosts at once."""
        is_global = self._plan.order.reranks or self._plan.limits.per_level
        return self._db.has_named_locks and len(job.workers) > 1 and not is_global

    def _needs_upkeep(self, job: JobState, clock: Clock) -> bool:
        # Pending work stops everyone for a moment, so only the oldest worker starts it.
        is_oldest = next(iter(job.workers)) == str(self.token)
        return bool(
            (job.pending and is_oldest and clock.now > self._upkeep_at)
            or not job["claimed"]
            or clock.has_jumped
            or self._was_silent
            or any(heard_at < clock.now - LEASE_SECONDS for _, heard_at in job.workers.values())
            or not self._may_go_side_by_side(job)
        )

    def _credited_hosts(self, batch: Batch) -> set[str]:
        return set() if self._plan.order.by_depth else credited_hosts(self._db, batch.outcomes)

    def _locks_to_claim(self, batch: Batch, choice: Choice) -> set[str]:
        limits = self._plan.limits
        locks = slot_locks({*batch.load, *choice.slots()}) | choice.hosts.keys()
        if limits.per_host:
            locks |= choice.twins()
        return locks | {PAGE_LIMIT} if limits.pages and choice.hosts else locks

    def _report(self, job: JobState, grant: Grant, cookies: list[StoredCookie]) -> None:
        if self._moves < job.moves:
            grant.moves = queries.moves(self._db, after=self._moves)
            self._moves += len(grant.moves)
        grant.cookies, grant.counts, grant.live_origin = cookies, job.counts, job.live_origin
        grant.workers = max(1, len(job.workers))

    def _check_in(self, urls: Urls, now: float) -> None:
        workers, token = urls.job.workers, str(self.token)
        if token not in workers:
            raise LeaseLost
        silence = now - workers[token][1]
        if silence > _HEARTBEAT:
            workers[token] = (self._owner, now)
        self._was_silent |= silence > LEASE_SECONDS / 2
        if self._was_silent and urls.locks is None:
            # Whatever kept this worker from the store may have kept the others too.
            workers.update({other: (owner, now) for other, (owner, _) in workers.items()})
            self._was_silent = False

    def _dismiss(self, urls: Urls, now: float, is_dead: Callable[[str, float], bool]) -> None:
        dead = [token for token, worker in urls.job.workers.items() if is_dead(*worker)]
        for token in dead:
            dismiss(urls, int(token), now)
        if dead:
            self._files.recover(urls.job)

    def _commit(
        self, urls: Urls, batch: Batch, archives: list[tuple[bytes, bytes]], credited: set[str]
    ) -> tuple[Clock, list[StoredCookie]]:
        """Also gives the other workers' cookies."""
        commit, cookies = Commit(urls, self._files, self.token, batch), self._cookies.ask_news()
        clock = self._clock(self._db, lambda: urls.job)
        self._check_in(urls, clock.now)
        commit.write(clock, archives, credited)
        return clock, self._cookies.exchange(urls, cookies, batch.cookies)
