"""Tells a difference that our own text extraction has made from one that the site has made.

The extractor guesses which blocks are content. It may guess otherwise after an upgrade, or when
something elsewhere on the page has changed. The earlier page is not stored, so the evidence is the
words that each copy left aside, and the size of each body.
"""

from functools import cached_property

from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from crawlproj.changes.aside import Bag, bag_of, unpack_aside
from crawlproj.changes.words import words
from crawlproj.store.reader import StoredVisit

_MOST_PAIRING_WORK = 4_000_000_000
"""The product of the lengths of two texts."""
_SIMILAR = 60
"""Percent. A line that is this much like another is an edit of it."""
_MOST, _SOME = 0.8, 0.3
"""Shares of a line's words. Noise elsewhere on the page blurs each count."""
_LEAST_GROWTH = 3
"""Bytes. A body grows by fewer when a counter or a timing in it gains a digit."""
_SENTENCE = 40
"""Letters."""


def _share(line: str, bag: Bag) -> float:
    """How much of a line is in the bag. An image or a rule, with no words, is wholly there."""
    wanted = bag_of(line.split())
    return (wanted & bag).total() / wanted.total() if wanted else 1.0


class _Page:
    """The words of one copy of a page."""

    def __init__(self, copy: StoredVisit) -> None:
        self._text, self.packed = copy.record["content"], copy.notes.get("aside")

    @cached_property
    def aside(self) -> Bag:
        return unpack_aside(self.packed or "")

    @cached_property
    def content(self) -> Bag:
        return bag_of(words(self._text))

    @cached_property
    def whole(self) -> Bag:
        return self.aside + self.content


class Evidence:
    """Judges the differences between the texts of two copies of a page."""

    def __init__(self, old: StoredVisit, new: StoredVisit) -> None:
        self._old, self._new = _Page(old), _Page(new)
        self._growth = (new.record["size"] or 0) - (old.record["size"] or 0)
        self.is_upgrade = old.notes.get("extractor") != new.notes.get("extractor")

    def sites_lines(self, old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
        """Of lines that stand in each other's place, those that the site may have changed."""
        if not (self.is_upgrade or self._may_have_guessed_otherwise):
            return old, new
        was, now = ([" ".join(words(line)) for line in side] for side in (old, new))
        if sum(map(len, was)) * sum(map(len, now)) > _MOST_PAIRING_WORK:
            return old, new
        return (
            [line for line, plain in zip(old, was, strict=True) if self._went(plain, now)],
            [line for line, plain in zip(new, now, strict=True) if self._came(plain, was)],
        )

    @cached_property
    def _may_have_guessed_otherwise(self) -> bool:
        old, new = self._old, self._new
        if None in (old.packed, new.packed) or old.packed == new.packed:
            return False
        # With the same words, it is their order or an image that has changed.
        return old.content != new.content

    def _went(self, line: str, others: list[str]) -> bool:
        if not self.is_upgrade:
            moved = _share(line, self._new.aside) >= _MOST and not _has_some(line, self._lost)
            return not moved or _is_edited(line, others)
        if line in others:
            return False
        if _is_edited(line, others):
            return True
        is_there = _share(line, self._new.whole) >= _MOST
        return not is_there and (bool(others) or self._fits(line, -self._growth))

    def _came(self, line: str, others: list[str]) -> bool:
        if not self.is_upgrade:
            moved = _share(line, self._old.aside) >= _MOST and not _has_some(line, self._gained)
            return not moved or _is_edited(line, others)
        if line in others or not line:
            return False
        return _is_edited(line, others) or self._fits(line, self._growth) or self._replaces(others)

    def _replaces(self, others: list[str]) -> bool:
        return any(_share(line, self._new.whole) < _MOST for line in others)

    @cached_property
    def _lost(self) -> Bag:
        return self._old.whole - self._new.whole

    @cached_property
    def _gained(self) -> Bag:
        return self._new.whole - self._old.whole

    @cached_property
    def _unexplained_words(self) -> int:
        old, new = self._old.content, self._new.content
        return (old - new).total() + (new - old).total()

    def _fits(self, line: str, growth: int) -> bool:
        """Where the extractors plainly differ, some short line would fit any noise in the size."""
        if len(line) < _SENTENCE and 3 * self._unexplained_words > growth:
            return False
        return growth >= max(len(line), _LEAST_GROWTH)

    def is_sites_edit(self, old: str, new: str) -> bool:
        """Extractors differ in what they leave out, but none puts other letters in a word's place.

        So a replacement is the site's, and words that came or went are if the body did likewise.
        """
        if not self.is_upgrade:
            return True
        was, now = ("".join(words(text)) for text in (old, new))
        if was == now:
            return False
        if (was.isdigit() and now.isdigit()) or not _is_subsequence(was, now):
            return True
        gained = len(now) - len(was)
        return (self._growth if gained > 0 else -self._growth) >= max(abs(gained), _LEAST_GROWTH)


def _is_subsequence(one: str, other: str) -> bool:
    """Whether the shorter can be had by leaving letters out of the longer."""
    if len(one) * len(other) > _MOST_PAIRING_WORK:
        return False
    return LCSseq.similarity(one, other) == min(len(one), len(other))


def _has_some(line: str, bag: Bag) -> bool:
    return bool(line) and _share(line, bag) >= _SOME


def _is_edited(line: str, others: list[str]) -> bool:
    return process.extractOne(line, others, scorer=fuzz.ratio, score_cutoff=_SIMILAR) is not None
