"""One page in the browser: answers its requests, and decides when it has finished."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from playwright.async_api import BrowserContext, Page, Request, Route
from playwright.async_api import Error as PlaywrightError

from crawlproj.browser import page_script
from crawlproj.browser.subrequests import (
    Fetch,
    ScriptCache,
    Subrequest,
    Subresponse,
    follow_redirects,
)
from crawlproj.errors import Error, FetchError

MAX_SUBREQUESTS = 200
MAX_REPEATS = 5  # Of the very same request; more is polling.
MAX_NAVIGATIONS = 200
MAX_HTML_LENGTH = 32 * 2**20
RESTLESS_SECONDS = 3.0

_NOT_FOR_CHROMIUM = {
    *("content-encoding", "content-length", "transfer-encoding", "content-disposition"),
    *("link", "location", "speculation-rules"),
}
_HEADER = re.compile(r"[a-z0-9_-]+:[\t -~]*")  # Chromium refuses a whole response for a bad one.


class Tab:
    """`deadline` runs only while the page is not waiting for `fetch`."""

    def __init__(
        self, *, fetch: Fetch, scripts: ScriptCache, deadline: asyncio.Timeout, timeout: float
    ) -> None:
        self._fetch = fetch
        self._scripts = scripts
        self._deadline = deadline
        self._timeout = timeout
        self._document: Subresponse | None = None
        self._navigations: list[str] = []
        self._asked: Counter[tuple[str, str, int]] = Counter()
        self._answering: set[asyncio.Task[None]] = set()
        self._scripts_loading: set[str] = set()
        self._requests_seen = 0
        self._fetches = 0
        self._no_fetches = asyncio.Event()
        self._no_fetches.set()
        self._spent = 0.0
        self._running_since = time.monotonic()
        self._closed = False
        self.fetch_failure: Exception | None = None
        """What `fetch` raised, if that was no FetchError."""

    async def render(
        self, context: BrowserContext, url: str, html: str, headers: Sequence[tuple[str, str]]
    ) -> tuple[str, list[str]]:
        """The page's HTML once it has settled, and where it tried to go."""
        self._document = _document(html, headers)
        try:
            await context.add_init_script(page_script.WATCH)
            await context.route("**/*", self._on_request)
            page = await context.new_page()
            await self._watch_scripts(page)
            await page.goto(url, wait_until="commit", timeout=0)
            await self._settle(page)
            rendered, popups = await page.evaluate(page_script.SNAPSHOT, MAX_HTML_LENGTH)
        finally:
            self._closed = True
            for task in self._answering:
                task.cancel()
        if rendered is None:
            raise FetchError(Error.RENDER, "the rendered page is too large")
        targets = dict.fromkeys(map(str, self._navigations + popups))
        links = [target for target in targets if target.startswith(("http://", "https://"))]
        return rendered, links[:MAX_NAVIGATIONS]

    async def _watch_scripts(self, page: Page) -> None:
        """A page cannot see its own `import()`s, and Playwright hears of them too late."""

        def started(event: dict[str, str]) -> None:
            # A worker's script has no loader, and its end is not reported here.
            if event.get("type") == "Script" and event["loaderId"]:
                self._scripts_loading.add(event["requestId"])
                self._requests_seen += 1

        def ended(event: dict[str, str]) -> None:
            self._scripts_loading.discard(event["requestId"])

        session = await page.context.new_cdp_session(page)
        session.on("Network.requestWillBeSent", started)
        session.on("Network.loadingFinished", ended)
        session.on("Network.loadingFailed", ended)
        await session.send("Network.enable")

    async def _settle(self, page: Page) -> None:
        # A page that never comes to rest, as with a ticker, is taken as it is.
        patience = min(RESTLESS_SECONDS, self._timeout / 2)
        restless = 0.0
        while restless < patience:
            await self._no_fetches.wait()
            seen, start = self._requests_seen, time.monotonic()
            was_idle = not self._answering and not self._scripts_loading
            quiet = await page.evaluate(page_script.STAYS_QUIET)
            if seen == self._requests_seen:
                if quiet and was_idle:
                    return
                # A slow script delays the answer, but is no sign that the page will never rest.
                restless += min(time.monotonic() - start, 0.1)
            else:
                restless += 0.01

    def _on_request(self, route: Route) -> None:
        if not self._closed:
            task = asyncio.create_task(self._answer(route))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _answer(self, route: Route) -> None:
        with suppress(PlaywrightError):  # The page has dropped the request, or is gone.
            response = await self._response_to(route.request)
            if response is not None:
                with suppress(PlaywrightError):  # Chromium refuses an unknown status.
                    headers = _for_chromium(response.headers)
                    await route.fulfill(status=response.status, headers=headers, body=response.body)
                    return
            await route.abort()

    async def _response_to(self, request: Request) -> Subresponse | None:
        if request.is_navigation_request():
            if self._document:
                document, self._document = self._document, None
                return document
            if request.method == "GET" and len(self._navigations) < MAX_NAVIGATIONS:
                self._navigations.append(request.url)
            return Subresponse(204, (), b"")  # Leaves the page in place; an abort would not.
        kind = request.resource_type
        if kind not in ("stylesheet", "script", "xhr", "fetch"):
            return None
        self._requests_seen += 1
        if kind == "stylesheet":
            # Not worth a request to the site, but bundlers give up if one fails to load.
            return Subresponse(200, [("content-type", "text/css")], b"")
        headers = [pair for pair in request.headers.items() if not pair[0].startswith("sec-")]
        subrequest = Subrequest(
            request.url, request.method, headers, request.post_data_buffer or b""
        )
        with self._clock_stopped():
            if kind == "script":
                return await self._scripts.get(subrequest, self._fetch_within_limits)
            return await follow_redirects(subrequest, self._fetch_within_limits)

    async def _fetch_within_limits(self, request: Subrequest) -> Subresponse | None:
        key = (request.method, request.url, hash(request.body))
        if self._asked.total() >= MAX_SUBREQUESTS or self._asked[key] >= MAX_REPEATS:
            return None
        self._asked[key] += 1
        try:
            return await self._fetch(request)
        except FetchError:
            return None
        except Exception as error:
            self.fetch_failure = error
            return None

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        if not self._fetches:
            self._spent += time.monotonic() - self._running_since
            self._no_fetches.clear()
            self._set_deadline(None)
        self._fetches += 1
        try:
            yield
        finally:
            self._fetches -= 1
            if not self._fetches:
                self._running_since = time.monotonic()
                self._no_fetches.set()
                self._set_deadline(asyncio.get_running_loop().time() + self._timeout - self._spent)

    def _set_deadline(self, when: float | None) -> None:
        if not self._closed and not self._deadline.expired():
            self._deadline.reschedule(when)


def _document(html: str, headers: Sequence[tuple[str, str]]) -> Subresponse:
    declared = next((value for name, value in headers if name.lower() == "content-type"), "")
    media_type = "application/xhtml+xml" if "xhtml" in declared else "text/html"
    kept = [(name, value) for name, value in headers if name.lower() != "content-type"]
    kept.append(("content-type", f"{media_type}; charset=utf-8"))
    return Subresponse(200, kept, html.encode(errors="replace"))


def _for_chromium(headers: Sequence[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in headers:
        name = name.lower()
        if name not in _NOT_FOR_CHROMIUM and _HEADER.fullmatch(f"{name}:{value}"):
            separator = "\n" if name == "set-cookie" else ", "
            joined[name] = joined[name] + separator + value if name in joined else value
    return joined
