"""A page's stored body, from the WARC files or from a record that holds the whole HTML."""

import string
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crawlproj.content.charset import decode
from crawlproj.content.compression import decompress
from crawlproj.content.media import Kind, media_type
from crawlproj.errors import FetchError, InputError
from crawlproj.reports.jobs import Record
from crawlproj.store.reader import JobReader
from crawlproj.store.warc import StoredResponse, WarcRecord, read_record, read_response

HOW_TO_KEEP = "-a warc=yes or -a extract=html"
_ROOM = 1 << 26
# To build and spell a Path for each record would take as long as to read the record.
_joined = lru_cache(maxsize=16)(Path.joinpath)


def keeps_bodies(reader: JobReader) -> bool:
    return "warc" in reader.job.identity or _keeps_html(reader)


def _keeps_html(reader: JobReader) -> bool:
    return reader.job.identity.get("extract") == "html"


def body_of(reader: JobReader, record: Record) -> tuple[bytes, str | None] | None:
    """The bytes and their charset: as the site sent them if they were archived, else in UTF-8."""
    if record.get("warc") and (body := _archived(reader, record)) is not None:
        return body, record.get("encoding")
    text = _whole_content(reader, record)
    return None if text is None else (text.encode(), "utf-8")


def text_of(reader: JobReader, record: Record) -> str | None:
    """For a rendered page, what its scripts made of it, if that was kept."""
    if (text := _whole_content(reader, record)) is not None:
        return text
    if (text := dom_of(reader, record)) is not None:
        return text
    body, encoding = body_of(reader, record) or (b"", None)
    return decode(body, encoding) if encoding else None


def dom_of(reader: JobReader, record: Record) -> str | None:
    """A rendered page as the browser left it, from the archive."""
    place = (record.get("warc") or {}).get("dom")
    if not place:
        return None
    return archived_at(reader, place).block.decode()


def archived_at(reader: JobReader, place: dict[str, Any]) -> WarcRecord:
    return read_record(warc_path(reader, place["file"]), place["offset"], place["length"])


def _whole_content(reader: JobReader, record: Record) -> str | None:
    return record.get("content") if _keeps_html(reader) else None


def location_fragment(reader: JobReader, record: Record) -> str:
    """That of an archived redirect, with its "#". The record's `location` has none."""
    headers = _response(reader, record["warc"]).headers if record.get("warc") else []
    location = next((value for name, value in headers if name.lower() == b"location"), b"")
    _, mark, fragment = location.partition(b"#")
    return mark.decode() + quote(fragment, safe=string.punctuation)


def warc_path(reader: JobReader, name: str) -> Path:
    path: Path = _joined(reader.folder.path, name)
    if reader.db.holds_records and not path.exists():
        raise InputError(f"{path} is missing. Copy it from the machine that fetched the page.")
    return path


def _response(reader: JobReader, place: dict[str, Any]) -> StoredResponse:
    return read_response(warc_path(reader, place["file"]), place["offset"], place["length"])


def _archived(reader: JobReader, record: Record) -> bytes | None:
    response = _response(reader, record["warc"])
    if response.body is None:
        return None
    labels = [value for name, value in response.headers if name.lower() == b"content-encoding"]
    is_text = media_type(record.get("content_type") or "")[1] is not Kind.BINARY
    limit = max(record.get("size") or 0, len(response.body), _ROOM)
    try:
        return decompress(response.body, b",".join(labels).decode("latin-1"), limit, sniff=is_text)
    except FetchError:
        return None  # The record's error says why.
