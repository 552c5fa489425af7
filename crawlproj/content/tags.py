"""Skims a page for the few tags that a crawler needs.

The patterns are the HTML standard's tokenizer, which PCRE2 compiles to machine code. One
substitution picks the tags out, which is faster than a parser that shows each to a selector.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from html import escape, unescape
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
    """Up to its fragment. The "#" in "&#38;" starts none.

    The "#" is kept where it may follow white space, even as "&#xc", which must not end up last.
    """
    return rf"((?:[^{stops}\#&]++|&\#?)*+(?:(?<![g-z/])\#)?+)[^{stops}]*+"


# Within "<!--", a script may write out another whole script without ending itself.
_COMMENTED = rf"(?:[^<-]++|(?!-->|</script{_NAME_ENDS}).)"
_SCRIPT = rf"""(?:
    [^<]++
  | <!(?=--) (?: <script{_NAME_ENDS} {_COMMENTED}*+ (?:</script)?+ | {_COMMENTED} )*+
  | <(?!/script{_NAME_ENDS})
)*+"""
_ANY_TAG = rf"/?[a-z][^{_SPACE}/>]*+ {_REST}"
_RAW = ("textarea", "xmp", "noembed", "noframes")
_OTHER_TOKEN = rf"""
    {"|".join(map(_raw_text, _RAW))}
  | plaintext{_NAME_ENDS} .*+
  | {_ANY_TAG} >?
  | !-- (?: -?> | (?:[^-]++|-(?!-!?>))*+ (?:--!?>)?+ )
  | [!?/] [^>]*+ >?
  |
"""
# Most of any page is these, so they are tried first. No caller has a use for them.
_CLASS = r'''\x20class="[^"]*+"'''
_COMMONEST_TAG = rf"/(?!svg|template)[a-z][a-z0-9]*+> | (?:div|span|li|p|td) (?:{_CLASS})?+ >"
_FLAGS = pcre2.VERBOSE | pcre2.IGNORECASE | pcre2.DOTALL


def _other_than(attribute: str) -> str:
    return rf"(?: {_CLASS} | (?!>) {_GAP} (?!{attribute}) {_ATTRIBUTE})*+ {_GAP}"


def _run_without(names: str, attribute: str) -> str:
    """Text and tags of no interest. It is short, as PCRE2 gives up after ten million steps."""
    names = "|".join((names, *_RAW, "script|style|title|iframe|plaintext"))
    tag = rf"(?!(?:{names}){_NAME_ENDS}) /?[a-z][^{_SPACE}/>]*+ {_other_than(attribute)} >"
    return rf"[^<]*+ (?: <(?:{_COMMONEST_TAG} | {tag}) [^<]*+ ){{0,32}}+"


def _tag_with(attribute: str, name: str = rf"[a-z][^{_SPACE}/>]*+") -> str:
    return rf"(?:{name}){_NAME_ENDS} {_other_than(attribute)} {_ATTRIBUTE} {_REST} >"


_BEFORE_WORD = rf"""{_EQUALS}["']?[^"'>]{{0,200}}?"""
_JUMPING = rf"""onclick{_EQUALS}["']?[^>]{{0,200}}?(?:location|open\() | data-href"""
"""An attribute with which a script may turn any element into a link."""
_TELLING = (
    f"(?:name|rel|http-equiv){_BEFORE_WORD}(?:description|robots|refresh|canonical|next|nofollow|&)"
    f"|content{_BEFORE_WORD}no(?:index|follow|ne) | hreflang | {_JUMPING}"
)
"""An attribute for which an `a`, `link` or `meta` is worth a closer look."""
_SOMETIMES_KEPT = "a|link|meta"
_KEPT = "area|frame|base|html"
_KEPT_IF_OPEN = "/?template|/?svg"

# The standard has NUL and CR replaced in a page, which frees them to mark each href and each tag.
_MARK_HREF, _MARK_TAG = "(*MARK:\0)", "(*MARK:\r)"

# A run of other tags, and then one token: an href or a tag to keep (group 1), or the rest.
_SKIM = pcre2.compile(
    rf"""{_run_without(f"{_SOMETIMES_KEPT}|{_KEPT}|{_KEPT_IF_OPEN}|option", _JUMPING)} (?:<(?|
        a{_NAME_ENDS} {_other_than(f"href[{_SPACE}/>=]|{_TELLING}")} href
            (?!{_EQUALS} ["']? javascript:)
            (?| {_EQUALS} "{_reference('"')}"
              | {_EQUALS} '{_reference("'")}'
              | {_EQUALS} (?!["']) {_reference(_SPACE + ">")}
              | (?!{_EQUALS}) ()
            ) {_other_than(_TELLING)} > {_MARK_HREF}
      | (   {_raw_text("title")} | {_raw_text("iframe")}
          | (?:{_KEPT}|iframe){_NAME_ENDS} {_REST} >
          | {_tag_with(f"href{_BEFORE_WORD}javascript:", "a")}
          | (?:{_KEPT_IF_OPEN}){_NAME_ENDS} {_OPEN}
          | {_tag_with(_TELLING, _SOMETIMES_KEPT)}
          | {_tag_with(f"value{_BEFORE_WORD}[/.?]", "option")}
          | (?!script|style|plaintext|{"|".join(_RAW)}) {_tag_with(_JUMPING)}
        ) {_MARK_TAG}
      | script{_NAME_ENDS} {_OPEN} {_SCRIPT}
      | {_raw_text("style")}
      | {_OTHER_TOKEN}
    ))?+""".encode(),
    _FLAGS,
)
_OUTPUT = b"$*MARK$1"

HREF = "="
"""What an href starts with in place of a tag's "<"."""
CSS_ATTRIBUTES = ("style", "fill", "stroke", "filter", "mask", "clip-path")
_REFERRING_TAGS = (
    "a|img|link|meta|base|area|frame|form|input|option|source|video|audio|track|embed|object"
    "|use|image|feimage"
)
_REFERRING = (
    rf"(?:{'|'.join(CSS_ATTRIBUTES)}){_EQUALS}[^>(]{{0,2000}}+\( | background | {_JUMPING}"
    r"| data-[\w-]{0,30}?(?:src|bg|background|image|poster|thumb)"
)


@cache
def _splitter() -> pcre2.Pattern:
    """The same walk as _SKIM's, but it keeps everything: an href is group 3, and a tag group 5."""
    return pcre2.compile(
        rf"""({_run_without(_REFERRING_TAGS, _REFERRING)}) (?:
            (<a{_NAME_ENDS} {_other_than(f"href[{_SPACE}/>=]|{_REFERRING}")} href {_EQUALS} ")
                (?!javascript:) ([^"]*+) (" {_other_than(_REFERRING)} >)
          | (<(?: script{_NAME_ENDS} {_OPEN} {_SCRIPT}
                | {_raw_text("style")} | {_raw_text("iframe")}
                | (?:{_REFERRING_TAGS}|script|iframe){_NAME_ENDS} {_REST} >
                | (?!title|plaintext|{"|".join(_RAW)}) {_tag_with(_REFERRING)}
            ))
          | (<(?: {_raw_text("title")} | {_OTHER_TOKEN} ))
        )?+""".encode(),
        _FLAGS,
    )


_SPLIT_OUTPUT = b"$1${2:+$2\0=$3\0$4}${5:+\0$5\0}${6:+$6}"
_TAG_PARTS = re.compile(rf"<?(/?[^{_SPACE}/>]*+)((?:{_GAP}{_ATTRIBUTE})*+)[^>]*+>?")
_NEXT_ATTRIBUTE = re.compile(rf"{_GAP}({_NAME})(?:{_EQUALS}({_VALUE}))?")
_ENTITY = re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9A-Fa-f]{1,32};?|([0-9A-Za-z]+[;=]?))")
_LONGEST_REMEMBERED = 300


