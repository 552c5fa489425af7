"""Tries again after a 5xx, 408, 429 or network error, with growing waits.

Scrapy's middleware retries at once, and gives a URL up when its host is merely down. Here each bad
answer to a queued URL first gets a verdict from the host's health.
"""

import asyncio
import time
from functools import cached_property
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.misc import load_object

from crawlproj.config.settings import Config
from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.meta import ALONE, OUTSIDE, REQUEUE, download_of
from crawlproj.engine.network import answer_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import Error, FetchError
from crawlproj.frontier.health import FAILED, GOOD, GRACE, Answer, Fault, Verdict
from crawlproj.model import Kind, Route
from crawlproj.net.client import StaleConnection
from crawlproj.worker.download import Download
from crawlproj.worker.network import Postponed, Retry, retry_wait
from crawlproj.worker.prerequisites import may_pass_at_start

_TRANSIENT = (Error.DNS, Error.CONNECT, Error.TLS, Error.TIMEOUT, Error.TRUNCATED, Error.PROXY)
_SELF_REDIRECTS = 3
_TIMES = "crawlproj_self_redirects"
_SHAPE_A_REQUEST = frozenset({"method", "headers", "cookies", "pickled", "unique"})
_RULES_META = frozenset({"rule", "rule_name", "link_text"})
_META_THAT_SHAPES = frozenset({"proxy", "cookiejar", "http_user", "download_handler"})


class RetryMiddleware:
    """A queued URL goes back through the frontier, so that others go on during its wait."""

    def __init__(
        self,
        config: Config,
        stats: StatsCollector,
        exceptions: list[Any],
        *,
        has_components: bool,
    ) -> None:
        """`has_components` says that a middleware or handler of the user's may read any meta."""
        self._has_components = has_components
        self._config, self._stats, self._exception_paths = config, stats, exceptions

    @cached_property
    def _exceptions(self) -> tuple[type[Exception], ...]:
        """Scrapy's list names parts of Twisted that are slow to import."""
        return tuple(map(load_object, self._exception_paths))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        exceptions = crawler.settings.getlist("RETRY_EXCEPTIONS")
        if crawler.settings.getpriority("RETRY_EXCEPTIONS"):
            exceptions = list(map(load_object, exceptions))  # A wrong name must fail at the start.
        own = crawler.settings["DOWNLOADER_MIDDLEWARES"] or crawler.settings["DOWNLOAD_HANDLERS"]
        return cls(parts_of(crawler).config, crawler.stats, exceptions, has_components=bool(own))

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        if ALONE in request.meta:
            return response
        status, download = response.status, _watched(request)
        is_transient = status in self._config.retry_statuses
        if download and not is_transient and (status < 300 or status == 304):
            self._note_good(download)
            return response
        answer, trouble = answer_of(response), f"HTTP {status}"
        if is_transient:
            from scrapy.utils.response import response_status_message

            reason = response_status_message(status)
            return await self._retry(request, answer, trouble, reason, None) or response
        if download is None or request.method != "GET":
            return response
        if answer.location and (again := await _for_cookie(request, download, answer.location)):
            return again
        if not _says_something_of_host(download, answer):
            return response
        if answer.location and download.session.outages.lets_pass(download.attempt, answer):
            return response
        trouble = f"it redirects to {answer.signature}" if answer.location else trouble
        match await _review(download, self._fault(download, answer, trouble, None), None):
            case Verdict.OUTAGE:
                return _requeue(request, Postponed(trouble))
            case Verdict.PASSED:
                return _requeue(request, Retry(trouble, 0))
        return response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, StaleConnection) and request.method in ("GET", "HEAD"):
            return request.copy()
        if ALONE in request.meta:
            return None
        error = fetch_error_of(exception)
        is_ours = isinstance(exception, FetchError)
        if (error and error.kind in _TRANSIENT) or (
            not is_ours and isinstance(exception, self._exceptions)
        ):
            error = error or FetchError(Error.CONNECT, str(exception))
            return await self._retry(request, Answer(), str(error), error.kind, error)
        return None

    async def _retry(
        self, request: Request, answer: Answer, trouble: str, reason: str, error: FetchError | None
    ) -> Request | None:
        """None if the failure stands."""
        meta, download = request.meta, _watched(request)
        most = 0 if meta.get("dont_retry") else meta.get("max_retry_times", self._config.retries)
        made = download.attempt.ticket.attempts if download else meta.get("retry_times", 0)
        wait = retry_wait(made + 1)
        if download:
            ticket, host, url, _, refusal = download.attempt
            if refusal:
                return None
            if error and download.session.prerequisites.falls_back(host, ticket, url, error):
                return _requeue(request, Postponed(trouble))
            fault = self._fault(download, answer, trouble, error)
            fault.needs_proof = made == max(0, most - 1)
            match await _review(download, fault, error):
                case Verdict.OUTAGE:
                    return _requeue(request, Postponed(trouble))
                case Verdict.DEAD:
                    return None
                case Verdict.UNPROVEN if made + 1 == most:
                    wait = max(wait, min(GRACE, self._config.patience))
        if made >= most:
            self._stats.inc_value("retry/max_reached")
            return None
        self._stats.inc_value("retry/count")
        self._stats.inc_value(f"retry/reason_count/{reason}")
        if download:
            return _requeue(request, Retry(trouble, wait, is_last=made + 1 == most))
        await asyncio.sleep(wait)
        return request.replace(meta={**meta, "retry_times": made + 1})

    def _note_good(self, download: Download) -> None:
        ticket, host, url, _, _ = download.attempt
        if download.sent_at is not None:
            repeatable = not _is_guess(ticket.route) and self._is_repeatable(ticket.route)
            host.health.served(url, download.sent_at, repeatable=repeatable)

    def _fault(
        self, download: Download, answer: Answer, trouble: str, error: FetchError | None
    ) -> Fault:
        ticket, now = download.attempt.ticket, time.monotonic()
        return Fault(
            download.attempt.url,
            answer,
            trouble,
            sent_at=download.sent_at or now,
            arrived_at=now,
            kind=error.kind if error else None,
            repeatable=not ticket.attempts and self._is_repeatable(ticket.route),
            may_pass=may_pass_at_start(ticket, error),
        )

    def _is_repeatable(self, route: Route) -> bool:
        """Whether a plain GET of the URL asks the same."""
        if not route.request:
            return True
        keys = set(route.asks("meta") or ())
        shaping = keys - _RULES_META if self._has_components else keys & _META_THAT_SHAPES
        return _SHAPE_A_REQUEST.isdisjoint(route.request) and not shaping


