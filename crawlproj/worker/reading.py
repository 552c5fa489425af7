"""Makes a URL's record, and finds its links, from the response or the failure."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import orjson
from xxhash import xxh3_128_hexdigest

from crawlproj.changes.aside import pack_aside, visible_words
from crawlproj.changes.version import extractor_version
from crawlproj.config.arguments import Arguments
from crawlproj.content.assets import file_assets, markup_assets
from crawlproj.content.charset import decode, encoding_label, query_codec
from crawlproj.content.document import Document, failures_named
from crawlproj.content.header_links import read_header_links
from crawlproj.content.media import Kind as MediaKind
from crawlproj.content.media import media_type
from crawlproj.content.metadata import read_metadata
from crawlproj.content.page import Page, directives, read_page
from crawlproj.content.references import Role
from crawlproj.content.scripts import needs_scripts
from crawlproj.content.sitemap import has_sitemap_root, read_sitemap
from crawlproj.documents import formats
from crawlproj.errors import Error, FetchError
from crawlproj.frontier.robots import product_token
from crawlproj.items import RECORD_KEYS, PageRecord, timestamp
from crawlproj.model import Kind
from crawlproj.urls import LinkResolver, origin_of, resolve
from crawlproj.worker.download import Download, Fetched, redirect_target
from crawlproj.worker.previous import PreviousCrawl
from crawlproj.worker.results import Reading

logger = logging.getLogger(__name__)

_LARGE = 500_000
"""Bytes from which a page's content is extracted in a thread, so that downloads go on."""
_OF_A_RUN = ("changed", "carried", "kept")
"""Notes that do not go on to the next crawl with a record."""


