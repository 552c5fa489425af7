"""Copies icons out of SVG files, since a page on disk may not `<use>` another file."""

import re
from collections.abc import Callable

import turbohtml
from turbohtml import Element
from xxhash import xxh32_hexdigest

_NAMES_AN_ID = re.compile(r"""(\sid="|href="#|url\(['"]?#)([^"')]+)""")
_HIDDEN = '<svg aria-hidden="true" style="position:absolute;width:0;height:0"><defs>{}</defs></svg>'


class Sprite:
    """The elements of one SVG file. Their ids get a prefix, so that none clashes in a page."""

    def __init__(self, svg: str) -> None:
        self._prefix = f"s{xxh32_hexdigest(svg.encode())}-"
        found = turbohtml.parse(svg).select("svg[id], svg [id]")
        self._elements: dict[str, Element] = {each.attr("id") or "": each for each in found}

    def copy(self, name: str, into: dict[str, str]) -> str | None:
        """Adds that element, and those that it refers to, by their new ids. Returns its own."""
        wanted = [name]

        def renamed(found: re.Match[str]) -> str:
            wanted.extend([found[2]] if "#" in found[1] else [])
            return found[1] + self._prefix + found[2]

        for each in wanted:
            if each in self._elements and self._prefix + each not in into:
                source = self._elements[each].serialize()
                into[self._prefix + each] = _NAMES_AN_ID.sub(renamed, source)
        return self._prefix + name if name in self._elements else None


class Icons:
    """What one page uses of any sprites."""

    def __init__(self, sprite_at: Callable[[str], Sprite | None]) -> None:
        self._sprite_at = sprite_at
        self._copies: dict[str, str] = {}

    def local_reference(self, reference: str) -> str | None:
        address, _, name = reference.partition("#")
        sprite = self._sprite_at(address) if address else None
        copied = sprite and sprite.copy(name, self._copies)
        return f"#{copied}" if copied else None

    def markup(self) -> str:
        """The copies, which show nowhere but where they are used."""
        return _HIDDEN.format("".join(self._copies.values())) if self._copies else ""
