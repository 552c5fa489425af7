"""The store on a PostgreSQL server, in a schema of its own for each crawl.

Statements wait in a queue until an answer is needed, and then all go in one round trip. Nothing
outlasts a transaction, so a pooler may give each one to another server process.
"""

import re
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import psycopg
from psycopg import sql as composed
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from xxhash import xxh32_intdigest

from crawlproj.errors import InputError, OutputError
from crawlproj.store.database import (
    AMONG,
    ROWS,
    Database,
    Reply,
    Rows,
    StoreUnavailable,
    columns_of,
)

_TYPES = {"int": "bigint", "real": "float8", "text": "text", "bytes": "bytea"}
_WORDS = {"SERIAL": "BIGINT", "BYTES": "BYTEA", " BY_HOST": ", host"}
STALL_SECONDS = 10.0
"""How long a worker that froze inside a transaction may keep its locks."""
_SETTINGS = {"jit": "off", "default_toast_compression": "lz4"}
# Tables grow far faster than their statistics, and every query of a crawl has its index.
_WRITER_SETTINGS = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "plan_cache_mode": "force_generic_plan",
    "lock_timeout": "0",
}
# A lost connection, too many of them, a table in upkeep, a restart, and being cut off.
_PASSING_TROUBLES = ("08", "53300", "55P03", "57P", "25P03")
_GIVES_NO_ROWS = re.compile(r"(INSERT|UPDATE|DELETE) (?!.*RETURNING)", re.DOTALL)
# Locks are rows, as the server has room for few of any other kind. Names share this many.
_LOCKS = 1 << 20
_LOG_LOCK = -1
_TAKE_LOCKS = (
    "INSERT INTO locks SELECT * FROM ROWS(number int) r"
    " ON CONFLICT (number) DO UPDATE SET number = excluded.number WHERE false"
)
# The crawl's writers that the server is waiting to hear from, and since when.
_SILENT_WRITERS = (
    "SELECT a.pid, a.state_change FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid"
    " WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 0 AND l.objid::bigint = %s"
    " AND a.datname = current_database() AND a.usename = current_user"
    " AND a.wait_event_type = 'Client'"
)


@dataclass(slots=True)
class _Statement:
    """One that has not been answered has no `rows` yet."""

    sql: bytes
    parameters: Sequence[Any]
    rows: list[Any] | None = None


