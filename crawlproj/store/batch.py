"""Writes all that a worker has sent in one batch."""

from crawlproj.model import Batch, Skip
from crawlproj.store.captures import write_captures
from crawlproj.store.families import settle_families
from crawlproj.store.files import Files
from crawlproj.store.intake import take_offers
from crawlproj.store.items import write_items
from crawlproj.store.leases import Clock, Leases, save_hosts
from crawlproj.store.pending import follow_up
from crawlproj.store.schema import QUEUED
from crawlproj.store.urls import Row, Urls
from crawlproj.store.visits import Visits


class Commit:
    """One batch. All that it needs to know of the store is asked at the start."""

    def __init__(self, urls: Urls, files: Files, worker: int, batch: Batch) -> None:
        self._urls, self._files, self._worker, self._batch = urls, files, worker, batch
        self._leases = Leases(urls.db, worker, (info.name for info in batch.slots))
        self._returned = urls.ask_in("id", (ticket.id for ticket in batch.returned))
        self._visits = Visits(urls, batch.outcomes)

    def write(self, clock: Clock, archives: list[tuple[bytes, bytes]], credited: set[str]) -> None:
        """`archives` are the outcomes' WARC records, and `credited` is from `credited_hosts`."""
        urls, batch = self._urls, self._batch
        self._archive(archives)
        self._leases.report(batch.slots, clock)
        self._take_news(clock)
        self._take_back(self._returned())
        shallower = self._take_start()
        if batch.outcomes:
            shallower += self._visits.write(self._files, credited)
        settle_families(urls, batch.outcomes)
        follow_up(urls, shallower, self._hosts_with_suspects())

    def _archive(self, archives: list[tuple[bytes, bytes]]) -> None:
        job = self._urls.job
        if archives:
            places = self._files.append_warc(job, self._worker, archives)
            archived = (outcome for outcome in self._batch.outcomes if outcome.archive)
            for outcome, place in zip(archived, places, strict=True):
                if outcome.record:
                    outcome.record["warc"] = place
        write_captures(self._urls.db, self._files, job, self._worker, self._batch.outcomes)

    def _take_news(self, clock: Clock) -> None:
        job, run = self._urls.job, self._urls.db.run
        save_hosts(self._urls.db, self._batch.hosts, clock)
        job.live_origin = self._batch.live_origin or job.live_origin
        latest = {file.origin: file for file in self._batch.robots}.values()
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
            rows=[(number, *move) for number, move in enumerate(self._batch.moves, job.moves + 1)],
        )
        job.moves += len(self._batch.moves)

    def _take_back(self, rows: list[Row]) -> None:
        returned = {ticket.id: ticket for ticket in self._batch.returned}
        for row in rows:
            ticket = returned[row.id]
            self._urls.move(row, QUEUED)
            if row.attempts != ticket.attempts or ticket.demotion:
                row.rank += ticket.demotion
                row.attempts = ticket.attempts
                self._urls.edited(row)

    def _take_start(self) -> list[Row]:
        """Returns the fetched URLs whose depth has shrunk."""
        for output in self._batch.started:
            # Every run and every worker calls start(), and only the first one's items count.
            if output.number is None or output.number >= self._urls.job["started"]:
                if output.number is not None:
                    self._urls.job.counts["started"] = output.number + 1
                self._urls.job.count("reached")
                write_items(self._urls, self._files, output.items)
        return take_offers(self._urls, [(link, link.step, None) for link in self._batch.roots])

    def _hosts_with_suspects(self) -> set[str]:
        """A page limit is for the real pages of all hosts first."""
        if not self._urls.job[f"skipped:{Skip.SUSPECT}"] or self._urls.plan.limits.pages:
            return set()
        return {outcome.ticket.host for outcome in self._batch.outcomes}