class Reader:
    """Turns a download into a Reading."""

    def __init__(
        self,
        options: Arguments,
        agent_at: Callable[[str], str],
        previous: PreviousCrawl | None,
        *,
        obey_nofollow: bool,
    ) -> None:
        self._options, self._previous, self._obey_nofollow = options, previous, obey_nofollow
        self._agent_at = agent_at
        self._resolver = LinkResolver()
        self._version = extractor_version(options.extraction())
        self._extractor = self._fields = self._converter = None
        if options.extract in ("text", "markdown"):
            from crawlproj.content.extraction import Extractor

            form: Any = options.extract
            self._extractor = Extractor(format=form, content=options.content, drop=options.drop)
        if options.fields:
            from crawlproj.content.fields import Fields

            self._fields = Fields(options.fields, options.each)
        if options.documents:
            from crawlproj.documents.converter import Converter

            self._converter = Converter("text" if options.extract == "text" else "markdown")
        self.field_names = self._fields.names if self._fields else []
        self._record_fields = [] if options.each else self.field_names
        self.blank = dict.fromkeys((*RECORD_KEYS, *self._record_fields)) | {"rendered": False}

    def close(self) -> None:
        if self._converter:
            self._converter.close()

    def wants(self, url: str) -> bool:
        return self._options.match is None or bool(self._options.match.search(url))

    def _agent(self, download: Download) -> str:
        return product_token(self._agent_at(origin_of(download.attempt.url)))

    def _record(self, download: Download, status: int | None) -> PageRecord:
        record = PageRecord(self.blank)
        record["url"], record["status"] = download.attempt.url, status
        ticket = download.attempt.ticket
        record["referer"], record["depth"] = ticket.referer, ticket.depth
        record["fetched_at"] = timestamp(int(download.fetched_at or time.time()))
        record["elapsed"] = download.elapsed and round(download.elapsed, 4)
        return record

    def failure(self, download: Download, error: Error, status: int | None) -> Reading:
        record = self._record(download, status)
        record["error"] = error.value
        return Reading(record)

    async def read(self, download: Download, response: Fetched) -> Reading:
        if download.unchanged or self._has_same_body(download, response):
            return self._reuse(download, response)
        record = self._record(download, response.status)
        reading = Reading(record)
        record["content_type"] = media_type(response.header(b"Content-Type"))[0] or None
        record["location"] = download.location
        record["size"] = None if download.body_skipped else len(response.body)
        if response.status in (401, 403):
            reading.tallies.append("denied")
        if not record["location"]:
            try:
                with failures_named():
                    await self._read_body(download, response, reading)
            except FetchError as error:
                logger.info("Cannot read %s: %s", download.attempt.url, error)
                download.error = error.kind
        elif self._options.audit and "#" in response.header(b"Location"):
            reading.notes["fragment"] = True  # It takes the place of any that a link has.
        if rendering := download.rendering:
            record["rendered"] = True
            record["size"], record["encoding"] = rendering.size, encoding_label(rendering.encoding)
            record["screenshot"] = rendering.screenshot
            reading.tallies += ["still_growing"] if rendering.still_growing else []
        if self._previous and not download.error:
            self._previous.judge(download.previous, reading)
        return reading

    def _has_same_body(self, download: Download, response: Fetched) -> bool:
        """Many sites send an unchanged page in full, which need not be read again."""
        copy = download.previous
        return (
            copy is not None
            and self._previous is not None
            and copy.record["status"] == response.status
            and self._previous.can_reuse(copy)
            and not (download.rendering or "nofollow" in copy.notes)
            and copy.record["content_type"] == media_type(response.header(b"Content-Type"))[0]
            and copy.record["encoding"]
            == (encoding_label(response.encoding) if response.encoding else None)
            and copy.notes.get("body") == xxh3_128_hexdigest(response.body)
        )

    async def _read_body(self, download: Download, response: Fetched, reading: Reading) -> None:
        record, notes, body = reading.record, reading.notes, response.body
        is_page = 200 <= response.status < 300
        robots = response.values(b"X-Robots-Tag")
        base, text = download.attempt.url.partition("#")[0], None
        is_document = (
            self._converter and is_page and await self._read_document(download, response, record)
        )
        if response.media is not MediaKind.BINARY and not is_document:
            encoding = record["encoding"] = encoding_label(response.encoding)
            text = _Text(body, encoding)
        may_be_unnamed = self._options.sitemap and response.media is MediaKind.TEXT
        if is_page and (download.may_be_sitemap or (may_be_unnamed and has_sitemap_root(body))):
            # Whatever its type: scripts often send a sitemap as text/html.
            self._read_sitemap(download, body, reading)
        if text and response.media is MediaKind.HTML and not reading.listed:
            base = self._read_html(download, text, reading, robots, is_page)
        elif is_page and self._options.assets:
            source = text or _Text(body, "utf-8")
            find = partial(file_assets, record["content_type"] or "", source)
            self._add_assets(download, reading, find, base)
        if not is_page:
            return
        if (b"Link" in response.headers or b"Refresh" in response.headers) and not reading.listed:
            _read_headers(response, reading)
        said = directives(robots, self._agent(download)) if robots else ()
        record["noindex"] = "noindex" in said
        _allow_links(reading, nofollow=self._obey_nofollow and "nofollow" in said)
        notes.update(_validators(response), extractor=self._version)
        if self.wants(download.attempt.url):
            reading.tallies += ["matched"] if self._options.match else []
            if (
                text
                and not reading.listed
                and download.attempt.ticket.route.kind is not Kind.EMBEDDED
            ):
                await self._extract(download, text, base, reading)
        if not download.body_skipped:
            notes["body"] = record["content_hash"] = xxh3_128_hexdigest(body)
            if record["content"] and self._options.extract != "html":
                record["content_hash"] = xxh3_128_hexdigest(record["content"].encode())

    async def _read_document(
        self, download: Download, response: Fetched, record: PageRecord
    ) -> bool:
        """False if the body is no PDF or Office file."""
        assert self._converter
        url = download.attempt.url
        name = formats.file_name(url, response.header(b"Content-Disposition"))
        is_declared = formats.is_declared_document(record["content_type"] or "", name)
        if not (is_declared or formats.has_signature(response.body)):
            return False
        if not self.wants(url):
            return True
        aside = download.session.aside(download.attempt)
        try:
            with aside if self._converter.has_room else nullcontext():
                found = await self._converter.read(response.body)
            if found is None and is_declared:
                raise FetchError(Error.DOCUMENT, "it is damaged, or not what its type says")
        except FetchError as error:
            logger.info("Cannot read %s: %s", url, error)
            download.error = error.kind
            return True
        if found:
            found["title"] = found["title"] or name.stem or None
            unwanted = {*self._record_fields, *(["content"] * (self._options.extract == "none"))}
            record.update({key: found[key] for key in found.keys() - unwanted})
        return bool(found)

    def _read_html(
        self, download: Download, text: _Text, reading: Reading, robots: list[str], is_page: bool
    ) -> str:
        """Returns the page's base URL."""
        record, resolve_all = reading.record, self._resolver.resolve_all
        html = text.body if text.encoding == "utf-8" else text().encode()
        try:
            page = read_page(html, self._agent(download))
        except FetchError as error:
            logger.info("Cannot read %s: %s", download.attempt.url, error)
            page, download.error = Page(), error.kind
        rendering = download.rendering
        codec = query_codec(encoding_label(rendering.encoding) if rendering else text.encoding)
        base = page.base_url(download.attempt.url.partition("#")[0], codec)
        record["title"], record["description"] = page.title, page.description
        record["lang"] = page.lang
        record["canonical"] = page.canonical and resolve(page.canonical, base, codec)
        record["links"] = resolve_all(page.links, base, codec)
        if rendering:
            record["links"] = list(dict.fromkeys([*record["links"], *rendering.links]))
            reading.embeds = resolve_all(list(rendering.not_loaded), base)
        if is_page and page.jumps:
            reading.speculative[Role.JUMP.value] = resolve_all(page.jumps, base, codec)
        robots += page.robots
        reading.html = text
        if is_page and self._options.audit:
            _note_facts(download, reading, text.document(base), codec)
        if page.uncredited:
            reading.uncredited = resolve_all(page.uncredited, base, codec)
        if is_page and self._options.assets:
            self._add_assets(download, reading, partial(markup_assets, html), base, codec)
        # Only for a hint, so pages that plainly have something to show are spared the check.
        if is_page and not download.rendering and len(page.links) < 16 and needs_scripts(html):
            reading.tallies.append("scripted")
        return base

    def _add_assets(
        self,
        download: Download,
        reading: Reading,
        find: Callable[[], list[tuple[str, Role]]],
        base: str,
        codec: str = "utf-8",
    ) -> None:
        try:
            assets = find()
        except FetchError as error:
            logger.info("Cannot read %s: %s", download.attempt.url, error)
            download.error = error.kind
            return
        # Guesses are worth their requests only for an archive, whose gaps cannot be mended later.
        for role in (Role.ASSET, Role.IMPORT, *([Role.GUESS] if self._options.warc else [])):
            urls = self._resolver.resolve_all(
                [url for url, its in assets if its is role], base, codec
            )
            if role is Role.ASSET:
                reading.embeds += urls
            elif urls:
                reading.speculative[role.value] = urls

    def _read_sitemap(self, download: Download, body: bytes, reading: Reading) -> None:
        expected = download.attempt.ticket.route.kind is Kind.SITEMAP
        may_be_list = expected or reading.record["content_type"] != "text/html"
        sitemap = read_sitemap(
            body, download.attempt.url, allow_text=may_be_list, expected=expected
        )
        if sitemap:
            reading.listed = reading.notes["listed"] = True
            reading.record["links"] = list(dict.fromkeys(sitemap.pages))
            reading.sitemaps = list(dict.fromkeys(sitemap.sitemaps))
            if reading.sitemaps:
                reading.notes["sitemaps"] = reading.sitemaps
            if sitemap.lastmod:
                reading.notes["lastmod"] = sitemap.lastmod

    async def _extract(self, download: Download, text: _Text, base: str, reading: Reading) -> None:
        if self._options.extract == "none" and not self._fields:
            return
        try:
            if reading.html is None:
                found = {"content": None if self._options.extract == "none" else text()}
            elif len(text.body) < _LARGE:
                found = self._content(text.document(base), reading)
            else:
                found = await asyncio.to_thread(self._content, text.document(base), reading)
        except FetchError as error:
            logger.info("No content from %s: %s", download.attempt.url, error)
            download.error = error.kind
            return
        reading.record.update(found)
        if self._record_fields:
            reading.notes["fields"] = self._record_fields

    def _content(self, page: Document, reading: Reading) -> dict[str, Any]:
        # Only a crawl that will be compared pays for the notes that make that exact.
        is_compared = self._options.since is not None
        with failures_named():
            # First, so that a user's field of the same name takes the place of ours.
            found: dict[str, Any] = read_metadata(page)
            visible = visible_words(page) if is_compared and self._extractor else None
            if self._fields and self._options.each:
                _add_rows(reading, self._fields.rows(page, reading.record["url"]), self.field_names)
                if is_compared:
                    reading.notes["table"] = [[*row.values()][1:] for row in reading.rows]
            elif self._fields:
                found |= self._fields.extract(page)
        if self._extractor:
            found["content"] = self._extractor.extract(page)
            if visible is not None:
                reading.notes["aside"] = pack_aside(visible, found["content"])
        elif self._options.extract == "html":
            found["content"] = page.html
        return found

    def _reuse(self, download: Download, response: Fetched) -> Reading:
        assert download.previous and self._previous
        record = PageRecord(self.blank | download.previous.record)
        fresh = self._record(download, None)
        asked = ("fetched_at", "elapsed") if download.elapsed is not None else ()
        record.update({key: fresh[key] for key in ("url", "referer", "depth", *asked)})
        record.update(warc=None, duplicate_of=None)
        notes = {key: note for key, note in download.previous.notes.items() if key not in _OF_A_RUN}
        notes |= {"carried": True} if download.is_carried else _validators(response)
        reading = Reading(record, notes=notes)
        if record["status"] < 300:
            reading.listed, reading.sitemaps = "listed" in notes, notes.get("sitemaps", [])
            reading.uncredited, reading.embeds = (
                notes.get("uncredited", []),
                notes.get("embeds", []),
            )
            reading.speculative = notes.get("speculative", {})
            said = directives(response.values(b"X-Robots-Tag"), self._agent(download))
            record["noindex"] = record["noindex"] or "noindex" in said
            _allow_links(reading, nofollow=self._obey_nofollow and "nofollow" in {*notes, *said})
            reading.tallies += (
                ["matched"] if self._options.match and self.wants(download.attempt.url) else []
            )
        self._previous.judge(download.previous, reading)
        return reading


