"""Takes an item through the pipelines, to the list of its page's lines."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.log import logformatter_adapter
from twisted.python.failure import Failure

from crawlproj.engine.internals import counter, is_heard
from crawlproj.engine.logs import logs_debug
from crawlproj.engine.parts import parts_of
from crawlproj.errors import OutputError
from crawlproj.items import PageRecord
from crawlproj.pipelines import JsonLine

logger = logging.getLogger(__name__)


class Pipelines(ItemPipelineManager):
    """Scrapy's pipeline manager, with the signals that its Scraper would send for each item."""

    crawler: Crawler

    @cached_property
    def _logs_each(self) -> bool:
        return logs_debug(self.crawler.settings)

    @cached_property
    def _count(self) -> Callable[[str], None]:
        return counter(self.crawler.stats)

    async def process(self, item: Any, result: Any, lines: list[bytes]) -> bool:
        """Adds the item's line, unless it is dropped. False if a pipeline has raised."""
        written = await self._pass(item, result)
        if isinstance(written, JsonLine):
            lines.append(written.line)
        return written is not False

    async def process_record(self, record: PageRecord, result: Any) -> bool:
        """A pipeline may change a page's record, but one that it drops is written all the same."""
        if len(self.methods["process_item"]) == 1 and not is_heard(signals.item_scraped):
            self._count("item_scraped_count")
            return True
        written = await self._pass(record, result)
        if isinstance(written, JsonLine) and written.item is not record:
            record.update(ItemAdapter(written.item).asdict())
        return written is not False

    async def _pass(self, item: Any, result: Any) -> JsonLine | bool:
        """True for an item that was dropped, and False for an exception."""
        crawler, spider = self.crawler, self.crawler.spider
        assert spider
        send, formatter = crawler.signals.send_catch_log_async, crawler.logformatter
        try:
            written: JsonLine = await self.process_item_async(item)
        except DropItem as drop:
            _log(formatter.dropped(item, drop, result, spider))
            await send(
                signals.item_dropped, item=item, response=result, spider=spider, exception=drop
            )
            return True
        except Exception as error:
            _log(formatter.item_error(item, error, result, spider), error)
            failure = Failure()  # type: ignore[no-untyped-call]
            await send(
                signals.item_error, item=item, response=result, spider=spider, failure=failure
            )
            return False
        self._count("item_scraped_count")
        if self._logs_each:
            _log(formatter.scraped(written.item, result, spider))
        await send(signals.item_scraped, item=written.item, response=result, spider=spider)
        return written

    async def close_spider_async(self) -> None:
        """Scrapy only logs a pipeline's failure to close, though its output may be lost."""
        try:
            await super().close_spider_async()
        except Exception as error:
            control = parts_of(self.crawler).control
            control.fail(OutputError(f"a pipeline failed to close: {error!r}"))
            raise


def _log(entry: Any, error: Exception | None = None) -> None:
    if entry:
        logger.log(*logformatter_adapter(entry), exc_info=error)
