"""The little that differs between SQLite and PostgreSQL.

Queries are written once, with `?` for parameters and these words for the rest:

- `ROWS(name type, ...)`: a table of the rows passed along, so that a batch is one statement.
- `AMONG[subquery]`: like IN, for a correlated subquery that must drive the join.
- `SERIAL` and `BYTES`: column types.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

ROWS = re.compile(r"ROWS\(([^)]*)\)")
AMONG = re.compile(r"AMONG\[(.*?)\]", re.DOTALL)

# Where there is no such clock, the monotonic one counts the time asleep.
_SINCE_BOOT = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

Rows = Sequence[Sequence[Any]]


class StoreUnavailable(Exception):
    """The database server is out of reach. It is unknown whether the last commit took effect."""


class LeaseLost(Exception):
    """The other workers took this one for dead, and its work is theirs now."""


class Database(ABC):
    """One connection to the database that holds a crawl's state."""

    holds_records: bool
    """The records are kept in it, and the job folder has only a copy."""

    @abstractmethod
    def run(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        """The result's rows. With `rows`, it may be run in several parts, or in none."""

    def select_plain(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        """`run` for a SELECT that gives many rows, of plain columns and none of them BYTES."""
        return self.run(sql, *parameters, rows=rows)

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """A transaction under the crawl's one write lock. Failures become our own errors."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """A transaction that sees one state, and blocks no writer."""

    @abstractmethod
    def now(self) -> float:
        """Seconds since the epoch, on the wall clock that all workers share. See `job_time`."""

    def uptime(self) -> float:
        """Seconds on a clock of this machine that never jumps, and goes on while it sleeps."""
        return time.clock_gettime(_SINCE_BOOT)

    @abstractmethod
    def has_tables(self) -> bool: ...

    def sync_commits(self) -> None:  # noqa: B027
        """From now on, no commit of this connection is undone by a power cut."""

    def create_namespace(self) -> None:  # noqa: B027
        """Make the place where the crawl's tables go, if it needs making."""

    @abstractmethod
    def close(self) -> None: ...


def columns_of(declaration: str) -> list[list[str]]:
    """The names and types inside `ROWS(...)`."""
    return [column.split() for column in declaration.split(",")]
