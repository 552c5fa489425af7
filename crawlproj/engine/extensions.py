"""Scrapy's extensions, less what the crawler does in its own way."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions import closespider, corestats, spiderstate

from crawlproj.engine.parts import parts_of


class CoreStats(corestats.CoreStats):
    """The pipelines and the runner keep the two counts that would cost a signal for each page."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = super().from_crawler(crawler)
        crawler.signals.disconnect(extension.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(extension.response_received, signals.response_received)
        return extension


class CloseSpider(closespider.CloseSpider):
    """The store keeps CLOSESPIDER_PAGECOUNT, exactly and over all runs."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if self.close_on["pagecount"] and not self.close_on["pagecount_no_item"]:
            crawler.signals.disconnect(self.page_count, signals.response_received)
        self.close_on["pagecount"] = 0


class SpiderState(spiderstate.SpiderState):
    """Saves `spider.state` at a clean stop. The first worker's is the one that is kept."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        if not parts.profile.has_callbacks:
            raise NotConfigured
        extension = super().from_crawler(crawler)
        if parts.control.line:
            crawler.signals.disconnect(extension._spider_closed, signals.spider_closed)
        return extension
