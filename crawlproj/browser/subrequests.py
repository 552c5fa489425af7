"""What a rendered page asks for: redirects, and a cache of scripts that pages share."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from crawlproj.urls import origin_of, resolve

MAX_REDIRECTS = 10
MAX_CACHED_BYTES = 64 * 2**20
_OVERHEAD_PER_ENTRY = 2000


@dataclass(frozen=True, slots=True)
class Subrequest:
    url: str
    method: str
    headers: Sequence[tuple[str, str]]
    body: bytes


@dataclass(frozen=True, slots=True)
class Subresponse:
    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes
    """Already decompressed."""


Fetch = Callable[[Subrequest], Awaitable[Subresponse | None]]
"""Makes one request and follows no redirect. None means that it was refused."""


async def follow_redirects(request: Subrequest, fetch: Fetch) -> Subresponse | None:
    """The last response. Chromium must not see a redirect: Playwright would not route the hop."""
    for _ in range(MAX_REDIRECTS + 1):
        response = await fetch(request)
        if response is None or response.status not in (301, 302, 303, 307, 308):
            return response
        if (redirected := _redirected(request, response)) is None:
            break
        request = redirected
    return None


def _redirected(request: Subrequest, response: Subresponse) -> Subrequest | None:
    location = next((value for name, value in response.headers if name.lower() == "location"), "")
    if not location or not (target := resolve(location, request.url)):
        return None
    dropped = set() if origin_of(target) == origin_of(request.url) else {"authorization", "referer"}
    if response.status == 303 or (response.status < 303 and request.method == "POST"):
        request = replace(request, method="GET", body=b"")
        dropped.add("content-type")
    headers = [(name, value) for name, value in request.headers if name.lower() not in dropped]
    return replace(request, url=target, headers=headers)


class ScriptCache:
    """Keeps the scripts that were used last, by URL."""

    def __init__(self) -> None:
        self._responses: OrderedDict[str, Subresponse] = OrderedDict()
        self._bytes = 0
        self._under_way: dict[str, asyncio.Event] = {}

    async def get(self, request: Subrequest, fetch: Fetch) -> Subresponse | None:
        url = request.url
        # If the page that is fetching it fails or goes away, the next in line takes over.
        while url in self._under_way:
            await self._under_way[url].wait()
        if url in self._responses:
            self._responses.move_to_end(url)
            return self._responses[url]
        self._under_way[url] = asyncio.Event()
        try:
            response = await follow_redirects(request, fetch)
        finally:
            self._under_way.pop(url).set()
        if response and response.status == 200 and _size(url, response) <= MAX_CACHED_BYTES:
            self._responses[url] = response
            self._bytes += _size(url, response)
            while self._bytes > MAX_CACHED_BYTES:
                self._bytes -= _size(*self._responses.popitem(last=False))
        return response


def _size(url: str, response: Subresponse) -> int:
    return _OVERHEAD_PER_ENTRY + len(url) + len(response.body)
