"""What a rendered page asks for, and a cache of the files that pages share."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

MAX_CACHED_BYTES = 64 * 2**20
_OVERHEAD_PER_ENTRY = 2000
# Any other answer may be a fault that passes.
_LASTING = (200, 301, 302, 303, 307, 308, 404, 410)


@dataclass(frozen=True, slots=True)
class Subrequest:
    """A request that a page makes in the browser."""

    url: str
    method: str
    headers: Sequence[tuple[str, str]]
    body: bytes


@dataclass(frozen=True, slots=True)
class Subresponse:
    """The site's answer to one."""

    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes
    """Already decompressed."""


type Fetch = Callable[[Subrequest], Awaitable[Subresponse | None]]
"""Makes one request and follows no redirect. None means that it was refused."""


class ResponseCache:
    """Keeps the responses that were used last, by URL."""

    def __init__(self) -> None:
        self._responses: OrderedDict[str, Subresponse] = OrderedDict()
        self._bytes = 0
        self._under_way: dict[str, asyncio.Event] = {}

    async def get(self, url: str) -> Subresponse | None:
        """Waits for it, if it is being fetched."""
        while url in self._under_way:
            await self._under_way[url].wait()
        if url in self._responses:
            self._responses.move_to_end(url)
        return self._responses.get(url)

    async def fetch(self, request: Subrequest, fetch: Fetch) -> Subresponse | None:
        # If the page that is fetching it fails or goes away, the next in line takes over.
        if response := await self.get(request.url):
            return response
        self._under_way[request.url] = asyncio.Event()
        try:
            if response := await fetch(request):
                self.put(request.url, response)
        finally:
            self._under_way.pop(request.url).set()
        return response

    def put(self, url: str, response: Subresponse) -> None:
        is_new = url not in self._responses
        if is_new and response.status in _LASTING and _size(url, response) <= MAX_CACHED_BYTES:
            self._responses[url] = response
            self._bytes += _size(url, response)
            while self._bytes > MAX_CACHED_BYTES:
                self._bytes -= _size(*self._responses.popitem(last=False))


def _size(url: str, response: Subresponse) -> int:
    return _OVERHEAD_PER_ENTRY + len(url) + len(response.body)
