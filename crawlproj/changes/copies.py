"""The last answer of every page that a job knows, whichever of its crawls got it.

A crawl with `since` ends by writing `state/kept.jsonl`, which holds the earlier copy of each page
that it could not read. The job then stands alone, and the earlier folders may be deleted.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from typing import IO, NamedTuple, Self

import orjson

from crawlproj.changes.compare import is_answer
from crawlproj.changes.noise import without_tokens
from crawlproj.changes.series import compared_with
from crawlproj.errors import InputError
from crawlproj.store.files import STATE
from crawlproj.store.reader import JobReader, StoredVisit
from crawlproj.store.results import Result, results

KEPT = f"{STATE}/kept.jsonl"


class Fate(StrEnum):
    """What a crawl did about a page."""

    ANSWERED = "answered"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNREACHED = "unreached"


class KnownPage(NamedTuple):
    """A page of which there is a copy, without the copy's bulk."""

    fingerprint: bytes
    url: str
    depth: int
    extra: str | None
    status: int
    fate: Fate
    is_fleeting: bool = False
    """Other crawls are not expected to come to it: it is of a trap, or of a past session."""


def kept_line(page: KnownPage, copy: StoredVisit) -> bytes:
    head = orjson.dumps(tuple(page), default=bytes.hex)
    return b"%b\t%b\n" % (head, orjson.dumps([copy.record, copy.notes]))


class Copies:
    """Reads a job's copies. Use one for each thread."""

    def __init__(self, folder: Path, *, store: str | None = None) -> None:
        self._kept: dict[bytes, tuple[KnownPage, int]] = {}
        self._file: IO[bytes] | None = None
        self.older: Copies | None = None
        """Stands in for kept.jsonl in a crawl that has not ended."""
        with ExitStack() as stack:
            self.reader = JobReader(folder, store=store)
            stack.callback(self.reader.close)
            if (folder / KEPT).exists():
                self._file = stack.enter_context((folder / KEPT).open("rb"))
                self._index(self._file)
            elif self.reader.folder.label.since:
                with suppress(InputError):
                    self.older = stack.enter_context(Copies(compared_with(self.reader)))
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _index(self, file: IO[bytes]) -> None:
        position = 0
        for line in file:
            head = line[: line.find(b"\t")]
            try:
                key, url, depth, extra, status, fate, _ = orjson.loads(head)
            except ValueError:
                raise InputError(f"{file.name} is not as the crawl left it") from None
            page = KnownPage(bytes.fromhex(key), url, depth, extra, status, Fate(fate))
            self._kept[page.fingerprint] = page, position + len(head)
            position += len(line)

    def get(self, key: bytes) -> StoredVisit | None:
        """The notes of a copy that is older than this crawl have `kept`."""
        if key in self._kept:
            assert self._file
            self._file.seek(self._kept[key][1])
            return _as_kept(StoredVisit(*orjson.loads(self._file.readline())))
        visit = self.reader.visit(key)
        if visit and is_answer(visit.record["status"], visit.record["error"]):
            return visit
        if visit and "last" in visit.notes:
            # Format 1 kept no more of a failed page than its status and hashes.
            record, notes = visit.notes["last"]
            return _as_kept(
                StoredVisit(
                    {"fetched_at": visit.record["fetched_at"], "error": None} | record, notes
                )
            )
        return _as_kept(self.older.get(key)) if self.older else None

    def pages(self) -> Iterator[KnownPage]:
        """In the order in which they were fetched, and then the older ones."""
        return (page for page, _ in self._pages())

    def all(self) -> Iterator[tuple[KnownPage, StoredVisit]]:
        for page, result in self._pages():
            if result and page.fate is Fate.ANSWERED:
                record = self.reader.record_at(result.start, result.length)
                yield page, StoredVisit(record, orjson.loads(result.notes or "{}"))
            elif copy := self.get(page.fingerprint):
                yield page, copy

    def _pages(self) -> Iterator[tuple[KnownPage, Result | None]]:
        listed, traps = set(), dict(self.reader.traps())
        for result in results(self.reader.db, self.reader.job):
            key, status, fate = result.fingerprint, result.status, Fate.ANSWERED
            if not is_answer(status, result.error):
                last = orjson.loads(result.notes or "{}").get("last")
                status, fate = last and last[0]["status"], Fate.FAILED
            if status and key not in self._kept:
                if self.older:
                    listed.add(key)
                facts = (result.url, result.depth, result.extra, status, fate)
                yield (
                    KnownPage(key, *facts, result.pattern in traps or self._is_stale(result)),
                    result,
                )
        yield from ((page, None) for page, _ in self._kept.values())
        for page in self.older.pages() if self.older else ():
            if page.fingerprint not in listed:
                yield page._replace(fate=Fate.UNREACHED), None

    def _is_stale(self, result: Result) -> bool:
        """Nothing links to it any more, and only a token in its URL sets it apart from a page."""
        if result.referer or not result.depth or without_tokens(result.url) == result.url:
            return False
        return bool(self.reader.record_at(result.start, result.length)["duplicate_of"])


def _as_kept(copy: StoredVisit | None) -> StoredVisit | None:
    if copy:
        copy.notes["kept"] = True
    return copy
