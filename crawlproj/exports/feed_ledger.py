"""Remembers which bytes of which feed files a job wrote, so that its next run replaces them.

The bytes are recognised by their content, since a feed may be renamed, copied, or shifted by
another job that shares it.
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import IO

import orjson
from xxhash import xxh3_64

from crawlproj.store.files import STATE, blocks, writing_to
from crawlproj.store.folder import JobFolder

_HEAD_SIZE = 256


@dataclass(frozen=True)
class Section:
    """A span of a file. `head` is its first bytes in hex, by which it is found when it moves."""

    path: str
    start: int = 0
    end: int = 0
    digest: str = ""
    head: str = ""
    feed: str = ""
    """Names the feed, which has several files if it is written in batches."""
    is_stored: bool = True
    """False when it was noted just before the file was put in place."""

    @classmethod
    def measure(cls, path: Path, file: IO[bytes], start: int, feed: str = "") -> Section:
        """The section from `start` to the end of `file`, which is to become `path`."""
        end = file.seek(0, os.SEEK_END)
        file.seek(start)
        head = file.read(_HEAD_SIZE).hex()
        return cls(str(path), start, end, _digest(file, start, end), head, feed)

    def find_in(self, file: IO[bytes]) -> tuple[int, int] | None:
        size = self.end - self.start
        for start in self._places(file):
            if _digest(file, start, start + size) == self.digest:
                return start, start + size
        return None

    def _places(self, file: IO[bytes]) -> Iterator[int]:
        yield self.start
        head, start = bytes.fromhex(self.head), -1
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            while head and (start := data.find(head, start + 1)) >= 0:
                # A short line may also be the end of a longer one.
                if not (start and head.endswith(b"\n") and data[start - 1] != ord("\n")):
                    yield start


class FeedLedger:
    """The sections that a job has written, in an append-only file of its folder."""

    def __init__(self, folder: JobFolder) -> None:
        self._path = folder.path / STATE / "feeds.jsonl"
        self._by_name: dict[str, dict[str, list[Section]]] = {}
        """By a file's name and then its path, the latest last."""
        for path, entry in folder.label.feeds.items():
            self._remember(_from_format_1(Path(path), entry))
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                # A crash may have cut a line short.
                with suppress(orjson.JSONDecodeError):
                    self._remember(Section(**orjson.loads(line)))
        if not folder.label.feed_time:
            folder.label.feed_time = datetime.now(UTC).isoformat()
        self.time = datetime.fromisoformat(folder.label.feed_time)
        """When the job was first given a feed."""

    def _remember(self, section: Section) -> None:
        namesakes = self._by_name.setdefault(Path(section.path).name, {})
        earlier = namesakes.pop(section.path, [])
        namesakes[section.path] = [section] if section.is_stored else [*earlier, section]

    def _at(self, path: Path | str) -> list[Section]:
        return self._by_name.get(Path(path).name, {}).get(str(path), [])

    def _named(self, name: str) -> Iterator[Section]:
        """The latest first."""
        for sections in reversed(self._by_name.get(name, {}).values()):
            yield from reversed(sections)

    def add(self, section: Section, *, is_stored: bool = True) -> None:
        section = replace(section, is_stored=is_stored)
        with writing_to(self._path), self._path.open("ab") as file:
            file.write(b"\n" + orjson.dumps(section))
            file.flush()
            os.fsync(file)
        self._remember(section)

    def sections(self) -> list[Section]:
        return [section for name in self._by_name for section in self._named(name)]

    def has_written(self, path: Path | str) -> bool:
        return any(section.is_stored for section in self._at(path))

    def find(self, path: Path, file: IO[bytes]) -> tuple[int, int] | None:
        """Where the job's bytes are in a file that is not empty."""
        # Thousands of batches may have one name, so a file that is as it was left comes first.
        size = file.seek(0, os.SEEK_END)
        as_left = [section for section in self._at(path)[-1:] if section.end == size]
        # What an earlier run wrote is the beginning of what a later one did.
        others = (
            self._named(path.name)
            if path.name in self._by_name
            else sorted(self.sections(), key=lambda section: section.start - section.end)
        )
        for section in chain(as_left, others):
            could_be = section.path == str(path) or section.end > section.start
            if could_be and (span := section.find_in(file)):
                return span
        return None


def _from_format_1(path: Path, entry: dict[str, int | str | None]) -> Section:
    """It was written in place, and has no end if the run was killed meanwhile."""
    section = Section(str(path.resolve()), **entry)  # type: ignore[arg-type]
    if entry["end"] is not None:
        return section
    try:
        with path.open("rb") as file:
            return Section.measure(path.resolve(), file, section.start)
    except OSError:
        return Section(section.path, is_stored=False)


def _digest(file: IO[bytes], start: int, end: int) -> str:
    digest = xxh3_64()
    for block in blocks(file, start, end):
        digest.update(block)
    return digest.hexdigest()
