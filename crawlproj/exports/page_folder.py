"""A folder with a file for each page, and an index of them.

A file is replaced only if the index says that it holds the same URL. No link in the folder is
followed, so nothing is written outside it.
"""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

import orjson

from crawlproj.errors import InputError
from crawlproj.exports.filenames import digest, folded, place_of
from crawlproj.reports.destination import refuse_job_parts, replacing
from crawlproj.reports.jobs import Record
from crawlproj.store.files import writing_to

INDEX = "index.jsonl"


@contextmanager
def page_folder(root: Path, suffix: str) -> Iterator[PageFolder]:
    index = root / INDEX
    with writing_to(root):
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file. Give the name of a folder.")
        refuse_job_parts(Path(os.path.realpath(root)))
        entries = _read_index(index)
        root.mkdir(parents=True, exist_ok=True)
        _write_index(index, entries)
        with index.open("ab", buffering=0) as journal:
            yield PageFolder(root, suffix, entries, journal)
        _write_index(index, entries)


class PageFolder:
    def __init__(
        self, root: Path, suffix: str, entries: dict[str, bytes], journal: IO[bytes]
    ) -> None:
        self._root, self._suffix, self._entries, self._journal = root, suffix, entries, journal
        self._folders: dict[tuple[str, ...], str] = {(): ""}
        self._written: set[str] = set()
        self._tries: Counter[str] = Counter()

    def add(self, record: Record, data: bytes) -> None:
        url = record["url"]
        folders, stem = place_of(url)
        name = self._free_name(self._folder(folders) + stem, url)
        entry = {
            "url": url,
            "depth": record["depth"],
            "file": name,
            **{key: record.get(key) for key in ("title", "duplicate_of")},
        }
        self._entries[folded(name)] = orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
        self._written.add(folded(name))
        # The index comes first, so that an export after an interrupted one knows its own files.
        self._journal.write(self._entries[folded(name)])
        path = self._root / name
        path.unlink(missing_ok=True)
        with path.open("xb") as file:
            file.write(data)

    def _folder(self, names: tuple[str, ...]) -> str:
        """Makes it, under another name where a file or a link is in the way."""
        if names not in self._folders:
            wanted = self._folder(names[:-1]) + names[-1]
            for number in count(1):
                name = wanted if number == 1 else f"{wanted}-{number}"
                path = self._root / name
                if not path.is_symlink() and (path.is_dir() or not path.exists()):
                    break
            path.mkdir(exist_ok=True)
            self._folders[names] = f"{name}/"
        return self._folders[names]

    def _free_name(self, stem: str, url: str) -> str:
        name = stem + self._suffix
        while not self._is_free(name, url):
            self._tries[url] += 1
            number = f"-{self._tries[url]}" if self._tries[url] > 1 else ""
            name = f"{stem}-{digest(url)}{number}{self._suffix}"
        return name

    def _is_free(self, name: str, url: str) -> bool:
        key, path = folded(name), self._root / name
        if key in self._written:
            return False
        if key not in self._entries:
            return not os.path.lexists(path)
        entry = orjson.loads(self._entries[key])
        return (entry["url"], entry["file"]) == (url, name) and not path.is_dir()


def _read_index(index: Path) -> dict[str, bytes]:
    """Each file's line, by its folded name."""
    entries: dict[str, bytes] = {}
    if not os.path.lexists(index):
        return entries
    foreign = InputError(f"{index} is not the index of an export. Choose another folder.")
    if index.is_symlink() or not index.is_file():
        raise foreign
    with index.open("rb") as file:
        for line in file:
            if not line.endswith(b"\n") and entries:
                break  # A full disk tore it.
            try:
                entry = orjson.loads(line)
                if entry.keys() != {"url", "depth", "file", "title", "duplicate_of"}:
                    raise foreign
                entries[folded(entry["file"])] = line.rstrip() + b"\n"
            except ValueError, TypeError, AttributeError:
                raise foreign from None
    return entries


def _write_index(index: Path, entries: dict[str, bytes]) -> None:
    with replacing(str(index), None, force=True) as file:
        file.writelines(entries.values())
