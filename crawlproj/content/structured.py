"""The schema.org items of a page, from JSON-LD and microdata, and the values at a path in them."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from html import unescape
from typing import Any

from turbohtml import Element, Node

from crawlproj.content.shown import absolute, shown_text

type Item = dict[str, Any]
"""As in JSON-LD. Microdata is put in the same shape, with an element for each plain value."""

# Numbers stay as they were written, so that 4.50 keeps its zero. Sites do break lines in strings.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
# What comes before the JSON may be the opening of a comment or of a CDATA section.
_JSON_START = re.compile(r"\{|(?<!CDATA)\[\s*+\{")
_ENTITY = re.compile(r"&#?\w++;")
_VALUE_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
    "data": "value",
    "meter": "value",
    "time": "datetime",
}
_ADDRESS_ATTRIBUTES = ("href", "src", "data")


class StructuredData:
    """What a page, or one element of it, declares. Relative links resolve against `base`."""

    def __init__(self, root: Node, base: str) -> None:
        self._root, self._base = root, base

    def first(self, types: Collection[str], path: Sequence[str]) -> str | None:
        return next(iter(self.of_first(types, path)), None)

    def of_first(self, types: Collection[str], path: Sequence[str]) -> list[str]:
        """The values of the main item of one of these types. A related item never fills a gap."""
        name = None
        for graph in self._graphs():
            for item in next(graph.levels_of(types), ()):
                own = next(graph.values(item, ["name"]), "").casefold()
                name = name or own
                # A site may describe one thing in several blocks, or in both notations.
                if own in ("", name) and (values := list(graph.values(item, path))):
                    return values
        return []

    def every(self, types: Collection[str], path: Sequence[str]) -> list[str]:
        """The values of all such items, from the first notation that has any."""
        for graph in self._graphs():
            items = (item for level in graph.levels_of(types) for item in level)
            if values := [value for item in items for value in graph.values(item, path)]:
                return values
        return []

    def _graphs(self) -> Iterator[_Graph]:
        yield self._json_ld
        yield self._microdata

    @cached_property
    def _json_ld(self) -> _Graph:
        blocks = []
        for script in self._root.select("script[type^='application/ld+json' i]"):
            if start := _JSON_START.search(text := script.text):
                with suppress(ValueError, RecursionError):
                    blocks.append(_DECODER.raw_decode(text, start.start())[0])
        return _Graph(blocks, _json_text)

    @cached_property
    def _microdata(self) -> _Graph:
        scopes = self._root.select("[itemscope]")
        if isinstance(self._root, Element) and "itemscope" in self._root.attrs:
            scopes.insert(0, self._root)
        items: dict[Element, Item] = {
            scope: {"@type": (scope.attr("itemtype") or "").split()} for scope in scopes
        }
        # An item may take in properties from elsewhere on the page, by their container's id.
        lenders = {
            name: scope for scope in scopes for name in (scope.attr("itemref") or "").split()
        }
        nested = set()
        for element in self._root.select("[itemprop]"):
            if (owner := _owner(element, lenders)) in items:
                nested.add(element)
                for name in (element.attr("itemprop") or "").split():
                    items[owner].setdefault(name, []).append(items.get(element, element))
        tops = [item for scope, item in items.items() if scope not in nested]
        return _Graph(tops, self._element_text)

    def _element_text(self, element: Element | str | None) -> str | None:
        if not isinstance(element, Element):
            return element
        # The standard has `content` only on <meta>, but schema.org's examples use it anywhere.
        for name in ("content", _VALUE_ATTRIBUTES.get(element.tag)):
            if name and (value := element.attr(name)) is not None:
                return absolute(value, self._base) if name in _ADDRESS_ATTRIBUTES else value.strip()
        return shown_text(element)


def _owner(element: Element, lenders: dict[str, Element]) -> Any:
    for node in (element, *element.ancestors):
        if isinstance(node, Element):
            if node is not element and "itemscope" in node.attrs:
                return node
            if lender := lenders.get(node.attr("id") or ""):
                return lender
    return None


def _json_text(value: str | bool | None) -> str | None:
    if not isinstance(value, str):
        return None if value is None else json.dumps(value)
    # Templates escape for HTML here too. JSON can also spell half a character.
    text = _ENTITY.sub(lambda entity: unescape(entity[0]), value)
    return text.encode(errors="replace").decode().strip()


class _Graph:
    """The items of one notation by how deeply they are nested, with `@id` references followed."""

    def __init__(self, tops: list[Any], text_of: Callable[[Any], str | None]) -> None:
        self._text_of = text_of
        self._levels: list[list[Item]] = []
        self._by_id: dict[str, Item] = {}
        seen: set[int] = set()
        level = _members(tops)
        while level := [i for i in level if isinstance(i, dict) and id(i) not in seen]:
            level = list({id(item): item for item in level}.values())
            seen.update(map(id, level))
            self._levels.append(level)
            for item in level:
                if isinstance(name := item.get("@id"), str):
                    known = self._by_id.setdefault(name, {})
                    known.update({key: item[key] for key in item if key not in known})
            values = (item[key] for item in level for key in item if key != "@context")
            level = _members([value for value in values if not isinstance(value, str)])

    def levels_of(self, types: Collection[str]) -> Iterator[list[Item]]:
        """The items of these types: the outermost, then those nested one deeper, and so on."""
        wanted = set(map(_short, types))
        for level in self._typed_levels:
            if found := [item for item, own in level if not own.isdisjoint(wanted)]:
                yield found

    @cached_property
    def _typed_levels(self) -> list[list[tuple[Item, set[str]]]]:
        return [[(item, _types(item)) for item in level] for level in self._levels]

    def values(self, item: Item, path: Sequence[str]) -> Iterator[str]:
        found: list[Any] = [item]
        for name in path:
            # Each item once, or references that fan out would multiply at every step.
            items = {id(one): one for one in map(self._whole, found) if isinstance(one, dict)}
            found = [value for one in items.values() for value in self._property(one, name)]
        return filter(None, map(self._as_text, found))

    def _property(self, item: Item, name: str) -> list[Any]:
        wanted = _short(name)
        values = _members([item[key] for key in item if _short(key) == wanted])
        if not values and wanted in ("price", "pricecurrency"):
            # schema.org lets an offer state these in either place. WooCommerce uses this one.
            for part in map(self._whole, self._property(item, "priceSpecification")):
                values += _members([part.get(name)]) if isinstance(part, dict) else ()
        return [value for value in values if value is not None]

    def _whole(self, value: Any) -> Any:
        name = value.get("@id") if isinstance(value, dict) else None
        if not isinstance(name, str):
            return value
        known = self._by_id.get(name, value)
        return known if len(value) == 1 else known | value

    def _as_text(self, value: Any) -> str | None:
        """An item stands for its name, an image for its address, and any other for its parts."""
        if not isinstance(item := self._whole(value), dict):
            return self._text_of(item)
        keys = ("contentUrl", "url") if "imageobject" in _types(item) else ("@value", "name", "url")
        for parts in (*([item.get(key)] for key in keys), [item[k] for k in item if k[:1] != "@"]):
            texts = (self._text_of(part) for part in _members(parts) if not isinstance(part, dict))
            if text := ", ".join(filter(None, texts)):
                return text
        return None


def _members(values: list[Any]) -> list[Any]:
    """The values, with each list, `@graph` and `@list` replaced by what it holds."""
    members, stack = [], values[::-1]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += reversed(value)
        elif (
            isinstance(value, dict) and "@type" not in value and value.keys() & ("@graph", "@list")
        ):
            stack.append(value.get("@graph", value.get("@list")))
        else:
            members.append(value)
    return members


def _types(item: Item) -> set[str]:
    if isinstance(declared := item.get("@type"), str):
        return {_short(declared)}
    return {_short(name) for name in _members([declared]) if isinstance(name, str)}


def _short(name: str) -> str:
    """In lower case, and without a vocabulary such as `https://schema.org/` or `schema:`."""
    return name.rstrip("/").rpartition("/")[2].rpartition(":")[2].lower()
