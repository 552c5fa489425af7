"""The record that every URL tried gets in pages.jsonl."""

import time
from functools import lru_cache
from typing import Any, TypedDict


class Record(TypedDict):
    """A line of pages.jsonl. `css.NAME` and its like add keys of their own."""

    url: str
    referer: str | None
    depth: int
    status: int | None
    location: str | None
    error: str | None
    fetched_at: str
    elapsed: float | None
    content_type: str | None
    encoding: str | None
    size: int | None
    title: str | None
    description: str | None
    lang: str | None
    canonical: str | None
    noindex: bool | None
    content: str | None
    content_hash: str | None
    duplicate_of: str | None
    links: list[str] | None
    change: str | None
    warc: dict[str, Any] | None
    rendered: bool
    author: str | None
    published: str | None
    screenshot: str | None


RECORD_KEYS = tuple(Record.__annotations__)
RESERVED_KEYS = frozenset(RECORD_KEYS[: RECORD_KEYS.index("rendered") + 1]) - {
    "title", "description", "lang",
}  # fmt: skip
"""The names that a user's field cannot have. A field takes over any other key of its name.

This set never grows, so that a new key breaks nobody's fields. Add new keys at the end of the
record, and set them before the fields are.
"""


class PageRecord(dict[str, Any]):
    """A plain dict to pipelines and exporters. The type tells it from a callback's own items."""

    __slots__ = ()


class TypedLine(bytes):
    """An item's line of JSON, and a form of the item that keeps its class and its values' types."""

    typed: str


@lru_cache(maxsize=8)
def timestamp(seconds: int) -> str:
    """As in `fetched_at`, where the order of the texts is that of the times."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
