"""With `workers=N`: the first process starts the others, speaks for them, and restarts them.

Each is the same command run again, joined to the first by a socket. They share work only
through the store.
"""

import asyncio
import logging
import os
import signal
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import FrameType

import orjson

from crawlproj.errors import CrawlFailed, InputError
from crawlproj.store.leases import LEASE_SECONDS
from crawlproj.worker import processes
from crawlproj.worker.control import Control
from crawlproj.worker.invocation import Invocation
from crawlproj.worker.processes import Process

logger = logging.getLogger(__name__)

_POLL = 0.02
_CRASHES_IN_A_ROW = 5
_STEADY_SECONDS = 2.0
_BUSY = 0.9
_MOMENT = 0.15
_WORTH_A_WORKER, _WORTH_A_SPARE = 1.5, 0.5
"""Seconds of queued work. Less is done before a new process, or a spare one, is up to speed."""
_WARM_UP = 20
"""The first pages are slow, and would make any queue look long."""
_MOST_ADDED = 3
"""More would mostly wait for the store's write lock."""

type Counts = Callable[[], Mapping[str, int]]


class Supervisor:
    """Keeps `size` other workers running."""

    def __init__(self, size: int, invocation: Invocation, control: Control) -> None:
        self._control, self._command = control, invocation.for_worker()
        if size and not self._command[0]:
            raise InputError("-a workers needs the command line: scrapy crawl or runspider.")
        # Started at once, so that they load while the supervisor opens the job.
        self._workers = {
            number: processes.start(number, *self._command) for number in range(1, size + 1)
        }
        self._tasks: list[asyncio.Task[None]] = []
        self._growing: asyncio.Task[None] | None = None
        self._stopping = False

    def start(self, folder: Path) -> None:
        for number in self._workers:
            self._watch(number, folder)

    def _watch(self, number: int, folder: Path) -> None:
        self._tasks.append(asyncio.create_task(self._supervise(number, folder)))
        signal.signal(signal.SIGTSTP, self._suspend)

    def grow_with_load(self, folder: Path, counts: Counts) -> None:
        """Add workers, up to one for each core, while this one's CPU is what limits the crawl."""
        if self._command[0]:
            self._growing = asyncio.create_task(self._grow(folder, counts))

    async def _grow(self, folder: Path, counts: Counts) -> None:
        for number in range(1, min(os.process_cpu_count() or 1, _MOST_ADDED + 1)):
            while not await _needs_help(counts):
                pass
            logger.info("The CPU is the limit, so worker %d is started", number)
            self._workers[number] = processes.start(number, *self._command)
            self._watch(number, folder)
            await asyncio.sleep(_STEADY_SECONDS)

    def _suspend(self, number: int, frame: FrameType | None) -> None:
        """Ctrl-Z, like Ctrl-C, reaches only the supervisor."""
        self._signal(signal.SIGSTOP)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, self._suspend)
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for process in self._workers.values():
            process.signal(number)

    async def _supervise(self, number: int, folder: Path) -> None:
        crashes = 0
        while True:
            started = time.monotonic()
            process = self._workers[number]
            listener = asyncio.create_task(self._listen(process.line, folder))
            await self._wait(process)
            await listener
            if process.code == 0 or self._stopping or self._control.is_stopping:
                return
            # One that is killed from outside may well work next time.
            is_hopeless = process.code != -signal.SIGKILL
            is_quick = time.monotonic() - started < _STEADY_SECONDS
            crashes = crashes + 1 if is_hopeless and is_quick else 0
            if crashes >= _CRASHES_IN_A_ROW:
                self._control.fail(CrawlFailed(f"worker {number} keeps crashing"))
                return
            self._control.say(f"Worker {number} has died, and is started again.")
            self._workers[number] = processes.start(number, *self._command)

    async def _wait(self, process: Process) -> None:
        """Kills a worker that stays frozen, as it may hold SQLite's write lock."""
        moved_at = time.monotonic()
        while process.code is None:
            await asyncio.sleep(_POLL)
            process.poll()
            if not process.is_frozen:
                moved_at = time.monotonic()
            elif self._stopping or time.monotonic() > moved_at + LEASE_SECONDS:
                process.signal(signal.SIGKILL)

    async def _listen(self, line: socket.socket, folder: Path) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=line)
        writer.write(orjson.dumps(str(folder), option=orjson.OPT_APPEND_NEWLINE))
        with suppress(OSError, ValueError):
            async for message in reader:
                kind, text = orjson.loads(message)
                if kind == "say":
                    self._control.say(text)
                elif kind == "fail":
                    self._control.fail(CrawlFailed(text))
                else:
                    self._control.stop(text)
        writer.close()

    def stop(self) -> None:
        if self._growing:
            self._growing.cancel()
        if not self._stopping:
            self._stopping = True
            self._signal(signal.SIGTERM)

    async def join(self) -> None:
        if self._growing:
            self._growing.cancel()
        await asyncio.gather(*self._tasks)


async def _needs_help(counts: Counts) -> bool:
    """Watches this process for a moment."""
    began, used, done = time.monotonic(), time.process_time(), counts().get("done", 0)
    await asyncio.sleep(_MOMENT)
    seconds, now = time.monotonic() - began, counts()
    rate = (now.get("done", 0) - done) / seconds
    is_busy = time.process_time() - used > _BUSY * seconds
    least = _WORTH_A_SPARE if processes.has_spare() else _WORTH_A_WORKER
    # With many connections this worker may hold the whole queue, and leave others only new links.
    queued, claimed = now.get("queued", 0), now.get("claimed", 0)
    slowest = max(queued / least, claimed / _WORTH_A_WORKER)
    return is_busy and done >= _WARM_UP and 0 < rate < slowest
