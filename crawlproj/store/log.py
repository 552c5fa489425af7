"""Appends to the tables that keep the order of commits: visits, records, items and cookies.

Their rows are numbered from the job's counters. Workers that commit side by side may have read the
same counters, so their rows go in last, one commit at a time, and the server moves them past what
was committed meanwhile. The turn is taken inside the commit's round trip, and lasts for no other.
"""

from crawlproj.store.database import Database, Rows, columns_of

type Place = tuple[str, int]
"""A query for where a sequence ends in the store, and where the job's counter said that it did."""


def after_rows(table: str, counter: int) -> Place:
    return f"SELECT max(number) FROM {table}", counter


def after_bytes(file: str, length: int) -> Place:
    return f"SELECT max(finish) FROM chunks WHERE file = '{file}'", length


class Log:
    """One transaction's appends. With the whole crawl locked, they are made at once."""

    def __init__(self, db: Database, *, is_deferred: bool = False) -> None:
        self._db, self._is_deferred = db, is_deferred
        self._deferred: list[tuple[str, list[int], Rows]] = []

    def append(self, table: str, columns: str, rows: Rows, then: str = "", **places: Place) -> None:
        """`places` are for the numbered columns. Append to `chunks` after what points into it."""
        if not self._is_deferred:
            places = {}
        names = [name for name, _ in columns_of(columns)]
        values = (
            f"{name} - ?::bigint + coalesce(({places[name][0]}), 0)" if name in places else name
            for name in names
        )
        sql = (
            f"INSERT INTO {table} ({', '.join(names)})"
            f" SELECT {', '.join(values)} FROM ROWS({columns}) r WHERE true {then}"
        )
        if not self._is_deferred:
            self._db.run(sql, rows=rows)
        elif rows:
            self._deferred.append((sql, [places[n][1] for n in names if n in places], rows))

    def close(self) -> None:
        """Nothing but the commit may follow."""
        if self._deferred:
            self._db.lock_log()
        for sql, counters, rows in self._deferred:
            self._db.run(sql, *counters, rows=rows)
