"""Measures that tell content from furniture."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import cast

from turbohtml import Element

# In characters: about two sentences.
SHORT = 250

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


def unlinked_size(element: Element) -> int:
    if element.tag == "a":
        return 0
    return size(element) - sum(map(size, element.select("a[href]")))


def is_mostly_links(element: Element) -> bool:
    return unlinked_size(element) * 2 < size(element)


def remove_unless_content(suspects: Iterable[Element], root: Element) -> None:
    """Pages misuse every tag and name, so spare what holds code, the title or most of the prose."""
    prose = cache(lambda: unlinked_size(root))
    for element in suspects:
        if element.select_one("pre, main" if element.tag == "nav" else "pre, main, h1"):
            continue
        own = unlinked_size(element)
        if own <= SHORT or own * 2 < prose():
            element.extract()
