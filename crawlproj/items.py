"""The record that every URL tried gets in pages.jsonl."""

import time
from functools import lru_cache
from typing import Any

RECORD_KEYS = (
    "url", "referer", "depth", "status", "location", "error", "fetched_at", "elapsed",
    "content_type", "encoding", "size", "title", "description", "lang", "canonical", "noindex",
    "content", "content_hash", "duplicate_of", "links", "change", "warc", "rendered",
    "author", "published",
)  # fmt: skip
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


@lru_cache(maxsize=8)
def timestamp(seconds: int) -> str:
    """As in `fetched_at`, where the order of the texts is that of the times."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
