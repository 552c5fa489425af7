"""Keeps what an item's JSON line loses, so that feeds get the item as the spider yielded it.

Item filters need its class, and a Field's serializer needs a real date or Decimal. This is JSON
and not pickle, since reading a store that others can write to must not run their code.
"""

import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, MutableMapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import reduce
from typing import Any
from uuid import UUID

import orjson
from itemadapter import ItemAdapter, is_item

_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    # A datetime is also a date, so it comes first.
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, lambda value: b64encode(value).decode(), b64decode),
}
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def dump_typed(item: Any, line: bytes, default: Callable[[Any], Any]) -> str | None:
    """None if its JSON `line` says all. `default` is for values that JSON has no form for."""
    if type(item) is dict and orjson.loads(line) == item:
        return None
    return orjson.dumps(_tagged(item), default=default).decode()


def _tagged(value: Any) -> list[Any]:
    if isinstance(value, Enum):
        return ["enum", _name_of(type(value)), _tagged(value.value)]
    for tag, (kind, to_text, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return [tag, to_text(value)]
    for tag, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return [tag, [_tagged(part) for part in value]]
    if is_item(value):
        pairs = [[_tagged(key), _tagged(part)] for key, part in ItemAdapter(value).items()]
        return ["item", _name_of(type(value)), pairs]
    return ["json", value]


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


class ItemRestorer:
    """Makes items of what `dump_typed` gave, with classes that the spider has already imported."""

    def __init__(self) -> None:
        self.unknown: set[str] = set()
        """The classes that it could not find or fill. Their items have become dicts."""

    def load(self, text: str) -> Any:
        return self._value(*orjson.loads(text))

    def _value(self, tag: str, first: Any, second: Any = None) -> Any:
        if tag in _AS_TEXT:
            return _AS_TEXT[tag][2](first)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self._value(*part) for part in first)
        if tag == "enum":
            return self._make(first, self._value(*second), _member)
        if tag == "item":
            values = {self._value(*key): self._value(*part) for key, part in second}
            return self._make(first, values, _item)
        return first

    def _make(self, name: str, plain: Any, make: Callable[[Any, Any], Any]) -> Any:
        module, _, path = name.partition(":")
        try:
            return make(reduce(getattr, path.split("."), sys.modules[module]), plain)
        except AttributeError, KeyError, TypeError, ValueError:
            self.unknown.add(name.replace(":", "."))
            return plain


def _member(kind: Any, value: Any) -> Any:
    if not issubclass(kind, Enum):
        raise TypeError
    return kind(value)


def _item(kind: Any, values: dict[str, Any]) -> Any:
    """Converters and `__post_init__` have run once, and must not run again."""
    if not ItemAdapter.is_item_class(kind):
        raise TypeError
    if issubclass(kind, MutableMapping):
        item = kind()
        item.update(values)
        return item
    if hasattr(kind, "model_construct"):
        return kind.model_construct(**values)
    item = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(item, name, value)
    return item
