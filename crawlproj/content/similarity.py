"""Compares the texts of two pages, to tell a copy from another page of the same template.

Shared wording alone cannot tell them apart: two products may differ in one price. So the parts
that state a page's facts are compared exactly, and only the prose may differ a little.
"""

import re
from collections import Counter
from functools import cached_property
from string import punctuation
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

_OWN_SHARE, _OWN_WORDS = 0.15, 60
"""The most that a near duplicate may add to its original: a sentence or two, such as a credit."""
_MOST = 2 / 3
_MIX = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier of Fibonacci hashing."""

# A link's address may hold a session, or differ only because it was relative.
_LINK_ADDRESS = re.compile(r"\]\([^()\s]*+\)")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = re.compile(r"[\u3000-\u9fff]")
_PUNCTUATION = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_FIGURE_AND_UNIT = re.compile(r"\d\S*+(?: \S++)?")
_HEADING = re.compile(r"\n#++ (.*)")
_TABLE_ROW_OR_LABEL = re.compile(r"\n(\|.*|[^\t\n]*+\t.*|[^:\n]{1,40}+:.{1,40}+(?!.))")


def _split(text: str) -> list[bytes]:
    """Its words. Splitting bytes is ten times as fast as finding them with a pattern."""
    spaced = text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)
    return spaced.encode().translate(_PUNCTUATION).split()


class PageText:
    """A page's title and its content, which is Markdown or plain text."""

    def __init__(self, title: str, content: str, facts: list[str] | None = None) -> None:
        """`facts` spares the search for them, if the caller has kept them."""
        self._title, self._content = title.casefold(), content
        self.facts = self._find_facts() if facts is None else facts
        """Its figures, headings, table rows and `Label: value` lines."""

    @cached_property
    def _text(self) -> str:
        return "\n" + _LINK_ADDRESS.sub("]", self._content).casefold()

    def _find_facts(self) -> list[str]:
        whole = f" {self._title}{self._text}"
        return [
            # The character before a figure may be its sign or its currency.
            *(whole[found.start() - 1 : found.end()] for found in _FIGURE_AND_UNIT.finditer(whole)),
            *(self._headings or [self._title]),
            *_TABLE_ROW_OR_LABEL.findall(self._text),
        ]

    @cached_property
    def _fact_counts(self) -> Counter[str]:
        return Counter(self.facts)

    @cached_property
    def shingles(self) -> NDArray[np.uint64]:
        """A hash of each distinct run of three words, smallest first. A shorter text is one run."""
        words = self._words + [b""] * (3 - len(self._words))
        ids = np.fromiter(map(crc32, words), np.uint64, len(words))
        runs = np.sort(((ids[:-2] * _MIX + ids[1:-1]) * _MIX + ids[2:]) * _MIX)
        # np.unique takes five times as long.
        return runs[np.concatenate(([True], runs[1:] != runs[:-1]))]

    def _shared_with(self, other: PageText) -> int:
        nearest = other.shingles.take(other.shingles.searchsorted(self.shingles), mode="clip")
        return int(np.count_nonzero(nearest == self.shingles))

    @cached_property
    def _words(self) -> list[bytes]:
        return _split(self._text)

    @cached_property
    def _vocabulary(self) -> set[bytes]:
        return set(self._words)

    @cached_property
    def _headings(self) -> list[str]:
        return _HEADING.findall(self._text)

    @cached_property
    def _title_words(self) -> set[bytes]:
        return set(_split(self._title))

    def repeats(self, original: PageText) -> bool:
        """Whether it has no fact that `original` lacks, and hardly any prose."""
        # Many pages may be compared with one large original, so no step may walk all of that.
        known = original._fact_counts
        if any(count > known[fact] for fact, count in self._fact_counts.items()) or not self._words:
            return False
        shared = self._shared_with(original)
        return (
            len(self.shingles) - shared <= min(_OWN_SHARE * len(self.shingles), _OWN_WORDS)
            # A post is no copy of a front page that shows it among others.
            and shared >= _MOST * len(original.shingles)
            # A word of the title that only this text has is what the page is about.
            and not self._title_words.intersection(self._words) - original._vocabulary
        )

    def is_version_of(self, original: PageText) -> bool:
        """A weaker test than `repeats`: it has the same name, and most of its text is there."""
        if not self._has_name_of(original):
            return False
        return self._shared_with(original) >= _MOST * len(self.shingles)

    def _has_name_of(self, other: PageText) -> bool:
        if self._headings and self._headings[:1] == other._headings[:1]:
            return True
        # One title may add the site's name, or "Print".
        shorter, longer = sorted((self._title_words, other._title_words), key=len)
        return shorter <= longer and 2 * len(shorter) >= len(longer)
