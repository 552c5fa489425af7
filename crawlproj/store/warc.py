"""WARC 1.1 records as bytes, each a gzip member of its own. Safe to call from any thread."""

import os
import re
import zlib
from base64 import b32encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha1
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from isal import isal_zlib

from crawlproj.errors import InputError

# ISA-L's level 1 packs HTML as tightly as zlib's, in under a third of the time.
_LEVEL = 1
_GZIP = 31
_NOT_IN_URI = re.compile(r'[^!-~]|[<>"]')
_AUTHORITY_AND_TARGET = re.compile(r"[^/]*//(?:[^/?#]*@)?([^/?#]*)/?([^#]*)")
_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n\0", b"   ")
_BLANK_LINE = b"\r\n\r\n"
_CHUNK = 1 << 14
_ENOUGH_FOR_HEADS = 1 << 19

_Headers = Sequence[tuple[bytes, bytes]]


@dataclass(frozen=True, slots=True)
class WarcRecord:
    """One record, and where its gzip member lies in the file."""

    offset: int
    length: int
    fields: dict[str, str]
    block: bytes

    def http(self) -> tuple[str, list[tuple[bytes, bytes]], bytes]:
        """The first line, headers and body of the request or response that it holds."""
        head, _, body = self.block.partition(_BLANK_LINE)
        first_line, *lines = head.split(b"\r\n")
        return first_line.decode("latin-1"), [line.partition(b": ")[::2] for line in lines], body


@dataclass(frozen=True, slots=True)
class StoredResponse:
    """An HTTP response as it was read back from a WARC file."""

    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes | None
    """Still content-encoded; None if it was not downloaded."""


def warcinfo(filename: str, *, date: datetime, fields: Mapping[str, str]) -> bytes:
    """The record that opens a file."""
    block = _lines(_encoded({"format": "WARC File Format 1.1", **fields}.items()))
    return _member(
        f"WARC-Type: warcinfo\r\n"
        f"WARC-Record-ID: {_new_id()}\r\n"
        f"WARC-Date: {_timestamp(date)}\r\n"
        f"WARC-Filename: {' '.join(filename.split())}\r\n"
        f"WARC-Block-Digest: {_digest(block)}\r\n"
        f"Content-Type: application/warc-fields\r\n",
        block,
    )


def exchange(
    *,
    url: str,
    date: datetime,
    method: str,
    request_headers: Sequence[tuple[str, str]],
    request_body: bytes,
    version: str,
    status: int,
    reason: str,
    response_headers: Sequence[tuple[bytes, bytes]],
    body: bytes | None,
    address: str | None,
) -> tuple[bytes, bytes]:
    """The response and request records. `body` is de-chunked, or None if it was not downloaded."""
    url = _escaped(url)
    response_id = _new_id()
    shared = f"WARC-Date: {_timestamp(date)}\r\nWARC-Target-URI: {url}\r\n"
    if address:
        shared += f"WARC-IP-Address: {_escaped(address)}\r\n"
    truncated = "WARC-Truncated: unspecified\r\n" if body is None else ""
    body = body or b""
    # These describe a body without sending it, so their length is right as it stands.
    if method != "HEAD" and status not in (204, 304):
        response_headers = _framed(response_headers, len(body))

    # Both digests are optional. Indexes use the payload's, and gzip's CRC covers the whole
    # block, so the body is hashed only once.
    response = _member(
        f"WARC-Type: response\r\n"
        f"WARC-Record-ID: {response_id}\r\n{shared}{truncated}"
        f"WARC-Payload-Digest: {_digest(body)}\r\n"
        f"Content-Type: application/http; msgtype=response\r\n",
        _http_head(f"{version} {status} {reason}", response_headers),
        body,
    )
    block = _request_head(method, url, request_headers, len(request_body)) + request_body
    request = _member(
        f"WARC-Type: request\r\n"
        f"WARC-Record-ID: {_new_id()}\r\n{shared}"
        f"WARC-Concurrent-To: {response_id}\r\n"
        f"WARC-Block-Digest: {_digest(block)}\r\n"
        f"Content-Type: application/http; msgtype=request\r\n",
        block,
    )
    return response, request


def resource(uri: str, date: datetime, html: bytes) -> bytes:
    """The record of a page in UTF-8 that no server has sent like that."""
    return _member(
        f"WARC-Type: resource\r\n"
        f"WARC-Record-ID: {_new_id()}\r\n"
        f"WARC-Date: {_timestamp(date)}\r\n"
        f"WARC-Target-URI: {_escaped(uri)}\r\n"
        f"WARC-Payload-Digest: {_digest(html)}\r\n"
        f"Content-Type: text/html; charset=utf-8\r\n",
        html,
    )


