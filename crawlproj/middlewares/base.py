"""What the crawler's middlewares have in common."""

from typing import Self

from scrapy.crawler import Crawler

from crawlproj.run.crawl import Crawl, crawl_of


class Component:
    """A Scrapy component that is built from the running crawl."""

    def __init__(self, crawl: Crawl) -> None:
        self.crawl = crawl

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawl_of(crawler))
