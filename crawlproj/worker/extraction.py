"""Fills in a record's content and fields: from a page's tree, or from a PDF or Office file."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import orjson
from xxhash import xxh3_128_hexdigest

from crawlproj.changes.aside import pack_aside, visible_words
from crawlproj.config.arguments import Arguments
from crawlproj.content.charset import decode
from crawlproj.content.document import Document, failures_named
from crawlproj.content.metadata import read_metadata
from crawlproj.documents import formats
from crawlproj.errors import Error, FetchError
from crawlproj.items import PageRecord
from crawlproj.worker.download import Download, Fetched
from crawlproj.worker.results import Reading

logger = logging.getLogger(__name__)

_LARGE = 500_000
"""Bytes from which a page's content is extracted in a thread, so that downloads go on."""


class BodyText:
    """A body's text, decoded when first asked for."""

    __slots__ = ("_document", "_text", "body", "encoding")

    def __init__(self, body: bytes, encoding: str) -> None:
        self.body, self.encoding = body, encoding
        self._text: str | None = None
        self._document: Document | None = None

    def document(self, base: str) -> Document:
        utf8 = self.body if self.encoding == "utf-8" else None
        self._document = self._document or Document(self(), base, utf8)
        return self._document

    def take_document(self, base: str) -> Document:
        """For its last reader. The tree is then freed at once, and not when the page is done."""
        document, self._document = self.document(base), None
        return document

    def __call__(self) -> str:
        if self._text is None:
            self._text = decode(self.body, self.encoding)
        return self._text


class Extraction:
    """Loads only the libraries that the arguments call for."""

    def __init__(self, options: Arguments) -> None:
        self._options = options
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
        # One at a time: more would hold a tree each in memory, and only take turns with the GIL.
        self._thread = ThreadPoolExecutor(1, "extraction")
        self.field_names = self._fields.names if self._fields else []
        self.record_fields = [] if options.each else self.field_names

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if self._converter:
            self._converter.close()

    async def read_document(
        self, download: Download, response: Fetched, record: PageRecord, *, is_wanted: bool
    ) -> bool:
        """False if the body is no PDF or Office file."""
        if self._converter is None:
            return False
        url = download.attempt.url
        name = formats.file_name(url, response.header(b"Content-Disposition"))
        is_declared = formats.is_declared_document(record["content_type"] or "", name)
        if not (is_declared or formats.has_signature(response.body)):
            return False
        if not is_wanted:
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
            unwanted = {*self.record_fields, *(["content"] * (self._options.extract == "none"))}
            record.update({key: found[key] for key in found.keys() - unwanted})
        return bool(found)

    async def extract(
        self, download: Download, text: BodyText, base: str, reading: Reading
    ) -> None:
        if self._options.extract == "none" and not self._fields:
            return
        try:
            if reading.html is None:
                found = {"content": None if self._options.extract == "none" else text()}
            elif len(text.body) < _LARGE:
                found = self._content(text, base, reading)
            else:
                loop = asyncio.get_running_loop()
                found = await loop.run_in_executor(self._thread, self._content, text, base, reading)
        except FetchError as error:
            logger.info("No content from %s: %s", download.attempt.url, error)
            download.error = error.kind
            return
        reading.record.update(found)
        if self.record_fields:
            reading.notes["fields"] = self.record_fields

    def _content(self, text: BodyText, base: str, reading: Reading) -> dict[str, Any]:
        page = text.take_document(base)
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


def _add_rows(reading: Reading, rows: list[Any], names: list[str]) -> None:
    reading.rows = rows
    reading.tallies += ["rows"] * len(rows)
    reading.tallies += [f"field:{name}" for row in rows for name in names if row[name]]
    # Rows are content too, so a later crawl compares them. Their first value is the page's URL.
    reading.notes["rows"] = xxh3_128_hexdigest(orjson.dumps([[*r.values()][1:] for r in rows]))
