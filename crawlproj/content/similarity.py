"""Compares the texts of two pages, to tell a copy from another page of the same template.

Shared wording alone cannot tell them apart: two products may differ in one price. So the parts
that state a page's facts are compared exactly, and only the prose may differ a little.
"""

import re
from collections import Counter
from functools import cached_property

from xxhash import xxh3_64_intdigest

_OWN_SHARE, _OWN_WORDS = 0.15, 60
"""The most that a near duplicate may add to its original: a sentence or two, such as a credit."""
_MOST = 2 / 3

# A link's address may hold a session, or differ only because it was relative.
_LINK_ADDRESS = re.compile(r"\]\([^()\s]*+\)")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_FIGURE_AND_UNIT = re.compile(r"\S?\d\S*+(?: \S++)?")
_HEADING = re.compile(r"^#++ (.*)", re.MULTILINE)
_TABLE_ROW_OR_LABEL = re.compile(r"^(?:\|.*|[^\t\n]*+\t.*|[^:\n]{1,40}+:.{1,40})$", re.MULTILINE)


class PageText:
    """A page's title and its content, which is Markdown or plain text."""

    def __init__(self, title: str, content: str) -> None:
        self._title = title.casefold()
        self._text = _LINK_ADDRESS.sub("]", content).casefold()

    @cached_property
    def facts(self) -> list[str]:
        """Its figures, headings, table rows and `Label: value` lines."""
        return [
            *_FIGURE_AND_UNIT.findall(f"{self._title}\n{self._text}"),
            *(self._headings or [self._title]),
            *_TABLE_ROW_OR_LABEL.findall(self._text),
        ]

    @cached_property
    def shingles(self) -> set[int]:
        """A hash of each run of three words. Unlike a string's, it is the same in every process."""
        ids = [xxh3_64_intdigest(word.encode()) for word in self._words]
        return set(map(hash, zip(ids, ids[1:], ids[2:], strict=False))) or {hash(tuple(ids))}

    @cached_property
    def _words(self) -> list[str]:
        return _WORD.findall(self._text)

    @cached_property
    def _headings(self) -> list[str]:
        return _HEADING.findall(self._text)

    @cached_property
    def _title_words(self) -> set[str]:
        return set(_WORD.findall(self._title))

    def repeats(self, original: PageText) -> bool:
        """Whether it has no fact that `original` lacks, and hardly any prose."""
        shared = len(self.shingles & original.shingles)
        return (
            bool(self._words)
            and len(self.shingles) - shared <= min(_OWN_SHARE * len(self.shingles), _OWN_WORDS)
            # A post is no copy of a front page that shows it among others.
            and shared >= _MOST * len(original.shingles)
            and Counter(self.facts) <= Counter(original.facts)
            # A word of the title that only this text has is what the page is about.
            and not self._title_words.intersection(self._words).difference(original._words)
        )

    def is_version_of(self, original: PageText) -> bool:
        """A weaker test than `repeats`: it has the same name, and most of its text is there."""
        shared = len(self.shingles & original.shingles)
        return shared >= _MOST * len(self.shingles) and self._has_name_of(original)

    def _has_name_of(self, other: PageText) -> bool:
        if self._headings and self._headings[:1] == other._headings[:1]:
            return True
        # One title may add the site's name, or "Print".
        shorter, longer = sorted((self._title_words, other._title_words), key=len)
        return shorter <= longer and 2 * len(shorter) >= len(longer)
