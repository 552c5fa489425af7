"""Writes finished visits: their records, items, WARC bytes and links, in one transaction."""

from dataclasses import replace
from typing import Any

import orjson

from crawlproj.model import Outcome
from crawlproj.store.cookie_redirects import second_tries
from crawlproj.store.files import ITEMS, PAGES, Files
from crawlproj.store.intake import give_credit, spread_depths, take_offers
from crawlproj.store.items import write_items
from crawlproj.store.retry import note_failures
from crawlproj.store.schema import DONE, SKIPPED, to_json
from crawlproj.store.urls import Row, Urls, halves


def write_visits(urls: Urls, files: Files, outcomes: list[Outcome]) -> None:
    job = urls.job
    rows = {row.id: row for row in urls.where_in("id", (o.ticket.id for o in outcomes))}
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
    _mark_duplicates(urls, done)
    note_failures(outcomes, job.lengths.get(ITEMS, 0))

    lines, visits, credits = [], [], []
    shallower = []
    start = job.lengths.get(PAGES, 0)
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
        credits.append((outcome, row.rank, job.visits))
        job.visits += 1
        result = (record["error"], record["fetched_at"]) if record else (None, None)
        notes = to_json(outcome.notes) if outcome.notes else None
        packed = (outcome.credited, outcome.uncredited, outcome.beside)
        visits.append((job.visits, row.id, *place, notes, *packed, *result))
        if row.depth < outcome.ticket.depth:
            shallower.append(row)

    files.append_lines(job, PAGES, lines)
    # The errback of a URL that was skipped may have yielded items and requests too.
    write_items(urls, files, [item for outcome in outcomes for item in outcome.items])
    urls.db.run(
        "INSERT INTO visits SELECT * FROM ROWS(number int, id int, status int, start int,"
        " length int, notes text, credited bytes, uncredited bytes, beside bytes,"
        " error text, fetched_at text) r",
        rows=visits,
    )
    sources = ((outcome, rows[outcome.ticket.id]) for outcome in outcomes)
    offers = ((link, row.depth + link.step, row.id) for o, row in sources for link in o.links)
    shallower += take_offers(urls, offers)
    spread_depths(urls, shallower + take_offers(urls, second_tries(urls, done)))
    if not urls.plan.order.by_depth:
        give_credit(urls, credits)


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


def _mark_duplicates(urls: Urls, done: list[tuple[Outcome, Row]]) -> None:
    hashed = [
        (halves(bytes.fromhex(record["content_hash"])), record, row)
        for outcome, row in done
        if (record := outcome.record) and record["content_hash"] and record["status"] < 300
    ]
    first = {
        key: (tail, url)
        for key, tail, url in urls.db.select_plain(
            "SELECT c.key, c.tail, u.url FROM ROWS(key int) r JOIN contents c ON c.key = r.key"
            " JOIN urls u ON u.id = c.id",
            rows=[(key,) for (key, _), _, _ in hashed],
        )
    }
    new = []
    for (key, tail), record, row in hashed:
        if key not in first:
            first[key] = (tail, record["url"])
            new.append((key, tail, row.id))
        elif first[key][0] == tail:
            record["duplicate_of"] = first[key][1]
    urls.db.run("INSERT INTO contents SELECT * FROM ROWS(key int, tail int, id int) r", rows=new)