def _validators(response: Fetched) -> dict[str, str]:
    named = (("etag", b"Etag"), ("modified", b"Last-Modified"))
    return {note: value for note, name in named if (value := response.header(name))}


def _add_rows(reading: Reading, rows: list[Any], names: list[str]) -> None:
    reading.rows = rows
    reading.tallies += ["rows"] * len(rows)
    reading.tallies += [f"field:{name}" for row in rows for name in names if row[name]]
    # Rows are content too, so a later crawl compares them. Their first value is the page's URL.
    reading.notes["rows"] = xxh3_128_hexdigest(orjson.dumps([[*r.values()][1:] for r in rows]))


def _read_headers(response: Fetched, reading: Reading) -> None:
    """Add the links of the Link and Refresh headers. A page's own canonical tag goes first."""
    record = reading.record
    found = read_header_links(response.values(b"Link"), response.values(b"Refresh"))
    canonical, *targets = (
        written and redirect_target(written.encode("latin-1"), record["url"])
        for written in (found.canonical, *found.links)
    )
    record["canonical"] = record["canonical"] or canonical or None
    if links := list(filter(None, targets)):
        if record["links"] is None:
            # A record with links passes for an HTML page's.
            reading.notes["header_links"] = links
        else:
            record["links"] = list(dict.fromkeys([*record["links"], *links]))


