"""The store in a file of the job folder."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import orjson

from crawlproj.errors import InputError, OutputError
from crawlproj.store.database import AMONG, ROWS, Database, Rows, columns_of
from crawlproj.store.mounts import network_file_system

_MOST_ROWS = 256
_CHANGES_PER_CHECKPOINT = 10_000
_CHECKPOINT_PATIENCE = 1.0
# In older releases a checkpoint that races with a commit can lose data: the "WAL-reset bug".
_MAY_CHECKPOINT_DURING_WRITES = sqlite3.sqlite_version_info >= (3, 51, 3)
_SHORTEST_LOG, _LONGEST_LOG = 32 << 20, 512 << 20
_LOCK_POLL = 0.002

# Without an adapter, the module searches for one each time, and a NULL costs as much as 15 numbers.
sqlite3.register_adapter(type(None), dict[None, None]().get)


class Sqlite(Database):
    """A connection to the store's file, which is in WAL mode so that readers block no writer."""

    holds_records = False

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self._path = path
        self._copy: TemporaryDirectory[str] | None = None
        self._checkpointer: Thread | None = None
        self._checkpointed = self._longest_log = 0
        try:
            self._connection = sqlite3.connect(
                self._uri_to_read() if read_only else self._uri_to_write(),
                uri=True,
                timeout=60,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            self._fit_to_size()
            if read_only:
                self._connection.execute("PRAGMA query_only = ON")
            else:
                self._prepare_to_write()
        except (sqlite3.Error, OSError) as error:
            problem = InputError if read_only else OutputError
            raise problem(f"cannot open {path}: {error}") from None

    def _uri_to_write(self) -> str:
        if kind := network_file_system(self._path.parent):
            raise self._unfit(f"is on a network file system ({kind})")
        return self._path.absolute().as_uri()

    def _prepare_to_write(self) -> None:
        execute = self._connection.execute
        # SQLite keeps the old mode, with no error, where it cannot share memory through a file.
        if execute("PRAGMA journal_mode = WAL").fetchone()[0] != "wal":
            raise self._unfit("is on a file system that cannot map a file into memory")
        execute("PRAGMA temp_store = MEMORY")
        # A form's password must not linger in the file's free space.
        execute("PRAGMA secure_delete = ON")
        # A power cut may undo the last commits, whole. Those pages are fetched again.
        execute("PRAGMA synchronous = NORMAL")
        execute("PRAGMA wal_autocheckpoint = 0")
        execute("PRAGMA busy_timeout = 0")

    def _unfit(self, fault: str) -> InputError:
        return InputError(
            f"{self._path} {fault}, where SQLite could damage it."
            " Use a JOBDIR on a local disk, or -a store=postgresql://..."
        )

    def _uri_to_read(self) -> str:
        """A reader takes part in the locking, since a crawl may resume at any moment."""
        path, log = self._path.absolute(), Path(f"{self._path}-wal")
        if not network_file_system(path):
            if log.exists() and Path(f"{path}-shm").exists():
                return f"{path.as_uri()}?mode=ro"
            if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
                # With mode=ro, it could not remove the log files that it has to make.
                return f"{path.as_uri()}?mode=rw"
        # We cannot share locks with a writer here, so we read a copy.
        self._copy = TemporaryDirectory(prefix="crawlproj-")
        versions = _versions(path, log)
        for file in versions:
            shutil.copyfile(file, Path(self._copy.name, file.name))
        if versions != _versions(path, log):
            raise InputError(f"{path} is being written, and cannot be read from here meanwhile")
        return f"{Path(self._copy.name, path.name).as_uri()}?mode=rw"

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
    def writing(self, names: Collection[str] | None = None) -> Iterator[None]:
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
            self._checkpoint_alone()
            self._fit_to_size()
        elif _MAY_CHECKPOINT_DURING_WRITES:
            self._checkpointer = Thread(target=self._checkpoint, daemon=True)
            self._checkpointer.start()

    def _checkpoint_alone(self) -> None:
        """The log starts over only after a copy that no commit overtakes, so all must wait."""
        self._lock()
        with self._connection:
            give_up_at = time.monotonic() + _CHECKPOINT_PATIENCE
            while not self._checkpoint() and time.monotonic() < give_up_at:
                time.sleep(_LOCK_POLL)

    def _checkpoint(self) -> bool:
        """False if another connection kept it from copying the whole log."""
        # A fault that lasts is met, and reported, by a commit.
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(self._path, timeout=_CHECKPOINT_PATIENCE)) as connection,
        ):
            busy, frames, copied = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            return bool(not busy and copied == frames)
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

    def sync_commits(self) -> None:
        self._connection.execute("PRAGMA synchronous = FULL")

    def has_tables(self) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = 'job'"))

    def close(self) -> None:
        if self._checkpointer:
            self._checkpointer.join()
        self._connection.close()
        if self._copy:
            self._copy.cleanup()


def _versions(*paths: Path) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists()}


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
    sql = sql.replace(" BY_HOST", "")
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
