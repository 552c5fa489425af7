"""Hands documents to child processes, so that none can stall, crash or swell the crawler."""

import asyncio
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import orjson

from crawlproj.errors import CrawlFailed, Error, FetchError

SECONDS, MEMORY = 60.0, 1 << 30
"""What one document may take."""
_PROCESSES = 2
"""So that one slow document does not hold up the others."""
_BACKLOG_FILES, _BACKLOG_BYTES = 64, 64 << 20


class Converter:
    """Reads documents for one worker. Each of its threads starts a process when it needs one."""

    def __init__(self, form: str, *, seconds: float = SECONDS, memory: int = MEMORY) -> None:
        """`form` is `text` or `markdown`."""
        self._form, self._seconds, self._memory = form, seconds, memory
        self._threads = ThreadPoolExecutor(_PROCESSES, "documents")
        self._children: dict[int, Popen[bytes]] = {}
        self._is_closed = False
        self._files = self._bytes = 0

    @property
    def has_room(self) -> bool:
        """False while so much waits to be read that downloads should wait too."""
        return self._files < _BACKLOG_FILES and self._bytes < _BACKLOG_BYTES

    async def read(self, data: bytes) -> dict[str, str | None] | None:
        """The record's keys for it, or None if it is no document. Raises FetchError."""
        self._files += 1
        self._bytes += len(data)
        try:
            return await asyncio.wrap_future(self._threads.submit(self._read, data))
        finally:
            self._files -= 1
            self._bytes -= len(data)

    def close(self) -> None:
        self._is_closed = True
        for child in list(self._children.values()):
            child.kill()
        self._threads.shutdown(cancel_futures=True)
        for thread in list(self._children):
            self._reap(thread)

    def _read(self, data: bytes) -> dict[str, str | None] | None:
        thread = threading.get_ident()
        # A process that was ended from outside says nothing about the document, so try another.
        for _ in range(2):
            if thread not in self._children:
                self._start(thread)
            if answer := _ask(self._children[thread], (data, self._form)):
                if "error" in answer:
                    raise FetchError(Error(answer["error"]), answer["detail"])
                found: dict[str, str | None] | None = answer["found"]
                return found
            ending = -self._reap(thread)
            if ending == signal.SIGALRM:
                raise FetchError(Error.TOO_LARGE, f"reading it took over {self._seconds:g} s")
            if ending == signal.SIGABRT:
                raise FetchError(Error.TOO_LARGE, f"reading it took over {self._memory >> 20} MiB")
        raise FetchError(Error.DOCUMENT, f"its reader was ended by signal {ending}")

    def _start(self, thread: int) -> None:
        if self._is_closed:
            raise CrawlFailed("the crawl ended while a document was being read")
        module = f"{__package__}.child"
        try:
            child = self._children[thread] = Popen(
                [sys.executable, "-P", "-m", module, str(self._seconds), str(self._memory)],
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                # Each thread of a parser's would have its stack counted against the memory limit.
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "RAYON_NUM_THREADS": "2"},
                process_group=0,  # Ctrl-C is for the crawler, which lets the document finish.
            )
        except OSError as error:
            raise CrawlFailed(f"cannot start the reader of documents: {error}") from None
        assert child.stdout
        if not child.stdout.readline():
            self._reap(thread)
            raise CrawlFailed(f"cannot start the reader of documents: python -m {module} says why")

    def _reap(self, thread: int) -> int:
        """Returns the exit code of the thread's process, which has ended or is ending."""
        child = self._children.pop(thread)
        with suppress(BrokenPipeError), child:
            pass
        return child.wait()


def _ask(child: Popen[bytes], request: tuple[bytes, str]) -> Any:
    """None if the process ends first."""
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError, orjson.JSONDecodeError):
        pickle.dump(request, child.stdin)
        child.stdin.flush()
        return orjson.loads(child.stdout.readline())
    return None
