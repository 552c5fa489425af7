"""The output files. Bytes past a file's committed length do not count.

They are append-only, but for a retry, which makes a new edition of them (see removal.py).
"""

import fcntl
import io
import os
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from crawlproj.errors import InputError, OutputError
from crawlproj.store.database import Database
from crawlproj.store.job_row import load_job
from crawlproj.store.log import Log, after_bytes
from crawlproj.store.schema import JobState
from crawlproj.urls import fingerprint
from crawlproj.version import __version__

PAGES = "pages.jsonl"
ITEMS = "items.jsonl"
WARC = "warc"
SCREENSHOTS = "screenshots"
STATE = "state"
_CHUNKS_AT_ONCE = 64
_BLOCK = 1 << 20


class Files:
    """Writes a job folder's records, items and WARC files, in step with the store's commits."""

    def __init__(self, folder: Path, db: Database, warc_size: int = 0) -> None:
        self._folder, self._db, self._warc_size = folder, db, warc_size
        self._warc: str | None = None

    def append_lines(self, job: JobState, log: Log, name: str, lines: list[bytes]) -> None:
        if not lines:
            return
        data = b"".join(lines)
        if self._db.holds_records:
            place = after_bytes(name, job.lengths.get(name, 0))
            job.lengths[name] = job.lengths.get(name, 0) + len(data)
            chunk = (name, job.lengths[name], data)
            log.append("chunks", "file text, finish int, data bytes", [chunk], finish=place)
        else:
            self._append(job, name, data)

    def append_warc(
        self, job: JobState, worker: int, exchanges: list[tuple[bytes, bytes]]
    ) -> list[dict[str, object]]:
        """Returns where each response went. A WARC file has one writer, and is never reopened."""
        from crawlproj.store.warc import warcinfo

        places: list[dict[str, object]] = []
        pending: dict[str, list[bytes]] = {}
        size = job.lengths.get(self._warc or "", 0)
        for response, request in exchanges:
            if self._warc is None or not size or size >= self._warc_size:
                now = datetime.now(UTC)
                number = sum(name.startswith(WARC) for name in job.lengths.keys() | pending.keys())
                file = f"{now:%Y%m%d%H%M%S}-{worker}-{number:05}.warc.gz"
                info = warcinfo(file, date=now, fields={"software": f"crawlproj/{__version__}"})
                self._warc, size = f"{WARC}/{file}", len(info)
                pending[self._warc] = [info]
            places.append({"file": self._warc, "offset": size, "length": len(response)})
            pending.setdefault(self._warc, []).extend((response, request))
            size += len(response) + len(request)
        for name, members in pending.items():
            self._append(job, name, b"".join(members))
        return places

    def _append(self, job: JobState, name: str, data: bytes) -> None:
        length = job.lengths.get(name, 0)
        with self._opened(name) as file:
            self._cut(file, name, length)
            try:
                _write(file, data, length)
                os.fsync(file)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(file, length)
                raise
            if not length:
                sync_folder((self._folder / name).parent)
        job.lengths[name] = length + len(data)

    def open_to_read(self, job: JobState, name: str) -> IO[bytes]:
        """It is of the job's edition if the store still shows that edition afterwards."""
        with suppress(FileNotFoundError):
            return (self._folder / draft_name(name, job.edition)).open("rb", buffering=0)
        return (self._folder / name).open("rb", buffering=0)

    def _adopt_drafts(self, job: JobState) -> None:
        with writing_to(self._folder):
            for name in (PAGES, ITEMS):
                (self._folder / draft_name(name, job.edition + 1)).unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    (self._folder / draft_name(name, job.edition)).replace(self._folder / name)
                    sync_folder(self._folder)

    def _drop_outdated_copy(self, job: JobState) -> None:
        if self._edition_of_copy(job) < job.edition:
            with writing_to(self._folder), locked(self._folder, fcntl.LOCK_EX):
                if self._edition_of_copy(job) < job.edition:
                    for name in (PAGES, ITEMS):
                        (self._folder / name).unlink(missing_ok=True)
                    (self._folder / PAGES).touch()
                    sync_folder(self._folder)
                    (self._folder / STATE).mkdir(exist_ok=True)
                    (self._folder / STATE / f"edition-{job.id}-{job.edition}").touch()

    def _edition_of_copy(self, job: JobState) -> int:
        marks = (self._folder / STATE).glob(f"edition-{job.id}-*")
        return max((int(mark.name.rpartition("-")[2]) for mark in marks), default=0)

    def recover(self, job: JobState) -> None:
        """Remove what dead workers wrote and never committed. Needs the whole crawl locked."""
        if self._db.holds_records:
            self._drop_outdated_copy(job)
        else:
            self._adopt_drafts(job)
        for name in (PAGES, ITEMS):
            if name == PAGES or name in job.lengths or (self._folder / name).exists():
                with self._opened(name) as file:
                    length = job.lengths.get(name, 0)
                    # A copy of the database's records may lag behind.
                    if not self._db.holds_records or os.fstat(file).st_size > length:
                        self._cut(file, name, length)
        for path in self._folder.glob(f"{WARC}/*-*-*.warc.gz"):
            name = f"{WARC}/{path.name}"
            if name in job.lengths:
                with self._opened(name) as file:
                    self._cut(file, name, job.lengths[name])
            else:
                path.unlink()

    def copy_records(self) -> None:
        """Bring the folder's copy up to date, where the database holds the records.

        An edition's bytes never change, so any number of processes may do this at once.
        """
        if not self._db.holds_records:
            return
        job = load_job(self._db)
        self._drop_outdated_copy(job)
        with locked(self._folder, fcntl.LOCK_SH):
            # Another process may have seen a later commit than our transaction does.
            if self._edition_of_copy(job) == job.edition:
                self._copy_chunks(job)

    def _copy_chunks(self, job: JobState) -> None:
        query = (
            "SELECT finish, data FROM chunks WHERE file = ? AND finish > ? ORDER BY finish LIMIT ?"
        )
        for name in (PAGES, ITEMS):
            path = self._folder / name
            size = path.stat().st_size if path.exists() else 0
            while size < job.lengths.get(name, 0) and (
                chunks := self._db.run(query, name, size, _CHUNKS_AT_ONCE)
            ):
                with self._opened(name) as file:
                    for size, data in chunks:
                        _write(file, data, size - len(data))

    def _cut(self, file: int, name: str, length: int) -> None:
        size = os.fstat(file).st_size
        if size < length:
            raise InputError(
                f"{self._folder / name} is shorter than the crawl left it ({size} bytes, not"
                f" {length}). Put it back, or start again in another JOBDIR."
            )
        if size > length:
            os.ftruncate(file, length)

    @contextmanager
    def _opened(self, name: str) -> Iterator[int]:
        path = self._folder / name
        with writing_to(path):
            if "/" in name:
                path.parent.mkdir(exist_ok=True)
            file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
            try:
                yield file
            finally:
                os.close(file)


