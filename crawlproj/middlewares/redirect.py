"""Follows redirects for requests that the user's code awaits. A page's go through the frontier."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import redirect
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.run.crawl import crawl_of
from crawlproj.run.visit import visit_of


class RedirectMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        if not crawl_of(crawler).runs_user_code:
            raise NotConfigured
        # Not by from_crawler, which would warn that Scrapy's RefererMiddleware is off.
        self._scrapys = redirect.RedirectMiddleware(crawler.settings)
        self._scrapys.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        # The crawler's own checks, such as for robots.txt, follow their redirects themselves.
        if visit_of(request) or request.meta.get("dont_obey_robotstxt"):
            return response
        return self._scrapys.process_response(request, response)