class Postgres(Database):
    """A connection to one crawl's schema."""

    holds_records = True
    has_named_locks = True

    def __init__(self, url: str, job: str, *, read_only: bool = False) -> None:
        self._schema = f"crawlproj_{job}"
        self._lock = xxh32_intdigest(self._schema.encode())
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # The library's message may quote the password.
            raise InputError("store must look like postgresql://user@host:port/database") from None
        defaults: dict[str, Any] = {"connect_timeout": 10, "tcp_user_timeout": 20_000}
        options = {**defaults, **given, "client_encoding": "utf8"}
        self._connect = partial(psycopg.connect, **options, autocommit=True, prepare_threshold=None)
        self._queue: list[_Statement] = []
        self._in_transaction = False
        self._is_opening = False
        """The transaction's BEGIN is still in the queue."""
        self._waiting_since: float | None = None
        self._closed = threading.Event()
        self._stack = ExitStack()
        with _our_errors():
            self._connection = self._connect()
            self._settings = self._known_settings(read_only=read_only)
            # A pooler shows a process id of its own, and may not keep prepared statements.
            process = self._connection.execute("SELECT pg_backend_pid()").fetchall()[0][0]
            if process == self._connection.info.backend_pid:
                self._connection.prepare_threshold = 1
            self._pipeline = self._stack.enter_context(self._connection.pipeline())
        if not read_only:
            threading.Thread(target=self._cut_off_the_frozen, daemon=True).start()

    def _known_settings(self, *, read_only: bool) -> list[tuple[str, str]]:
        """Passes over what this server does not have."""
        settings = {"search_path": f'"{self._schema}"', **_SETTINGS}
        if not read_only:
            settings |= _WRITER_SETTINGS
            settings["idle_in_transaction_session_timeout"] = f"{STALL_SECONDS}s"
        query = "SELECT name, enumvals FROM pg_settings WHERE name = ANY(%s)"
        return [
            (name, settings[name])
            for name, choices in self._connection.execute(query, [list(settings)])
            if not choices or settings[name] in choices
        ]

    def run(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        reply = self.ask(sql, *parameters, rows=rows)
        return [] if self._in_transaction and _GIVES_NO_ROWS.match(sql) else reply()

    def ask(
        self, sql: str, *parameters: Any, rows: Rows | None = None, plain: bool = True
    ) -> Reply:
        if rows is not None and not rows:
            return list
        if not (self._in_transaction or self._queue):
            self._apply_settings()
        statement = self._enqueue(sql, parameters, rows)

        def reply() -> list[Any]:
            if statement.rows is None:
                self._send()
            assert statement.rows is not None, "its transaction has ended"
            return statement.rows

        return reply

    def _enqueue(
        self, sql: str, parameters: Sequence[Any] = (), rows: Rows | None = None
    ) -> _Statement:
        translated, before = _translate(sql)
        if rows is not None:
            columns = map(list, zip(*rows, strict=True))
            parameters = (*parameters[:before], *columns, *parameters[before:])
        self._queue.append(statement := _Statement(translated, parameters))
        return statement

    def _apply_settings(self) -> None:
        query = "SELECT count(set_config(name, value, true)) FROM ROWS(name text, value text) r"
        self._enqueue(query, rows=self._settings)

    def _send(self) -> None:
        queue, self._queue = self._queue, []
        execute = partial(self._connection.execute, binary=True)
        self._is_opening = False
        self._waiting_since = time.monotonic()
        try:
            with _our_errors():
                try:
                    cursors = [execute(each.sql, each.parameters) for each in queue]
                except psycopg.Error:
                    with suppress(psycopg.Error):
                        self._pipeline.sync()
                    raise
                self._pipeline.sync()
                for each, cursor in zip(queue, cursors, strict=True):
                    each.rows = [] if cursor.rownumber is None else cursor.fetchall()
        finally:
            self._waiting_since = None

    @contextmanager
    def _transaction(self, isolation: str) -> Iterator[None]:
        self._enqueue(f"BEGIN ISOLATION LEVEL {isolation}")
        self._apply_settings()
        self._in_transaction = self._is_opening = True
        try:
            yield
            self._enqueue("COMMIT")
            self._send()
        except BaseException:
            self._queue.clear()
            if self._connection.info.transaction_status != TransactionStatus.IDLE:
                self._enqueue("ROLLBACK")
                with suppress(StoreUnavailable, OutputError):
                    self._send()
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def writing(self, names: Collection[str] | None = None) -> Iterator[None]:
        with self._transaction("READ COMMITTED"):
            if names is None:
                self._enqueue("SELECT pg_advisory_xact_lock(?::bigint)", [self._lock])
            else:
                self._enqueue("SELECT pg_advisory_xact_lock_shared(?::bigint)", [self._lock])
                # All take their locks in one order, so none can deadlock.
                numbers = sorted({xxh32_intdigest(name.encode()) % _LOCKS for name in names})
                self.run(_TAKE_LOCKS, rows=[(number,) for number in numbers])
            yield

    def lock_log(self) -> None:
        self.run(_TAKE_LOCKS, rows=[(_LOG_LOCK,)])

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("REPEATABLE READ")

    def _cut_off_the_frozen(self) -> None:
        """The server's idle timeout misses a client that went silent within a round trip.

        So while we wait, we time the silence of the other writers from a second connection.
        """
        silent: dict[Any, float] = {}
        while not self._closed.wait(STALL_SECONDS / 10):
            now = time.monotonic()
            if now < (self._waiting_since or now) + STALL_SECONDS / 10:
                silent.clear()
                continue
            with suppress(psycopg.Error), self._connect() as connection:
                found = connection.execute(_SILENT_WRITERS, [self._lock])
                silent = {writer: silent.get(writer, now) for writer in found}
                for (process, _), since in silent.items():
                    if now > since + STALL_SECONDS:
                        connection.execute("SELECT pg_terminate_backend(%s)", [process])

    def now(self) -> float:
        is_first = self._in_transaction and self._is_opening
        ((now, began),) = self.run(
            "SELECT date_part('epoch', clock_timestamp()), date_part('epoch', now())"
        )
        self.lag = max(0.0, now - began) if is_first else 0.0
        return float(now)

    def has_tables(self) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'job'"
        return bool(self.run(query, self._schema))

    def create_namespace(self) -> None:
        name = composed.Identifier(self._schema).as_string()
        self.run(f"CREATE SCHEMA IF NOT EXISTS {name}")

    def close(self) -> None:
        self._closed.set()
        self._connection.close()
        with suppress(psycopg.Error):
            self._stack.close()


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _our_error(error) from None


def _our_error(error: psycopg.Error) -> Exception:
    """Waiting helps only when the server is out of reach. Any other refusal would come again."""
    line = " ".join(str(error).partition("\n")[0].split())
    if error.sqlstate is None:
        if isinstance(error, psycopg.OperationalError):
            return StoreUnavailable(line)
    elif error.sqlstate.startswith(_PASSING_TROUBLES):
        return StoreUnavailable(line)
    return OutputError(f"cannot use the store: {line}")


@lru_cache(maxsize=256)
def _translate(sql: str) -> tuple[bytes, int]:
    """The statement, and how many parameters come before its rows."""
    sql = AMONG.sub(r"= ANY(ARRAY(\1))", sql)
    if sql.lstrip().startswith(("CREATE TABLE", "CREATE UNIQUE", "ALTER")):
        for word, meaning in _WORDS.items():
            sql = sql.replace(word, meaning)
    before = 0
    if found := ROWS.search(sql):
        before = sql.count("?", 0, found.start())
        # In a FROM clause, each array would first be copied into a table of its own.
        columns = (f"unnest(%b::{_TYPES[kind]}[]) AS {name}" for name, kind in columns_of(found[1]))
        table = f"(SELECT {', '.join(columns)})"
        sql = sql[: found.start()] + table + sql[found.end() :]
    return re.sub(r"\?", "%s", sql).encode(), before
