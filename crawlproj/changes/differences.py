"""Arranges changed pages for a reader: an edit that several pages share stands once.

The pages wait in a file, a line of JSON each, so that a site that has changed throughout does not
have to fit into memory.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import orjson

from crawlproj.changes.compare import Change, Edit
from crawlproj.changes.pages import PageChange

URLS_SHOWN = 10
"""Of the pages that share an edit. JSON has them all."""
KINDS = (Change.CHANGED, Change.NEW, Change.GONE)


def write_changes(changes: Iterable[PageChange], file: IO[bytes]) -> None:
    file.writelines(orjson.dumps(page, option=orjson.OPT_APPEND_NEWLINE) for page in changes)
    file.flush()


@dataclass(slots=True)
class SharedEdit:
    """The same words, edited in the same way on several pages, as by a change of a template."""

    edit: Edit
    urls: list[str] = field(default_factory=list)


class Differences:
    """Reads what `write_changes` wrote. The files must stay open."""

    def __init__(self, files: Sequence[IO[bytes]]) -> None:
        self._files = files
        self.counts = Counter[str]()
        pages = Counter[int]()
        for page in self._pages():
            self.counts[page["change"]] += 1
            if page["change"] == Change.CHANGED:
                pages.update(set(map(_identity, page["edits"])))
        self._shared = {identity for identity, count in pages.items() if count > 1}

    def __bool__(self) -> bool:
        return bool(self.counts)

    def summary(self) -> str:
        counts = [f"{self.counts[kind]:,} {kind}" for kind in KINDS if self.counts[kind]]
        return ", ".join(counts) or "no change"

    def _pages(self, kind: str = "") -> Iterator[dict[str, Any]]:
        opening = f'{{"change":"{kind}'.encode()
        for file in self._files:
            file.seek(0)
            yield from (orjson.loads(line) for line in file if line.startswith(opening))

    def pages(self, kind: str) -> Iterator[PageChange]:
        """A changed page comes without its shared edits, and so may have none."""
        shared = self._shared if kind == Change.CHANGED else ()
        for page in self._pages(kind):
            page["edits"] = [Edit(**e) for e in page["edits"] if _identity(e) not in shared]
            yield PageChange(**page)

    def shared(self) -> list[SharedEdit]:
        """The most widespread first. Each keeps only the context that all its pages have."""
        groups: dict[int, SharedEdit] = {}
        for page in self._pages(Change.CHANGED) if self._shared else ():
            for edit in page["edits"]:
                if (identity := _identity(edit)) not in self._shared:
                    continue
                if identity not in groups:
                    groups[identity] = SharedEdit(Edit(**edit))
                group = groups[identity]
                _narrow(group.edit, edit["before"], edit["after"])
                if group.urls[-1:] != [page["url"]]:
                    group.urls.append(page["url"])
        return sorted(groups.values(), key=lambda group: -len(group.urls))


def _identity(edit: dict[str, str]) -> int:
    return hash((edit["part"], edit["old"], edit["new"]))


def _narrow(edit: Edit, before: str, after: str) -> None:
    while edit.before and not f" {before}".endswith(f" {edit.before}"):
        edit.before = edit.before.partition(" ")[2]
    while edit.after and not f"{after} ".startswith(f"{edit.after} "):
        edit.after = edit.after.rpartition(" ")[0]
