"""How much a page adds to what its host has already shown.

Pages are compared line by line, a line being the text from one block element or link to the
next. What a trap varies without saying anything is masked first: dates, ids and echoes of URLs.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from urllib.parse import unquote_plus

import pcre2

from crawlproj.frontier.traps import filter_links

ENOUGH = 3.0
"""A page that scores less is barren."""
PLENTY = 100.0
A_LITTLE = 2.0
"""The score of a barren page that still pays for itself, and for one that does not."""
COUNTS_ON = 0.95
"""The score of a page whose only news is its own number. Such series are long, but some end."""

_LARGEST_JUDGED = 1_000_000
_LONGEST_LINE = 2000
_MOST_LINES = 2000
_MOST_LINKS = 500
_PROSE_WORDS = 8
_FILTER_CAPTIONS = 4
"""Lines in which a filtered list may speak of itself: title, heading, count, price range."""

# What is hidden (group 1), or the start of a line. PCRE2 is faster at this than `re`.
_BREAKS = pcre2.compile(
    r"<(?:(!--.*?(?:-->|\z)|(script|style|select)\b.*?(?:</\2|\z))|(?=a\s)"
    r"|/?(?:p|div|li|tr|h[1-6]|br|d[dtl]|[ou]l|table|title|pre|nav|main|section|article"
    r"|header|footer|aside|body|form|label|caption|blockquote|figure)\b[^<>]*+>)",
    pcre2.DOTALL | pcre2.ASCII,
)
_LINK_REST = re.compile(r"a\s[^<>]*>")
_IMAGE = re.compile(r"""<img\s[^<>]*?src=["']?([^\s"'<>?;]+)""")
_TAG = re.compile(r"<[^<>]*>|&#?\w{1,8};")
_ADDRESS = re.compile(r"^\W?/[^\d]|://|/[a-z].*/|[a-z]/.*/|[?&;]\w+=")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_DIGIT = re.compile(r"\d")
_MACHINERY = re.compile(
    r"\b(?:\d\d?:\d\d:\d\d(?:\.\d+)?|1\d{9}(?:\d{3})?\b|[\da-f]{8}-[\da-f-]{27}"
    r"|(?=[a-z]+\d+[a-z]|\d+[a-z]+\d)[a-z\d]{6,}|(?=\d*[a-f])[\da-f]{8,}\b"
    r"|(?:generated|rendered|executed|loaded|served) in\b.{,40}"
    r"|(?:request|trace|ray|session) id\b.{,40})"
)
_YEAR = r"(?:19|2[012])\d\d(?!\d)"
_HAS_YEAR = re.compile(rf"(?<!\d){_YEAR}")
_WORD = r"[^\W\d_]{2,12}\.?,?"
# The words around a day and year are taken for a weekday and month, so any language will do.
_DATE = re.compile(
    rf"(?<![\d.,]){_YEAR}(?:[-/.年년] ?\d\d?(?:[-/.月월] ?\d\d?)?(?:t[\d:.]+)?(?!\d)|(?![.,]\d))"
    rf"|\b(?:\d\d?[-/.]){{1,2}}{_YEAR}"
    rf"|\b(?:{_WORD} )?(?:\d\d?(?:\.|[a-z]{{2}})? (?:de |of )?{_WORD}|{_WORD} \d\d?[a-z]{{,2}},?)"
    rf" (?:de )?{_YEAR}|\b{_WORD} {_YEAR}"
)
_CALENDAR_WORDS = frozenset(
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec week "
    "monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat "
    "januar februar märz mai juni juli oktober dezember kw "
    "montag dienstag mittwoch donnerstag freitag samstag sonntag "
    "janvier février mars avril juin juillet août septembre octobre novembre décembre "
    "lundi mardi mercredi jeudi vendredi samedi dimanche semaine "
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre "
    "lunes martes miércoles jueves viernes sábado domingo semana".split()
)
_NOTHING_HERE = re.compile(
    r"not (?:be )?found|n[o']t exist|nothing (?:found|here)|redirecting"
    r"|\bno (?:more )?(?:results|events|posts|items|products|entries)"
)


class Novelty:
    """Remembers what the hosts have shown lately, in bounded memory."""

    def __init__(self, capacity: int = 100_000) -> None:
        self._capacity = capacity
        self._recent: set[int] = set()
        self._older: set[int] = set()
        self._last_figures: dict[str, int] = {}

    def score(self, host: str, url: str, html: str, links: Iterable[str]) -> float:
        """Roughly the number of new words, up to PLENTY. `links` are the page's new links."""
        if len(html) > _LARGEST_JUDGED:
            return PLENTY
        if len(self._recent) > self._capacity:
            self._older, self._recent, self._last_figures = self._recent, set(), {}
        markup = _BREAKS.sub("${1:+ :\0}", html.lower())
        pieces = list(dict.fromkeys(markup.split("\0")))
        unseen = self._unseen(host, pieces)
        if len(unseen) > _MOST_LINES:
            return PLENTY
        page = _Page(url, list(links)[:_MOST_LINKS])
        score = ENOUGH * len(self._unseen(f"{host} img", _IMAGE.findall(markup)))
        slight, own_number, is_dated = [], False, False
        for piece in unseen:
            if score >= PLENTY:
                return PLENTY
            line, is_link = _text_of(piece)
            if not line or not self._is_new(host, line):
                continue
            is_dated = is_dated or bool(_HAS_YEAR.search(line))
            tokens = _tokens(line)
            words, figures = page.news_in(tokens)
            strong, weak = self._score_line(host, words, figures)
            score += strong
            is_count = len(figures) == 1 and (is_link or f"({figures[0]})" in line)
            if weak and not (is_count and page.is_filter()):
                slight.append(weak)
            if not is_link and (number := page.own_number_in(tokens)):
                own_number |= self._is_new(host, "number", number, *words)
        if len(slight) > _FILTER_CAPTIONS or (slight and not page.is_filter()):
            score += sum(slight)
        if score >= ENOUGH:
            # An item that a filter turns up by chance is no reason to try a hundred more filters.
            by_chance = score < PLENTY and filter_links(url, page.links)
            return ENOUGH if by_chance else min(score, PLENTY)
        if score or (not page.is_filter() and self._has_new_mix(host, page, pieces, is_dated)):
            return A_LITTLE
        return COUNTS_ON if own_number and not _says_nothing_is_here(pieces) else 0.0

    def _score_line(self, host: str, words: list[str], figures: list[str]) -> tuple[int, int]:
        """What its new words are worth, and what new figures or known words in a new order are."""
        if not (words or figures) or not self._is_new(host, "line", *words, *figures):
            return 0, 0
        digits = sum(map(len, figures))
        if not words or not self._is_new(host, "shape", *words):
            self._is_new(host, "varies", *words)
            return 0, digits
        fresh = self._unseen(f"{host} word", words)
        if not fresh:
            return 0, digits + (len(words) if len(words) >= _PROSE_WORDS else 1)
        if len(words) >= _PROSE_WORDS:
            return len(words), digits
        # Scripts without spaces put a whole phrase in one token.
        return sum(1 if word < "\u0e00" else 1 + len(word) // 4 for word in fresh), digits

    def _has_new_mix(self, host: str, page: _Page, pieces: list[str], is_dated: bool) -> bool:
        """Small figures soon repeat one by one, but seldom all together."""
        unlinked = (piece for piece in pieces[:_MOST_LINES] if not _LINK_REST.match(piece))
        lines = [_text_of(piece)[0] for piece in unlinked if _DIGIT.search(piece)]
        split = [page.news_in(_tokens(line)) for line in lines if _DIGIT.search(line)]
        shapes = Counter(tuple(words) for words, figures in split if figures)
        varying = [
            (*words, *figures)
            for words, figures in split
            if figures and shapes[tuple(words)] == 1 and self._knows(host, "varies", *words)
        ]
        if not varying:
            return False
        mix = hash(tuple(varying))
        # In a series by date, even one figure is news while it keeps changing in new ways.
        before = self._last_figures.get(host) if is_dated else None
        self._last_figures[host] = mix
        return (is_dated or len(varying) > 1) and self._is_new(host, "mix", before, mix)

    def _unseen(self, kind: str, texts: list[str]) -> list[str]:
        salt, recent, older = hash(kind), self._recent, self._older
        keys = {hash(text) ^ salt: text for text in texts}
        unseen = [text for key, text in keys.items() if key not in recent and key not in older]
        recent.update(keys)
        return unseen

    def _knows(self, *parts: object) -> bool:
        return hash(parts) in self._recent or hash(parts) in self._older

    def _is_new(self, *parts: object) -> bool:
        key = hash(parts)
        if key in self._recent:
            return False
        self._recent.add(key)
        return key not in self._older


class _Page:
    """What a page's URL and links say, which its text may only be repeating."""

    def __init__(self, url: str, links: list[str]) -> None:
        self._url, self.links = url, links
        self._own = _url_tokens(url)
        self._echoes: set[str] | None = None
        self._is_filter: bool | None = None

    def news_in(self, tokens: list[str]) -> tuple[list[str], list[str]]:
        """The words and the figures that are no echoes."""
        if self._echoes is None:
            self._echoes = self._own.union(*map(_url_tokens, self.links))
        kept = [token for token in tokens if token.lstrip("0") not in self._echoes]
        words = [token for token in kept if not token.isdigit()]
        figures = [token for token in kept if token.isdigit()]
        return words, [] if _is_calendar_row(tokens) else figures

    def own_number_in(self, tokens: list[str]) -> str | None:
        numbers = {token for token in tokens if token.isdigit() and token.lstrip("0") in self._own}
        return numbers.pop() if len(numbers) == 1 and not _is_calendar_row(tokens) else None

    def is_filter(self) -> bool:
        """Whether many of its links add a choice to those in its own URL."""
        if self._is_filter is None:
            narrower = (link for link in self.links if _url_tokens(link) > self._own)
            self._is_filter = bool(filter_links(self._url, self.links)) or (
                len(self._own) > 1 and sum(1 for _ in narrower) >= 6
            )
        return self._is_filter


def _text_of(piece: str) -> tuple[str, bool]:
    """A line's text, and whether it starts with a link."""
    link = _LINK_REST.match(piece)
    text = _TAG.sub(" ", piece[link.end() :] if link else piece)
    return " ".join(text.split())[:_LONGEST_LINE], bool(link)


def _says_nothing_is_here(pieces: list[str]) -> bool:
    return any(_NOTHING_HERE.search(piece) for piece in pieces if len(piece) < 200)


def _tokens(line: str) -> list[str]:
    if "/" in line or "=" in line:
        line = " ".join(chunk for chunk in line.split() if not _ADDRESS.search(chunk[:200]))
    if _DIGIT.search(line):
        line = _MACHINERY.sub(" ", line)
        line = _DATE.sub(" ", line) if _HAS_YEAR.search(line) else line
    tokens: list[str] = _TOKEN.findall(line)
    return tokens if _CALENDAR_WORDS.isdisjoint(tokens) else _without_days(tokens)


def _without_days(tokens: list[str]) -> list[str]:
    """Takes out months and weekdays, each with the one small number beside it."""
    dated = set()
    for at, token in enumerate(tokens):
        if token in _CALENDAR_WORDS:
            beside = (n for n in (at - 1, at + 1) if 0 <= n < len(tokens))
            days = [n for n in beside if tokens[n].isdigit() and len(tokens[n]) <= 2]
            dated.update([at, *days[:1]])
    return [token for at, token in enumerate(tokens) if at not in dated]


def _is_calendar_row(tokens: list[str]) -> bool:
    """Days in a row, perhaps after the week's number or across the end of a month."""
    if len(tokens) < 2 or not all(len(token) <= 2 and token.isdecimal() for token in tokens):
        return False
    steps = [int(b) - int(a) == 1 or int(b) == 1 for a, b in pairwise(tokens)]
    return all(steps[1:] or steps)


def _url_tokens(url: str) -> set[str]:
    path = unquote_plus(url[url.index("/", 8) :][:_LONGEST_LINE]).lower()
    return {token.lstrip("0") for token in _TOKEN.findall(path)}