def read_response(path: Path, offset: int, length: int) -> StoredResponse:
    """The response record that `exchange` made and that lies there, or InputError."""
    record = read_record(path, offset, length)
    if record.fields.get("WARC-Type") != "response":
        raise InputError(f"{path} has no response at offset {offset}")
    status_line, headers, body = record.http()
    is_whole = "WARC-Truncated" not in record.fields
    return StoredResponse(int(status_line.split()[1]), headers, body if is_whole else None)


def read_record(path: Path, offset: int, length: int) -> WarcRecord:
    with _reading(path, offset) as file:
        file.seek(offset)
        return _parsed(isal_zlib.decompress(file.read(length), _GZIP), offset, length)


def read_records(path: Path, length: int) -> Iterator[WarcRecord]:
    """Those in the file's first `length` bytes. A long block is cut, but its HTTP head is whole."""
    offset = 0
    while offset < length:
        with _reading(path, offset) as file:
            file.seek(offset)
            member, start = zlib.decompressobj(_GZIP), b""
            while not member.eof:
                if not (chunk := file.read(_CHUNK)):
                    raise zlib.error
                start += member.decompress(chunk)[: _ENOUGH_FOR_HEADS - len(start)]
            end = file.tell() - len(member.unused_data)
        yield _parsed(start, offset, end - offset)
        offset = end


@contextmanager
def _reading(path: Path, offset: int) -> Iterator[BinaryIO]:
    try:
        with path.open("rb", buffering=0) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from None
    except isal_zlib.error, zlib.error:  # type: ignore[misc]  # Its stub declares an instance.
        raise InputError(f"{path} is damaged at offset {offset}") from None


def _parsed(record: bytes, offset: int, length: int) -> WarcRecord:
    head, _, rest = record.partition(_BLANK_LINE)
    lines = head.decode(errors="replace").split("\r\n")[1:]
    fields = dict(line.partition(": ")[::2] for line in lines)
    return WarcRecord(offset, length, fields, rest.removesuffix(_BLANK_LINE))


def _member(fields: str, block: bytes, more: bytes = b"") -> bytes:
    head = f"WARC/1.1\r\n{fields}Content-Length: {len(block) + len(more)}\r\n\r\n"
    record = b"".join((head.encode(errors="replace"), block, more, _BLANK_LINE))
    return isal_zlib.compress(record, _LEVEL, _GZIP)


def _request_head(method: str, url: str, headers: Sequence[tuple[str, str]], size: int) -> bytes:
    parts = _AUTHORITY_AND_TARGET.match(url)
    authority, target = parts.groups() if parts else ("", "")
    if not any(name.lower() == "host" for name, _ in headers):
        headers = [("Host", authority), *headers]
    encoded = _encoded(headers)
    return _http_head(f"{method} /{target} HTTP/1.1", _framed(encoded, size) if size else encoded)


def _framed(headers: _Headers, size: int) -> _Headers:
    """Headers that are true of the stored body. Any that is not stays, under another name."""
    length = b"%d" % size
    framed = []
    has_length = False
    for name, value in headers:
        lowered = name.lower()
        if lowered == b"content-length" and value == length:
            has_length = True
        elif lowered in (b"content-length", b"transfer-encoding"):
            name = b"X-Crawler-" + name
        framed.append((name, value))
    return framed if has_length else [*framed, (b"Content-Length", length)]


def _http_head(first_line: str, headers: _Headers) -> bytes:
    return b"%b\r\n%b\r\n" % (_bytes(first_line).translate(_BREAKS_TO_SPACES), _lines(headers))


def _lines(headers: _Headers) -> bytes:
    return b"".join([b": ".join(pair).translate(_BREAKS_TO_SPACES) + b"\r\n" for pair in headers])


def _encoded(headers: Iterable[tuple[str, str]]) -> _Headers:
    return [(_bytes(name), _bytes(value)) for name, value in headers]


def _bytes(text: str) -> bytes:
    # HTTP clients keep bytes that are not UTF-8 as surrogates.
    return text.encode(errors="surrogateescape")


def _escaped(uri: str) -> str:
    return _NOT_IN_URI.sub(lambda found: quote(found[0], errors="replace"), uri)


def _digest(data: bytes) -> str:
    return f"sha1:{b32encode(sha1(data, usedforsecurity=False).digest()).decode()}"


def _new_id() -> str:
    # A version 4 UUID, in a third of the uuid module's time.
    x = os.urandom(15).hex()
    return f"<urn:uuid:{x[:8]}-{x[8:12]}-4{x[12:15]}-a{x[15:18]}-{x[18:]}>"


def _timestamp(date: datetime) -> str:
    return date.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
