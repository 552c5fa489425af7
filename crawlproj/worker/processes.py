"""The processes of the other workers, each with a socket to the first.

Each has a process group of its own, so that Ctrl-C goes to the first alone.
"""

import os
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

LINE = "CRAWLPROJ_WORKER"
"""In a worker's environment: its number, and the descriptor of its socket."""


@dataclass
class Process:
    """A worker's process, as its supervisor sees it."""

    pid: int
    line: socket.socket
    code: int | None = None
    is_frozen: bool = False

    def poll(self) -> None:
        pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if pid and (os.WIFSTOPPED(status) or os.WIFCONTINUED(status)):
            self.is_frozen = os.WIFSTOPPED(status)
        elif pid:
            self.code = os.waitstatus_to_exitcode(status)

    def signal(self, number: int) -> None:
        if self.code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


_forked: dict[int, Process] = {}


def is_supervised() -> bool:
    return LINE in os.environ


class SupervisorLine:
    """A worker's line to the process that started it."""

    def __init__(self, number: int, descriptor: int) -> None:
        self.number = number
        self._line = socket.socket(fileno=descriptor)
        self._line.set_inheritable(False)

    @classmethod
    def of_this_process(cls) -> SupervisorLine | None:
        return cls(*map(int, os.environ[LINE].split())) if is_supervised() else None

    def folder(self) -> Path:
        """Waits until the job is ready. From then on, this worker ends when the supervisor does."""
        path = self._line.makefile("rb").readline()
        if not path:
            os._exit(1)
        threading.Thread(target=self._die_with_supervisor, daemon=True).start()
        return Path(orjson.loads(path))

    def _die_with_supervisor(self) -> None:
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


def fork_early(workers: int) -> None:
    """Spares the others the loading of Python and Scrapy. Call it before there is an event loop.

    It returns in each of them too. Only on Linux is it safe to go on after a fork.
    """
    if sys.platform != "linux" or is_supervised():
        return
    for number in range(1, workers):
        ours, theirs = socket.socketpair()
        if pid := os.fork():
            theirs.close()
            _forked[number] = Process(pid, ours)
            continue
        for line in (ours, *(process.line for process in _forked.values())):
            line.close()
        os.setpgid(0, 0)
        os.environ[LINE] = f"{number} {theirs.detach()}"
        return


def start(number: int, command: list[str], more: dict[str, str]) -> Process:
    """The worker that was forked early, or else the command run again."""
    if number in _forked:
        return _forked.pop(number)
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        words = [sys.executable, "-m", "crawlproj", *command]
        environment = os.environ | more | {LINE: f"{number} {theirs.fileno()}"}
        return Process(os.posix_spawn(sys.executable, words, environment, setpgroup=0), ours)
