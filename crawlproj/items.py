"""The record that every URL tried gets in pages.jsonl."""

import time
from functools import lru_cache
from typing import Any

RECORD_KEYS = (
    "url", "referer", "depth", "status", "location", "error", "fetched_at", "elapsed",
    "content_type", "encoding", "size", "title", "description", "lang", "canonical", "noindex",
    "content", "content_hash", "duplicate_of", "links", "change", "warc", "rendered",
)  # fmt: skip
REPLACEABLE_KEYS = ("title", "description", "lang")
"""Those that a `css.NAME` or `xpath.NAME` field may take over."""


class PageRecord(dict[str, Any]):
    """A plain dict to pipelines and exporters. The type tells it from a callback's own items."""

    __slots__ = ()


@lru_cache(maxsize=8)
def timestamp(seconds: int) -> str:
    """As in `fetched_at`, where the order of the texts is that of the times."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
