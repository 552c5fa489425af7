"""The store on a PostgreSQL server, in a schema of its own for each crawl."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import sql as composed
from psycopg.conninfo import conninfo_to_dict
from xxhash import xxh32_intdigest

from crawlproj.errors import InputError, OutputError
from crawlproj.store.database import AMONG, ROWS, Database, Rows, StoreUnavailable, columns_of

_TYPES = {"int": "bigint", "real": "float8", "text": "text", "bytes": "bytea"}
STALL_SECONDS = 10.0
"""How long a worker that froze inside a transaction may keep the write lock."""
_SESSION = {"jit": "off", "default_toast_compression": "lz4"}
# Tables grow far faster than their statistics, and every query of a crawl has its index.
_WRITER_SESSION = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "plan_cache_mode": "force_generic_plan",
    "lock_timeout": "2s",
}
# A lost connection, too many of them, a table in upkeep, a restart, and being cut off.
_PASSING_TROUBLES = ("08", "53300", "55P03", "57P", "25P03")
# Only the wait for the crawl's lock has a time limit.
_LOCK = "SELECT pg_advisory_xact_lock(%s), set_config('lock_timeout', '0', true)"
# The lock's holder and the start of its silence, if the server is waiting to hear from it.
_SILENT_HOLDER = (
    "SELECT a.pid, a.state_change FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid"
    " WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 0 AND l.objid::bigint = ?"
    " AND a.datname = current_database() AND a.usename = current_user"
    " AND a.wait_event_type = 'Client'"
)


class Postgres(Database):
    """A connection to one crawl's schema. Writers take turns under an advisory lock."""

    holds_records = True

    def __init__(self, url: str, job: str, *, read_only: bool = False) -> None:
        self._schema = f"crawlproj_{job}"
        self._lock = xxh32_intdigest(self._schema.encode())
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # The library's message may quote the password.
            raise InputError("store must look like postgresql://user@host:port/database") from None
        defaults: dict[str, Any] = {"connect_timeout": 10, "tcp_user_timeout": 20_000}
        with _our_errors():
            self._connection = psycopg.connect(
                **{**defaults, **given, "client_encoding": "utf8"},
                autocommit=True,
                prepare_threshold=1,
            )
            settings = {"search_path": f'"{self._schema}"', **_SESSION}
            if not read_only:
                settings |= _WRITER_SESSION
                settings["idle_in_transaction_session_timeout"] = f"{STALL_SECONDS}s"
            # Joined with pg_settings, to pass over what this server does not have.
            self.run(
                "SELECT set_config(r.name, r.value, false) FROM ROWS(name text, value text) r"
                " JOIN pg_settings s ON s.name = r.name"
                " WHERE s.enumvals IS NULL OR r.value = ANY(s.enumvals)",
                rows=list(settings.items()),
            )

    def run(self, sql: str, *parameters: Any, rows: Rows | None = None) -> list[Any]:
        statement, before = _translate(sql)
        if rows is not None:
            if not rows:
                return []
            columns = map(list, zip(*rows, strict=True))
            parameters = (*parameters[:before], *columns, *parameters[before:])
        try:
            cursor = self._connection.execute(statement, parameters, binary=True)
        except psycopg.Error as error:
            raise _our_error(error) from None
        return cursor.fetchall() if cursor.rownumber is not None else []

    @contextmanager
    def writing(self) -> Iterator[None]:
        holder: list[Any] = []
        seen_at = 0.0
        with _our_errors():
            while True:
                # `run` raises only our own errors, so this one comes from the wait for the lock.
                with suppress(psycopg.errors.LockNotAvailable), self._connection.transaction():
                    self._connection.execute(_LOCK, [self._lock])
                    yield
                    return
                # The server's idle timeout misses a client that went silent within a statement.
                # We time the silence ourselves, since the server's clock may jump.
                if (silent := self.run(_SILENT_HOLDER, self._lock)) != holder:
                    holder, seen_at = silent, time.monotonic()
                elif holder and time.monotonic() > seen_at + STALL_SECONDS:
                    self.run("SELECT pg_terminate_backend(?::int)", holder[0][0])

    @contextmanager
    def reading(self) -> Iterator[None]:
        with _our_errors(), self._connection.transaction():
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    def now(self) -> float:
        return float(self.run("SELECT extract(epoch FROM clock_timestamp())::float8")[0][0])

    def has_tables(self) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'job'"
        return bool(self.run(query, self._schema))

    def create_namespace(self) -> None:
        name = composed.Identifier(self._schema)
        self._connection.execute(composed.SQL("CREATE SCHEMA IF NOT EXISTS {}").format(name))

    def close(self) -> None:
        self._connection.close()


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
    sql = AMONG.sub(r"= ANY(ARRAY(\1))", sql).replace("SERIAL", "BIGINT").replace("BYTES", "BYTEA")
    before = 0
    if found := ROWS.search(sql):
        before = sql.count("?", 0, found.start())
        columns = columns_of(found[1])
        arrays = ", ".join(f"%b::{_TYPES[kind]}[]" for _, kind in columns)
        names = ", ".join(name for name, _ in columns)
        table = f"(SELECT * FROM unnest({arrays}) AS given({names}))"
        sql = sql[: found.start()] + table + sql[found.end() :]
    return re.sub(r"\?", "%s", sql).encode(), before