def _note_facts(download: Download, reading: Reading, document: Document, codec: str) -> None:
    from crawlproj.content.facts import NOTE, read_facts

    try:
        with failures_named():
            facts = read_facts(document, codec)
    except FetchError as error:
        logger.info("Cannot audit %s: %s", download.attempt.url, error)
        download.error = error.kind
        return
    reading.notes[NOTE] = facts.packed()
    if related := facts.related(download.attempt.url):
        reading.notes["related"] = related


def _allow_links(reading: Reading, *, nofollow: bool) -> None:
    """Say which of the record's links may be followed, and note that for a later crawl."""
    notes = reading.notes
    links = reading.record["links"] or notes.get("header_links") or []
    if "related" in notes:
        links = list(dict.fromkeys([*links, *notes["related"]]))
    # Sites give their sitemaps robots headers to keep the files themselves out of search results.
    if nofollow and "listed" not in notes:
        reading.forbidden, notes["nofollow"] = links, True
    else:
        reading.links = links
    if reading.uncredited:
        notes["uncredited"] = reading.uncredited
    if reading.embeds:
        notes["embeds"] = reading.embeds
    if reading.speculative:
        notes["speculative"] = reading.speculative


class _Text:
    """A body's text, decoded when first asked for."""

    __slots__ = ("_document", "_text", "body", "encoding")

    def __init__(self, body: bytes, encoding: str) -> None:
        self.body, self.encoding = body, encoding
        self._text: str | None = None
        self._document: Document | None = None

    def document(self, base: str) -> Document:
        self._document = self._document or Document(self(), base)
        return self._document

    def __call__(self) -> str:
        if self._text is None:
            self._text = decode(self.body, self.encoding)
        return self._text
