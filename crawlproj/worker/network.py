"""What a worker needs of the downloader, for the requests that it makes for itself."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, Protocol

from crawlproj.frontier.health import Answer


class Postponed(Exception):
    """There is no verdict on the URL for now. It stays queued."""


class SlotTaken(Postponed):
    """Another worker holds the slot that a request needs."""


class Retry(Postponed):
    """The URL is asked for again after a wait, at the cost of one of its retries."""

    def __init__(self, trouble: str, wait: float, *, is_last: bool = False) -> None:
        super().__init__(trouble)
        self.wait, self.is_last = wait, is_last


class Document(NamedTuple):
    """A response to one of the crawler's own requests."""

    answer: Answer
    body: bytes


class Network(Protocol):
    """Its requests pass the downloader middlewares and wait for permits, like any other."""

    async def get(self, url: str, *, retry: bool, outside: bool = False) -> Document:
        """Follows no redirect. Raises FetchError, PrivateAddress or Postponed.

        An `outside` request carries none of the job's credentials.
        """

    async def address_of(self, host: str) -> str | None:
        """None if it cannot be known."""

    async def can_resolve(self, host: str) -> bool:
        """Whether DNS answers for the name now, whatever is cached."""


class SharedCalls:
    """Lets those who ask the same at the same time share one request."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[Any]] = {}

    async def once[T](self, key: str, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._running:
            task = self._running[key] = asyncio.create_task(call())
            task.add_done_callback(lambda _: self._running.pop(key))
        result: T = await self._running[key]
        return result


def retry_wait(attempts: int) -> float:
    """Seconds to wait after that many failed attempts."""
    return float(min(2 ** (attempts - 1), 60))