class Tag(NamedTuple):
    """A start or end tag, with the character references in its attributes undone."""

    name: str
    """In lower case. An end tag's starts with "/"."""
    attributes: Mapping[str, str]
    text: str
    """What follows it in a title, a script or a style."""


def skim(html: bytes) -> Iterator[tuple[Tag, list[str]]]:
    """Each tag of interest, with the hrefs of the plain `a` tags between it and the next.

    Those hrefs lack their fragment. The first tag is a nameless one. `html` is UTF-8.
    """
    for stretch in _substituted(_SKIM, _OUTPUT, html.replace(b"\r", b"\n")).split("\r"):
        source, found, hrefs = stretch.partition("\0")
        tag = _remembered_tag(source) if len(source) < _LONGEST_REMEMBERED else parse_tag(source)
        yield tag, unescaped(hrefs).split("\0") if found else []


def split_at_references(html: bytes) -> list[str]:
    """The whole page in pieces, of which every second one may hold URLs. `html` is UTF-8.

    Such a piece is a tag, with its text if it is a script or a style. For a plain `a` it is only
    HREF and what stood between the href's double quotes.
    """
    return _substituted(_splitter(), _SPLIT_OUTPUT, html).split("\0")


def _substituted(pattern: pcre2.Pattern, output: bytes, html: bytes) -> str:
    try:
        result: bytes = pattern.sub(output, html.replace(b"\0", "\ufffd".encode()))
    except pcre2.LibraryError:
        raise FetchError(Error.TOO_LARGE, "a tag, comment or script is too intricate") from None
    return result.decode(errors="replace")


def parse_tag(source: str) -> Tag:
    parts = _TAG_PARTS.match(source)
    assert parts
    attributes: dict[str, str] = {}
    for name, value in _NEXT_ATTRIBUTE.findall(parts[2]):
        value = value[1:-1] if value.startswith(('"', "'")) else value
        attributes.setdefault(name.lower(), unescaped(value))
    tag, text = parts[1].lower(), source[parts.end() :]
    if tag == "title":
        text = _with_characters(text, lambda entity: unescape(entity[0]))
    return Tag(tag, attributes, text)


def with_attributes(source: str, values: Mapping[str, str | None]) -> str:
    """The tag with new values for some of its attributes, and without those given as None."""
    pieces, position, parts = [], 0, _TAG_PARTS.match(source)
    assert parts
    for attribute in _NEXT_ATTRIBUTE.finditer(source, *parts.span(2)):
        if (name := attribute[1].lower()) in values:
            value = values[name]
            pieces.append(source[position : attribute.start(1)])
            pieces.append("" if value is None else f'{attribute[1]}="{escape(value)}"')
            position = attribute.end()
    return "".join([*pieces, source[position:]])


# A site's pages share most of their head.
_remembered_tag = lru_cache(maxsize=1024)(parse_tag)


def unescaped(value: str) -> str:
    """In an attribute, "&copy=1" and "&copyright" stay as they are."""
    return _with_characters(value, _character) if "&" in value else value


def _with_characters(text: str, character: Callable[[re.Match[str]], str]) -> str:
    if text.count("&") == text.count("&amp;"):  # As in most queries, which saves a call for each.
        return text.replace("&amp;", "&")
    return _ENTITY.sub(character, text)


def _character(entity: re.Match[str]) -> str:
    return html5.get(entity[1], entity[0]) if entity[1] else unescape(entity[0])
