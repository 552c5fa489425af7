"""The head of an HTTP message: writing a request's, and reading a response's as browsers do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crawlproj.errors import Error, FetchError

_SET_HERE = frozenset({"host", "content-length", "transfer-encoding"})
_METHODS_WITH_BODY = frozenset({"POST", "PUT", "PATCH"})

_NAME = rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
_WELL_FORMED = re.compile(rb"HTTP/1\.[01] \d{3} [^\r\n]*\r\n(?:%b:[^\r\n\0]*\r\n)*\r\n" % _NAME)
_STATUS_LINE = re.compile(rb"HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})(?!\d)(.*)", re.IGNORECASE)
_HEADER_LINE = re.compile(rb"(%b)[ \t]*:(.*)" % _NAME)
_HEADER = re.compile(rb"\n([^:\r]+):[ \t]*([^\r]*)")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_PLAIN_LENGTH = re.compile(rb"\ncontent-length: \d{1,18}\r")


@dataclass(slots=True)
class Head:
    """A response's status line and headers."""

    code: int
    reason: str
    version: str
    headers: list[tuple[bytes, bytes]]
    named: dict[bytes, list[bytes]]
    """The values of each header, by its name in title case."""

    @classmethod
    def parse(cls, raw: bytes) -> Head:
        tidy = _tidied(raw)
        headers = _HEADER.findall(tidy)
        named: dict[bytes, list[bytes]] = {}
        for name, value in headers:
            named.setdefault(name.title(), []).append(value.rstrip())
        line = tidy[: tidy.index(b"\r")].decode("utf-8", "surrogateescape")
        return cls(int(line[9:12]), line[13:], line[:8], headers, named)

    def last(self, name: bytes) -> str:
        values = self.named.get(name)
        return values[-1].decode("latin-1") if values else ""


def request_head(
    method: str, target: str, authority: str, headers: Sequence[tuple[str, str]], body_size: int
) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", f"Host: {authority}"]
    for name, value in headers:
        if name.lower() not in _SET_HERE:
            lines.append(f"{name}: {value}")
        elif name.lower() == "host":
            lines[1] = f"Host: {value}"
    if body_size or method in _METHODS_WITH_BODY:
        lines.append(f"Content-Length: {body_size}")
    text = "".join(lines)
    if "\n" in text or "\r" in text:
        raise FetchError(Error.CALLBACK, "a request header holds a line break")
    return "\r\n".join(lines).encode("utf-8", "surrogateescape") + b"\r\n\r\n"


def _tidied(head: bytes) -> bytes:
    """The head in its strict form, with what browsers put up with repaired."""
    lower = head.lower()
    lengths = lower.count(b"\ncontent-length:")
    if _WELL_FORMED.fullmatch(head) and (
        not lengths
        or (lengths == 1 and b"\ntransfer-encoding:" not in lower and _PLAIN_LENGTH.search(lower))
    ):
        return head

    first, *lines = _FOLD.sub(b" ", head).replace(b"\0", b" ").splitlines()
    status = _STATUS_LINE.match(first)
    if not status:
        raise FetchError(Error.DECODING, "the answer is not HTTP")
    version = b"1.0" if status[1] < b"1.1" else b"1.1"
    headers = [(found[1], found[2].strip()) for found in map(_HEADER_LINE.match, lines) if found]
    return b"\r\n".join(
        [
            b"HTTP/%b %b %b" % (version, status[2], status[3].strip()),
            *(b"%b: %b" % header for header in _with_one_length(headers, int(status[2]))),
            b"\r\n",
        ]
    )


def _with_one_length(headers: list[tuple[bytes, bytes]], status: int) -> list[tuple[bytes, bytes]]:
    """Chunking overrules Content-Length, repeats count once, and nonsense is ignored."""
    kept, lengths, chunked = [], set[int](), False
    for name, value in headers:
        if name.lower() == b"content-length":
            parts = (part.strip() for part in value.split(b","))
            lengths.update(int(part) for part in parts if part.isdigit() and len(part) <= 18)
        elif name.lower() == b"transfer-encoding":
            chunked |= b"chunked" in value.lower()
        else:
            kept.append((name, value))
    if chunked:
        return [*kept, (b"Transfer-Encoding", b"chunked")]
    if len(lengths) > 1:
        raise FetchError(Error.DECODING, "Content-Length headers disagree", status=status)
    return kept + [(b"Content-Length", b"%d" % length) for length in lengths]
