"""How any part of a run speaks to the user, or ends the run."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from crawlproj.config.secrets import Secrets
from crawlproj.console import Console
from crawlproj.errors import CrawlFailed, InputError, OutputError
from crawlproj.store.database import StoreUnavailable
from crawlproj.store.folder import JobFolder
from crawlproj.worker.processes import SupervisorLine

logger = logging.getLogger(__name__)

EXPECTED_ERRORS = (InputError, OutputError, CrawlFailed, StoreUnavailable)
"""Those whose message says it all, and that get no traceback."""


class Control:
    """The state of one process's run. A SiteSpider has it as `crawl`."""

    folder: JobFolder

    def __init__(self, console: Console, secrets: Secrets, line: SupervisorLine | None) -> None:
        self.console, self.hide = console, secrets.hide
        self.line = line
        """Set in a worker that another process has started."""
        self.failure: BaseException | None = None
        self.interrupted = 0
        """The number of the signal that stopped the run."""
        self.exit_code = 1
        self.on_stop: list[Callable[[str], None]] = []
        """Each is called once, with the reason."""
        self.is_stopping = False
        self._said: set[str] = set()

    def print(self, line: str) -> None:
        if self.line is None:
            self.console.print(self.hide(line))

    def say(self, message: str) -> None:
        """Tell the user of something that happened during the crawl."""
        (self.line.say if self.line else self.console.notice)(self.hide(message))

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def stop(self, reason: str) -> None:
        """Start no more pages, and end once those in flight are committed."""
        if not self.is_stopping:
            self.is_stopping = True
            for listener in self.on_stop:
                listener(reason)

    def fail(self, error: BaseException) -> None:
        if self.failure is None:
            self.failure = error
            if not isinstance(error, EXPECTED_ERRORS):
                logger.error("The crawl has failed", exc_info=error)
        self.stop("failed")

    async def patiently[T](self, use_store: Callable[[], Awaitable[T]], patience: float) -> T:
        """Sits out a restart of the database server."""
        deadline, said = time.monotonic() + patience, False
        while True:
            try:
                result = await use_store()
                break
            except StoreUnavailable as outage:
                if self.interrupted or self.failure or time.monotonic() > deadline:
                    raise OutputError(str(outage)) from None
                if not said and self.line is None:
                    said = True
                    self.say(f"The store is out of reach ({outage.cause}). Waiting for it.")
                await asyncio.sleep(0.5)
        if said:
            self.say("The store is back. Going on.")
        return result
