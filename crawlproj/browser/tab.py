"""One page in the browser: loads it, scrolls it, and decides when it has finished."""

import asyncio
import time

from playwright.async_api import Page

from crawlproj.browser import page_script
from crawlproj.browser.clock import PageClock
from crawlproj.browser.interceptor import Interceptor
from crawlproj.browser.rendering import Rendered, RenderOptions
from crawlproj.errors import Error, FetchError
from crawlproj.urls import resolve, route_of

MAX_HTML_LENGTH = 32 * 2**20
MAX_SCROLLS = 100
MAX_SCREENSHOT_HEIGHT = 30_000
RESTLESS_SECONDS = 3.0
_SHARE_OF_LIMIT = 1 / 3
"""Of a page's time, for scrolling and again for the element that it waits for."""


class Tab:
    """Takes one page from its first byte to its snapshot."""

    def __init__(
        self, page: Page, requests: Interceptor, clock: PageClock, options: RenderOptions
    ) -> None:
        self._page, self._requests, self._clock, self._options = page, requests, clock, options
        self._patience = min(RESTLESS_SECONDS, clock.limit / 4)
        self._scrolls = 0
        self._scroll_seconds = clock.limit * _SHARE_OF_LIMIT

    async def render(self, url: str) -> Rendered:
        page, requests, options = self._page, self._requests, self._options
        await page.add_init_script(page_script.WATCH)
        await requests.attach(page)
        await page.goto(url, wait_until="commit", timeout=0)
        await self._settle()
        reached_end = await self._scroll()
        has_element = await self._has_element()
        if not has_element and (has_element := await self._wait_for_element()):
            await self._settle()
            reached_end = await self._scroll()
        await self._back_to_top()
        screenshot = await self._screenshot() if options.screenshot else None
        html, links = await page.evaluate(page_script.SNAPSHOT, [MAX_HTML_LENGTH, options.whole])
        if html is None:
            raise FetchError(Error.RENDER, "the rendered page is too large")
        targets = map(str, requests.navigations + links)
        return Rendered(
            html=html,
            links=list({to + route_of(link): None for link in targets if (to := resolve(link))}),
            loaded=list(requests.loaded.values()),
            not_loaded=list(requests.not_loaded),
            still_growing=not reached_end,
            waited_in_vain=not has_element,
            screenshot=screenshot,
        )

    async def _settle(self) -> None:
        requests, restless = self._requests, 0.0
        while restless < self._patience:
            await self._clock.running.wait()
            seen, was_idle, start = requests.requests_seen, requests.is_idle, time.monotonic()
            quiet = await self._page.evaluate(page_script.STAYS_QUIET)
            if seen == requests.requests_seen:
                if quiet and was_idle:
                    return
                # A slow script delays the answer, but is no sign that the page will never rest.
                restless += min(time.monotonic() - start, 0.1)
            else:
                restless += 0.01
        # A page that never comes to rest, as with a ticker, is not waited for as long again.
        self._patience = min(self._patience, RESTLESS_SECONDS / 3)

    async def _scroll(self) -> bool:
        """Until the page stops growing. False if a limit comes first."""
        while self._scrolls < MAX_SCROLLS and self._scroll_seconds > 0:
            start = self._clock.spent
            if not await self._page.evaluate(page_script.SCROLL, self._options.whole):
                return True
            await self._settle()
            self._scrolls += 1
            self._scroll_seconds -= self._clock.spent - start
        return not await self._page.evaluate(page_script.HAS_MORE)

    async def _has_element(self) -> bool:
        selector = self._options.wait
        return selector is None or bool(await self._page.locator(f"css={selector}").count())

    async def _wait_for_element(self) -> bool:
        until = self._clock.spent + self._clock.limit * _SHARE_OF_LIMIT
        while self._clock.spent < until:
            await asyncio.sleep(0.1)
            if await self._has_element():
                return True
        return False

    async def _back_to_top(self) -> None:
        """A list that keeps only the rows in view then shows its first ones again."""
        if await self._page.evaluate(page_script.TO_TOP):
            await self._settle()

    async def _screenshot(self) -> bytes:
        size = MAX_SCREENSHOT_HEIGHT
        with self._clock.paused():
            return await self._page.screenshot(
                full_page=True,
                clip={"x": 0, "y": 0, "width": size / 10, "height": size},
                animations="disabled",
                timeout=self._clock.limit * 1000,
            )
