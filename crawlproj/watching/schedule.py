"""Repeats a watch. Each run is a process of its own, since a process can crawl only once."""

import signal
import subprocess
import time
from types import FrameType

_MISTAKE = 2


def repeat(command: list[str], interval: float) -> int:
    """Returns an exit code: after a signal, or if the first run finds a mistake in the command."""
    child: subprocess.Popen[bytes] | None = None
    stopped_by = 0

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal stopped_by
        if child is None or child.returncode is not None:
            raise SystemExit(128 + number)
        stopped_by = number
        child.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    while True:
        is_first, due = child is None, time.monotonic() + interval
        # In a group of its own it gets Ctrl-C once. A second one would make it quit at once.
        child = subprocess.Popen(command, process_group=0)
        code = child.wait()
        if stopped_by:
            return 128 + stopped_by
        if is_first and code == _MISTAKE:
            return code
        time.sleep(max(0, due - time.monotonic()))
