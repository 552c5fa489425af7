"""A folder with a file for each page, and an index of them.

A file is replaced only if the index says that it holds the same URL. No link in the folder is
followed, so nothing is written outside it.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

import orjson
from xxhash import xxh3_64_hexdigest

from crawlproj.errors import InputError
from crawlproj.exports.filenames import digest, folded, place_of
from crawlproj.reports.destination import refuse_job_parts, replacing
from crawlproj.reports.jobs import Record
from crawlproj.store.files import writing_to

INDEX = "index.jsonl"
PAGE_KEYS = ("url", "depth", "file", "title", "duplicate_of")

type Entries = dict[str | tuple[int, str], bytes]
"""The lines of the index. That of a file is found by its folded name."""


@contextmanager
def page_folder(root: Path, suffix: str, keys: tuple[str, ...] = PAGE_KEYS) -> Iterator[PageFolder]:
    """`keys` are those of each line of the index."""
    index = root / INDEX
    with writing_to(root):
        entries = earlier_entries(root, keys)
        root.mkdir(parents=True, exist_ok=True)
        _write_index(index, entries)
        with index.open("ab", buffering=0) as journal:
            yield PageFolder(root, suffix, keys, entries, journal)
        _write_index(index, entries)


class PageFolder:
    """Gives each page a file name of its own, writes the file, and keeps the index."""

    def __init__(
        self, root: Path, suffix: str, keys: tuple[str, ...], entries: Entries, journal: IO[bytes]
    ) -> None:
        self._root, self._suffix, self._keys = root, suffix, keys
        self._entries, self._journal = entries, journal
        # A Path costs more to build than a small file does to write.
        self._prefix = f"{root}/"
        self._folders: dict[tuple[str, ...], str] = {(): ""}
        self._written: set[str] = set()
        self._tries: Counter[str] = Counter()

    def add(self, record: Record, data: bytes) -> str:
        """Returns the file's path within the folder."""
        name = self.reserve(record, *place_of(record["url"]), self._suffix)
        self.write(name, data)
        return name

    def reserve(self, record: Record, folders: tuple[str, ...], stem: str, suffix: str) -> str:
        """Returns the path that the record's file will have, once `write` is called with it."""
        name = self._free_name(self._folder(folders) + stem, suffix, record["url"])
        key = folded(name)
        earlier = orjson.loads(self._entries.get(key, b"{}"))
        self._entries[key] = self._line(record | {"hash": earlier.get("hash")}, name)
        self._written.add(key)
        return name

    def write(self, name: str, data: bytes) -> bool:
        """False if the index has a `hash`, and that shows that the user has changed the file."""
        key, path = folded(name), self._prefix + name
        entry = orjson.loads(self._entries[key])
        old = Path(path).read_bytes() if entry.get("hash") and Path(path).is_file() else None
        if old is not None and xxh3_64_hexdigest(old) != entry["hash"]:
            return False
        if old != data:
            # The index comes first, so that an export after an interrupted one knows its files.
            self._journal.write(self._line(entry | {"hash": None}, name))
            _replace_file(path, data)
            if "hash" in entry:
                self._entries[key] = self._line(entry | {"hash": xxh3_64_hexdigest(data)}, name)
        return True

    def earlier_files(self) -> dict[str, str]:
        """The files of earlier exports that are still there, by their URLs."""
        entries = map(orjson.loads, self._entries.values())
        return {e["url"]: e["file"] for e in entries if (self._root / e["file"]).is_file()}

    def mention(self, record: Record) -> None:
        """Lists a page that gets no file."""
        self._entries[len(self._entries), record["url"]] = self._line(record, None)

    def remove_earlier(self, is_stale: Callable[[str], bool]) -> tuple[int, int]:
        """Deletes an earlier export's files by their URLs. Returns how many went and stayed."""
        removed = kept = 0
        root = Path(os.path.realpath(self._root))
        for key, line in list(self._entries.items()):
            entry = orjson.loads(line)
            if key in self._written or entry["file"] is None:
                continue
            path = root / entry["file"]
            # The index is only a file, and may have been edited.
            is_own = path.is_relative_to(root) and os.path.realpath(path) == str(path)
            if is_own and path.is_file():
                if not is_stale(entry["url"]):
                    kept += 1
                    continue
                path.unlink()
                removed += 1
            del self._entries[key]
        return removed, kept

    def _line(self, record: Record, name: str | None) -> bytes:
        entry = {key: record.get(key) for key in self._keys} | {"file": name}
        # orjson's result holds on to a buffer many times its size.
        return orjson.dumps(entry) + b"\n"

    def _folder(self, names: tuple[str, ...]) -> str:
        """Makes it, under another name where a file or a link is in the way."""
        if names not in self._folders:
            wanted = self._folder(names[:-1]) + names[-1]
            for number in count(1):
                name = wanted if number == 1 else f"{wanted}-{number}"
                path = self._root / name
                is_taken = path.is_symlink() or folded(name) in self._written
                if not is_taken and (path.is_dir() or not path.exists()):
                    break
            path.mkdir(exist_ok=True)
            self._folders[names] = f"{name}/"
        return self._folders[names]

    def _free_name(self, stem: str, suffix: str, url: str) -> str:
        name = stem + suffix
        while not self._is_free(name, url):
            self._tries[url] += 1
            number = f"-{self._tries[url]}" if self._tries[url] > 1 else ""
            name = f"{stem}-{digest(url)}{number}{suffix}"
        return name

    def _is_free(self, name: str, url: str) -> bool:
        key, path = folded(name), self._prefix + name
        if key in self._written:
            return False
        if key not in self._entries:
            return not os.path.lexists(path)
        entry = orjson.loads(self._entries[key])
        return (entry["url"], entry["file"]) == (url, name) and not Path(path).is_dir()


def _replace_file(path: str, data: bytes) -> None:
    """Always makes a new file, since what has the name now may be a link."""
    try:
        with open(path, "xb") as file:  # noqa: PTH123
            file.write(data)
    except FileExistsError:
        Path(path).unlink()
        _replace_file(path, data)


def earlier_entries(root: Path, keys: tuple[str, ...]) -> Entries:
    """The files that an earlier export left here. Refuses a place where none may be written."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Give the name of a folder.")
    refuse_job_parts(Path(os.path.realpath(root)))
    index = root / INDEX
    entries: Entries = {}
    if not os.path.lexists(index):
        return entries
    foreign = InputError(
        f"{index} is not the index of an export of this kind. Choose another folder."
    )
    if index.is_symlink() or not index.is_file():
        raise foreign
    with index.open("rb") as file:
        for line in file:
            if not line.endswith(b"\n") and entries:
                break  # A full disk tore it.
            try:
                entry = orjson.loads(line)
                if entry.keys() != set(keys):
                    raise foreign
                if entry["file"] is not None:
                    entries[folded(entry["file"])] = line.rstrip() + b"\n"
            except ValueError, TypeError, AttributeError:
                raise foreign from None
    return entries


def _write_index(index: Path, entries: Entries) -> None:
    with replacing(str(index), None, force=True) as file:
        file.writelines(entries.values())
