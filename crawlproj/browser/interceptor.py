"""Answers every request of one page, over Chromium's DevTools protocol.

Playwright's own routing lets the request after a redirect go to the network, so it is not used.
"""

import asyncio
import re
from base64 import b64decode, b64encode
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playwright.async_api import CDPSession, Page
from playwright.async_api import Error as PlaywrightError

from crawlproj.browser.clock import PageClock
from crawlproj.browser.subrequests import Fetch, ResponseCache, Subrequest, Subresponse
from crawlproj.errors import FetchError
from crawlproj.urls import origin_of, resolve

MAX_SUBREQUESTS = 200  # For scripts and data.
MAX_FILES = 1000  # Images, styles, fonts, media and frames.
MAX_REPEATS = 5  # Of the very same request; more is polling.
MAX_NAVIGATIONS = 200

_DATA = ("XHR", "Fetch")
_FILES = ("Stylesheet", "Image", "Font", "Media", "TextTrack", "Document")
_AWAITED = ("Script", "Stylesheet", "Image", "Font")
# The crawler has its own cookies, and an archive needs the whole of a video.
_NOT_FOR_THE_SITE = re.compile(
    r"sec-(?!purpose).*|cookie|range|if-.*|accept-encoding", re.IGNORECASE
)
_NOT_FOR_CHROMIUM = {
    *("content-encoding", "content-length", "transfer-encoding", "content-disposition"),
    *("link", "speculation-rules"),
}
_HEADER = re.compile(r"[a-z0-9_-]+:[\t -~]*")  # Chromium refuses a whole response for a bad one.
_NO_CONTENT = Subresponse(204, (), b"")


class Interceptor:
    """Gives the page its document, and passes what it asks for on to `fetch`.

    Unless `whole` is set, only scripts and data are passed on.
    """

    def __init__(
        self,
        document: Subresponse,
        *,
        fetch: Fetch,
        cache: ResponseCache,
        clock: PageClock,
        whole: bool,
    ) -> None:
        self._document, self._fetch, self._cache = document, fetch, cache
        self._clock, self._whole = clock, whole
        self._frame = self._origin = ""
        self._asked: Counter[tuple[str, str, int]] = Counter()
        self._sent: Counter[bool] = Counter()
        self._answering: set[asyncio.Task[None]] = set()
        self._loading: set[str] = set()
        self._closed = False
        self.requests_seen = 0
        self.navigations: list[str] = []
        self.loaded: dict[int, Subresponse] = {}
        self.not_loaded: dict[str, None] = {}
        """Scripts and files that were refused, failed or came after the limit."""
        self.fetch_failure: Exception | None = None
        """What `fetch` raised, if that was no FetchError."""

    @property
    def is_idle(self) -> bool:
        return not self._answering and not self._loading

    async def attach(self, page: Page) -> None:
        session = await page.context.new_cdp_session(page)
        # A page cannot see its own `import()`s, and they are paused only some time later.
        session.on("Network.requestWillBeSent", self._on_start)
        session.on("Network.loadingFinished", self._on_end)
        session.on("Network.loadingFailed", self._on_end)
        session.on("Fetch.requestPaused", lambda event: self._on_pause(session, event))
        await session.send("Network.enable")
        await session.send("Fetch.enable")

    def close(self) -> None:
        self._closed = True
        for task in self._answering:
            task.cancel()

    def _on_start(self, event: dict[str, Any]) -> None:
        # The end of a request by a worker or a frame may not be reported here.
        if (
            event.get("type") in _AWAITED
            and event["loaderId"]
            and event.get("frameId") == self._frame
        ):
            self._loading.add(event["requestId"])
            self.requests_seen += 1

    def _on_end(self, event: dict[str, Any]) -> None:
        self._loading.discard(event["requestId"])

    def _on_pause(self, session: CDPSession, event: dict[str, Any]) -> None:
        if not self._closed:
            task = asyncio.create_task(self._answer(session, event))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _answer(self, session: CDPSession, event: dict[str, Any]) -> None:
        request, paused = _subrequest(event["request"]), {"requestId": event["requestId"]}
        response = await self._response_to(request, event["resourceType"], event["frameId"])
        if response is not None:
            with suppress(PlaywrightError):  # Chromium refuses an impossible status.
                await session.send("Fetch.fulfillRequest", paused | _fulfilment(request, response))
                return
        with suppress(PlaywrightError):  # The page has dropped the request, or is gone.
            await session.send("Fetch.failRequest", paused | {"errorReason": "Failed"})

    async def _response_to(self, request: Subrequest, kind: str, frame: str) -> Subresponse | None:
        if not self._frame:
            self._frame, self._origin = frame, origin_of(request.url)
            return self._document
        if kind == "Document":
            if request.method == "GET" and len(self.navigations) < MAX_NAVIGATIONS:
                self.navigations.append(request.url)
            is_own_frame = frame != self._frame and request.url.startswith(f"{self._origin}/")
            if not (self._whole and is_own_frame and request.method == "GET"):
                return _NO_CONTENT  # Leaves the page in place; a failure would not.
        if _header(request, "access-control-request-method"):
            return _preflight(request)
        if kind == "Stylesheet" and not self._whole:
            # Not worth a request to the site, but bundlers give up if one fails to load.
            return Subresponse(200, [("content-type", "text/css")], b"")
        is_file = kind in _FILES
        if not (self._whole if is_file else _is_script_or_data(request, kind)):
            return None
        self.requests_seen += 1
        with self._clock.paused():
            if kind in _DATA or request.method != "GET":
                response = await self._fetch_within_limits(request, is_file=False)
            else:
                response = await self._cache.fetch(
                    request, lambda _: self._fetch_within_limits(request, is_file=is_file)
                )
        if response:
            self.loaded[id(response)] = response
        elif kind not in (*_DATA, "Document") and len(self.not_loaded) < MAX_FILES:
            self.not_loaded[request.url] = None
        return response

    async def _fetch_within_limits(
        self, request: Subrequest, *, is_file: bool
    ) -> Subresponse | None:
        key = (request.method, request.url, hash(request.body))
        limit = MAX_FILES if is_file else MAX_SUBREQUESTS
        if self._sent[is_file] >= limit or self._asked[key] >= MAX_REPEATS:
            return None
        self._asked[key] += 1
        self._sent[is_file] += 1
        try:
            return await self._fetch(request)
        except FetchError:
            return None
        except Exception as error:
            self.fetch_failure = error
            return None


