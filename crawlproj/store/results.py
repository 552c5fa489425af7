"""Lists how each URL of a job ended, without reading the records. Nothing here writes."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from crawlproj.store.database import Database
from crawlproj.store.queries import of_each_visit
from crawlproj.store.schema import SKIPPED, JobState

_fingerprint = struct.Struct("<qq").pack


class Result(NamedTuple):
    """A URL that has a record."""

    fingerprint: bytes
    url: str
    depth: int
    extra: str | None
    status: int | None
    error: str | None
    notes: str | None
    start: int
    length: int
    pattern: str | None
    referer: int | None


def results(db: Database, job: JobState) -> Iterator[Result]:
    """In the order of the records."""
    for key, tail, *rest in of_each_visit(
        db,
        job,
        "key, tail, url, depth, extra, status, error, notes, start, length, pattern, referer"
        " FROM visits v JOIN urls u ON u.id = v.id AND start IS NOT NULL",
    ):
        yield Result(_fingerprint(key, tail), *rest)


def skipped_fingerprints(db: Database) -> Iterator[bytes]:
    rows = db.run(f"SELECT key, tail FROM urls WHERE state = {SKIPPED}")
    return (_fingerprint(*row) for row in rows)


def notes_with(db: Database, name: str) -> Iterator[Any]:
    """The value of that note, for each visit that has it."""
    for (notes,) in db.run("SELECT notes FROM visits WHERE notes LIKE ?", f'%"{name}":%'):
        if (value := orjson.loads(notes).get(name)) is not None:
            yield value
