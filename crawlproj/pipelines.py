"""The last item pipeline, which makes each item a line of JSON.

Nothing is written here and now. A page's record, items and links reach the disk together, or
not at all, which is what lets a crawl be killed at any moment.
"""

from typing import Any, NamedTuple

import orjson
from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlproj.exporters.typed_items import dump_typed
from crawlproj.items import PageRecord, TypedLine

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
_ENCODER = ScrapyJSONEncoder()


class JsonLine(NamedTuple):
    """An item that has passed every pipeline, and its line for items.jsonl."""

    item: Any
    line: bytes


class JsonLinesPipeline:
    """The last pipeline. A page record gets its line in the commit, when its depth is final."""

    def process_item(self, item: Any) -> JsonLine:
        if isinstance(item, PageRecord):
            return JsonLine(item, b"")
        line = orjson.dumps(ItemAdapter(item).asdict(), default=_fallback, option=_OPTIONS)
        if typed := dump_typed(item, line, _fallback):
            line = TypedLine(line)
            line.typed = typed
        return JsonLine(item, line)


def _fallback(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else _ENCODER.default(value)
