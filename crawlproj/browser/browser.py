"""Runs the scripts of a page that has already been downloaded.

The browser never touches the network. Whatever a page asks for goes through the caller's `fetch`,
so the crawl's proxy, robots.txt, delay and address rules hold for it too.
"""

import asyncio
from contextlib import closing
from typing import TYPE_CHECKING

from crawlproj.browser.chromium import Chromium
from crawlproj.browser.clock import PageClock
from crawlproj.browser.rendering import Rendered, RenderOptions
from crawlproj.browser.subrequests import Fetch, ResponseCache, Subresponse
from crawlproj.errors import Error, FetchError

if TYPE_CHECKING:
    from playwright import async_api

_SECONDS_TO_ANSWER = 20
_TABS = 4


class _BrowserLostError(Exception):
    """The whole browser went, which may have been another page's doing."""


class Browser:
    """Renders pages. Chromium starts with the first. They share `cache` and nothing else."""

    def __init__(self, *, user_agent: str, options: RenderOptions) -> None:
        self._user_agent, self._options = user_agent, options
        self._chromium = Chromium(images=options.whole)
        self.cache = ResponseCache()
        self._free_tabs = asyncio.Semaphore(_TABS)
        self._second_try = asyncio.Lock()
        self._closed = False

    async def render(
        self, url: str, response: Subresponse, *, encoding: str, fetch: Fetch, timeout: float
    ) -> Rendered:
        """The page after its scripts have run, or FetchError.

        Waiting for a free tab, for Chromium to start or for `fetch` does not count against
        `timeout`.
        """
        document = _document(response, encoding)
        async with self._free_tabs:
            try:
                return await self._try(url, document, fetch, timeout)
            except _BrowserLostError:
                pass
            # One at a time, so that the page to blame does not take the same others down again.
            async with self._second_try:
                try:
                    return await self._try(url, document, fetch, timeout)
                except _BrowserLostError:
                    raise FetchError(Error.RENDER, "the browser crashed") from None

    async def close(self) -> None:
        """End Chromium for good. Pages in flight fail."""
        self._closed = True
        await self._chromium.stop()

    async def _try(self, url: str, document: Subresponse, fetch: Fetch, timeout: float) -> Rendered:
        # These import Playwright.
        from crawlproj.browser.interceptor import Interceptor
        from crawlproj.browser.tab import Tab

        browser, context = await self._new_context()
        # Playwright raises plain Exceptions when its driver dies, so nothing narrower will do.
        try:
            async with asyncio.timeout(timeout) as deadline:
                clock = PageClock(deadline, timeout)
                requests = Interceptor(
                    document, fetch=fetch, cache=self.cache, clock=clock, whole=self._options.whole
                )
                with closing(requests):
                    tab = Tab(await context.new_page(), requests, clock, self._options)
                    rendered = await tab.render(url)
        except Exception as error:
            failure: Exception | None = error
        else:
            failure = None
        finally:
            await self._discard(browser, context)

        if requests.fetch_failure:
            raise requests.fetch_failure
        if failure is None:
            return rendered
        if not self._chromium.is_current(browser):
            raise _BrowserLostError
        if isinstance(failure, TimeoutError):
            raise FetchError(Error.RENDER, f"the page's scripts ran for over {timeout:g} s")
        raise FetchError(Error.RENDER, _first_line(failure))

    async def _new_context(self) -> tuple[async_api.Browser, async_api.BrowserContext]:
        if self._closed:
            raise FetchError(Error.RENDER, "the browser has been closed")
        try:
            browser = await self._chromium.running()
        except Exception as error:
            detail = f"Chromium did not start: {_first_line(error)}"
            raise FetchError(Error.RENDER, detail) from error
        try:
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                return browser, await browser.new_context(
                    user_agent=self._user_agent,
                    service_workers="block",
                    accept_downloads=False,
                    bypass_csp=True,
                )
        except Exception as error:
            self._chromium.abandon(browser)
            raise _BrowserLostError from error

    async def _discard(self, browser: async_api.Browser, context: async_api.BrowserContext) -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                await context.close()
        except Exception:
            self._chromium.abandon(browser)


def _document(response: Subresponse, encoding: str) -> Subresponse:
    """It names the charset that we chose, which is also that of any script that names none."""
    declared = [value for name, value in response.headers if name.lower() == "content-type"]
    media_type = "application/xhtml+xml" if "xhtml" in "".join(declared) else "text/html"
    kept = [(name, value) for name, value in response.headers if name.lower() != "content-type"]
    return Subresponse(
        200, [*kept, ("content-type", f"{media_type}; charset={encoding}")], response.body
    )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
