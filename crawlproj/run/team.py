"""With `workers=N`: the first process starts the others, speaks for them, and restarts them.

Each is the same command run again, joined to its leader by a socket. They share work only
through the store.
"""

import asyncio
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

import orjson

from crawlproj.errors import CrawlFailed, InputError
from crawlproj.run import processes
from crawlproj.run.processes import LINE, Process, is_helper
from crawlproj.store.leases import LEASE_SECONDS

if TYPE_CHECKING:
    from crawlproj.run.crawl import Crawl

COMMAND = "CRAWLPROJ_COMMAND"
"""The setting in which a Scrapy command leaves the arguments that would run it again."""
_POLL = 0.02
_CRASHES_IN_A_ROW = 5
_STEADY_SECONDS = 2.0


class Leader:
    """A worker's line to the process that started it."""

    def __init__(self, number: int, descriptor: int) -> None:
        self.number = number
        self._line = socket.socket(fileno=descriptor)
        self._line.set_inheritable(False)

    @classmethod
    def of_this_process(cls) -> Leader | None:
        return cls(*map(int, os.environ[LINE].split())) if is_helper() else None

    def folder(self) -> Path:
        """Waits until the leader has the job ready. From then on, its end is this worker's too."""
        path = self._line.makefile("rb").readline()
        if not path:
            os._exit(1)
        threading.Thread(target=self._die_with_leader, daemon=True).start()
        return Path(orjson.loads(path))

    def _die_with_leader(self) -> None:
        with suppress(OSError):
            self._line.recv(1)
        os._exit(1)

    def _send(self, kind: str, text: str) -> None:
        with suppress(OSError):
            self._line.sendall(orjson.dumps([kind, text], option=orjson.OPT_APPEND_NEWLINE))

    def say(self, message: str) -> None:
        self._send("say", message)

    def report(self, reason: str, failure: BaseException | None) -> int:
        """Returns the worker's exit code."""
        if failure:
            self._send("fail", str(failure) or type(failure).__name__)
        elif reason not in ("finished", "shutdown"):
            self._send("stop", reason)
        return int(reason != "finished")


class Team:
    def __init__(self, size: int, crawl: Crawl) -> None:
        self._crawl = crawl
        self._command: list[str] = crawl.crawler.settings.getlist(COMMAND)
        if size and not self._command:
            raise InputError("-a workers needs the crawl or runspider command of this project.")
        # Started at once, so that they load while the leader opens the job.
        self._members = {
            number: processes.start(number, self._command) for number in range(1, size + 1)
        }
        self._tasks: list[asyncio.Task[None]] = []
        self._stopping = False

    def start(self, folder: Path) -> None:
        self._tasks = [asyncio.create_task(self._supervise(n, folder)) for n in self._members]
        if self._members:
            signal.signal(signal.SIGTSTP, self._suspend)

    def _suspend(self, number: int, frame: FrameType | None) -> None:
        """Ctrl-Z, like Ctrl-C, reaches only the leader."""
        self._signal(signal.SIGSTOP)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, self._suspend)
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for process in self._members.values():
            process.signal(number)

    async def _supervise(self, number: int, folder: Path) -> None:
        crashes = 0
        while True:
            started = time.monotonic()
            process = self._members[number]
            listener = asyncio.create_task(self._listen(process.line, folder))
            await self._wait(process)
            await listener
            if process.code == 0 or self._stopping or self._crawl.is_stopping():
                return
            # One that is killed from outside may well work next time.
            is_hopeless = process.code != -signal.SIGKILL
            is_quick = time.monotonic() - started < _STEADY_SECONDS
            crashes = crashes + 1 if is_hopeless and is_quick else 0
            if crashes >= _CRASHES_IN_A_ROW:
                self._crawl.fail(CrawlFailed(f"worker {number} keeps crashing"))
                return
            self._crawl.say(f"Worker {number} has died, and is started again.")
            self._members[number] = processes.start(number, self._command)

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
                    self._crawl.say(text)
                elif kind == "fail":
                    self._crawl.fail(CrawlFailed(text))
                else:
                    self._crawl.stop(text)
        writer.close()

    def stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            self._signal(signal.SIGTERM)

    async def join(self) -> None:
        await asyncio.gather(*self._tasks)
