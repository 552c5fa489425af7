"""How much a page adds to what its host has already shown.

Pages are compared line by line, a line being the text of one block element. What a trap varies
without saying anything is masked first: dates, clock times, ids and echoes of URLs.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote_plus

ENOUGH = 3.0
"""A page that scores less is barren."""
PLENTY = 100.0
COUNTS_ON = 0.95
"""The score of a page whose only news is its own number. Such series are long, but some end."""

_LARGEST_JUDGED = 1_000_000
_PROSE_WORDS = 8
_HIDDEN = re.compile(r"<(?:!--.*?(?:-->|\Z)|(script|style|select)\b.*?(?:</\1|\Z))", re.S)
_BLOCK = re.compile(
    r"</?(?:p|div|li|tr|h[1-6]|br|d[dtl]|[ou]l|table|title|pre|nav|main|section|article|header"
    r"|footer|aside|body|form|caption|blockquote|figure)\b[^<>]*>"
)
_LINK_START = re.compile(r"<a\s[^<>]*>")
_IMAGE = re.compile(r"""<img\s[^<>]*?src=["']?([^\s"'<>?;]+)""")
_TAG = re.compile(r"<[^<>]*>|&#?\w{1,8};")
_LINK_MARK = "\x01"
_CLOCK = re.compile(r"\b\d\d?:\d\d(?::\d\d)?")
_ADDRESS = re.compile(r"^\W?/|/[a-z]|[a-z]/|\w=")
_TOKEN = re.compile(r"[^\W_]+")
_ID = re.compile(r"(?=.*\d)(?=.*[a-z])[a-z\d]{6,}|\d{10,}|[a-z]{24,}")
_YEAR = re.compile(r"(?:19|2[012])\d\d")
_CALENDAR_WORDS = frozenset(
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec "
    "monday tuesday wednesday thursday friday saturday sunday".split()
)


class Novelty:
    """Remembers what the hosts have shown lately, in bounded memory."""

    def __init__(self, capacity: int = 100_000) -> None:
        self._capacity = capacity
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def score(self, host: str, url: str, html: str, links: Iterable[str]) -> float:
        """Roughly the number of new words, up to PLENTY. `links` are the page's new links."""
        if len(html) > _LARGEST_JUDGED:
            return PLENTY
        if len(self._recent) > self._capacity:
            self._older, self._recent = self._recent, set()
        markup = _HIDDEN.sub(" ", html.lower())
        text = _TAG.sub(" ", _LINK_START.sub(_LINK_MARK, _BLOCK.sub("\x02", markup)))
        lines = [line for line in text.split("\x02") if self._is_new(host, line)]
        score = ENOUGH * sum(self._is_new(host, "img", image) for image in _IMAGE.findall(markup))
        own = _url_tokens(url)
        echoes = own.union(*map(_url_tokens, links)) if lines else own
        counts_on = False
        for line in lines:
            if score >= PLENTY:
                break
            tokens = _undated(_tokens(line[:2000]))
            is_link = _LINK_MARK in line
            score += self._score_line(host, tokens, echoes, is_link)
            numbers = [token for token in tokens if token.isdigit() and _plain(token) in own]
            if len(numbers) == 1 and len(numbers[0]) < 7 and not is_link:
                counts_on |= self._is_new(host, "number", *tokens)
        if score >= ENOUGH:
            return min(score, PLENTY)
        return COUNTS_ON if counts_on else 0.0

    def _score_line(self, host: str, tokens: list[str], echoes: set[str], is_link: bool) -> float:
        kept = [
            token for token in tokens if _plain(token) not in echoes and not _ID.fullmatch(token)
        ]
        words = [token for token in kept if not token.isdigit()]
        if not kept or not self._is_new(host, *kept):
            return 0.0
        score = 0.0
        if words and (len(words) == len(kept) or self._is_new(host, "shape", *words)):
            if len(words) >= _PROSE_WORDS:
                return len(words)
            # Scripts without spaces put a whole phrase in one token.
            fresh = [word for word in words if self._is_new(host, "word", word)]
            score = max(1, sum(1 if word.isascii() else 1 + len(word) // 4 for word in fresh))
        digits = sum(len(token) for token in kept if token.isdigit())
        # A small number beside a link is the count of a filter.
        return score + (digits if digits >= 3 else bool(digits) and not is_link)

    def _is_new(self, *parts: object) -> bool:
        key = hash(parts)
        if key in self._recent:
            return False
        self._recent.add(key)
        return key not in self._older


def _tokens(line: str) -> list[str]:
    if "/" in line or "=" in line:
        line = " ".join(chunk for chunk in line.split() if not _ADDRESS.search(chunk))
    return _TOKEN.findall(_CLOCK.sub(" ", line) if ":" in line else line)


def _plain(token: str) -> str:
    return token.lstrip("0")


def _url_tokens(url: str) -> set[str]:
    return set(map(_plain, _TOKEN.findall(unquote_plus(url[url.index("/", 8) :]).lower())))


def _undated(tokens: list[str]) -> list[str]:
    named = not _CALENDAR_WORDS.isdisjoint(tokens)
    if not named and not any(map(_YEAR.fullmatch, tokens)):
        return tokens
    return [
        token
        for token in tokens
        if token not in _CALENDAR_WORDS
        and not (token.isdigit() and (len(token) <= 2 or _YEAR.fullmatch(token)))
    ]
