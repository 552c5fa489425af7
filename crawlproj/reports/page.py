"""What became of one URL: its record and the pages that link to it, or why it has none."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import orjson

from crawlproj.config.seeds import parse_seed
from crawlproj.console import Console, counted, printable
from crawlproj.content.charset import decode
from crawlproj.errors import InputError
from crawlproj.model import OUTSIDE_NOTE, Kind, Route, Skip, fingerprint_of
from crawlproj.reasons import SKIPS
from crawlproj.reports.bodies import HOW_TO_KEEP, body_of, keeps_bodies
from crawlproj.reports.jobs import (
    Memo,
    Record,
    has_own_requests,
    is_good,
    opened,
    state_of,
    visits,
)
from crawlproj.reports.output import print_json, print_lines, shortened
from crawlproj.store import queries
from crawlproj.store.queries import KnownUrl
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import CLAIMED, DONE, SKIPPED
from crawlproj.store.urls import unpack_keys
from crawlproj.urls import fingerprint, identity, origin_of, path_of, with_scheme

_MOST_HOPS = 30
_MOST_LISTED = 50


def show_page(folder: str, typed: str, *, as_json: bool) -> None:
    url = parse_seed(typed.strip(), "URL").url
    with opened(folder) as reader:
        known = _find(reader, url)
        record = _record(reader, known)
        state, why = _verdict(reader, url, known, record)
        linked_from, redirected_from = _ways_in(reader, known) if known else ([], [])
        result = {
            "url": known.url if known else url,
            "state": state,
            "reason": known.reason if known else None,
            "why": why,
            "depth": known.depth if known else None,
            "record": record,
            "linked_from": linked_from,
            "redirected_from": redirected_from,
        }
    if as_json:
        print_json(result)
    else:
        print_lines(_lines(result))


def show_body(folder: str, typed: str) -> None:
    url = parse_seed(typed.strip(), "URL").url
    with opened(folder) as reader:
        if not keeps_bodies(reader):
            raise InputError(f"this crawl keeps no bodies. Crawl with {HOW_TO_KEEP}.")
        record = _after_redirects(reader, url)
        found = body_of(reader, record)
        if found is None:
            raise InputError(f"{record['url']} has no stored body: {_why_bodiless(reader, record)}")
    body, encoding = found
    if identity(record["url"]) != identity(url):
        Console().print(f"{url} redirects to {record['url']}, whose body this is.")
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(body)
    elif encoding:
        print_lines(line.expandtabs() for line in re.split(r"\r?\n", decode(body, encoding)))
    else:
        raise InputError("this body is not text. Send the output to a file.")


def _find(reader: JobReader, url: str) -> KnownUrl | None:
    """The row of that very spelling if a redirect gave it one, else the page's."""
    db = reader.db
    known = queries.url_by_fingerprint(db, fingerprint(url))
    for spelling in (url,) if known and known.url == url else (url, *_either_scheme(url)):
        own_row = fingerprint_of(spelling, Route(respelled=True))
        if respelled := queries.url_by_fingerprint(db, own_row):
            return respelled
    if known is None or known.state == SKIPPED:
        # A link to it may be skipped, and the same URL be asked for in another way.
        ways = (fingerprint_of(url, Route(kind)) for kind in (Kind.SITEMAP, Kind.OUTSIDE))
        other = next(filter(None, (queries.url_by_fingerprint(db, way) for way in ways)), None)
        if other is None and has_own_requests(reader):
            rows = (queries.url_by_text(db, spelling) for spelling in _either_scheme(url))
            other = next(filter(None, rows), None)
        known = other or known
    return known


def _either_scheme(url: str) -> list[str]:
    return [with_scheme(url, scheme) for scheme in ("https", "http")]


def _record(reader: JobReader, known: KnownUrl | None) -> Record | None:
    if known is None or known.start is None or known.length is None:
        return None
    return reader.record_at(known.start, known.length)


def _after_redirects(reader: JobReader, url: str) -> Record:
    first = url
    for _ in range(_MOST_HOPS):
        known = _find(reader, url)
        record = _record(reader, known)
        if record is None:
            where = url if url == first else f"{first} redirects to {url}, which"
            raise InputError(f"{where} has no body. {_verdict(reader, url, known, None)[1]}")
        if not record["location"]:
            return record
        url = record["location"]
    raise InputError(f"{first} has no body. It redirects without end.")


def _why_bodiless(reader: JobReader, record: Record) -> str:
    if record["error"]:
        return f"it failed ({record['error']})."
    if record.get("size") is None:
        return "it was not downloaded. Crawl with -a assets=yes -a warc=yes."
    if "warc" in reader.job.identity:
        return "its response was not archived."
    return "-a extract=html keeps only the 2xx pages that are wanted. Crawl with -a warc=yes."


