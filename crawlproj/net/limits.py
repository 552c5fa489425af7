"""How many connections fit into the number of files that the process may have open."""

import resource
from contextlib import suppress
from typing import NamedTuple

_WANTED_FILES = 10_240  # The most that every version of macOS grants.
_OTHER_FILES = 64
"""Left for the store, the job's files, the event loop and modules that are being imported."""


class ConnectionLimits(NamedTuple):
    """The most connections that may be in use at once, and the most that may be kept idle."""

    active: int
    idle: int


def connection_limits() -> ConnectionLimits:
    """Raise the process's soft limit where it is low, and share out what it then allows."""
    files, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        files = _WANTED_FILES
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if files < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            files = wanted
    # A connection that is being opened may try two addresses at once, so it counts twice.
    fifth = max((files - _OTHER_FILES) // 5, 1)
    return ConnectionLimits(active=2 * fifth, idle=fifth)
