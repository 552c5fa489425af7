"""Scrapy's view of the frontier. A Request is built only for a URL that is about to be fetched."""

from itertools import count
from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawlproj.errors import InputError
from crawlproj.run.crawl import crawl_of
from crawlproj.run.visit import current_visit


class Scheduler(BaseScheduler):
    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._crawl = crawler, crawl_of(crawler)
        self._alarm = Request("about:wake-up", meta={"verbatim_url": True})
        self._roots = count()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._crawl.start(self._wake_engine)

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._crawl.finish(reason))

    def _wake_engine(self) -> None:
        # The engine has no wake-up call, but it looks for work whenever it is given a request.
        if self._crawler.engine.running:
            self._crawler.engine.crawl(self._alarm)

    def has_pending_requests(self) -> bool:
        return not self._crawl.worker.drained

    def enqueue_request(self, request: Request) -> bool:
        if request is self._alarm:
            return True
        if request.meta.pop("skip_dupefilter_once", False):
            request.dont_filter = True
        visit = current_visit.get()
        if visit and not visit.over:
            visit.requests.append(request)
            return True
        try:
            self._crawl.worker.shift.add_root(request, next(self._roots))
        except InputError as error:
            self._crawl.fail(error)
            return False
        return True

    def next_request(self) -> Request | None:
        # The engine may be running this in the context of the visit that has just ended.
        current_visit.set(None)
        visit = self._crawl.worker.next_visit()
        return self._crawl.spider.request_for(visit) if visit else None
