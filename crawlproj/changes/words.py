"""Splits text into words."""

import re
from collections import Counter

_UNSPACED = r"\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
"""Scripts that put no space between words, so that each character counts as one."""
_TOKEN = re.compile(rf"\s*+(?:!\[[^\[\]\n]*+\]\([^\s()]*+\)|[^\s{_UNSPACED}]++|\S|\Z)")
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[^\W_]")
_MARKDOWN_TARGET = re.compile(r"!\[[^\[\]\n]*+\]\([^\s)]*+\)?|\]\([^\s)]*+\)?|\[")


def tokens(text: str) -> list[str]:
    """The pieces that a difference is shown in, each with the white space before it."""
    return _TOKEN.findall(text.rstrip())[:-1]


def words(text: str) -> list[str]:
    """Only the letters and digits that a reader sees, which plain text and Markdown share."""
    return _WORD.findall(_without_targets(text))


def chunks(text: str) -> Counter[str]:
    """What stands between its spaces, which is many times as quick to find as its words."""
    return Counter(_without_targets(text).split())


def extra_words(more: Counter[str], less: Counter[str]) -> Counter[str]:
    """The words that one text has beyond another's. Both are given as their `chunks`."""
    extra = Counter[str]()
    for chunk in {chunk for chunk, _ in more.items() ^ less.items()}:
        for word in _WORD.findall(chunk):
            extra[word] += more[chunk] - less[chunk]
    return +extra


def _without_targets(text: str) -> str:
    return _MARKDOWN_TARGET.sub("", text) if "](" in text else text