def _verdict(
    reader: JobReader, url: str, known: KnownUrl | None, record: Record | None
) -> tuple[str, str]:
    """The URL's state in a word, and in a sentence."""
    if record:
        return _outcome(record)
    if path_of(url) == "/robots.txt" and any(
        queries.has_robots(reader.db, origin_of(spelling)) for spelling in _either_scheme(url)
    ):
        return "fetched", "Asked for as the site's robots.txt, which gets no record."
    if known is None:
        return "unseen", "Never seen: it is no seed, and nothing that was crawled links to it."
    if answer := orjson.loads(known.notes or "{}").get(OUTSIDE_NOTE):
        state, why = _outcome(answer)
        return state, f"A link out of the scope, which gets no record. {why}"
    if known.state == DONE:
        return "fetched", "Asked for as a sitemap, which gets no record."
    if known.state == SKIPPED:
        pattern = f" Its pattern is {known.pattern}" if known.reason == Skip.TRAP else ""
        depth = f" It is at depth {known.depth}." if known.reason == Skip.DEPTH else ""
        return "skipped", f"Skipped: {SKIPS[str(known.reason)][1]}.{pattern}{depth}"
    return "queued", f"Queued: {_why_queued(reader, known)}."


def _outcome(record: Record) -> tuple[str, str]:
    status = f"HTTP {record['status']}" if record["status"] else "no answer"
    if record["error"]:
        return "failed", f"Failed: {record['error']} ({status})."
    if record["status"] >= 400:
        return "failed", f"Failed: {status}."
    if record["location"]:
        return "fetched", f"Fetched: {status}, a redirect to {record['location']}"
    return "fetched", f"Fetched: {status}."


def _why_queued(reader: JobReader, known: KnownUrl) -> str:
    if trouble := queries.waiting_hosts(reader.db, known.host).get(known.host):
        return f"it is waiting for {known.host} ({trouble})"
    state = state_of(reader)
    if state == "limit":
        return "the crawl reached its page limit first (CLOSESPIDER_PAGECOUNT)"
    if state != "running":
        return "the crawl stopped before its turn, and the same command goes on with it"
    if known.attempts:
        return f"it will be tried again, after {counted(known.attempts, 'failure')}"
    return "a worker has it in hand" if known.state == CLAIMED else "its turn has not come yet"


def _ways_in(reader: JobReader, known: KnownUrl) -> tuple[list[str], list[str]]:
    """The pages and sitemaps that link to it in any spelling, and the URLs that redirect to it."""
    wanted = identity(known.url)
    is_wanted = Memo(lambda link: identity(link) == wanted).__getitem__
    own_requests = has_own_requests(reader)
    linking: dict[str, None] = {}
    redirecting = []
    packs = queries.packed_links(reader.db, reader.job)
    for (visit, record), packed in zip(visits(reader), packs, strict=True):
        if record and record["location"]:
            if visit.key != known.key and is_wanted(record["location"]):
                redirecting.append(visit.url)
        elif visit.key != known.key and (record is None or is_good(record)):
            keys = packed.beside + (packed.credited if own_requests or record is None else b"")
            links = (record and record.get("links")) or ()
            if any(map(is_wanted, links)) or (keys and known.key in unpack_keys(keys)):
                linking[visit.url] = None
    # A sitemap's or a page's keys leave out what was skipped.
    if known.referer and known.referer not in redirecting:
        linking.setdefault(known.referer)
    return list(linking), redirecting


def _lines(result: dict[str, Any]) -> Iterator[str]:
    yield result["url"]
    yield result["why"]
    if record := result["record"]:
        shown = {key: value for key, value in record.items() if value is not None and key != "url"}
        width = max(map(len, shown))
        yield ""
        for key, value in shown.items():
            yield f"  {key:{width}}  {_spelled(key, value)}"
    for key, heading in (("linked_from", "Linked from"), ("redirected_from", "Redirected from")):
        if urls := result[key]:
            yield ""
            yield f"{heading} {counted(len(urls), 'page' if key == 'linked_from' else 'URL')}:"
            yield from (f"  {url}" for url in urls[:_MOST_LISTED])
            if len(urls) > _MOST_LISTED:
                yield f"  and {len(urls) - _MOST_LISTED:,} more, which --json lists"


def _spelled(key: str, value: Any) -> str:
    if key == "links":
        return counted(len(value), "link")
    if key == "content":
        start = shortened(" ".join(printable(word) for word in value[:400].split()), 80)
        return f"{start} ({counted(len(value), 'character')})"
    return shortened(value if isinstance(value, str) else orjson.dumps(value).decode(), 500)
