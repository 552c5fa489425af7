"""Choose the encoding that a body is really in, and decode it as browsers do.

Encodings go by their lower-case WHATWG names.
"""

import codecs
import re
from functools import lru_cache

import frostwork
from frostwork import encoding as whatwg

from crawlproj.content import charset_guess

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_BOM_BYTES = tuple(_BOMS)
_CHARSET_PARAMETER = re.compile(r"""(?:^|[;,\s])charset\s*=[\s"']*([^\s;,"']+)""", re.IGNORECASE)
# Browsers show no text for these two, so they say nothing of use about the bytes.
_UNREADABLE = ("replacement", "x-user-defined")

_DECLARATION_WINDOW = 64 * 1024
_QUICK_CHECK_SIZE = 256 * 1024
_FEW_BAD_BYTES = 3
_ACCENT_IN_WORD = re.compile(rb"[A-Za-z][\xc0-\xfd]|[\xc0-\xfd][A-Za-z]|[\xc0\xe0\xe8] [a-z]")


def choose_encoding(body: bytes, content_type: str, url: str | None = None) -> str:
    """The BOM's, the header's or the page's encoding, unless the bytes plainly contradict it."""
    if body.startswith(_BOM_BYTES):
        return _BOMS.get(body[:2], "utf-8")
    header = _header_encoding(content_type)
    if not (body or header):
        return "utf-8"
    if header in ("utf-16le", "utf-16be") or b"\0" in body[:16]:
        if utf16 := _utf16_without_bom(body, header):
            return utf16
        if header in ("utf-16le", "utf-16be"):
            header = None
    if body.isascii():
        if b"\x1b" in body and (b"\x1b$B" in body or b"\x1b$@" in body):
            return "iso-2022-jp"
        return header or _page_encoding(body) or "utf-8"
    # Text in another encoding is next to never valid UTF-8 by chance.
    if _is_utf8(body, expected=(header or _page_encoding(body)) == "utf-8"):
        return "utf-8"
    return _choose_for_non_utf8(body, header, url)


def decode(body: bytes, encoding: str) -> str:
    """The text without its BOM, with U+FFFD for bad bytes. As in browsers, a BOM has the say."""
    if body.startswith(_BOM_BYTES):
        encoding = _BOMS.get(body[:2], "utf-8")
        body = body[3 if encoding == "utf-8" else 2 :]
    if encoding == "utf-8":
        return body.decode("utf-8", "replace")
    return whatwg.decode(body, encoding)


@lru_cache(maxsize=64)
def python_codec(encoding: str) -> str:
    """The closest Python codec, which Scrapy maps back to the same browser decoder."""
    codec = whatwg.codec_name(encoding)
    if codec is None:
        raise LookupError(f"unknown encoding: {encoding}")
    return codec


def query_codec(encoding: str) -> str:
    """The codec in which a browser writes the queries of a page's links."""
    return "utf-8" if encoding.startswith("utf-") else python_codec(encoding)


@lru_cache(maxsize=64)
def encoding_label(codec: str) -> str:
    """The name that browsers have for a Python codec."""
    return (frostwork.resolve_label(codec) or "utf-8").lower()


@lru_cache(maxsize=256)
def _header_encoding(content_type: str) -> str | None:
    match = _CHARSET_PARAMETER.search(content_type)
    return _usable(whatwg.resolve_label(match[1])) if match and match[1].isascii() else None


def _page_encoding(body: bytes) -> str | None:
    # frostwork 0.2.2 panics on input that ends in "<meta". Two spaces end no tag and no value.
    name = whatwg.declared_encoding(body[:_DECLARATION_WINDOW] + b"  ")
    if name is None and b"charset" in (head := body[:1024].lower()):
        # The HTML standard's prescan also looks inside scripts and styles, which frostwork skips.
        name = whatwg.declared_encoding(head.replace(b"<s", b"<x") + b"  ")
    return _usable(name)


def _usable(name: str | None) -> str | None:
    return None if name is None or name in _UNREADABLE else name.lower()


def _utf16_without_bom(body: bytes, header: str | None) -> str | None:
    """Markup and line ends in UTF-16 have a zero for every other byte, which gives the order."""
    head = body[:4096]
    big, little = head[0::2].count(0), head[1::2].count(0)
    needed = 1 if header in ("utf-16le", "utf-16be") else max(2, len(head) // 16)
    if max(big, little) < max(needed, 4 * min(big, little)):
        return None
    return "utf-16be" if big > little else "utf-16le"


def _is_utf8(body: bytes, *, expected: bool) -> bool:
    if expected and len(body) <= _QUICK_CHECK_SIZE:
        # Ten times quicker than decoding when the answer is yes, but slow when it is no.
        return whatwg.autodetect_encoding(body) == "UTF-8"
    try:
        body.decode()
    except UnicodeDecodeError:
        return False
    return True


def _choose_for_non_utf8(body: bytes, header: str | None, url: str | None) -> str:
    declared = [name for name in dict.fromkeys((header, _page_encoding(body))) if name]
    good, bad = charset_guess.count_characters(body, "utf-8")
    if good >= 4 * bad or ("utf-8" in declared and good >= bad):
        return "utf-8"
    sample = charset_guess.text_sample(body)
    legacy = [name for name in declared if _fits_legacy(body, name)]
    if len(legacy) == 2:
        return charset_guess.likelier(sample, *legacy)
    if legacy:
        return charset_guess.overrule(sample, legacy[0]) or legacy[0]
    # With no UTF-8 in sight, an accent inside a word is no stray byte but Western text.
    if (
        "utf-8" in declared
        and bad <= _FEW_BAD_BYTES
        and (good or not _ACCENT_IN_WORD.search(sample))
    ):
        return "utf-8"
    return charset_guess.guess(body, url)


def _fits_legacy(body: bytes, encoding: str) -> bool:
    if encoding == "utf-8":
        return False
    good, bad = charset_guess.count_characters(body, encoding)
    return bad <= min(good, _FEW_BAD_BYTES) or bad * 20 <= good or (good, bad) == (0, 1)
