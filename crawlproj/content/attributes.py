"""Which attributes of a tag hold URLs, and what for."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from crawlproj.content.css import css_references
from crawlproj.content.javascript import MEDIA_EXTENSIONS, jump_references, script_references
from crawlproj.content.references import Reference, Role
from crawlproj.content.tags import CSS_ATTRIBUTES, Tag, parse_tag

_MEDIA = ("img", "source", "video", "audio", "track", "embed", "input", "script")
_PLAIN = {
    **{(tag, "src"): Role.ASSET for tag in _MEDIA},
    **{
        (tag, name): Role.ASSET
        for tag in ("use", "image", "feimage", "script")
        for name in ("href", "xlink:href")
    },
    **{(tag, "background"): Role.ASSET for tag in ("body", "table", "tr", "td", "th")},
    ("video", "poster"): Role.ASSET,
    ("object", "data"): Role.ASSET,
    ("a", "href"): Role.LINK,
    ("a", "xlink:href"): Role.LINK,
    ("area", "href"): Role.LINK,
    ("frame", "src"): Role.LINK,
    ("iframe", "src"): Role.LINK,
    ("form", "action"): Role.LINK,
}
_LOADED_RELATION = re.compile(r"stylesheet|icon|preload|manifest|startup-image", re.IGNORECASE)
_SRCSET_URL = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+(?!\S)|[^,]*+)")
_REFRESH = re.compile(
    r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S
)
_LAZY_BACKGROUNDS = ("-src", "-bg", "-background", "-background-image", "-bg-image", "-poster")
_PLACEHOLDER = re.compile(r"[{}<>]")
_MEDIA_FILE = re.compile(rf"[^\s,]*\.(?:{MEDIA_EXTENSIONS})(?:[?#]\S*)?", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:https?://|\.{0,2}/|\?\w+=)\S*|[\w./-]+(?:/|\.(?:s?html?|php|aspx?|jsp|pdf)(?:[?#]\S*)?)"
)
_SCRIPT_TYPE = re.compile(r"|module|.*(?:java|ecma)script.*", re.IGNORECASE)
_MAPPED_MODULE = re.compile(r'":\s*+"((?:[^"\\]|\\/)*[^"\\/])"')
_LONGEST_REMEMBERED = 100_000


class TagReferences(NamedTuple):
    """A tag, and the URLs in each of its attributes and in its text."""

    tag: Tag
    in_attributes: dict[str, list[Reference]]
    in_text: list[Reference]


def tag_references(source: str) -> TagReferences:
    return (_remembered if len(source) < _LONGEST_REMEMBERED else _tag_references)(source)


def _tag_references(source: str) -> TagReferences:
    tag = parse_tag(source)
    in_attributes = {name: list(attribute_references(tag, name)) for name in tag.attributes}
    return TagReferences(tag, in_attributes, list(_text_references(tag)))


# A site's pages share most of their head, and its inline styles are slow to read.
_remembered = lru_cache(maxsize=256)(_tag_references)


def attribute_references(tag: Tag, name: str) -> Iterable[Reference]:
    """Their places are those in the attribute's value."""
    value = tag.attributes[name]
    if not value.strip():
        return ()
    if role := _PLAIN.get((tag.name, name)):
        if value[:11].lower() == "javascript:":
            return jump_references(value)
        # In SVG, this names an element of the page itself.
        return () if role is Role.ASSET and value[0] == "#" else _whole(value, role)
    if name in ("srcset", "imagesrcset"):
        return srcset_references(value)
    if name in CSS_ATTRIBUTES:
        return css_references(value)
    if name == "onclick":
        return jump_references(value)
    if name.startswith("data-"):
        return () if _PLACEHOLDER.search(value) else _for_scripts(tag, name, value)
    match tag.name, name:
        case "link", "href":
            is_loaded = _LOADED_RELATION.search(tag.attributes.get("rel", ""))
            return _whole(value, Role.ASSET if is_loaded else Role.LINK)
        case "option", "value":
            return _jump(value)
        case "meta", "content" if tag.attributes.get("http-equiv", "").lower() == "refresh":
            return refresh_references(value)
        case "meta", "content" if tag.attributes.get("name", "").startswith("msapplication"):
            return _whole(value, Role.ASSET) if _MEDIA_FILE.fullmatch(value) else ()
    return ()


def _text_references(tag: Tag) -> Iterable[Reference]:
    if tag.name == "style":
        return css_references(tag.text)
    kind = tag.attributes.get("type", "").strip()
    if kind.lower() == "importmap":
        return [
            Reference(*found.span(1), found[1].replace("\\/", "/"), Role.IMPORT)
            for found in _MAPPED_MODULE.finditer(tag.text)
        ]
    is_program = tag.name == "script" and tag.text and _SCRIPT_TYPE.fullmatch(kind)
    return script_references(tag.text) if is_program else ()


def refresh_references(value: str) -> list[Reference]:
    """Where a refresh leads, if anywhere."""
    found = _REFRESH.match(value)
    if not (found and found[group := found.lastindex or 0]):
        return []
    return [Reference(*found.span(group), found[group], Role.LINK)]


def _for_scripts(tag: Tag, name: str, value: str) -> Iterable[Reference]:
    """Lazy loaders keep an address in a `data-` attribute. Each has its own name for it."""
    if name.endswith(("srcset", "bgset")):
        return srcset_references(value)
    if name.endswith(("src", "-original", "-lazy")) and tag.name in _MEDIA:
        is_address = "/" in value or "." in value
        return _whole(value, Role.ASSET) if is_address else ()
    if _MEDIA_FILE.fullmatch(value) and name != "data-href":
        # On an image, a bare name is often a caption or the name of the upload.
        is_caption = tag.name in _MEDIA and "/" not in value and "poster" not in name
        role = Role.ASSET if name.endswith(_LAZY_BACKGROUNDS) else Role.GUESS
        return () if is_caption else _whole(value, role)
    if name == "data-href" or (tag.name == "iframe" and name.endswith("src")):
        return _jump(value)
    return css_references(value)


def _whole(value: str, role: Role) -> list[Reference]:
    return [Reference(0, len(value), value, role)]


def _jump(value: str) -> list[Reference]:
    return _whole(value, Role.JUMP) if _ADDRESS.fullmatch(value) else []


def srcset_references(value: str) -> Iterator[Reference]:
    for found in _SRCSET_URL.finditer(value):
        yield Reference(*found.span(1), found[1], Role.ASSET)
