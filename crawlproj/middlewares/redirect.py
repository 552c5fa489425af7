"""Scrapy's redirect middlewares, for what does not go through the frontier."""

from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import redirect
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.engine.meta import download_of
from crawlproj.engine.parts import parts_of


class RedirectMiddleware(redirect.RedirectMiddleware):
    """Follows the redirects of requests that are awaited. A page's target is queued like a link."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        has_components = (
            crawler.settings["DOWNLOADER_MIDDLEWARES"] or crawler.settings["ITEM_PIPELINES"]
        )
        if not (parts.profile.runs_own_code or parts.arguments.login or has_components):
            raise NotConfigured
        # Scrapy's from_crawler would warn that its RefererMiddleware is off.
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def process_response(  # type: ignore[override]
        self, request: Request, response: Response
    ) -> Request | Response:
        return response if download_of(request) else super().process_response(request, response)


class MetaRefreshMiddleware(redirect.MetaRefreshMiddleware):
    """For spiders other than SiteSpider, to which a meta refresh is a link."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        if parts_of(crawler).profile.is_site_spider:
            raise NotConfigured
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware
