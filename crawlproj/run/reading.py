"""Makes a visit's record, and finds its links, from the response or the failure."""

import asyncio
import logging
import time
from functools import lru_cache
from typing import Any

import frostwork
from scrapy.http import HtmlResponse, Response, TextResponse
from xxhash import xxh3_128_hexdigest

from crawlproj.config.arguments import Arguments
from crawlproj.content.assets import page_assets, sheet_assets
from crawlproj.content.charset import decode, python_codec
from crawlproj.content.document import Document
from crawlproj.content.media import media_type
from crawlproj.content.page import Page, directives, read_page
from crawlproj.content.scripts import needs_scripts
from crawlproj.content.sitemap import read_sitemap
from crawlproj.errors import Error, FetchError
from crawlproj.items import RECORD_KEYS, PageRecord, timestamp
from crawlproj.run.earlier import Earlier
from crawlproj.run.headers import header, header_values, location_of
from crawlproj.run.visit import Reading, Visit
from crawlproj.urls import LinkResolver, resolve

logger = logging.getLogger(__name__)

_LARGE = 500_000
"""Bytes from which a page's content is extracted in a thread, so that downloads go on."""


class Reader:
    def __init__(self, options: Arguments, agent: str, earlier: Earlier | None) -> None:
        self._options, self._earlier = options, earlier
        self._agent = agent.partition("/")[0].lower()
        self._resolver = LinkResolver()
        self._extractor = self._fields = None
        if options.extract in ("text", "markdown"):
            from crawlproj.content.extraction import Extractor

            form: Any = options.extract
            self._extractor = Extractor(format=form, content=options.content, drop=options.drop)
        if options.fields:
            from crawlproj.content.fields import Fields

            self._fields = Fields(options.fields)
        self.field_names = self._fields.names if self._fields else []
        self.blank = dict.fromkeys((*RECORD_KEYS, *self.field_names)) | {"rendered": False}

    def wants(self, url: str) -> bool:
        return self._options.match is None or bool(self._options.match.search(url))

    def _record(self, visit: Visit, status: int | None) -> PageRecord:
        record = PageRecord(self.blank)
        record["url"], record["status"] = visit.url, status
        record["referer"], record["depth"] = visit.ticket.referer, visit.ticket.depth
        record["fetched_at"] = timestamp(int(visit.fetched_at or time.time()))
        record["elapsed"] = visit.elapsed and round(visit.elapsed, 4)
        return record

    def failure(self, visit: Visit, error: Error, status: int | None) -> Reading:
        record = self._record(visit, status)
        record["error"] = error.value
        reading = Reading(record)
        if self._earlier:
            self._earlier.remember(visit.earlier, reading)
        return reading

    async def read(self, visit: Visit, response: Response) -> Reading:
        if visit.unchanged:
            return self._reuse(visit, response)
        record = self._record(visit, response.status)
        reading = Reading(record)
        record["content_type"] = media_type(header(response, b"Content-Type"))[0] or None
        record["location"] = location_of(response)
        record["size"] = None if visit.body_skipped else len(response.body)
        if response.status in (401, 403):
            reading.tallies.append("denied")
        if not record["location"]:
            await self._read_body(visit, response, reading)
        if visit.unrendered:
            record["rendered"] = True
            record["size"], record["encoding"] = visit.unrendered[0], _label(visit.unrendered[1])
        if self._earlier:
            self._earlier.remember(visit.earlier, reading)
            if change := self._earlier.change(visit.earlier, reading):
                record["change"] = change
                reading.tallies.append(f"change:{change}")
        return reading

    async def _read_body(self, visit: Visit, response: Response, reading: Reading) -> None:
        record, notes, body = reading.record, reading.notes, response.body
        is_page = 200 <= response.status < 300
        robots = header_values(response, b"X-Robots-Tag")
        base, text = visit.url, None
        if isinstance(response, TextResponse):
            encoding = record["encoding"] = _label(response.encoding)
            text = _Text(body, encoding)
        if is_page and visit.may_be_sitemap:
            # Whatever its type: scripts often send a sitemap as text/html.
            self._read_sitemap(visit, body, reading)
        if text and isinstance(response, HtmlResponse) and not reading.listed:
            base = self._read_html(visit, text, reading, robots, is_page)
        elif text and is_page and self._options.assets and record["content_type"] == "text/css":
            reading.embeds = self._resolver.resolve_all(sheet_assets(text()), base)
        if not is_page:
            return
        said = directives(robots, self._agent) if robots else ()
        record["noindex"] = "noindex" in said
        _route(reading, nofollow="nofollow" in said)
        for note, name in (("etag", b"Etag"), ("modified", b"Last-Modified")):
            if value := header(response, name):
                notes[note] = value
        if self.wants(visit.url):
            reading.tallies += ["matched"] if self._options.match else []
            if text and not reading.listed and "embedded" not in visit.ticket.extra:
                await self._extract(visit, text, base, reading)
        if not visit.body_skipped:
            notes["body"] = record["content_hash"] = xxh3_128_hexdigest(body)
            if record["content"] and self._options.extract != "html":
                record["content_hash"] = xxh3_128_hexdigest(record["content"].encode())

    def _read_html(
        self, visit: Visit, text: _Text, reading: Reading, robots: list[str], is_page: bool
    ) -> str:
        """Returns the page's base URL."""
        record, resolve_all = reading.record, self._resolver.resolve_all
        html = text.body if text.encoding == "utf-8" else text().encode()
        try:
            page = read_page(html, self._agent)
        except FetchError as error:
            logger.info("Cannot read %s: %s", visit.url, error)
            page, visit.error = Page(), error.kind
        codec = "utf-8" if text.encoding.startswith("utf-") else python_codec(text.encoding)
        base = page.base_url(visit.url, codec)
        record["title"], record["description"] = page.title, page.description
        record["lang"] = page.lang
        record["canonical"] = page.canonical and resolve(page.canonical, base, codec)
        record["links"] = resolve_all(page.links + visit.navigations, base, codec)
        robots += page.robots
        reading.html = text
        if page.uncredited:
            reading.uncredited = resolve_all(page.uncredited, base, codec)
        if is_page and self._options.assets:
            reading.embeds = resolve_all(page_assets(html), base, codec)
        # Only for a hint, so pages that plainly have something to show are spared the check.
        if is_page and not visit.unrendered and len(page.links) < 16 and needs_scripts(html):
            reading.tallies.append("scripted")
        return base

    def _read_sitemap(self, visit: Visit, body: bytes, reading: Reading) -> None:
        may_be_list = (
            "sitemap" in visit.ticket.extra or reading.record["content_type"] != "text/html"
        )
        sitemap = read_sitemap(body, allow_text=may_be_list)
        if sitemap:
            reading.listed = reading.notes["listed"] = True
            reading.record["links"] = self._resolver.resolve_all(sitemap.pages, visit.url)
            reading.sitemaps = self._resolver.resolve_all(sitemap.sitemaps, visit.url)

    async def _extract(self, visit: Visit, text: _Text, base: str, reading: Reading) -> None:
        if self._options.extract == "none" and not self._fields:
            return
        try:
            if reading.html is None:
                found = {"content": None if self._options.extract == "none" else text()}
            elif len(text.body) < _LARGE:
                found = self._content(text(), base)
            else:
                found = await asyncio.to_thread(self._content, text(), base)
        except FetchError as error:
            logger.info("No content from %s: %s", visit.url, error)
            visit.error = error.kind
            return
        reading.record.update(found)
        if self._fields:
            reading.notes["fields"] = self.field_names

    def _content(self, html: str, base: str) -> dict[str, Any]:
        found: dict[str, Any] = self._fields.extract(html) if self._fields else {}
        if self._extractor:
            found["content"] = self._extractor.extract(Document(html, base))
        elif self._options.extract == "html":
            found["content"] = html
        return found

    def _reuse(self, visit: Visit, response: Response) -> Reading:
        assert visit.earlier
        record = PageRecord(visit.earlier.record)
        fresh = self._record(visit, None)
        asked = ("fetched_at", "elapsed") if visit.elapsed is not None else ()
        record.update({key: fresh[key] for key in ("url", "referer", "depth", *asked)})
        record.update(change="same", warc=None, duplicate_of=None)
        notes = visit.earlier.notes
        reading = Reading(record, notes=notes, tallies=["change:same"])
        if not record["location"]:
            reading.uncredited, reading.embeds = (
                notes.get("uncredited", []),
                notes.get("embeds", []),
            )
            said = directives(header_values(response, b"X-Robots-Tag"), self._agent)
            record["noindex"] = record["noindex"] or "noindex" in said
            _route(reading, nofollow="nofollow" in notes or "nofollow" in said)
            reading.tallies += ["matched"] if self._options.match and self.wants(visit.url) else []
        return reading


def _route(reading: Reading, *, nofollow: bool) -> None:
    """Say which of the record's links may be followed, and note that for a later crawl."""
    links, notes = reading.record["links"] or [], reading.notes
    if nofollow:
        reading.forbidden, notes["nofollow"] = links, True
    else:
        reading.links = links
    if reading.uncredited:
        notes["uncredited"] = reading.uncredited
    if reading.embeds:
        notes["embeds"] = reading.embeds


class _Text:
    """A body's text, decoded when first asked for."""

    __slots__ = ("_text", "body", "encoding")

    def __init__(self, body: bytes, encoding: str) -> None:
        self.body, self.encoding = body, encoding
        self._text: str | None = None

    def __call__(self) -> str:
        if self._text is None:
            self._text = decode(self.body, self.encoding)
        return self._text


@lru_cache(maxsize=64)
def _label(codec: str) -> str:
    return (frostwork.resolve_label(codec) or "utf-8").lower()
