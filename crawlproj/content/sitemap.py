"""The URLs in a sitemap, a sitemap index, an RSS or Atom feed, or a plain list.

The few tags that matter are scanned for, with no XML parser. Real sitemaps are often not well
formed, and a recovering parser silently drops the `&b` of `?a=1&b=2`. A scanner also builds no
tree, expands no entity and fetches no DTD.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from crawlproj.content.charset import choose_encoding, decode
from crawlproj.urls import path_of, resolve

_PROLOG_SIZE = 64 * 1024
_LONGEST_DATE = 40
_BOUNDARY = b"/"
_ROOT = re.compile(
    rb"(?>(?:\s|\xef\xbb\xbf|<\?[^>]*+>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*)"
    rb"<(?:[\w.-]++:)?(urlset|sitemapindex|rss|feed|RDF)[\s/>]",
    re.DOTALL | re.IGNORECASE,
)
# Scripts that write a sitemap often print a warning first.
_LATE_ROOT = re.compile(rb"<(urlset|sitemapindex)[\s/>]", re.IGNORECASE)
_SITEMAP_WORD = re.compile("site[-_]?map")
# The count is bounded because the regex engine keeps state for each repeat.
_TEXT = rb"(?>(?:[^<]++|<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)){0,100})"
_TAG = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)"
    rb"|(/?)((?:[\w.-]++:)?)(url|sitemap|loc|lastmod|item|entry|link|guid|image|source)(?=[\s/>])"
    rb"([^<>]*+)>(" + _TEXT + rb"))",
    re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(rb"""\s([\w:.-]++)\s*+=\s*+(?:"([^"]*)"|'([^']*)')""")
_ESCAPE = re.compile(
    r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|&(amp|lt|gt|quot|apos);|&#([0-9]{1,7}|x[0-9a-fA-F]{1,6});",
    re.DOTALL,
)
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_ABSOLUTE_URL = re.compile(rb"\s*(?:<!\[CDATA\[\s*)?https?://", re.IGNORECASE)
_LIST_START = re.compile(rb"(?>(?:\s|\xef\xbb\xbf|#[^\r\n]*+)*)https?://", re.IGNORECASE)

# The elements that hold one URL each, by the name of the document's root.
_ENTRIES = {
    b"urlset": (b"url", b"sitemap"),
    b"sitemapindex": (b"sitemap", b"url"),
    b"rss": (b"item",),
    b"rdf": (b"item",),
    b"feed": (b"entry",),
}


@dataclass(slots=True)
class Sitemap:
    """The absolute URLs of pages, and of further sitemaps."""

    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    lastmod: dict[str, str] = field(default_factory=dict, compare=False)
    """For the pages that have one, as it is written."""


def read_sitemap(
    body: bytes, url: str, *, allow_text: bool, expected: bool = False
) -> Sitemap | None:
    """Read a decompressed body as far as it goes. None if it is no sitemap or feed.

    `expected` says that the URL was named as a sitemap, so that less proof is needed.
    """
    if b"\0" in body[:4]:
        body = decode(body, choose_encoding(body, "")).encode()
    root = _ROOT.match(body, 0, _PROLOG_SIZE)
    if root is None and expected:
        root = _LATE_ROOT.search(body, 0, _PROLOG_SIZE)
    kind, text = root[1].lower() if root else b"", _Decoder(body)
    if root and (kind != b"rdf" or b"purl.org/rss/" in body[:_PROLOG_SIZE]):
        root_tag = body[root.end() - 1 : body.find(b">", root.end() - 1)]
        url = _resolved(url, [_base(root_tag)], text) or url
        entries = _entries(body, root.end() - 1, _ENTRIES[kind])
    elif allow_text and _LIST_START.match(body, 0, _PROLOG_SIZE):
        entries = ((b"url", [line]) for line in _listed(body))
    else:
        return None
    sitemap = Sitemap()
    page = lastmod = ""
    for name, written in entries:
        if name == _BOUNDARY:
            if page and lastmod:
                sitemap.lastmod[page] = lastmod
            page = lastmod = ""
        elif name == b"lastmod":
            lastmod = text.unescaped(written[0])[:_LONGEST_DATE]
        elif target := _resolved(url, written, text) if root else resolve(text(written[0])):
            is_index = name == b"sitemap" or kind == b"sitemapindex"
            if is_index or (name == b"url" and is_named_like_a_sitemap(target)):
                sitemap.sitemaps.append(target)
            else:
                sitemap.pages.append(page := target)
    return sitemap


