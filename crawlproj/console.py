"""What the crawl tells the user, on standard error."""

import asyncio
import logging
import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

logger = logging.getLogger(__name__)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_PLAIN_INTERVAL = 10.0
_LIVE_INTERVAL = 0.25
_MOST_NOTICES = 20


def printable(text: object) -> str:
    """A site's text must not move the cursor or change the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def spell_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.1f}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Console:
    """Prints lines and the progress bar, with a site's control characters escaped."""

    def __init__(self, *, live: bool = True) -> None:
        self._live = live and sys.stderr.isatty()
        self._bar: Progress | None = None
        self._task: asyncio.Task[None] | None = None
        self._notices = 0

    def print(self, line: str) -> None:
        with suppress(OSError):
            if self._bar:
                self._bar.console.out(printable(line), highlight=False)
            else:
                print(printable(line), file=sys.stderr, flush=True)

    def notice(self, line: str) -> None:
        """A crawl of many hosts has many of these, so only the log gets them all."""
        logger.info("%s", line)
        self._notices += 1
        if self._notices <= _MOST_NOTICES:
            self.print(line)
        elif self._notices == _MOST_NOTICES + 1:
            self.print("More such notices are in crawl.log.")

    def show_progress(self, counts: Callable[[], Mapping[str, int]], page_limit: int) -> None:
        self._task = asyncio.create_task(self._progress(counts, page_limit))

    def hide_progress(self) -> None:
        if self._task:
            self._task.cancel()
        if self._bar:
            self._bar.stop()
            self._bar = None

    async def _progress(self, counts: Callable[[], Mapping[str, int]], page_limit: int) -> None:
        samples: list[tuple[float, int]] = []
        while True:
            await asyncio.sleep(_LIVE_INTERVAL)
            now, count = time.monotonic(), counts().get
            failed = count("failed", 0)
            done = count("pages", 0) + count("redirects", 0) + failed
            left = queued = count("queued", 0) + count("claimed", 0)
            if page_limit:
                left = max(0, min(queued, page_limit - count("pages", 0) - failed))
            samples.append((now, done))
            since, done_before = samples[0]
            rate = (done - done_before) / (now - since) if now > since else 0.0
            line = f"{done:,} done, {queued:,} queued, {failed:,} failed, {rate:,.1f} pages/s"
            if rate:
                line += f", {spell_duration(left / rate)} left"
            if self._live:
                self._draw(line, done, done + left)
            if now - since >= _PLAIN_INTERVAL - 2 * _LIVE_INTERVAL:
                if self._live:
                    del samples[0]
                else:
                    self.print(line)
                    del samples[:-1]

    def _draw(self, line: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=16),
                progress.TextColumn("{task.description}"),
                console=console.Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task(line)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=line, completed=done, total=total)
        self._bar.refresh()
