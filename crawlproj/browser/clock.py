"""A page's time limit, which does not count the time that it waits for the crawler."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class PageClock:
    """Runs unless it is paused, and moves `deadline` to match."""

    def __init__(self, deadline: asyncio.Timeout, limit: float) -> None:
        self.limit = limit
        self._deadline = deadline
        self._pauses = 0
        self._spent = 0.0
        self._running_since = time.monotonic()
        self.running = asyncio.Event()
        self.running.set()

    @property
    def spent(self) -> float:
        return self._spent + (0 if self._pauses else time.monotonic() - self._running_since)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._spent = self.spent
        self._pauses += 1
        self.running.clear()
        self._set_deadline(None)
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._running_since = time.monotonic()
                self.running.set()
                self._set_deadline(asyncio.get_running_loop().time() + self.limit - self._spent)

    def _set_deadline(self, when: float | None) -> None:
        # A request that is cancelled with its page ends after the deadline's block has.
        with suppress(RuntimeError):
            self._deadline.reschedule(when)
