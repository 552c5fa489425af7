"""The life of one URL in a worker: request, download, record, spider, and its outcome."""

import asyncio
import logging
import types
from collections.abc import Generator
from dataclasses import replace

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest, StopDownload
from scrapy.http import HtmlResponse, Response, TextResponse
from twisted.python.failure import Failure

from crawlproj.content.media import Kind as MediaKind
from crawlproj.engine import internals
from crawlproj.engine.assembly import skipped_extensions
from crawlproj.engine.downloader import downloader_of
from crawlproj.engine.exceptions import Skipped, fetch_error_of
from crawlproj.engine.logs import logs_debug
from crawlproj.engine.meta import PAGE, Page
from crawlproj.engine.network import location_of
from crawlproj.engine.parts import parts_of
from crawlproj.engine.requests import Requests
from crawlproj.engine.scraping import Scraping, Source
from crawlproj.errors import Error
from crawlproj.frontier.frontier import Attempt, Forbidden, names_sitemaps
from crawlproj.model import Kind, Outcome, Skip
from crawlproj.net.addresses import PrivateAddress
from crawlproj.worker.download import Download, Fetched
from crawlproj.worker.network import Postponed
from crawlproj.worker.results import Reading, Scraped
from crawlproj.worker.session import LeaseSession

logger = logging.getLogger(__name__)

_LARGEST_IN_STEP = 128 * 1024
"""Larger pages go on alone, as many of them at once would take much memory."""


