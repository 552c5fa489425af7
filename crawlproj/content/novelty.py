"""How much a page adds to what its host has already shown.

Pages are compared line by line: a line is an image, or the text from one block element or link to
the next. Its words and its figures count apart, less dates, ids and what only echoes a URL.
"""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote_plus
from zlib import crc32

import pcre2

from crawlproj.frontier.traps import A_LITTLE, PLENTY
from crawlproj.urls import path_of

_FEW_LINES, _SENTENCE, _LARGEST_JUDGED = 10, 8, 1_000_000
# What is hidden (group 1), or the start of a line. PCRE2 is faster at this than `re`.
_BREAKS = pcre2.compile(
    rb"<(?:(!--.*?(?:-->|\z)|(script|style|select)\b(?:[^<]++|<(?!/\2))*+(?:</\2)?)"
    rb"|(?=/?(?:p|div|li|tr|h[1-6]|br|d[dtl]|[ou]l|table|title|pre|nav|main|section|article|header"
    rb"|footer|aside|body|form|label|caption|blockquote|figure|img|source|video|audio)\b|a\s))",
    pcre2.DOTALL,
)
_TAG_NAME = re.compile(rb"/?\w*")
_MARKUP = re.compile(r"^[^<>]*>|<[^<>]*>|&#?\w{1,8};")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_YEAR = r"(?:1[89]|2[01])\d\d(?![.,]?\d)"
# The words around a day and year are taken for a weekday and month, so any language will do.
_DATE_OR_ID = pcre2.compile(
    rf"(?<![\d.,]){_YEAR}(?:[-/.年년] ?\d\d?(?:[-/.月월] ?\d\d?)?)"
    rf"|\b(?:\p{{L}}++\W\W?){{0,2}}(?:\d\d?\D{{1,14}}){{0,2}}(?<![\d,]){_YEAR}"
    r"|\b(?=[a-z]*+\d++[a-z]++\d)[a-z\d]{8,}|\b(?=\d*+[a-f])[\da-f]{8,}\b"
)

type Part = tuple[str, int]
"""The place of a line's words or figures in the markup, and their checksum."""


def url_tokens(urls: Iterable[str]) -> set[str]:
    text = unquote_plus(" ".join(path_of(url)[:2000] for url in urls)).lower()
    return {token.lstrip("0") for token in _TOKEN.findall(text)}


class Lines:
    """A page's markup, cut into lines. `noise` counts the places that change by themselves."""

    def __init__(self, html: str, noise: dict[str, int]) -> None:
        # Bytes are put in lower case ten times as fast as text with one accent in it.
        source = html[:_LARGEST_JUDGED].encode(errors="replace").lower()
        self.markup: list[bytes] = _BREAKS.sub(b"${1:+ :\0}", source).split(b"\0")
        self.noise = noise

    def read(self, number: int) -> tuple[str, list[str], list[str]]:
        """A line's place, words and figures. The place is its tag and the one before."""
        line = self.markup[number].decode().lower()
        if not line.startswith(("img", "source", "video", "audio")):
            line = " ".join(_MARKUP.sub(" ", line).split())[:2000]
            line = line and _DATE_OR_ID.sub(" ", line)
        tokens = _TOKEN.findall(line[:2000])
        tags = (_TAG_NAME.findall(self.markup[n][:12])[0] for n in (number - 1, number))
        words = [token for token in tokens if not token.isdigit()]
        return b" ".join(tags).decode(), words, [token for token in tokens if token.isdigit()]

    def all_figures(self) -> list[str]:
        """Less those just after a link, such as prices, which change with the choice of links."""
        lines = [self.read(number) for number in range(len(self.markup))]
        linked = {n + k for n, line in enumerate(lines) if line[0][-2:] == " a" for k in range(3)}
        kept = (line for number, line in enumerate(lines) if number not in linked)
        return [figure for at, _, row in kept if f"{at} #" not in self.noise for figure in row]

    def changed(self, before: Iterable[Part]) -> dict[str, int]:
        """The places where another answer for the same URL had something else."""
        now = {_part("page", self.all_figures())}
        for place, words, figures in map(self.read, range(len(self.markup))):
            now |= {_part(place, words), _part(f"{place} #", figures)}
        return Counter(place for place, checksum in before if (place, checksum) not in now)


def _part(place: str, tokens: list[str]) -> Part:
    return place, crc32(" ".join(tokens).encode(errors="replace"))


class Novelty:
    """Remembers what the hosts have shown lately, in bounded memory."""

    def __init__(self, capacity: int = 100_000) -> None:
        self._capacity, self._size = capacity, 0
        self._recent: dict[str, set[int]] = {}
        self._older: dict[str, set[int]] = {}

    def unseen(self, kind: str, texts: Iterable[str | bytes]) -> set[int]:
        """Their hashes. From now on they count as seen."""
        if self._size > self._capacity:
            self._older, self._recent, self._size = self._recent, {}, 0
        recent = self._recent.setdefault(kind, set())
        added = set(map(hash, texts)) - recent
        # A new set takes the memory of a few members.
        self._size += len(added) + (0 if recent else 4)
        recent |= added
        return added - self._older[kind] if kind in self._older else added

    def news(
        self, host: str, lines: Lines, echoes: set[str], *, is_filtered: bool = False
    ) -> tuple[int, list[Part]]:
        """What the page is worth, and its new parts if they are few enough to be noise."""

        def is_new(*rows: list[str]) -> bool:
            kept = [[token for token in row if token.lstrip("0") not in echoes] for row in rows]
            return bool(kept[0] and self.unseen(host, [repr(kept)]))

        unseen, noise = self.unseen(f"{host} markup", lines.markup), Counter(lines.noise)
        parts, new_words = list[Part](), 0
        for number in (n for n, line in enumerate(lines.markup) if hash(line) in unseen):
            place, words, figures = lines.read(number)
            noise[place] -= (has_words := is_new(words))
            if has_words and noise[place] < 0:
                fresh = self.unseen(f"{host} word", set(words) - echoes)
                is_sentence = len(set(words) - echoes) >= _SENTENCE and not is_filtered
                new_words += _SENTENCE if is_sentence else len(fresh)
                parts += [_part(place, words)] if fresh or not is_filtered else []
            # Each choice of filters has a caption and counts of its own, which are no news.
            is_count = is_filtered and place.endswith(" a")
            if not is_count and is_new(figures, [] if is_filtered else words):
                noise[f"{place} #"] -= 1
                parts += [_part(f"{place} #", figures)] if noise[f"{place} #"] < 0 else []
            if len(parts) > _FEW_LINES:
                return PLENTY, []
        # Small figures soon repeat one by one, but seldom all together.
        if not (parts or is_filtered or "page" in noise) and is_new(figures := lines.all_figures()):
            parts = [_part("page", figures)]
        return min(PLENTY, A_LITTLE * bool(parts) + 10 * max(0, new_words - 1)), parts
