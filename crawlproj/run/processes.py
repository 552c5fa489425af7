"""The processes of the other workers, each with a socket to the first.

Each has a process group of its own, so that Ctrl-C goes to the first alone.
"""

import os
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass

LINE = "CRAWLPROJ_WORKER"
"""In a worker's environment: its number, and the descriptor of its socket."""


@dataclass
class Process:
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


def is_helper() -> bool:
    return LINE in os.environ


def fork_early(workers: int) -> None:
    """Spares the others the loading of Python and Scrapy. Call it before there is an event loop.

    It returns in each of them too. Only on Linux is it safe to go on after a fork.
    """
    if sys.platform != "linux" or is_helper():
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


def start(number: int, command: list[str]) -> Process:
    """The worker that was forked early, or else the command run again."""
    if number in _forked:
        return _forked.pop(number)
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        words = [sys.executable, "-m", "scrapy", *command]
        environment = os.environ | {LINE: f"{number} {theirs.fileno()}"}
        return Process(os.posix_spawn(sys.executable, words, environment, setpgroup=0), ours)
