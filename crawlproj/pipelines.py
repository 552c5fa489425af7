"""The last item pipeline, which makes each item a line of JSON.

Nothing is written here and now. A page's record, items and links reach the disk together, or
not at all, which is what lets a crawl be killed at any moment.
"""

from typing import Any, NamedTuple

import orjson
from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlproj.items import PageRecord

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
_fallback = ScrapyJSONEncoder().default


class JsonLine(NamedTuple):
    """An item that has passed every pipeline, and its line for items.jsonl."""

    item: Any
    line: bytes


class JsonLinesPipeline:
    """The last pipeline. A page record gets its line in the commit, when its depth is final."""

    def process_item(self, item: Any) -> JsonLine:
        if isinstance(item, PageRecord):
            return JsonLine(item, b"")
        values = ItemAdapter(item).asdict()
        return JsonLine(item, orjson.dumps(values, default=_fallback, option=_OPTIONS))
