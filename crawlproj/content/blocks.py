"""A page's text, cut into the blocks that are kept or dropped as a whole."""

from dataclasses import dataclass, field

from turbohtml import Element, Text

from crawlproj.content.layout import VERBATIM

# Every other element, known or not, begins a block.
_INLINE = frozenset(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i ins kbd mark nobr picture q "
    "rb ruby s samp small span strike strong sub sup time tt u var wbr".split()
) | {VERBATIM}
_NAME_LENGTH = 100


@dataclass(slots=True)
class Block:
    """An element with text somewhere inside it. Its own text is what no inner block holds."""

    element: Element
    tag: str
    parent: int
    """The index of the block around it. The root has its own index, 0."""
    end: int = 0
    """The index of the first block after it that is not inside it."""
    names: str = ""
    """Its class, id and role, and those of the inline element that begins its own text."""
    nodes: list[Text] = field(default_factory=list)
    text: str = ""
    linked: int = 0
    """How many characters of its own text are in links."""
    links: int = 0
    href: str = ""
    """Where the first of its links leads."""
    images: int = 0


class Outline:
    """The blocks under an element, in the order in which they begin."""

    def __init__(self, root: Element) -> None:
        self.blocks: list[Block] = []
        self.runs: list[int] = []
        """For each text node in reading order, the index of its block."""
        self.images: list[tuple[Element, int]] = []
        """Each image, with the number of text nodes before it."""
        self._add(root, root.tag, 0, None)

    def _add(self, element: Element, tag: str, parent: int, href: str | None) -> None:
        blocks, runs_before = self.blocks, len(self.runs)
        index, block = len(blocks), Block(element, tag, parent)
        blocks.append(block)
        self._read(element, block, index, href)
        if len(self.runs) == runs_before:
            blocks.pop()
            if blocks:
                blocks[parent].images += block.images
            return
        block.end = len(blocks)
        attr = element.attr
        block.names = (
            f"{(attr('class') or '')[:_NAME_LENGTH]}\t{(attr('id') or '')[:_NAME_LENGTH]} "
            f"{attr('role') or attr('itemprop') or ''} {tag if '-' in tag else ''} {block.names}"
        )
        if block.nodes:
            block.text = " ".join([node.data for node in block.nodes])

    def _read(self, element: Element, block: Block, index: int, href: str | None) -> None:
        for child in element:
            if type(child) is Text:
                if text := child.data.strip():
                    block.nodes.append(child)
                    self.runs.append(index)
                    if href is not None:
                        block.linked += len(text) + 1
                        block.href = block.href or href
            elif type(child) is Element:
                tag = child.tag
                if tag in _INLINE:
                    if not block.nodes:
                        block.names = (child.attr("class") or block.names)[:_NAME_LENGTH]
                    if tag == "a":
                        block.links += 1
                        self._read(child, block, index, child.attr("href"))
                    else:
                        self._read(child, block, index, href)
                elif tag == "img":
                    block.images += 1
                    self.images.append((child, len(self.runs)))
                else:
                    self._add(child, tag, index, href)