class Runner:
    """The worker's Engine: it carries out each attempt in a task of its own."""

    def __init__(self, crawler: Crawler) -> None:
        parts = parts_of(crawler)
        self._crawler, self._downloader = crawler, downloader_of(crawler)
        self._control, self._profile, self._jars = parts.control, parts.profile, parts.jars
        self._reader, self._outcomes = parts.reader, parts.outcomes
        self._follows_redirects = parts.config.follow_redirects
        self._skipped = skipped_extensions(parts.arguments)
        self._has_rows = parts.arguments.each is not None
        self._when_logged_in = replace(parts.link_filter, logged_in=True)
        self._requests, self._scraping = Requests(crawler), Scraping(crawler)
        self._count = internals.counter(crawler.stats)
        self._logs_each = logs_debug(crawler.settings)
        self._tasks: set[asyncio.Task[None]] = set()

    def is_open(self) -> bool:
        self._control.is_stopping |= internals.is_closing(self._crawler)
        return self._crawler.engine.running and not self._crawler.engine.paused

    def drained(self) -> None:
        internals.wake_engine(self._crawler)

    def run(self, session: LeaseSession, attempt: Attempt) -> None:
        running = self._run(Download(session, attempt))
        task = asyncio.Task(running, loop=asyncio.get_running_loop(), eager_start=True)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, download: Download) -> None:
        result: Outcome | Postponed
        try:
            request = self._requests.build(download)
            with internals.InProgress(self._crawler, request):
                try:
                    result = await self._outcome(download, request)
                except Postponed as postponed:
                    result = postponed.with_traceback(None)
                download.session.finish(download.attempt, result)
        except Exception as error:
            self._control.fail(error)

    async def _outcome(self, download: Download, request: Request) -> Outcome:
        ticket, crawler = download.attempt.ticket, self._crawler
        if names_sitemaps(ticket):
            return self._outcomes.of_robots(download)
        try:
            self._check_wanted(download.attempt)
            response = await self._downloader.download(request, download)
        except Postponed:
            raise
        except CloseSpider as closing:
            self._control.stop(closing.reason)
            raise Postponed(closing.reason) from None
        except Exception as error:
            return await self._after_failure(download, request, error)
        request = response.request or request
        self._count("response_received_count")
        if internals.is_heard(signals.response_received):
            crawler.signals.send_catch_log(
                signals.response_received, response=response, request=request, spider=crawler.spider
            )
        if self._logs_each:
            logger.debug("Crawled (%s) %s", response.status, request)
        download.location = location_of(response)
        fetched = _fetched(response)
        keeps_step = len(self._tasks) > 1 and len(fetched.body) < _LARGEST_IN_STEP
        if keeps_step:
            await _others_catch_up()
        reading, scraped = await self._reader.read(download, fetched), Scraped()
        if keeps_step:
            await _others_catch_up()
        if ticket.gets_record(reading.record):
            await self._scrape(download, request, response, reading, scraped)
        return self._outcomes.of(download, reading, scraped)

    def _check_wanted(self, attempt: Attempt) -> None:
        if isinstance(attempt.error, Forbidden):
            raise Skipped(Skip.ROBOTS)
        # The spider may have logged in since the link was found.
        if self._jars.logged_in and self._when_logged_in.judge_anywhere(attempt.url) is Skip.LOGOUT:
            route = attempt.ticket.route
            if not route.request or "rule" in (route.asks("meta") or ()):
                raise Skipped(Skip.LOGOUT)

    async def _scrape(
        self,
        download: Download,
        request: Request,
        response: Response,
        reading: Reading,
        scraped: Scraped,
    ) -> None:
        profile, kind = self._profile, download.attempt.ticket.route.kind
        if download.location:
            scraped.keeps_redirect = not self._follows_redirects or self._requests.keeps_redirect(
                request, response.status
            )
        if self._has_rows:
            # A page that is fetched again, for a callback, has given its rows.
            rows = [] if download.attempt.ticket.route.again else reading.rows
            await self._scraping.take_rows(rows, response, scraped)
        elif not profile.has_callbacks:
            await self._scraping.take_record(reading.record, response, scraped)
        if not profile.runs_own_code or (download.location and not scraped.keeps_redirect):
            return
        is_wanted = (
            isinstance(response, TextResponse)
            and not (reading.listed or kind is Kind.EMBEDDED)
            and self._reader.wants(download.attempt.url)
        )
        if profile.is_site_spider:
            request.meta[PAGE] = Page(reading, kind is Kind.SEED, is_wanted, self._skipped)
        if response.status < 300:
            scraped.callback = self._requests.callback_name(request, is_wanted=is_wanted)
        await self._scraping.scrape(response, request, Source.of(download, request, scraped))

    async def _after_failure(
        self, download: Download, request: Request, error: Exception
    ) -> Outcome:
        url, scraped = download.attempt.url, Scraped()
        failure = Failure(error)  # type: ignore[no-untyped-call]
        if request.errback:
            await self._scraping.scrape(failure, request, Source.of(download, request, scraped))
        if isinstance(error, PrivateAddress | IgnoreRequest):
            other = Skip.PRIVATE if isinstance(error, PrivateAddress) else Skip.MIDDLEWARE
            if not isinstance(error, Skipped):
                logger.info("Skipped %s: %s", url, error)
            return self._outcomes.of_skip(download, getattr(error, "skip", other), scraped)
        if failed := fetch_error_of(error):
            logger.info("Failed %s: %s: %s", url, failed.kind, failed)
            reading = self._reader.failure(download, failed.kind, failed.status)
        elif isinstance(error, StopDownload):
            reading = self._reader.failure(download, Error.TRUNCATED, None)
        else:
            logger.error("A middleware failed on %s", url, exc_info=error)
            reading = self._reader.failure(download, Error.CALLBACK, None)
        has_items = self._has_rows or self._profile.has_callbacks
        if not has_items and download.attempt.ticket.gets_record(reading.record):
            await self._scraping.take_record(reading.record, failure, scraped)
        return self._outcomes.of(download, reading, scraped)


@types.coroutine
def _others_catch_up() -> Generator[None]:
    """Lets the other pages that have arrived finish this step, before any begins the next.

    The step's code then stays in the processor's caches, which saves a sixth of the CPU time.
    """
    yield


def _fetched(response: Response) -> Fetched:
    headers = internals.header_lists(response)
    if not isinstance(response, TextResponse):
        return Fetched(response.status, headers, b"" if _is_in_file(response) else response.body)
    media = MediaKind.HTML if isinstance(response, HtmlResponse) else MediaKind.TEXT
    return Fetched(response.status, headers, response.body, media, response.encoding)


def _is_in_file(response: Response) -> bool:
    return hasattr(response, "body_file")
