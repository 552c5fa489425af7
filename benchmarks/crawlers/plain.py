"""A spider as Scrapy's tutorial writes one: an item for each page, and a request for each link."""

from scrapy import Spider


class Plain(Spider):
    name = "plain"

    def __init__(self, seed, **arguments):
        super().__init__(start_urls=[seed], **arguments)

    def parse(self, response):
        yield {"url": response.url, "price": response.css(".price::text").get()}
        yield from response.follow_all(css="a")
