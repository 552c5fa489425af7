"""Items come back from the store with their classes and their values' types."""

import dataclasses
import datetime
import enum
import sys
import uuid
from decimal import Decimal

import attrs
import orjson
import pytest
import scrapy

from crawlproj.exporters.typed_items import ItemRestorer, dump_typed


class Size(enum.Enum):
    SMALL = 1


class Book(scrapy.Item):
    title = scrapy.Field()
    offer = scrapy.Field()


@dataclasses.dataclass(slots=True)
class Offer:
    cents: int

    def __post_init__(self):
        self.cents *= 100


@attrs.frozen
class Shelf:
    label: str = attrs.field(converter=lambda text: f"#{text}")


@pytest.mark.parametrize(
    "item",
    [
        Book(title="Emma", offer=[Offer(3)]),
        Shelf("4"),
        {"at": datetime.datetime(2027, 1, 2, 3, 4, 5, 6, datetime.UTC), "price": Decimal("4.10")},
        {"on": datetime.date(2027, 1, 2), "by": datetime.time(9), "id": uuid.UUID(int=7)},
        {"size": Size.SMALL, "raw": b"\xff", "tags": {"a"}, "pair": (1, None), "by": {2: ["item"]}},
    ],
)
def test_an_item_comes_back_as_it_was(item):
    restorer = ItemRestorer()
    assert repr(restorer.load(dump_typed(item, b"{}", str))) == repr(item)
    assert not restorer.unknown


def test_a_plain_dict_needs_nothing_more():
    item = {"name": "Tea", "sizes": [1, {"a": 2.5}]}
    assert dump_typed(item, orjson.dumps(item), str) is None


def test_an_item_whose_class_is_gone_becomes_a_dict(monkeypatch):
    text, restorer = dump_typed(Book(title="Emma"), b"", str), ItemRestorer()
    monkeypatch.delattr(sys.modules[__name__], "Book")
    assert restorer.load(text) == {"title": "Emma"}
    assert restorer.unknown == {f"{__name__}.Book"}


def test_a_class_that_is_no_item_or_enum_is_never_called(tmp_path):
    restorer, path = ItemRestorer(), str(tmp_path / "made")
    assert restorer.load(orjson.dumps(["enum", "os:mkdir", ["json", path]]).decode()) == path
    assert restorer.load('["item", "threading:Thread", []]') == {}
    assert restorer.unknown == {"os.mkdir", "threading.Thread"}
    assert not list(tmp_path.iterdir())
