"""Scrapy's view of the frontier.

The engine is never given a request. The Runner takes each URL from the download to the commit in
one task, which is how a page's items and links are known to belong to it.
"""

from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawlproj.engine.lifecycle import Lifecycle
from crawlproj.engine.parts import parts_of
from crawlproj.engine.runner import Runner
from crawlproj.engine.start import StartMiddleware


class Scheduler(BaseScheduler):
    """Starts and ends the worker, and takes the requests that come from outside any page."""

    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        lifecycle, start = crawler.get_extension(Lifecycle), StartMiddleware(crawler)
        assert lifecycle
        self._lifecycle, self._start, self._runner = lifecycle, start, Runner(crawler)
        self._worker = parts_of(crawler).worker

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._worker.start(self._runner)
        self._lifecycle.begin()

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._lifecycle.end(reason))

    def has_pending_requests(self) -> bool:
        return not self._worker.drained

    def __len__(self) -> int:
        return self._worker.counts.get("queued", 0)

    def enqueue_request(self, request: Request) -> bool:
        """For `engine.crawl`, as called from a signal's receiver."""
        self._start.add(request)
        return True

    def next_request(self) -> None:
        # The engine asks when it starts and after a pause, which is when the worker must look.
        self._worker.nudge()
