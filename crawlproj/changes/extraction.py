"""Tells a difference that our own text extraction has made from one that the site has made.

The extractor guesses which blocks are content. It may guess otherwise after an upgrade, or when
something elsewhere on the page has changed. The earlier page is not stored, so the evidence is the
words that each copy left aside, and the size of each body.
"""

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.resources import files
from struct import pack, unpack
from typing import Any
from zlib import crc32

import turbohtml
from xxhash import xxh32

from crawlproj.changes.words import words
from crawlproj.content.document import Document

_UNSEEN = "script, style, template, [hidden], [style*='display:none'], [style*='display: none']"
_MOST_ASIDE = 20_000
_MOST_OF = 0.8
"""The share of a block's words that must be found. Noise, and markup in a word, hide the rest."""
_LEAST_GROWTH = 3
"""Bytes. A body grows by fewer when a counter or a timing in it gains a digit."""

type Bag = Counter[int]


def extractor_version(arguments: Mapping[str, str]) -> str:
    """Differs whenever the same page might give another record, with no number to keep up."""
    digest = xxh32(repr((turbohtml.__version__, sorted(arguments.items()))).encode())
    for source in sorted(files("crawlproj.content").iterdir(), key=lambda file: file.name):
        if source.is_file():
            digest.update(source.read_bytes())
    return digest.hexdigest()


def visible_words(page: Document) -> list[str]:
    """Call this before the extractor, which changes the tree."""
    body = page.tree.select_one("body")
    if body is None:
        return []
    seen = Counter(_words_in(body))
    for element in body.select(f":is({_UNSEEN}):not(:is({_UNSEEN}) *)"):
        seen.subtract(_words_in(element))
    return list(seen.elements())


def _words_in(element: turbohtml.Element) -> list[str]:
    texts: Any = element.xpath(".//text()[not(parent::script or parent::style)]")
    return words(" ".join(texts))


def pack_aside(visible: list[str], content: str) -> str | None:
    """The page's words that are not in its content, as two bytes each."""
    hashes = list(_bag((Counter(visible) - Counter(words(content))).elements()).elements())
    if len(hashes) > _MOST_ASIDE:
        return None
    return b64encode(pack(f"<{len(hashes)}H", *hashes)).decode()


def unpack_aside(packed: str) -> Bag:
    data = b64decode(packed)
    return Counter(unpack(f"<{len(data) // 2}H", data))


def _bag(found: Iterable[str]) -> Bag:
    return Counter(crc32(word.encode()) & 0xFFFF for word in found)


def is_among(text: str, bag: Bag) -> bool:
    wanted = _bag(words(text))
    return bool(wanted) and (wanted & bag).total() >= _MOST_OF * wanted.total()


def is_sites_edit(old: str, new: str, growth: int) -> bool:
    """For texts from two different extractors. `growth` is that of the page's body, in bytes.

    Extractors differ in what they leave out, and none puts other letters in a word's place. So a
    replacement is the site's, and text that came or went is the site's if the body did likewise.
    """
    from rapidfuzz.distance import LCSseq

    was, now = ("".join(words(text)) for text in (old, new))
    if was == now:
        return False
    if was.isdigit() and now.isdigit():
        return True
    if LCSseq.similarity(was, now) < min(len(was), len(now)):
        return True
    gained = len(now) - len(was)
    return (growth if gained > 0 else -growth) >= max(abs(gained), _LEAST_GROWTH)
