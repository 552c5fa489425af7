"""Measures that tell content from furniture."""

import re
from functools import lru_cache
from typing import cast

from turbohtml import Element

_PLAIN_NAME = re.compile(r"[A-Za-z_][\w-]{0,79}", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Each name lengthens a selector that is tried on every element.
_MAX_NAMES = 200


class Vocabulary:
    """Words that give an element away when they are part of its class or id."""

    def __init__(self, words: str) -> None:
        self._words = re.compile(words, re.IGNORECASE)
        # A site uses the same few names on every page.
        self._is_telling = lru_cache(maxsize=8192)(self._has_word)

    def named_in(self, root: Element) -> list[Element]:
        selectors = [
            prefix + name
            for prefix, attribute in ((".", "class"), ("#", "id"))
            for name in sorted(filter(self._is_telling, _names(root, attribute)))[:_MAX_NAMES]
        ]
        return root.select(",".join(selectors)) if selectors else []

    def _has_word(self, name: str) -> bool:
        return any(map(self._words.fullmatch, _WORD.findall(name)))


def _names(root: Element, attribute: str) -> list[str]:
    values = cast("list[str]", root.xpath(f"descendant::*/@{attribute}"))
    return list(filter(_PLAIN_NAME.fullmatch, set(" ".join(set(values)).split())))


def size(element: Element) -> int:
    """The characters of its text, white space aside."""
    return len("".join(element.text.split()))


def link_share(element: Element) -> float:
    """How much of its text is in links, from 0 to 1."""
    linked = cast("list[str]", element.xpath("descendant-or-self::a[@href]//text()"))
    return len("".join("".join(linked).split())) / (size(element) or 1)
