"""What the model is told about each block: its text, its names and its place in the page.

Whoever changes a measure must train the model again, with `python -m training`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproj.content.blocks import Block
from crawlproj.content.head import Head
from crawlproj.content.layout import HIDDEN

type Floats = NDArray[np.float32]
type Mask = NDArray[np.bool_]
type Indexes = NDArray[np.intp]

_TAG_GROUPS = (
    "other,div center,p,h1,h2,h3,h4 h5 h6,li,ul,ol,dl,dt,dd,table,tr,td,th,pre,blockquote,figure,"
    "figcaption,main,article,section,aside,header,footer,nav dialog search,form fieldset,label,"
    "button,details summary,noscript,address," + HIDDEN
).split(",")
_TAGS = {tag: column for column, group in enumerate(_TAG_GROUPS) for tag in group.split()}
_HEADINGS = slice(_TAGS["h1"], _TAGS["h6"] + 1)
_STOPS = (".", "?", "!", "。", "？", "！", "।", "؟")
# In bytes of UTF-8, which evens out scripts that say more with each character.
_SENTENCE = 80
_OPENING = 40


def key_of(word: str) -> int:
    return int.from_bytes(word.encode()[:8], "little")


def _table(*groups: bytes) -> bytes:
    """For bytes.translate: a byte becomes the number of its group, from 1, or else 0."""
    numbers = {byte: number for number, group in enumerate(groups, 1) for byte in group}
    return bytes(numbers.get(byte, 0) for byte in range(256))


_UPPER, _DIGITS = bytes(range(65, 91)), b"0123456789"
_CLASSES = _table(b" ", b".?!", b",;", _DIGITS, _UPPER, b"|/:()[]")
_IN_WORD = bytes(
    48 if byte in _DIGITS else bytes([byte]).lower()[0] if byte > 127 or chr(byte).isalpha() else 0
    for byte in range(256)
)
_KEY_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)


class Words(NamedTuple):
    """Words as numbers, made of their first eight bytes, each with the node that it belongs to."""

    keys: NDArray[np.uint64]
    nodes: Indexes


class Tree:
    """The shape of a tree whose nodes are numbered in document order."""

    def __init__(self, parent: Indexes, end: Indexes) -> None:
        self.parent, self.end = parent, end
        self.index = np.arange(len(end))
        self._by_end = end.argsort(kind="stable")
        self._ended = end[self._by_end].searchsorted(self.index, "right")

    def below(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each node, the sum over itself and its descendants."""
        sums = running_sums(values)
        return sums.take(self.end, 0) - sums[:-1]  # type: ignore[no-any-return]

    def above(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each node, the sum over itself and its ancestors."""
        ended = running_sums(values.take(self._by_end, 0)).take(self._ended, 0)
        return values.cumsum(0) - ended  # type: ignore[no-any-return]


def running_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Row i is the sum of the first i rows."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), values.dtype)
    values.cumsum(0, out=sums[1:])
    return sums


class Evidence:
    """The model's input for one page. A block and the wrappers around only it are one node."""

    def __init__(self, blocks: Sequence[Block], head: Head) -> None:
        self.blocks, self.head = blocks, head
        parent = np.array([block.parent for block in blocks])
        end = np.array([block.end for block in blocks])
        has_text = np.array([bool(block.text) for block in blocks])
        begins = np.ones(len(blocks), bool)
        begins[1:] = has_text[:-1] | (end[1:] != end[:-1])
        first = np.flatnonzero(begins)
        self.node_of = begins.cumsum() - 1
        """The node of each block."""
        self.tree = Tree(self.node_of[parent[first]], first.searchsorted(end[first]))
        innermost = [blocks[index - 1] for index in [*first[1:].tolist(), len(blocks)]]
        self.innermost = innermost
        """For each node, the block that has its own text."""
        self.texts = [block.text for block in innermost]

        names = [block.names for block in blocks]
        names[0] = ""  # Those on `body` describe the whole site.
        keys, owners = _words(names, split_case=True)
        openings = [text[:_OPENING] for text in self.texts]
        words = _words([*openings, head.title, head.kinds], split_case=False)
        title, kinds = words.nodes.searchsorted([len(first), len(first) + 1])
        self.words = {
            "names": Words(keys, self.node_of[owners]),
            "words": Words(words.keys[:title], words.nodes[:title]),
            "kinds": Words(words.keys[kinds:], words.nodes[kinds:] * 0),
        }
        """The words of each node's names and opening, and the root's for the kind of page."""

        tags = np.zeros((len(first), len(_TAG_GROUPS)), np.float32)
        tags[self.node_of, [_TAGS.get(block.tag, 0) for block in blocks]] = 1
        counts = _counts(innermost, self.texts, tags)
        counts["topical"] = counts["size"] * _share_among(
            self.words["words"], words.keys[title:kinds], len(first)
        )
        summary = head.description[:40] if len(head.description) > 20 else "\0"
        counts["described"] = counts["size"] * [summary in text for text in self.texts]
        counts["images"] = np.bincount(self.node_of, [block.images for block in blocks])
        self.size = counts["size"].astype(np.float32)
        """The bytes of each node's own text."""
        self.prose = counts["prose"]
        """Its unlinked bytes, if they make a sentence."""
        self.linked = counts["linked"]
        """Its bytes in links."""
        self.leads_away = counts["linked"] - counts["linked within"]
        """Its bytes in links to other pages."""
        outermost = [blocks[index] for index in first.tolist()]
        self.kind = _numbered([(block.tag, block.style) for block in outermost])
        """The same for nodes that have the same tag and class."""
        self.has_code = bool(tags[:, _TAGS["pre"]].any())
        self.is_heading = counts["headings"]
        in_title = [len(text) if text in head.title else 0 for text in self.texts]
        quoted = np.array(in_title) / (len(head.title) + 1)
        is_h1 = tags[:, _TAGS["h1"]] * (self.size > 0)
        headline = int((quoted * (1 + self.is_heading) + is_h1 + 0.1 * self.is_heading).argmax())
        # An h1 that is a link, and not how the title begins, is the site's name.
        is_own = not innermost[headline].href or head.title.startswith(self.texts[headline])
        self.headline = headline if is_h1[headline] and is_own else None
        """The node of the page's own h1."""
        columns = [
            *_amounts(self.tree, counts),
            *_likeness(self.tree, self.kind, counts),
            *_bearings(self.tree, headline, counts),
            quoted,
        ]
        self.measures: Floats = np.vstack([tags.T, *columns], dtype=np.float32).T


def _share_among(words: Words, wanted: NDArray[np.uint64], length: int) -> NDArray[Any]:
    """For each node, the share of its words that are wanted. The shortest words do not count."""
    wanted = np.append(np.sort(wanted[wanted > _KEY_MASKS[3]]), _KEY_MASKS[8])
    hits = wanted[wanted.searchsorted(words.keys)] == words.keys
    return np.bincount(words.nodes, hits, length) / (np.bincount(words.nodes, None, length) + 1)


def _joined(texts: Sequence[str]) -> tuple[bytes, Indexes]:
    """The texts as one, and where each ends. The parser leaves no NUL in a page."""
    data = "\0".join([*texts, ""]).encode(errors="replace")
    return data, np.flatnonzero(np.frombuffer(data, np.uint8) == 0)


def _words(texts: Sequence[str], *, split_case: bool) -> Words:
    data, ends = _joined(texts)
    folded = b"\0" + data.translate(_IN_WORD) + bytes(8)
    inside = np.frombuffer(folded, np.uint8)[: len(data) + 1] != 0
    starts, stops = inside[1:] > inside[:-1], inside[1:] < inside[:-1]
    if split_case:
        raw = np.frombuffer(data, np.uint8)
        humps = (raw[:-1] - 97 < 26) & (raw[1:] - 65 < 26)
        starts[1:] |= humps
        stops[1:] |= humps
    start = np.flatnonzero(starts)
    length = np.minimum(np.flatnonzero(stops) - start, 8)
    eights = np.ndarray(len(data), "<u8", folded, offset=1, strides=(1,))
    return Words(eights[start] & _KEY_MASKS[length], ends.searchsorted(start))


def _numbered(values: Sequence[object]) -> Indexes:
    """For each value, the index at which it first occurs."""
    seen: dict[object, int] = {}
    return np.array([*map(seen.setdefault, values, range(len(values)), strict=True)])


def _counts(blocks: Sequence[Block], texts: Sequence[str], tags: Floats) -> dict[str, NDArray[Any]]:
    """What each node's own text holds."""
    data, ends = _joined(texts)
    spans = ends - np.concatenate([[-1], ends[:-1]])
    size = spans - 1.0
    classes = np.frombuffer(data.translate(_CLASSES), np.uint8)
    cells = np.repeat(np.arange(0, 7 * len(texts), 7), spans) + classes
    _, spaces, stops, commas, digits, capitals, marks = (
        np.bincount(cells, minlength=7 * len(texts)).reshape(-1, 7).T
    )
    linked = size * np.minimum([block.linked / (len(block.text) or 1) for block in blocks], 1)
    original = _numbered(texts)
    return {
        "size": size,
        "blocks": size > 0,
        "prose": (size - linked) * (size - linked > _SENTENCE),
        "headings": tags[:, _HEADINGS].any(1),
        "links": np.array([block.links for block in blocks]),
        "linked": linked,
        "linked within": linked * [block.href[:1] == "#" for block in blocks],
        "sentences": size * [text.endswith(_STOPS) for text in texts],
        "code": size * tags[:, _TAGS["pre"]],
        "repeats": size * (original != np.arange(len(texts))),
        "repeated": size * (np.bincount(original)[original] > 1),
        "spaces": spaces * 4,
        "stops": stops * 10,
        "commas": commas * 10,
        "digits": digits * 2,
        "capitals": capitals * 2,
        "marks": marks * 5,
    }


def _amounts(tree: Tree, counts: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    """How much each node holds, of what sort, and what share that is of its parent and page."""
    own = np.array(list(counts.values()), np.float32)
    before = running_sums(own.T).T
    total = before.take(tree.end, 1) - before[:, :-1]
    size, prose = total[0], total[2]
    page = total[:3, :1] + 1
    direct = np.bincount(tree.parent, own[2], len(size)) + own[2]
    depth = tree.above(np.ones(len(size)))
    return [
        np.log1p(own[:1]) / 4,
        own[5:6] / (own[0] + 1),
        np.log1p(total[[0, 1, 2, 3, 4, 8, -2, -1]]) / 4,
        np.minimum(total[[2, *range(5, len(own) - 1)]] / (size + 1), 2),
        np.log1p(size / (total[1] + 1)) / 4,
        np.sqrt(total[:3] / page),
        total[:3] / (total[:3, tree.parent] + 1),
        before[:3, :-1] / page,
        1 - before[:3, tree.end] / page,
        (np.log1p(page) / 6).repeat(len(size), 1),
        (total[5, 0] / page[0]).repeat(len(size)),
        direct / (direct.max() + 1),
        direct[tree.parent] / (direct.max() + 1),
        prose > 0.5 * page[2],
        prose > 0.8 * page[2],
        np.log(depth) / 2,
    ]


def _likeness(tree: Tree, kind: Indexes, counts: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    """How many nodes look like each one, as posts, cards and paragraphs do, and what they hold."""
    size, prose = tree.below(counts["size"]), tree.below(counts["prose"])
    family = _numbered((tree.parent * len(kind) + kind).tolist())
    family_size = np.bincount(family, size)[family]
    return [
        np.log(np.bincount(family)[family]) / 2,
        np.log(np.bincount(tree.parent)[tree.parent]) / 2,
        np.log(np.bincount(kind)[kind]) / 3,
        np.sqrt(family_size / (size[0] + 1)),
        np.minimum(np.bincount(kind, size)[kind] / (size[0] + 1), 1),
        np.minimum(np.bincount(kind, prose)[kind] / (prose[0] + 1), 1),
        size / (family_size + 1),
        np.full(len(kind), np.log((kind == tree.index).sum()) / 4),
        tree.index == tree.parent + 1,
        tree.end == tree.end[tree.parent],
    ]


def _bearings(tree: Tree, headline: int, counts: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    """Where each node stands in relation to the page's likeliest headline."""
    holds = (tree.index <= headline) & (headline < tree.end)
    shared = tree.above(holds.astype(float))
    # The innermost node that holds both this one and the headline.
    common = np.flatnonzero(holds)[shared.astype(int) - 1]
    size, prose = running_sums(counts["size"]), running_sums(counts["prose"])
    return [
        holds,
        tree.index == headline,
        tree.index > headline,
        np.log1p(shared[headline] - shared) / 2,
        np.log1p(abs(size[:-1] - size[headline])) / 6,
        (prose[:-1] - prose[headline]) / (prose[-1] + 1),
        (prose[tree.end[common]] - prose[common]) / (prose[-1] + 1),
    ]
