"""The little that differs between SQLite and PostgreSQL.

Queries are written once, with `?` for parameters and these words for the rest:

- `ROWS(name type, ...)`: a table of the rows passed along, so that a batch is one statement.
- `AMONG[subquery]`: like IN, for a correlated subquery that must drive the join.
- `SERIAL` and `BYTES`: column types.
- `BY_HOST`: adds the host to a unique key on PostgreSQL, as sharding by host requires.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

ROWS = re.compile(r"ROWS\(([^)]*)\)")
AMONG = re.compile(r"AMONG\[(.*?)\]", re.DOTALL)

# Where there is no such clock, the monotonic one counts the time asleep.
_SINCE_BOOT = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

Rows = Sequence[Sequence[Any]]
Reply = Callable[[], list[Any]]
"""Gives a query's rows, and waits for them if need be."""


class StoreUnavailable(Exception):
    """The database server is out of reach. It is unknown whether the last commit took effect."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the store is out of reach: {cause}")
        self.cause = cause


class LeaseLost(Exception):
    """The other workers took this one for dead, and its work is theirs now."""


class Database(ABC):
    """One connection to the database that holds a crawl's state."""

    holds_records: bool
    """The records are kept in it, and the job folder has only a copy."""
    has_named_locks = False
    """Writers that lock different names go side by side."""
    lag = 0.0
    """How long the last `now` is known to have waited, as for a lock, before it read the clock."""

    @abstractmethod
    def run(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        """The result's rows. With `rows`, it may be run in several parts, or in none."""

    def select_plain(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        """`run` for a SELECT that gives many rows, of plain columns and none of them BYTES."""
        return self.run(sql, *parameters, rows=rows)

    def ask(
        self, sql: str, *parameters: Any, rows: Rows | None = None, plain: bool = True
    ) -> Reply:
        """`select_plain`, or `run`. Those that are asked together cost a server one round trip."""
        found = (self.select_plain if plain else self.run)(sql, *parameters, rows=rows)
        return lambda: found

    @abstractmethod
    def writing(self, names: Collection[str] | None = None) -> AbstractContextManager[None]:
        """A transaction that locks the names, or else the whole crawl. Failures become our errors.

        A statement's failure may be raised as late as the transaction's end.
        """

    def lock_log(self) -> None:  # noqa: B027
        """From here to the commit, transactions with named locks take turns. See `Log`."""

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
