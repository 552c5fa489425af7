"""The processes of the other workers, each with a socket to the first.

Each has a process group of its own, so that Ctrl-C goes to the first alone.
"""

import atexit
import json
import os
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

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


_spares: list[Process] = []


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


def fork_spares(count: int) -> None:
    """Forks processes that wait to become workers, which need not load Python and Scrapy again.

    Call it before there is an event loop. Only on Linux is it safe to go on after a fork.
    """
    if sys.platform != "linux" or is_supervised():
        return
    for _ in range(count):
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            for line in (ours, *(spare.line for spare in _spares)):
                line.close()
            _spares.clear()
            _stand_by(theirs)
        theirs.close()
        os.setpgid(pid, 0)
        _spares.append(Process(pid, ours))
    atexit.register(dismiss_spares)


def _stand_by(line: socket.socket) -> NoReturn:
    # Unbuffered, as the next message is for the worker that this becomes.
    with line.makefile("rb", buffering=0) as messages:
        order = messages.readline()
    if not order.endswith(b"\n"):
        os._exit(0)
    number, command, environment = json.loads(order)
    os.environ.clear()
    os.environ.update(environment | {LINE: f"{number} {line.detach()}"})
    sys.argv[1:] = command
    runpy.run_module("crawlproj", run_name="__main__")
    sys.exit()


def has_spare() -> bool:
    return bool(_spares)


def dismiss_spares() -> None:
    while _spares:
        spare = _spares.pop()
        spare.signal(signal.SIGKILL)
        spare.line.close()
        os.waitpid(spare.pid, 0)


def start(number: int, command: list[str], more: dict[str, str]) -> Process:
    """Runs `crawlproj` with these words: in a spare, or else in a new process."""
    environment = os.environ | more
    if _spares:
        spare = _spares.pop()
        # One that has died is noticed like any worker that has. Names may not be valid Unicode.
        with suppress(OSError):
            spare.line.sendall(json.dumps([number, command, environment]).encode() + b"\n")
        return spare
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        words = [sys.executable, "-m", "crawlproj", *command]
        environment[LINE] = f"{number} {theirs.fileno()}"
        return Process(os.posix_spawn(sys.executable, words, environment, setpgroup=0), ours)
