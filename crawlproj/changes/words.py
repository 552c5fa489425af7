"""Splits text into words."""

import re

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
    return _WORD.findall(_MARKDOWN_TARGET.sub("", text) if "](" in text else text)
