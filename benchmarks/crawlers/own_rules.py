"""A user's subclass, with Scrapy's stock LinkExtractor and an item for each page."""

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule

from crawlproj.spiders import site


class OwnRules(site.SiteSpider):
    name = "own_rules"
    rules = (Rule(LinkExtractor(), callback="parse_page", follow=True),)

    def parse_page(self, response):
        yield {"url": response.url, "price": response.css(".price::text").get()}
