"""Skims a page for the few tags that a crawler needs.

The pattern is the HTML standard's tokenizer, which PCRE2 compiles to machine code. One substitution
drops all else, which is faster than a parser that shows each element to a selector.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from html import unescape
from html.entities import html5
from typing import NamedTuple

import pcre2

from crawlproj.errors import Error, FetchError

_SPACE = r"\t\n\f\r\x20"
_NAME_ENDS = rf"(?=[{_SPACE}/>])"
_GAP = rf"[{_SPACE}/]*+"
_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_VALUE = rf"""(?>"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE = rf"{_NAME}(?:{_EQUALS}{_VALUE})?+"
_REST = rf"(?:{_GAP}{_ATTRIBUTE})*+{_GAP}"
_OPEN = rf"(?:{_GAP}{_ATTRIBUTE})*+(?:>|{_GAP}(?<!/)>)"
"""The rest of a tag that does not close itself. Sites write `<script/>` in XHTML and HTML alike."""


def _raw_text(name: str) -> str:
    return rf"{name}{_NAME_ENDS} {_OPEN} (?:[^<]++|<(?!/{name}{_NAME_ENDS}))*+"


def _reference(stops: str) -> str:
    """Up to its fragment's "#". The one in "&#38;" is no such."""
    return rf"((?:[^{stops}\#&]++|&\#?)*+\#?)[^{stops}]*+"


# Within "<!--", a script may write out another whole script without ending itself.
_COMMENTED = rf"(?:[^<-]++|(?!-->|</script{_NAME_ENDS}).)"
_SCRIPT = rf"""(?:
    [^<]++
  | <!(?=--) (?: <script{_NAME_ENDS} {_COMMENTED}*+ (?:</script)?+ | {_COMMENTED} )*+
  | <(?!/script{_NAME_ENDS})
)*+"""
_BEFORE_WORD = rf"""{_EQUALS}["']?[^"'>]{{0,200}}?"""
_TELLING = (
    f"(?:name|rel|http-equiv){_BEFORE_WORD}(?:description|robots|refresh|canonical|next|nofollow|&)"
    f"|content{_BEFORE_WORD}no(?:index|follow|ne)"
)
"""An attribute for which an `a`, `link` or `meta` is worth a closer look."""
_SOMETIMES_KEPT = "a|link|meta"
_KEPT = "area|frame|base|html"
_KEPT_IF_OPEN = "/?template|/?svg"
_KEPT_RAW = ("title", "iframe")
_RAW = ("style", "textarea", "xmp", "noembed", "noframes")
_NOTABLE = "|".join(
    (_SOMETIMES_KEPT, _KEPT, _KEPT_IF_OPEN, *_KEPT_RAW, *_RAW, "script", "plaintext")
)
_ANY_TAG = rf"/?[a-z][^{_SPACE}/>]*+ {_REST}"

# A run of other tags, and then one token: an href (group 1), a tag to keep (group 2) or the rest.
# The run is short, as PCRE2 gives up on a match of more than ten million steps.
_SKIM = pcre2.compile(
    rf"""(?: [^<]*+ <(?!(?:{_NOTABLE}){_NAME_ENDS}) {_ANY_TAG} > ){{0,32}}+ [^<]*+ (?:<(?:
        a{_NAME_ENDS} (?:{_GAP} (?!href[{_SPACE}/>=]|{_TELLING}) {_ATTRIBUTE})*+ {_GAP} href
            (?| {_EQUALS} "{_reference('"')}"
              | {_EQUALS} '{_reference("'")}'
              | {_EQUALS} (?!["']) {_reference(_SPACE + ">")}
              | (?!{_EQUALS}) ()
            ) (?:{_GAP} (?!{_TELLING}) {_ATTRIBUTE})*+ {_GAP} >
      | (   {"|".join(map(_raw_text, _KEPT_RAW))}
          | (?:{_KEPT}|iframe){_NAME_ENDS} {_REST} >
          | (?:{_KEPT_IF_OPEN}){_NAME_ENDS} {_OPEN}
          | (?:{_SOMETIMES_KEPT}){_NAME_ENDS} (?:{_GAP} (?!{_TELLING}) {_ATTRIBUTE})*+
                {_GAP} {_ATTRIBUTE} {_REST} >
        )
      | script{_NAME_ENDS} {_OPEN} {_SCRIPT}
      | {"|".join(map(_raw_text, _RAW))}
      | plaintext{_NAME_ENDS} .*+
      | {_ANY_TAG} >?
      | !-- (?: -?> | (?:[^-]++|-(?!-!?>))*+ (?:--!?>)?+ )
      | [!?/] [^>]*+ >?
      |
    ))?+""".encode(),
    pcre2.VERBOSE | pcre2.IGNORECASE | pcre2.DOTALL,
)
# The standard has NUL and CR replaced in a page, which frees them to mark each href and each tag.
_OUTPUT = b"${1:+\0$1}${2:+\r$2}"
_TAG_NAME = re.compile(rf"/?[^{_SPACE}/>]*")
_NEXT_ATTRIBUTE = re.compile(rf"{_GAP}({_NAME})(?:{_EQUALS}({_VALUE}))?")
_ENTITY = re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9A-Fa-f]{1,32};?|([0-9A-Za-z]+[;=]?))")
_LONGEST_REMEMBERED = 300


class Tag(NamedTuple):
    name: str
    """In lower case. An end tag's starts with "/"."""
    attributes: Mapping[str, str]
    text: str
    """Of a title."""


def skim(html: bytes) -> Iterator[tuple[Tag, list[str]]]:
    """Each tag of interest, with the hrefs of the plain `a` tags between it and the next.

    Those hrefs end at their fragment's "#". The first tag is a nameless one. `html` is UTF-8.
    """
    try:
        kept = _SKIM.sub(_OUTPUT, html.replace(b"\0", "\ufffd".encode()).replace(b"\r", b"\n"))
    except pcre2.LibraryError:
        raise FetchError(Error.TOO_LARGE, "a tag, comment or script is too intricate") from None
    for stretch in kept.decode(errors="replace").split("\r"):
        source, found, hrefs = stretch.partition("\0")
        tag = _remembered_tag(source) if len(source) < _LONGEST_REMEMBERED else _tag(source)
        yield tag, _unescaped(hrefs).split("\0") if found else []


def _tag(source: str) -> Tag:
    name = _TAG_NAME.match(source)
    assert name
    attributes: dict[str, str] = {}
    position = name.end()
    while found := _NEXT_ATTRIBUTE.match(source, position):
        value, position = found[2] or "", found.end()
        value = value[1:-1] if value.startswith(('"', "'")) else value
        attributes.setdefault(found[1].lower(), _unescaped(value))
    text = source[position:].partition(">")[2]
    if "&" in text:
        text = _ENTITY.sub(lambda entity: unescape(entity[0]), text)
    return Tag(name[0].lower(), attributes, text)


# A site's pages share most of their head.
_remembered_tag = lru_cache(maxsize=1024)(_tag)


def _unescaped(value: str) -> str:
    """In an attribute, "&copy=1" and "&copyright" stay as they are."""
    return _ENTITY.sub(_character, value) if "&" in value else value


def _character(entity: re.Match[str]) -> str:
    return html5.get(entity[1], entity[0]) if entity[1] else unescape(entity[0])
