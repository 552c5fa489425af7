"""What a page, a style sheet, a script or a manifest loads."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from crawlproj.content.attributes import tag_references
from crawlproj.content.css import css_references
from crawlproj.content.javascript import script_references
from crawlproj.content.references import Reference, Role
from crawlproj.content.tags import HREF, split_at_references

SVG = "image/svg+xml"

_LOADED = (Role.ASSET, Role.IMPORT, Role.GUESS)
_IMAGE_IN_MANIFEST = re.compile(r'"src"\s*+:\s*+"((?:[^"\\]|\\/)++)"')

type Asset = tuple[str, Role]


def markup_assets(html: bytes) -> list[Asset]:
    """The images, style sheets, scripts and media of a page in UTF-8, as it names them."""
    assets = []
    for piece in split_at_references(html)[1::2]:
        if not piece.startswith(HREF):
            _, in_attributes, in_text = tag_references(piece)
            found = chain(*in_attributes.values(), in_text)
            assets += [(each.url, each.role) for each in found if each.role in _LOADED]
    return assets


def file_assets(media_type: str, text: Callable[[], str]) -> list[Asset]:
    """Those of any other file. Its text is asked for only if it may name some."""
    if media_type == SVG:
        return markup_assets(text().encode())
    read = reader_for(media_type)
    return [(found.url, found.role) for found in read(text())] if read else []


def reader_for(media_type: str) -> Callable[[str], Iterable[Reference]] | None:
    """What finds the references in a file of that type, unless it is markup or has none."""
    if media_type == "text/css":
        return css_references
    if media_type.endswith(("javascript", "ecmascript")):
        return script_references
    if media_type in ("application/manifest+json", "application/json"):
        return _manifest_references
    return None


def _manifest_references(json: str) -> Iterator[Reference]:
    if '"icons"' in json:
        for found in _IMAGE_IN_MANIFEST.finditer(json):
            yield Reference(*found.span(1), found[1].replace("\\/", "/"), Role.ASSET)
