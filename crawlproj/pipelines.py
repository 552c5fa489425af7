"""The last item pipeline: it hands records and items to the commit that writes the JSON lines.

Nothing is written here and now. A page's record, items and links reach the disk together, or
not at all, which is what lets a crawl be killed at any moment.
"""

from typing import Any

import orjson
from itemadapter import ItemAdapter
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlproj.errors import OutputError
from crawlproj.items import PageRecord
from crawlproj.middlewares.base import Component
from crawlproj.run.crawl import crawl_of
from crawlproj.run.visit import current_visit

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
_fallback = ScrapyJSONEncoder().default


class JsonLinesPipeline(Component):
    def process_item(self, item: Any) -> Any:
        visit = current_visit.get()
        if visit is None or visit.reading is None:
            raise TypeError("an item must come from a page's callback, to be written with it")
        spider, record = self.crawl.spider, visit.reading.record
        if spider.has_callbacks or (spider.has_middlewares and not isinstance(item, PageRecord)):
            values = ItemAdapter(item).asdict()
            visit.items.append(orjson.dumps(values, default=_fallback, option=_OPTIONS))
        elif item is not record:
            record.update(ItemAdapter(item).asdict())
        self.crawl.crawler.stats.inc_value("item_scraped_count")
        return item


class Pipelines(ItemPipelineManager):
    """Scrapy only logs a pipeline's failure to close, though its output may be lost."""

    async def close_spider_async(self) -> None:
        try:
            await super().close_spider_async()
        except Exception as error:
            assert self.crawler
            crawl_of(self.crawler).fail(OutputError(f"a pipeline failed to close: {error!r}"))
            raise
