"""Runs a command, and measures it together with every process that it starts. Linux only."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

from tests.crawling import environment

_SAMPLE_INTERVAL = 0.02
_SAMPLES_PER_LISTING = 10


class Failed(Exception):
    """The run went wrong, so its figures would mean nothing."""


class Unavailable(Exception):
    """Something that the benchmark needs is not installed, and could not be."""


@dataclass
class Run:
    started: float
    """Epoch seconds, like the times in a server's log."""
    wall: float
    cpu: float
    megabytes: float
    """The sum of the processes' peak resident sizes."""
    folder: Path
    log: list = field(default_factory=list)
    pages: frozenset = frozenset()
    """The HTML pages that the server sent, which is the same test for every crawler."""

    @property
    def rate(self):
        return len(self.pages) / self.wall

    @property
    def first_request(self):
        return self.log[0].time - self.started

    @property
    def steady_rate(self):
        """From the first request to the last, without start-up and shut-down."""
        return len(self.pages) / (self.log[-1].time - self.log[0].time)


def family(pid):
    found = [pid]
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                found += family(int(child))
    return found


def cpu_so_far(pid):
    """Of a running server and its children, living or ended."""
    ticks = 0
    for member in family(pid):
        with suppress(OSError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _peak_bytes(pid):
    # Not ru_maxrss: that is one process's, and starts from the size of its parent.
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return 0


def _watch(pid, deadline):
    """Waits for the process to end, and gives the peak of its family's memory."""
    peak, samples = 0, 0
    # WNOWAIT leaves the process to be reaped with its resource usage.
    ending = Thread(target=os.waitid, args=(os.P_PID, pid, os.WEXITED | os.WNOWAIT), daemon=True)
    ending.start()
    while ending.join(_SAMPLE_INTERVAL) or ending.is_alive():
        if time.monotonic() > deadline:
            raise Failed("ran out of time")
        if samples % _SAMPLES_PER_LISTING == 0:
            members = family(pid)
        peak, samples = max(peak, sum(map(_peak_bytes, members))), samples + 1
    return peak


def measure(words, folder, *, env=None, codes=(0,), timeout=600):
    output = folder / "output.txt"
    with output.open("w") as file:
        started, start = time.time(), time.monotonic()
        process = subprocess.Popen(
            list(map(str, words)),
            cwd=folder,
            env=environment(PYTHONWARNINGS="", **(env or {})),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            process_group=0,
        )
    try:
        peak = _watch(process.pid, start + timeout)
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise
    wall = time.monotonic() - start
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in codes:
        raise Failed(f"exit {process.returncode}: {output.read_text()[-1000:].strip()}")
    return Run(started, wall, usage.ru_utime + usage.ru_stime, peak / 1e6, folder)