def _subrequest(paused: dict[str, Any]) -> Subrequest:
    headers = [
        pair for pair in paused["headers"].items() if not _NOT_FOR_THE_SITE.fullmatch(pair[0])
    ]
    body = b"".join(b64decode(part.get("bytes", "")) for part in paused.get("postDataEntries", ()))
    return Subrequest(paused["url"], paused["method"], headers, body)


def _header(message: Subrequest | Subresponse, wanted: str) -> str:
    return next((value for name, value in message.headers if name.lower() == wanted), "")


def _is_script_or_data(request: Subrequest, kind: str) -> bool:
    """To Chromium, prefetches and event streams are data, and a worker is of an icon's kind."""
    accepted = _header(request, "accept")
    if kind in _DATA:
        return accepted != "text/event-stream" and not _header(request, "sec-purpose")
    return kind == "Script" or (kind == "Other" and accepted in ("", "*/*"))


def _preflight(request: Subrequest) -> Subresponse:
    """Allows what is asked, which spares the site a request."""
    allowed = [
        ("access-control-allow-methods", _header(request, "access-control-request-method")),
        ("access-control-allow-headers", _header(request, "access-control-request-headers")),
    ]
    return replace(_NO_CONTENT, headers=allowed)


def _fulfilment(request: Subrequest, response: Subresponse) -> dict[str, Any]:
    overruled = {}
    if location := _header(response, "location"):
        overruled["location"] = resolve(location, request.url) or ""
    if origin := _header(request, "origin"):
        # A cached response may have been meant for another origin.
        overruled["access-control-allow-origin"] = origin
        overruled["access-control-allow-credentials"] = "true"
    headers = [(name.lower(), value) for name, value in response.headers]
    headers = [pair for pair in headers if pair[0] not in overruled.keys() | _NOT_FOR_CHROMIUM]
    return {
        "responseCode": response.status,
        "responsePhrase": "-",
        "responseHeaders": [
            {"name": name, "value": value}
            for name, value in (*headers, *overruled.items())
            if _HEADER.fullmatch(f"{name}:{value}")
        ],
        "body": b64encode(response.body).decode(),
    }
