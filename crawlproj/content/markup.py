"""What must happen to a page's source before an HTML parser is given it."""

import re
from html import escape

import pcre2

from crawlproj.errors import Error, FetchError

# A tree costs some hundreds of bytes for each tag. Real pages of 32 MiB stay well below this.
MAX_TAGS = 3_000_000

_SELF_CLOSED = pcre2.compile(
    rb"""<(?!(?:br|hr|img|meta|link|input|col|area|base|wbr|source|param|frame)[\s/])
    ([a-z][\w:-]*+)
    (?:\s++[^\s<>/="']++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?+)*+
    \s*+\K/>""",
    pcre2.IGNORECASE | pcre2.VERBOSE | pcre2.ASCII,
)
_XHTML_NAMESPACE = re.compile(r"xmlns\s*=\s*.http://www\.w3\.org/1999/xhtml")
_SELF_CLOSING = pcre2.compile(b"/>")
_SELF_CLOSED_RAW_TEXT = pcre2.compile(
    rb"<(?:script|title|style|textarea|iframe)\b[^<>]*+(?<=/)>", pcre2.ASCII
)
_TEXT_AS_CDATA = re.compile(
    r"(<(?:pre|code|p|div|td)\b[^<>]*+>[^<]*+)<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL
)


def as_html(source: str, utf8: bytes | None = None) -> str:
    """Respell XHTML as HTML, in which `<script/>` swallows what follows and CDATA is a comment."""
    if len(source) > MAX_TAGS and source.count("<") > MAX_TAGS:
        raise FetchError(Error.TOO_LARGE, f"the page has more than {MAX_TAGS:,} tags")
    source = source.removeprefix("\ufeff")
    if not (_declares_xhtml(source[:1024]) or _has_self_closed_raw_text(utf8 or _utf8(source))):
        return source
    if "<![CDATA[" in source:
        source = _TEXT_AS_CDATA.sub(lambda found: found[1] + escape(found[2]), source)
    return str(_SELF_CLOSED.sub(b"></$1>", _utf8(source)), "utf-8", "surrogatepass")


def _declares_xhtml(opening: str) -> bool:
    return "<?xml" in opening or "DTD XHTML" in opening or bool(_XHTML_NAMESPACE.search(opening))


def _has_self_closed_raw_text(source: bytes) -> bool:
    # The first search is the faster, and settles it for a page that closes no tag so.
    return bool(_SELF_CLOSING.search(source) and _SELF_CLOSED_RAW_TEXT.search(source))


def _utf8(source: str) -> bytes:
    return source.encode(errors="surrogatepass")
