"""Lists the pages that differ between two jobs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crawlproj.changes.compare import TEXT, Change, Comparer, Edit, is_answer
from crawlproj.changes.copies import Copies, Fate
from crawlproj.changes.noise import stable_address, without_tokens
from crawlproj.store.folder import FINISHED
from crawlproj.store.reader import StoredVisit
from crawlproj.store.results import results, skipped_fingerprints

_EXCERPT = 300


@dataclass(slots=True)
class PageChange:
    """A page that is new, gone or changed."""

    change: str
    url: str
    title: str | None
    fetched_at: str | None
    edits: list[Edit] = field(default_factory=list)


class Comparison:
    """Iterate over it once. It then also knows how many pages were the same, or not checked."""

    def __init__(self, old: Copies, new: Copies, ignore: str | None) -> None:
        self._old, self._new = old, new
        extraction = new.reader.job.extraction
        self._comparer = Comparer(old.reader.job.extraction, extraction, ignore)
        self._wanted = re.compile(extraction.get("match", ""))
        self.same = self.unchecked = 0

    def __iter__(self) -> Iterator[PageChange]:
        missing = {
            page.fingerprint
            for page in self._old.pages()
            if page.status < 300 and not page.is_fleeting
        }
        for page, copy in self._new.all():
            missing.discard(page.fingerprint)
            if not self._wanted.search(page.url):
                continue
            old = self._old.get(page.fingerprint) or self._under_another_address(copy)
            change, edits = self._comparer.compare(old, copy)
            if change is Change.SAME and (
                page.fate is not Fate.ANSWERED or "carried" in copy.notes
            ):
                self.unchecked += page.status < 300
            elif change is Change.SAME:
                self.same += 1
            elif change and not (change is Change.NEW and page.is_fleeting):
                yield _described(change, old, copy, edits)
        yield from self._unlinked(missing)

    def _under_another_address(self, new: StoredVisit) -> StoredVisit | None:
        """A style sheet with a new `?v=`, or a page with a new session's id, is not a new page."""
        url = new.record["url"]
        if not (found := self._addresses.get(_shape(url))) or not (old := self._old.get(found)):
            return None
        if stable_address(old.record.get("url", "")) == stable_address(url):
            return old
        return old if self._comparer.compare(old, new)[0] is Change.SAME else None

    @cached_property
    def _addresses(self) -> dict[str, bytes]:
        return {_shape(page.url): page.fingerprint for page in self._old.pages()}

    def _unlinked(self, missing: set[bytes]) -> Iterator[PageChange]:
        """Old pages that a crawl without `since` did not come to are gone, if it was whole."""
        if not missing:
            return
        reader = self._new.reader
        is_whole = reader.folder.label.ending == FINISHED and all(
            is_answer(result.status, result.error) for result in results(reader.db, reader.job)
        )
        skipped = set(skipped_fingerprints(reader.db))
        addresses = {stable_address(page.url) for page in self._new.pages()}
        for page in self._old.pages():
            if page.fingerprint not in missing or not self._wanted.search(page.url):
                continue
            if not is_whole or page.fingerprint in skipped:
                self.unchecked += 1
            elif stable_address(page.url) not in addresses:
                old = self._old.get(page.fingerprint)
                edits = [Edit("linked", "yes", "no")]
                yield PageChange(Change.GONE, page.url, _title(old), None, edits)


def _shape(url: str) -> str:
    return without_tokens(stable_address(url))


def _described(
    change: Change, old: StoredVisit | None, new: StoredVisit, edits: list[Edit]
) -> PageChange:
    """A page that is new or gone is shown by the start of its text."""
    now, named = new.record, old if old and change is Change.GONE else new
    content = named.record.get("content")
    if change is Change.NEW and now["location"]:
        edits = [Edit("location", "", now["location"])]
    elif content and change is not Change.CHANGED:
        text = " ".join(content[:_EXCERPT].split()) + ("..." if len(content) > _EXCERPT else "")
        edits = [*edits, Edit(TEXT, "", text) if change is Change.NEW else Edit(TEXT, text, "")]
    return PageChange(change, now["url"], _title(named), now["fetched_at"], edits)


def _title(copy: StoredVisit | None) -> str | None:
    title = copy.record.get("title") if copy else None
    return None if title is None else str(title)
