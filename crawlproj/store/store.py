"""One worker's connection to the crawl. Each exchange is one commit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproj.model import Batch, Grant, Link, Skip
from crawlproj.store import queries
from crawlproj.store.captures import write_captures
from crawlproj.store.claims import Claim, skip_busy_sites, unpark_hosts, worth_waiting
from crawlproj.store.cookies import CookieTable
from crawlproj.store.database import Database, LeaseLost
from crawlproj.store.families import release_suspects, settle_families
from crawlproj.store.files import Files
from crawlproj.store.intake import rejudge, spread_depths, take_offers
from crawlproj.store.items import write_items
from crawlproj.store.leases import LEASE_SECONDS, Clock, Leases, dismiss, save_hosts
from crawlproj.store.plan import Plan
from crawlproj.store.schema import QUEUED, JobState, load_job, save_job
from crawlproj.store.trials import queue_trials
from crawlproj.store.urls import Urls, halves
from crawlproj.store.visits import write_visits

if TYPE_CHECKING:
    from crawlproj.store.ranking import Ranker

_HEARTBEAT = 1.0
_COPY_INTERVAL = 2.0


@contextmanager
def transaction(db: Database, plan: Plan) -> Iterator[Urls]:
    with db.writing():
        urls = Urls(db, load_job(db), plan)
        yield urls
        urls.flush_hosts()
        save_job(db, urls.job)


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
        clock: Callable[[Database, JobState], Clock] = Clock,
    ) -> None:
        self._db, self._plan, self._owner, self._clock = db, plan, owner, clock
        self._files = Files(folder, db, warc_size)
        self.token = 0
        self._moves = 0
        self._cookies = CookieTable(db)
        self._copied_at = 0.0
        self._ranker: Ranker | None = None
        if plan.order.reranks:
            from crawlproj.store import ranking

            self._ranker = ranking.Ranker(db)

    def join(self) -> None:
        """Become a worker. An earlier one of the same owner is dead, and need not be waited for."""
        with transaction(self._db, self._plan) as urls:
            job, now = urls.job, self._clock(self._db, urls.job).now
            self._dismiss(urls, now, lambda owner, _: owner == self._owner)
            self.token = job.tokens = job.tokens + 1
            job.workers[str(self.token)] = (self._owner, now)

    def exchange(self, batch: Batch) -> Grant:
        """Commit what the worker has done, and claim what it does next."""
        archived = [(outcome, outcome.archive()) for outcome in batch.outcomes if outcome.archive]
        with transaction(self._db, self._plan) as urls:
            job, clock = urls.job, self._clock(self._db, urls.job)
            self._check_in(urls, clock.now)
            if archived:
                places = self._files.append_warc(job, self.token, [both for _, both in archived])
                for (outcome, _), place in zip(archived, places, strict=True):
                    if outcome.record:
                        outcome.record["warc"] = place
            write_captures(self._db, self._files, job, self.token, batch.outcomes)
            leases = Leases(self._db, self.token, clock)
            self._take_news(urls, leases, clock, batch)
            self._take_work(urls, batch)
            if batch.leaving:
                dismiss(urls, self.token, clock.now)
                grant = Grant()
            else:
                urls.flush_hosts()
                grant = Claim(urls, leases, clock, batch).fill()
                if not (job["claimed"] or grant.more):
                    self._wind_up(urls, grant, clock.now)
            if self._moves < job.moves:
                grant.moves, self._moves = queries.moves(self._db, after=self._moves), job.moves
            grant.cookies = self._cookies.exchange(job, batch.cookies)
            grant.counts, grant.live_origin = job.counts, job.live_origin
            grant.workers = max(1, len(job.workers))
        if self._db.holds_records and time.monotonic() > self._copied_at + _COPY_INTERVAL:
            self._copied_at = time.monotonic()
            with self._db.reading():
                self._files.copy_records()
        return grant

    def close(self) -> None:
        self._db.close()

    def _check_in(self, urls: Urls, now: float) -> None:
        workers, token = urls.job.workers, str(self.token)
        if token not in workers:
            raise LeaseLost
        silence = now - workers[token][1]
        if silence > LEASE_SECONDS / 2:
            # Whatever kept this worker from the store may have kept the others too.
            workers.update({other: (owner, now) for other, (owner, _) in workers.items()})
        elif silence > _HEARTBEAT:
            workers[token] = (self._owner, now)
        self._dismiss(urls, now, lambda _, heard_at: heard_at < now - LEASE_SECONDS)

    def _dismiss(self, urls: Urls, now: float, is_dead: Callable[[str, float], bool]) -> None:
        dead = [token for token, worker in urls.job.workers.items() if is_dead(*worker)]
        for token in dead:
            dismiss(urls, int(token), now)
        if dead:
            self._files.recover(urls.job)

    def _take_news(self, urls: Urls, leases: Leases, clock: Clock, batch: Batch) -> None:
        job, run = urls.job, self._db.run
        leases.report(batch.slots)
        save_hosts(self._db, batch.hosts, clock)
        job.live_origin = batch.live_origin or job.live_origin
        latest = {file.origin: file for file in batch.robots}.values()
        run(
            "INSERT INTO robots SELECT * FROM ROWS(origin text, fetched_at real, body bytes) r"
            " WHERE true ON CONFLICT (origin) DO UPDATE"
            " SET fetched_at = excluded.fetched_at, body = excluded.body",
            # By the wall clock: after a jump, reading robots.txt anew is the polite way to err.
            rows=[
                (file.origin, clock.shared(file.fetched_at) - job.clock_offset, file.body)
                for file in latest
            ],
        )
        run(
            "INSERT INTO moves SELECT * FROM ROWS(number int, seed text, target text) r",
            rows=[(number, *move) for number, move in enumerate(batch.moves, job.moves + 1)],
        )
        job.moves += len(batch.moves)

    def _take_work(self, urls: Urls, batch: Batch) -> None:
        returned = {ticket.id: ticket for ticket in batch.returned}
        for row in urls.where_in("id", returned):
            ticket = returned[row.id]
            urls.move(row, QUEUED)
            if row.attempts != ticket.attempts or ticket.demotion:
                row.rank += ticket.demotion
                row.attempts = ticket.attempts
                urls.edited(row)
        for output in batch.started:
            # Every run and every worker calls start(), and only the first one's items count.
            if output.number is None or output.number >= urls.job["started"]:
                if output.number is not None:
                    urls.job.counts["started"] = output.number + 1
                urls.job.count("reached")
                write_items(urls, self._files, output.items)
        if batch.roots:
            spread_depths(
                urls, take_offers(urls, [(link, link.step, None) for link in batch.roots])
            )
            urls.flush()
        if batch.outcomes:
            write_visits(urls, self._files, batch.outcomes)
        settle_families(urls, batch.outcomes)
        job = urls.job
        if batch.outcomes and job[f"skipped:{Skip.SUSPECT}"]:
            if not (job["queued"] or job["claimed"]):
                release_suspects(urls)
            elif not self._plan.limits.pages:  # A limit is for the real pages of all hosts first.
                release_suspects(urls, {outcome.ticket.host for outcome in batch.outcomes})
        if self._ranker and not batch.leaving:
            self._ranker.advance(urls)

    def _wind_up(self, urls: Urls, grant: Grant, now: float) -> None:
        """No worker has a ticket: do what was left for last, or declare the crawl drained."""
        job, plan = urls.job, self._plan
        if job.pages_left(plan.limits.pages) <= 0:
            grant.drained = True
            return
        if job["queued"] and "external" in job.identity:
            skip_busy_sites(urls, now)
        if job["queued"] and worth_waiting(urls, now):
            return
        grant.more = True
        if job[f"skipped:{Skip.SITEMAPS_FIRST}"]:
            job.sitemaps_read = True
            rejudge(urls, only=Skip.SITEMAPS_FIRST)
            return
        queued = job["queued"]
        release_suspects(urls)
        if job["queued"] > queued or queue_trials(urls) or unpark_hosts(urls, now):
            return
        if job.moves_judged < job.moves == self._moves:
            # Links to where a seed has moved may have been seen before it did.
            job.moves_judged = job.moves
            rejudge(urls, only=Skip.SCOPE)
        elif job.moves_judged == job.moves and not self._add_leftovers(urls):
            grant.more, grant.drained = False, True

    def _add_leftovers(self, urls: Urls) -> bool:
        job = urls.job
        if self._plan.leftovers is None or not job["reached"]:
            return False
        position = job.leftovers_added
        links, job.leftovers_added = self._plan.leftovers(position)
        known = {row.key for row in urls.where_in("key", (_key(link) for link in links))}
        take_offers(urls, [(link, link.step, None) for link in links if _key(link) not in known])
        return job.leftovers_added > position


def _key(link: Link) -> int:
    return int(halves(link.fingerprint)[0])