def is_named_like_a_sitemap(url: str) -> bool:
    """Some sites write their index as a urlset, and only names tell its entries from pages."""
    path = path_of(url).partition("?")[0].lower()
    return path.endswith((".xml", ".txt", ".gz")) and bool(_SITEMAP_WORD.search(path))


def has_sitemap_root(body: bytes) -> bool:
    """Whether it is a sitemap or an index, as against a feed or any other XML."""
    root = _ROOT.match(body, 0, _PROLOG_SIZE)
    return bool(root and root[1].lower() in (b"urlset", b"sitemapindex"))


def _resolved(base: str, references: list[bytes], text: _Decoder) -> str | None:
    """Each reference is relative to the one before it. None if the last is empty, or no URL."""
    url = None
    for raw in references:
        reference = text.unescaped(raw)
        url = resolve(reference, base) if reference else None
        base = url or base
    return url


class _Decoder:
    """Decodes pieces of a body, and looks for its encoding only if a piece is not UTF-8."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._encoding = ""

    def __call__(self, piece: bytes) -> str:
        try:
            return piece.decode()
        except UnicodeDecodeError:
            self._encoding = self._encoding or choose_encoding(self._body, "")
            return decode(piece, self._encoding)

    def unescaped(self, piece: bytes) -> str:
        return _ESCAPE.sub(_unescape, self(piece)).strip()


def _listed(body: bytes) -> Iterator[bytes]:
    lines = (line for chunk in io.BytesIO(body) for line in chunk.split(b"\r"))
    trimmed = (line.removeprefix(b"\xef\xbb\xbf").strip() for line in lines)
    return filter(_ABSOLUTE_URL.match, trimmed)


def _entries(
    body: bytes, start: int, names: tuple[bytes, ...]
) -> Iterator[tuple[bytes, list[bytes]]]:
    """Each entry's element name with any xml:base and its URL; its `lastmod`; its boundaries."""
    entry = entry_prefix = fallback = base = b""
    in_entry = False
    in_aside = False
    for tag in _TAG.finditer(body, start):
        closing, prefix, name, attributes, text = tag.groups()
        if name is None:
            continue
        name = name.lower()
        if tag.end() == len(body):
            text = b""  # Cut off, and half a URL is a wrong one.
        if name in (b"image", b"source"):
            # These have a loc, url or link of their own.
            in_aside = not closing and not attributes.endswith(b"/")
        elif name in names:
            if fallback:
                yield entry, [fallback]
            yield _BOUNDARY, []
            entry, entry_prefix, in_aside = b"" if closing else name, prefix, False
            in_entry, base = not closing, _base(attributes)
            # Some sitemaps leave the loc element out.
            fallback = text if entry and _ABSOLUTE_URL.match(text) else b""
        elif name == b"lastmod":
            if not closing:
                yield name, [text]
        elif entry and not closing and not in_aside:
            if prefix == entry_prefix and (url := _location(name, attributes, text)):
                yield entry, [*filter(None, (base, _base(attributes))), url]
                entry = fallback = b""
            elif name == b"guid" and _ABSOLUTE_URL.match(text):
                fallback = text
        elif name == b"loc" and not (closing or in_entry or in_aside) and b"url" in names:
            yield names[0], [text]  # Other sitemaps leave out the element around it.
    if fallback:
        yield entry, [fallback]


def _location(name: bytes, attributes: bytes, text: bytes) -> bytes:
    if name == b"link" and b"href" in attributes:
        values = _attributes(attributes)
        return values.get(b"href", b"") if values.get(b"rel", b"alternate") == b"alternate" else b""
    return text.strip() if name in (b"loc", b"link") else b""


def _base(attributes: bytes) -> bytes:
    return _attributes(attributes).get(b"xml:base", b"") if b"xml:base" in attributes else b""


def _attributes(source: bytes) -> dict[bytes, bytes]:
    return {name.lower(): one or other for name, one, other in _ATTRIBUTE.findall(source)}


def _unescape(match: re.Match[str]) -> str:
    literal, entity, number = match.groups()
    if entity:
        return _ENTITIES[entity]
    if number:
        code = int(number[1:], 16) if number[0] == "x" else int(number)
        return chr(code) if 0 < code < 0xD800 or 0xE000 <= code <= 0x10FFFF else "\ufffd"
    return literal or ""
