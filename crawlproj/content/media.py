"""What kind of thing a response is."""

import re
from enum import Enum
from functools import lru_cache

_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<"
    rb"(?:!doctype html|!--|(?:html|head|body|title|script|meta|h1|div|p|a)[\s>])",
    re.IGNORECASE,
)
_UNSPECIFIED = ("", "unknown/unknown", "application/unknown", "*/*")


class Kind(Enum):
    """How a body is to be read."""

    HTML = "html"
    XML = "xml"
    TEXT = "text"
    BINARY = "binary"
    UNKNOWN = "unknown"


@lru_cache(maxsize=256)
def media_type(content_type: str) -> tuple[str, Kind]:
    """A Content-Type header without its parameters, and what it promises."""
    name = re.split(r"[;,\s]", content_type.strip(), maxsplit=1)[0].lower()
    if name in ("text/html", "application/xhtml+xml"):
        return name, Kind.HTML
    if name in _UNSPECIFIED or "/" not in name:
        return name, Kind.UNKNOWN
    if name.endswith(("/xml", "+xml")) and not name.startswith("image/"):
        return name, Kind.XML
    if name.startswith("text/") or name.endswith(("/json", "+json", "javascript")):
        return name, Kind.TEXT
    return name, Kind.BINARY


def kind_of(content_type: str, body: bytes) -> Kind:
    """Like a browser, looks at the bytes only where the header leaves it open."""
    kind = media_type(content_type)[1]
    if kind is Kind.XML and re.search(rb"<html[^<>]*/1999/xhtml", body[:1024]):
        return Kind.HTML
    if kind is not Kind.UNKNOWN:
        return kind
    start = body[:1024]
    if _LOOKS_LIKE_HTML.match(start) or b"<html" in start:
        return Kind.HTML
    return Kind.BINARY if b"\0" in start else Kind.TEXT
