"""Makes a URL's record, and finds its links, from the response or the failure."""

import logging
import time
from collections.abc import Callable
from functools import partial

from xxhash import xxh3_128_hexdigest

from crawlproj.changes.version import extractor_version
from crawlproj.config.arguments import Arguments
from crawlproj.content.assets import file_assets, markup_assets
from crawlproj.content.charset import encoding_label, query_codec
from crawlproj.content.document import Document, failures_named
from crawlproj.content.header_links import read_header_links
from crawlproj.content.media import Kind as MediaKind
from crawlproj.content.media import media_type
from crawlproj.content.page import Page, directives, read_page
from crawlproj.content.references import Role
from crawlproj.content.scripts import needs_scripts
from crawlproj.content.sitemap import has_sitemap_root, read_sitemap
from crawlproj.errors import Error, FetchError
from crawlproj.frontier.robots import product_token
from crawlproj.items import RECORD_KEYS, PageRecord, timestamp
from crawlproj.model import Kind
from crawlproj.urls import LinkResolver, origin_of, resolve
from crawlproj.worker.download import Download, Fetched, redirect_target
from crawlproj.worker.extraction import BodyText, Extraction
from crawlproj.worker.previous import PreviousCrawl
from crawlproj.worker.results import Reading

logger = logging.getLogger(__name__)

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
        self._extraction = extraction = Extraction(options)
        self.field_names = extraction.field_names
        self.blank = dict.fromkeys((*RECORD_KEYS, *extraction.record_fields)) | {"rendered": False}

    def close(self) -> None:
        self._extraction.close()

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
        is_wanted = self.wants(download.attempt.url)
        is_document = (
            self._options.documents
            and is_page
            and await self._extraction.read_document(
                download, response, record, is_wanted=is_wanted
            )
        )
        if response.media is not MediaKind.BINARY and not is_document:
            encoding = record["encoding"] = encoding_label(response.encoding)
            text = BodyText(body, encoding)
        may_be_unnamed = self._options.sitemap and response.media is MediaKind.TEXT
        if is_page and (download.may_be_sitemap or (may_be_unnamed and has_sitemap_root(body))):
            # Whatever its type: scripts often send a sitemap as text/html.
            self._read_sitemap(download, body, reading)
        if text and response.media is MediaKind.HTML and not reading.listed:
            base = self._read_html(download, text, reading, robots, is_page)
        elif is_page and self._options.assets:
            source = text or BodyText(body, "utf-8")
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
        if is_wanted:
            reading.tallies += ["matched"] if self._options.match else []
            if (
                text
                and not reading.listed
                and download.attempt.ticket.route.kind is not Kind.EMBEDDED
            ):
                await self._extraction.extract(download, text, base, reading)
        if not download.body_skipped:
            notes["body"] = record["content_hash"] = xxh3_128_hexdigest(body)
            if record["content"] and self._options.extract != "html":
                record["content_hash"] = xxh3_128_hexdigest(record["content"].encode())

    def _read_html(
        self, download: Download, text: BodyText, reading: Reading, robots: list[str], is_page: bool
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
