"""The baseline: Scrapy's own CrawlSpider, set up the obvious way, taking only each title."""

import re
from urllib.parse import urljoin

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Stock(CrawlSpider):
    name = "stock"

    def __init__(self, seed, **arguments):
        on_site = LinkExtractor(allow="^" + re.escape(urljoin(seed, "/")))
        self.start_urls = [seed]
        self.rules = [Rule(on_site, callback="parse_page", follow=True)]
        super().__init__(**arguments)

    def parse_page(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
