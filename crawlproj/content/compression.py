"""Undo a response's content codings, believing its bytes over its header."""

import re
import sys
from collections.abc import Callable
from compression import zstd
from typing import Protocol

import brotli  # type: ignore[import-untyped]
from isal import isal_zlib

from crawlproj.errors import Error, FetchError

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

# A stream can inflate to itself, or to millions of empty members, and never reach a size limit.
MAX_LAYERS = 5
MAX_MEMBERS = 100_000

_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = (b"\x28\xb5\x2f\xfd", *(bytes([n]) + b"\x2a\x4d\x18" for n in range(0x50, 0x60)))
_MAGIC = (_GZIP_MAGIC, _ZSTD_MAGIC[0])
_CODINGS = frozenset({"gzip", "x-gzip", "deflate", "x-deflate", "br", "zstd"})
_UNSUPPORTED_CODINGS = frozenset({"compress", "x-compress", "dcb", "dcz", "aes128gcm", "exi"})

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_PLAIN_START = re.compile(
    rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|\s*<(?:!doctype|html|\?xml)"
    rb"|%PDF-|\x89PNG|GIF8|\xff\xd8\xff|RIFF|PK\x03\x04|wOF[F2]",
    re.IGNORECASE,
)
# Later members are fed in pieces because each member's end copies whatever was fed beyond it.
_FEED_SIZE = 16 * 1024


class _Inflater(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: memoryview, /, max_length: int) -> bytes: ...


def decompress(body: bytes, content_encoding: str, limit: int, *, sniff: bool = True) -> bytes:
    """Return the plain bytes, of which there may be `limit` at most (0: any number).

    With `sniff` off, only as many layers come off as are declared, so that an archive stays one.
    Raises FetchError: `truncated`, `too_large` or `decoding`.
    """
    if content_encoding or (sniff and body.startswith(_MAGIC)):
        body = _peel(body, content_encoding, limit if limit > 0 else sys.maxsize - 1, sniff)
    if 0 < limit < len(body):
        raise _too_large(limit)
    return body


def _peel(body: bytes, content_encoding: str, limit: int, sniff: bool) -> bytes:
    labels = [label.strip(" \t\"'") for label in content_encoding.lower().split(",")]
    # Like browsers, pass over labels that name no coding: "none", "utf-8", "binary".
    declared = [label for label in labels if label in _CODINGS or label in _UNSUPPORTED_CODINGS]
    layers = 0
    while body and (declared or (sniff and body.startswith(_MAGIC))):
        inner = _undo(body, declared.pop() if declared else "", limit)
        if inner is None:
            break
        body = inner
        layers += 1
        if layers > MAX_LAYERS:
            raise FetchError(Error.DECODING, f"compressed more than {MAX_LAYERS} times over")
    return body


def _undo(body: bytes, label: str, limit: int) -> bytes | None:
    """Take one layer off, or return None if the bytes are plain whatever their label says."""
    if body.startswith(_GZIP_MAGIC):
        return _members(body, limit, lambda: isal_zlib.decompressobj(31), (_GZIP_MAGIC,))
    if body.startswith(_ZSTD_MAGIC):
        return _members(body, limit, zstd.ZstdDecompressor, _ZSTD_MAGIC)
    if len(body) < 4 and any(magic.startswith(body) for magic in _MAGIC) and body != b"(":
        raise _truncated()

    # The other formats have no signature, so only trying tells.
    plain = _looks_plain(body)
    failures = []
    for attempt in (_brotli, _deflate) if label == "br" else (_deflate, _brotli):
        try:
            inner = attempt(body, limit)
        except FetchError as failure:
            if failure.kind is Error.TOO_LARGE and not plain:
                raise
            failures.append(failure)
        else:
            # A few letters can be a whole stream by chance, but an empty one.
            if inner or not plain or len(body) == 1:
                return inner
    if plain:
        return None
    if label in ("br", "deflate", "x-deflate"):
        raise failures[0]
    raise FetchError(Error.DECODING, f"the body is labelled {label} and cannot be read as that")


def _looks_plain(body: bytes) -> bool:
    return bool(_PLAIN_START.match(body, 0, 512)) or not _CONTROL_BYTE.search(body, 0, 512)


def _members(
    body: bytes, limit: int, new_inflater: Callable[[], _Inflater], magic: tuple[bytes, ...]
) -> bytes:
    """Inflate streams that follow one another, and ignore any other tail."""
    parts: list[bytes] = []
    size = position = 0
    while body.startswith(magic, position):
        if len(parts) == MAX_MEMBERS:
            raise FetchError(Error.TOO_LARGE, f"more than {MAX_MEMBERS:,} compressed members")
        part, position = _inflate(new_inflater(), body, position, size, limit)
        parts.append(part)
        size += len(part)
    return b"".join(parts)


def _inflate(
    inflater: _Inflater, body: bytes, position: int, size: int, limit: int
) -> tuple[bytes, int]:
    """Read one stream, given `size` bytes of earlier output. Return it, and where it ended."""
    view = memoryview(body)
    parts = []
    while not inflater.eof:
        piece = view[position : position + _FEED_SIZE] if position else view
        if not piece:
            raise _truncated()
        position += len(piece)
        try:
            parts.append(inflater.decompress(piece, max_length=limit - size + 1))
        except (isal_zlib.error, zstd.ZstdError) as error:  # type: ignore[misc]
            raise _damaged(error) from None
        size += len(parts[-1])
        if size > limit:
            raise _too_large(limit)
    return b"".join(parts), position - len(inflater.unused_data)


def _deflate(body: bytes, limit: int) -> bytes:
    if body[0] & 0x8F == 0x08 and int.from_bytes(body[:2]) % 31 == 0:
        return _inflate(isal_zlib.decompressobj(15), body, 0, 0, limit)[0]
    inner, end = _inflate(isal_zlib.decompressobj(-15), body, 0, 0, limit)
    # Raw deflate has no checksum, and other bytes often parse as a short stream with a long tail.
    tail = body[end:].strip()
    if tail and (len(tail) > 8 or end < 32 or _looks_plain(body)):
        raise _damaged("bytes after the end of the stream")
    return inner


def _brotli(body: bytes, limit: int) -> bytes:
    inflater = brotli.Decompressor()
    parts: list[bytes] = []
    size = 0
    while not inflater.is_finished():
        try:
            # Small steps, since the library may overshoot a step by as much again.
            part = inflater.process(b"" if parts else body, output_buffer_limit=256 * 1024)
        except brotli.error as error:
            raise _damaged(error) from None
        if not part and not inflater.is_finished():
            raise _truncated()
        parts.append(part)
        size += len(part)
        if size > limit:
            raise _too_large(limit)
    return b"".join(parts)


def _truncated() -> FetchError:
    return FetchError(Error.TRUNCATED, "the compressed body stops before its end")


def _too_large(limit: int) -> FetchError:
    return FetchError(Error.TOO_LARGE, f"the body comes to more than {limit:,} bytes")


def _damaged(cause: object) -> FetchError:
    return FetchError(Error.DECODING, f"the compressed body is damaged: {cause}")