def _watched(request: Request) -> Download | None:
    """None if the answer gets no verdict. The crawl waits out no other site's outage."""
    return None if OUTSIDE in request.meta else download_of(request)


def _requeue(request: Request, postponed: Postponed) -> Request:
    return request.replace(meta={REQUEUE: postponed})


def _is_guess(route: Route) -> bool:
    """No page has asked for the URL, so it may well not exist."""
    return route.kind is Kind.SITEMAP or route.speculative or bool(route.trap_test)


def _says_something_of_host(download: Download, answer: Answer) -> bool:
    """A cached answer says nothing of today."""
    ticket, host, _, _, _ = download.attempt
    if _is_guess(ticket.route) or download.sent_at is None:
        return False
    is_alone = host.tickets == 1 and not host.info.state.first_good
    return answer.signature not in (FAILED, GOOD) and not is_alone


async def _review(download: Download, fault: Fault, error: FetchError | None) -> Verdict:
    ticket, host, _, permit, _ = download.attempt
    if permit:
        download.session.end_permit(permit)
    verdict = await download.session.outages.review(host, fault, error)
    if verdict is Verdict.OUTAGE:
        ticket.attempts = 0
        # If the host seems down again and again, other URLs should be tried first.
        ticket.demotion = float(host.info.state.backoffs > 1)
    return verdict


async def _for_cookie(request: Request, download: Download, location: str) -> Request | None:
    """The request once more, if the redirect was only there to set a cookie."""
    via, url = download.attempt.ticket.route.via, download.attempt.url
    check = via[via.index(url) + 1 :] if url in via else ()
    times = request.meta.get(_TIMES, 0)
    if check and location == check[0] and not times:
        # The page has come back from a cookie check, but the cookie has gone since.
        for step in check:
            await download.session.outages.answer_of(step)
    elif location != request.url or times >= _SELF_REDIRECTS:
        return None
    return request.replace(meta={**request.meta, _TIMES: times + 1})
