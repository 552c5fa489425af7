"""A feed in a local file: the job's earlier output is replaced, and all else in it is kept."""

import csv
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from scrapy import Spider
from scrapy.extensions import feedexport
from xxhash import xxh3_64_hexdigest

from crawlproj.errors import InputError, OutputError
from crawlproj.exports.feed_ledger import FeedLedger, Section
from crawlproj.store.files import blocks, locked, writing_to

_WHOLE_DOCUMENTS = ("json", "xml", "xlsx", "parquet")
_LINES = ("jsonlines", "jsonl", "jl", "csv")
_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_DIALECT_OPTIONS = {"dialect", *dir(csv.get_dialect("excel"))}


class FileFeedStorage(feedexport.FileFeedStorage):
    """Writes a draft and then renames it, so that a crash never leaves half a feed.

    It has the name of Scrapy's class because the keys of the feed's stats hold that name.
    """

    def __init__(self, uri: str, *, feed_options: dict[str, Any]) -> None:
        super().__init__(uri, feed_options=feed_options)
        self._options = feed_options
        given = Path(self.path).absolute()
        self.is_stream = given.parent in _DESCRIPTORS or given.is_fifo()
        self.target = given if self.is_stream else given.resolve()
        self.failure: Exception | None = None

    @property
    def _ledger(self) -> FeedLedger:
        ledger: FeedLedger = self._options["job_ledger"]
        return ledger

    def _draft(self, kind: str) -> Path:
        """Has the same name in each run of the job, so that killed runs leave no pile."""
        mark = xxh3_64_hexdigest(f"{self._ledger.time} {self.target.name!r}".encode())
        return self.target.with_name(f".feed-{mark}.{kind}")

    def check(self) -> None:
        """Raises what writing it would."""
        if not self.is_stream:
            with writing_to(self.target):
                self.target.parent.mkdir(parents=True, exist_ok=True)
                self._draft("new").touch()
                self.discard()
                self._spans_to_keep()

    def open(self, spider: Spider) -> IO[bytes]:
        if self.is_stream:
            return self.target.open("ab")
        self.target.parent.mkdir(parents=True, exist_ok=True)
        return self._draft("new").open("wb")

    def store(self, file: IO[bytes]) -> None:
        try:
            with writing_to(self.target):
                file.close()
                if not self.is_stream:
                    self._put_in_place()
        except (InputError, OutputError) as error:
            self.failure = error
            raise
        finally:
            self.discard()

    def withdraw(self) -> None:
        """Take the job's output out of the file, and delete the file if that was all."""
        self.write_mode = "ab"
        self.store(self._draft("new").open("wb"))
        if not self.target.stat().st_size:
            self.target.unlink()

    def discard(self) -> None:
        if not self.is_stream:
            for kind in ("new", "joined"):
                self._draft(kind).unlink(missing_ok=True)

    def _put_in_place(self) -> None:
        # Another job may be adding to the same file.
        with locked(self.target.parent, fcntl.LOCK_EX):
            draft, start = self._draft("new"), 0
            if spans := self._spans_to_keep():
                draft, start = self._draft("joined"), self._join(spans)
            with draft.open("rb") as file:
                if self._is_table and not spans:
                    start = self._header_size(file)
                section = Section.measure(self.target, file, start, self._options["job_feed"])
                os.fsync(file)
            if self.target.exists():
                shutil.copymode(self.target, draft)
            self._ledger.add(section, is_stored=False)
            # Unlike a rename, this also works where the file is a mount point.
            shutil.move(draft, self.target)
            self._ledger.add(section)

    def _spans_to_keep(self) -> list[tuple[int, int]]:
        """The parts of the file that are not the job's."""
        path, form = self.target, self._options["format"]
        if not path.exists():
            return []
        with path.open("r+b") as file:
            size = file.seek(0, os.SEEK_END)
            if self.write_mode == "wb":
                return []
            ours = self._ledger.find(path, file) if size else None
            start, end = ours or (size, size)
            if ours and end == size and self._is_table and start == self._header_size(file):
                return []
        spans = [(low, high) for low, high in ((0, start), (end, size)) if low < high]
        if self.write_mode == "xb" and (spans or not (ours or self._ledger.has_written(path))):
            raise OutputError(f"the feed {path} exists, and its mode is create")
        if spans and (form in _WHOLE_DOCUMENTS or (form == "csv" and self._is_encoded)):
            raise InputError(f"appending to {path} would leave invalid {form}. Use -O, or .jsonl.")
        if spans and not ours and self._ledger.has_written(path):
            raise InputError(
                f"the feed {path} has been edited since this job wrote it, so appending could"
                " repeat records. Use -O, or another file."
            )
        return spans

    @property
    def _is_encoded(self) -> bool:
        return bool(self._options.get("postprocessing"))

    @property
    def _is_table(self) -> bool:
        has_header = self._options["item_export_kwargs"].get("include_headers_line", True)
        return self._options["format"] == "csv" and has_header and not self._is_encoded

    def _join(self, spans: list[tuple[int, int]]) -> int:
        """Makes the draft of what is kept and what is new. Returns where the new part starts."""
        with (
            TemporaryFile(dir=self.target.parent) as kept,
            self.target.open("rb") as old,
            self._draft("new").open("rb") as new,
            self._draft("joined").open("wb") as joined,
        ):
            for span in spans:
                kept.writelines(blocks(old, *span))
            kept.seek(0)
            if self._is_table:
                return self._join_tables(kept, new, joined)
            shutil.copyfileobj(kept, joined)
            if self._options["format"] in _LINES and not self._is_encoded:
                kept.seek(-1, os.SEEK_END)
                joined.write(b"" if kept.read() in b"\n\0" else b"\n")
            start = joined.tell()
            shutil.copyfileobj(new, joined)
            return start

    def _join_tables(self, *files: IO[bytes]) -> int:
        """The new rows take the file's order of columns. Columns that it lacks are added."""
        with self._text(files[0]) as old, self._text(files[1]) as new, self._text(files[2]) as out:
            (header, columns), (_, ours) = self._header(old), self._header(new)
            added = [name for name in ours if name not in columns]
            if ours and added == ours:
                raise InputError(
                    f"the feed {self.target} has none of this crawl's columns."
                    " Use -O, or another file."
                )
            writer = csv.writer(out, **self._dialect)
            line = header
            if added:
                out.write(header.rstrip("\r\n"))
                writer.writerow([None, *added])
                line = "\n"
            else:
                out.write(header)
            for line in old:
                out.write(line)
            if not line.endswith(("\r", "\n")):
                out.write(writer.dialect.lineterminator)
            out.flush()
            start = files[2].tell()
            if columns == ours:
                shutil.copyfileobj(new, out)
            else:
                csv.field_size_limit(sys.maxsize)
                for row in csv.DictReader(new, ours, **self._dialect):
                    writer.writerow(map(row.get, columns + added))
            return start

    @property
    def _dialect(self) -> dict[str, Any]:
        options = self._options["item_export_kwargs"]
        return {name: options[name] for name in options.keys() & _DIALECT_OPTIONS}

    @property
    def _encoding(self) -> str:
        # A byte order mark is read as a character, so that a file keeps it or stays without.
        return str(self._options["encoding"] or "utf-8").lower().removesuffix("-sig")

    @contextmanager
    def _text(self, file: Any) -> Iterator[IO[str]]:
        text = TextIOWrapper(file, self._encoding, "surrogateescape", newline="")
        try:
            yield text
        finally:
            text.detach()

    def _header(self, text: IO[str]) -> tuple[str, list[str]]:
        """The first line as it is written, and the names in it."""
        line = text.readline()
        return line, next(csv.reader([line.removeprefix("\ufeff")], **self._dialect))

    def _header_size(self, file: IO[bytes]) -> int:
        file.seek(0)
        with self._text(file) as text:
            line = text.readline()
        return len(line.encode(self._encoding, "surrogateescape")) if line else 0
