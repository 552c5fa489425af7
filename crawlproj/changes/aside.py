"""Notes the words of a page that its main text leaves aside, for comparing it later."""

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable
from struct import pack, unpack
from zlib import crc32

from crawlproj.changes.words import chunks, extra_words
from crawlproj.content.document import Document

_HIDDEN = ":is([hidden], [style*='display:none'], [style*='display: none'])"
_LARGEST_PAGE = 2_000_000
_MOST_ASIDE = 20_000

type Bag = Counter[int]
"""Words by their hashes."""


def visible_words(page: Document) -> Counter[str] | None:
    """As `chunks`. Call this before the extractor, which changes the tree."""
    if len(page.html) > _LARGEST_PAGE or (body := page.tree.select_one("body")) is None:
        return None
    seen = chunks(body.to_text())
    for element in body.select(f"{_HIDDEN}:not({_HIDDEN} *)"):
        seen.subtract(chunks(element.to_text()))
    return seen


def pack_aside(visible: Counter[str] | None, content: str) -> str | None:
    """The page's words that are not in its content, as two bytes each."""
    if visible is None or (aside := extra_words(visible, chunks(content))).total() > _MOST_ASIDE:
        return None
    return b64encode(pack(f"<{aside.total()}H", *sorted(map(_hash, aside.elements())))).decode()


def unpack_aside(packed: str) -> Bag:
    data = b64decode(packed)
    return Counter(unpack(f"<{len(data) // 2}H", data))


def _hash(word: str) -> int:
    return crc32(word.encode()) & 0xFFFF


def bag_of(found: Iterable[str]) -> Bag:
    return Counter(map(_hash, found))
