"""The last item pipeline: it hands records and items to the commit that writes the JSON lines.

Nothing is written here and now. A page's record, items and links reach the disk together, or
not at all, which is what lets a crawl be killed at any moment.
"""

from typing import Any

import orjson
from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlproj.items import PageRecord
from crawlproj.middlewares.base import Component
from crawlproj.run.visit import current_visit

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
_fallback = ScrapyJSONEncoder().default


class JsonLinesPipeline(Component):
    def process_item(self, item: Any) -> Any:
        visit = current_visit.get()
        if visit is None or visit.reading is None:
            raise TypeError("an item must come from a page's callback, to be written with it")
        if self.crawl.spider.has_callbacks:
            values = ItemAdapter(item).asdict()
            visit.items.append(orjson.dumps(values, default=_fallback, option=_OPTIONS))
        elif item is not visit.reading.record:
            visit.reading.record = PageRecord(ItemAdapter(item).asdict())
        self.crawl.crawler.stats.inc_value("item_scraped_count")
        return item