def save_screenshot(folder: Path, url: str, png: bytes) -> str:
    """Returns its path in the job folder. A second try at the URL writes the same file."""
    name = f"{SCREENSHOTS}/{fingerprint(url).hex()}.png"
    path = folder / name
    with writing_to(path):
        path.parent.mkdir(exist_ok=True)
        # It must be on the disk before the record that names it is.
        with path.open("wb") as file:
            file.write(png)
            file.flush()
            os.fsync(file)
        sync_folder(path.parent)
    return name


@contextmanager
def writing_to(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def draft_name(name: str, edition: int) -> str:
    return f"{STATE}/{name}.{edition}"


class _Span(io.RawIOBase):
    """A part of an open file, read without moving its position."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._offset, self._end = file, start, end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        room = memoryview(buffer)[: self._end - self._offset]
        size = os.preadv(self._file.fileno(), [room], self._offset)
        self._offset += size
        return size


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """Replaces a file in one step, so that a crash leaves the old one or the new."""
    draft = path.with_suffix(".new")
    with writing_to(path):
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def committed_lines(file: IO[bytes], length: int, start: int = 0) -> Iterator[bytes]:
    return io.BufferedReader(_Span(file, start, length))


def blocks(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    """A span of a file, without moving its position."""
    for offset in range(start, end, _BLOCK):
        yield os.pread(file.fileno(), min(_BLOCK, end - offset), offset)


@contextmanager
def locked(folder: Path, kind: int) -> Iterator[None]:
    """Holds one of `flock`'s locks on a folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)


def _write(file: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(file, rest, offset)
        rest, offset = rest[written:], offset + written


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
