"""The store in a file of the job folder."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Thread
from typing import Any

import orjson

from crawlproj.errors import InputError, OutputError
from crawlproj.store.database import AMONG, ROWS, Database, Rows, columns_of

_MOST_ROWS = 256
_CHANGES_PER_CHECKPOINT = 10_000
_RESTART_PATIENCE = 1.0
_SHORTEST_LOG, _LONGEST_LOG = 32 << 20, 512 << 20
_LOCK_POLL = 0.002

# Without an adapter, the module searches for one each time, and a NULL costs as much as 15 numbers.
sqlite3.register_adapter(type(None), dict[None, None]().get)


class Sqlite(Database):
    holds_records = False

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self._path = path
        self._checkpointer: Thread | None = None
        self._checkpointed = self._longest_log = 0
        uri = path.absolute().as_uri()
        if read_only:
            # Even a reader would leave log files beside a database that was closed cleanly.
            uri += "?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1"
        try:
            self._connection = sqlite3.connect(
                uri,
                uri=True,
                timeout=60,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            self._fit_to_size()
            if not read_only:
                self._connection.execute("PRAGMA temp_store = MEMORY")
                self._connection.execute("PRAGMA journal_mode = WAL")
                # A form's password must not linger in the file's free space.
                self._connection.execute("PRAGMA secure_delete = ON")
                # A power cut may undo the last commits, whole. Those pages are fetched again.
                self._connection.execute("PRAGMA synchronous = NORMAL")
                self._connection.execute("PRAGMA wal_autocheckpoint = 0")
                self._connection.execute("PRAGMA busy_timeout = 0")
        except sqlite3.Error as error:
            problem = InputError if read_only else OutputError
            raise problem(f"cannot open {path}: {error}") from None

    def run(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        execute = self._connection.execute
        if rows is None:
            return execute(_translate(sql, 0)[0], parameters).fetchall()
        result = []
        for start in range(0, len(rows), _MOST_ROWS):
            part = rows[start : start + _MOST_ROWS]
            # Padded to a power of two, so that few statements need compiling.
            size = 1 << (len(part) - 1).bit_length()
            statement, before = _translate(sql, size)
            padding = (None, *[0] * (len(part[0]) - 1)) * (size - len(part))
            values = (*parameters[:before], *chain.from_iterable(part), *padding)
            result += execute(statement, values + parameters[before:]).fetchall()
        return result

    def select_plain(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        """The module gives up the GIL at every row, and a busy crawl is slow to give it back."""
        parts = self.run(_as_one_value(sql), *parameters, rows=rows)
        return [row for (part,) in parts for row in orjson.loads(part)]

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self._lock()
            with self._connection:
                yield
            self._keep_up()
        except sqlite3.OperationalError as error:
            raise OutputError(f"cannot write {self._path}: {error}") from error

    def _keep_up(self) -> None:
        """Copies the log into the database beside the crawl, which would otherwise wait for it."""
        changes = self._connection.total_changes
        is_busy = self._checkpointer and self._checkpointer.is_alive()
        if changes < self._checkpointed + _CHANGES_PER_CHECKPOINT or is_busy:
            return
        self._checkpointed = changes
        if Path(f"{self._path}-wal").stat().st_size > self._longest_log:
            # The log starts over only after a copy that no commit overtakes, so all must wait.
            give_up_at = time.monotonic() + _RESTART_PATIENCE
            while not self._checkpoint("RESTART") and time.monotonic() < give_up_at:
                time.sleep(_LOCK_POLL)
            self._fit_to_size()
        else:
            self._checkpointer = Thread(target=self._checkpoint, args=["PASSIVE"], daemon=True)
            self._checkpointer.start()

    def _checkpoint(self, mode: str) -> bool:
        """False if another connection was in the way."""
        # A fault that lasts is met, and reported, by a commit.
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(self._path, timeout=_RESTART_PATIENCE)) as connection,
        ):
            return not connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()[0]
        return True

    def _fit_to_size(self) -> None:
        """The cache holds the hosts and the upper levels of the indexes."""
        size, execute = self._path.stat().st_size, self._connection.execute
        execute(f"PRAGMA cache_size = -{min(max(size // 1024 // 16, 24_000), 120_000)}")
        self._longest_log = min(max(size // 4, _SHORTEST_LOG), _LONGEST_LOG)
        execute(f"PRAGMA journal_size_limit = {self._longest_log}")

    def _lock(self) -> None:
        # SQLite's own waiting backs off to 100 ms, which would leave workers without tickets.
        while True:
            try:
                self._connection.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(_LOCK_POLL)

    @contextmanager
    def reading(self) -> Iterator[None]:
        self._connection.execute("BEGIN")
        with self._connection:
            yield

    def now(self) -> float:
        return time.time()

    def has_tables(self) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = 'job'"))

    def close(self) -> None:
        if self._checkpointer:
            self._checkpointer.join()
        self._connection.close()


@lru_cache(maxsize=128)
def _as_one_value(select: str) -> str:
    names = [f"c{n}" for n in range(select.partition(" FROM ")[0].count(",") + 1)]
    # JSON's own spelling of a real would drop its last digits.
    values = (f"iif(typeof({c}) = 'real', json(printf('%!.20e', {c})), {c})" for c in names)
    return (
        f"WITH found({', '.join(names)}) AS ({select})"
        f" SELECT json_group_array(json_array({', '.join(values)})) FROM found"
    )


@lru_cache(maxsize=512)
def _translate(sql: str, size: int) -> tuple[str, int]:
    """The statement for `size` rows, and how many parameters come before them."""
    sql = AMONG.sub(r"IN (\1)", sql).replace("SERIAL", "INTEGER").replace("BYTES", "BLOB")
    # A statement that can fail by itself would keep a journal of its own.
    sql = re.sub(r"^(INSERT|UPDATE) ", r"\1 OR ROLLBACK ", sql)
    found = ROWS.search(sql)
    if not found:
        return sql, 0
    columns = columns_of(found[1])
    names = ", ".join(f"column{n} AS {name}" for n, (name, _) in enumerate(columns, 1))
    values = ", ".join([f"({', '.join('?' * len(columns))})"] * size)
    table = f"(SELECT {names} FROM (VALUES {values}) WHERE column1 IS NOT NULL)"
    return sql[: found.start()] + table + sql[found.end() :], sql.count("?", 0, found.start())
