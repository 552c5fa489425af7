"""Writes finished visits: their records, items, WARC bytes and links, in one transaction."""

from dataclasses import replace
from typing import Any

import orjson

from crawlproj.model import Outcome
from crawlproj.store.cookie_redirects import second_tries
from crawlproj.store.files import ITEMS, PAGES, Files
from crawlproj.store.intake import ask_known, give_credit, sum_credit, take_offers
from crawlproj.store.items import write_items
from crawlproj.store.log import after_bytes, after_rows
from crawlproj.store.retry import note_failures
from crawlproj.store.schema import DONE, SKIPPED, to_json
from crawlproj.store.urls import Row, Urls, halves

_COLUMNS = (
    "number int, id int, status int, start int, length int, notes text, credited bytes,"
    " uncredited bytes, beside bytes, error text, fetched_at text, host text"
)


class Visits:
    """One batch's outcomes. All that they need to know of the store is asked at the start."""

    def __init__(self, urls: Urls, outcomes: list[Outcome]) -> None:
        self._urls, self._outcomes = urls, outcomes
        self._rows = urls.ask_in("id", (outcome.ticket.id for outcome in outcomes))
        self._known = ask_known(urls, (link for outcome in outcomes for link in outcome.links))
        self._originals = urls.db.ask(
            "SELECT c.key, c.tail, u.url FROM ROWS(key int) r JOIN contents c ON c.key = r.key"
            " JOIN urls u ON u.id = c.id",
            rows=[hashed[:1] for outcome in outcomes if (hashed := _content_hash(outcome))],
        )

    def write(self, files: Files, credited_hosts: set[str]) -> list[Row]:
        """Returns the fetched URLs whose depth has shrunk."""
        urls, outcomes = self._urls, self._outcomes
        rows = {row.id: row for row in self._rows()}
        done: list[tuple[Outcome, Row]] = []
        for outcome in outcomes:
            row = rows[outcome.ticket.id]
            if outcome.ticket.route.trap_test:
                urls.move(row, DONE)  # It is no part of the site, so it leaves no visit.
                continue
            urls.move(row, SKIPPED if outcome.skip else DONE, outcome.skip)
            if not outcome.skip:
                done.append((outcome, row))
                if row.extra:
                    _forget_form(urls, row)
        self._mark_duplicates(done)
        note_failures(outcomes, urls.job.lengths.get(ITEMS, 0))
        if not urls.plan.order.by_depth:
            numbered = enumerate(done, urls.job.visits)
            sum_credit(urls, ((outcome, row.rank, number) for number, (outcome, row) in numbered))
        _append(urls, files, done)
        # The errback of a URL that was skipped may have yielded items and requests too.
        write_items(urls, files, [item for outcome in outcomes for item in outcome.items])

        shallower = [row for outcome, row in done if row.depth < outcome.ticket.depth]
        sources = ((outcome, rows[outcome.ticket.id]) for outcome in outcomes)
        offers = ((link, row.depth + link.step, row.id) for o, row in sources for link in o.links)
        shallower += take_offers(urls, offers, self._known)
        shallower += take_offers(urls, second_tries(urls, done))
        if urls.credit:
            give_credit(urls, credited_hosts)
        return shallower

    def _mark_duplicates(self, done: list[tuple[Outcome, Row]]) -> None:
        first = {key: (tail, url) for key, tail, url in self._originals()}
        new = []
        for outcome, row in done:
            if outcome.record and (hashed := _content_hash(outcome)):
                key, tail = hashed
                if key not in first:
                    first[key] = (tail, outcome.record["url"])
                    new.append((key, tail, row.id))
                elif first[key][0] == tail:
                    outcome.record["duplicate_of"] = first[key][1]
        insert = "INSERT INTO contents SELECT * FROM ROWS(key int, tail int, id int) r"
        self._urls.db.run(insert, rows=new)


def _content_hash(outcome: Outcome) -> tuple[int, int] | None:
    if (record := outcome.record) and record["content_hash"] and record["status"] < 300:
        return halves(bytes.fromhex(record["content_hash"]))
    return None


def _append(urls: Urls, files: Files, done: list[tuple[Outcome, Row]]) -> None:
    job, lines, visits = urls.job, [], []
    start = job.lengths.get(PAGES, 0)
    first_number, first_start = after_rows("visits", job.visits), after_bytes(PAGES, start)
    for outcome, row in done:
        place: tuple[int | None, ...] = (None, None, None)
        if record := outcome.record:
            record["depth"] = row.depth
            _count(urls, outcome, record, row)
            lines.append(orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE))
            place = (record["status"], start, len(lines[-1]))
            start += len(lines[-1])
        for tally in outcome.tallies:
            job.count(tally)
        job.visits += 1
        result = (record["error"], record["fetched_at"]) if record else (None, None)
        notes = to_json(outcome.notes) if outcome.notes else None
        packed = (outcome.credited, outcome.uncredited, outcome.beside)
        visits.append((job.visits, row.id, *place, notes, *packed, *result, row.host))
    urls.log.append("visits", _COLUMNS, visits, number=first_number, start=first_start)
    files.append_lines(job, urls.log, PAGES, lines)


def _forget_form(urls: Urls, row: Row) -> None:
    """It is never sent again, and may hold a password."""
    route = row.route()
    if method := route.asks("method"):
        row.extra = replace(route, request={"method": method}).to_json()
        urls.edited(row)


def _count(urls: Urls, outcome: Outcome, record: dict[str, Any], row: Row) -> None:
    job, status = urls.job, record["status"]
    if record["url"] != row.url:
        row.url = record["url"]
        urls.edited(row)
    if record["location"] and not record["error"]:
        job.count("redirects")
        return
    job.count("failed" if record["error"] or status >= 400 else "pages")
    urls.hosts[row.host].fetched += 1
    if urls.plan.limits.per_level:
        level = str(outcome.ticket.depth)
        job.levels[level] = job.levels.get(level, 0) + 1
