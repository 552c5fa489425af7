"""Tries again after a 5xx, 408, 429 or network error, with growing waits."""

import asyncio

from scrapy import Request
from scrapy.http import Response

from crawlproj.errors import Error, FetchError
from crawlproj.middlewares.base import Component
from crawlproj.net.client import StaleConnection
from crawlproj.run.headers import location_of
from crawlproj.run.shift import backoff
from crawlproj.run.visit import Postponed, visit_of

_TRANSIENT = (Error.DNS, Error.CONNECT, Error.TLS, Error.TIMEOUT, Error.TRUNCATED, Error.PROXY)
_SELF_REDIRECTS = 3


class RetryMiddleware(Component):
    async def process_response(self, request: Request, response: Response) -> Response | Request:
        status = response.status
        if status < 300:
            return response
        if status in self.crawl.config.retry_statuses:
            failure = FetchError(Error.CONNECT, f"HTTP {status}", status=status)
            return await self._retry(request, failure) or response
        visit, times = visit_of(request), request.meta.get("redirect_times", 0)
        if visit is None or request.method != "GET":
            return response
        location, check = location_of(response), visit.cookie_check
        if check and location == check[0] and not times:
            # Another worker got the cookie, or an earlier run.
            await visit.shift.checks.fetch_cookie(check)
        # A redirect to the very same URL usually comes with a cookie.
        elif location != request.url or times >= _SELF_REDIRECTS:
            return response
        return request.replace(meta={**request.meta, "redirect_times": times + 1})

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, StaleConnection) and request.method in ("GET", "HEAD"):
            return request.copy()
        if isinstance(exception, FetchError) and exception.kind in _TRANSIENT:
            return await self._retry(request, exception)
        return None

    async def _retry(self, request: Request, failure: FetchError) -> Request | None:
        """None if the failure stands."""
        meta = request.meta
        retries = (
            0 if meta.get("dont_retry") else meta.get("max_retry_times", self.crawl.config.retries)
        )
        if visit := visit_of(request):
            # It goes back through the frontier, and other URLs go on meanwhile.
            if visit.start.error or await visit.shift.fails_for_good(visit, failure, retries):
                return None
            raise Postponed(str(failure))
        attempts = meta.get("retry_times", 0) + 1
        if attempts > retries:
            return None
        await asyncio.sleep(backoff(attempts))
        return request.replace(meta={**meta, "retry_times": attempts})
