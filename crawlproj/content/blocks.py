"""A page's text, cut into the blocks that are kept or dropped as a whole."""

from turbohtml import Element, Text

from crawlproj.content.layout import VERBATIM

# Every other element, known or not, begins a block.
_INLINE = frozenset(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i ins kbd mark nobr picture q "
    "rb ruby s samp small span strike strong sub sup time tt u var wbr".split()
) | {VERBATIM}
_NAME_LENGTH = 60


class Block:
    """An element with text somewhere inside it. Its own text is what no inner block holds."""

    end: int
    """The index of the first block after it that is not inside it."""
    style: str
    """Its class attribute."""
    names = ""
    """Its class, its id or role, and the class of the inline element that begins its text."""
    text = ""
    linked = 0
    """How many characters of its own text are in links."""
    links = 0
    href = ""
    """Where the first of its links leads."""
    images = 0

    def __init__(self, element: Element, tag: str, parent: int) -> None:
        self.element, self.tag = element, tag
        self.parent = parent
        """The index of the block around it. The root has its own index, 0."""

    def erase_own_text(self) -> None:
        holders = [self.element]
        for holder in holders:
            for child in holder:
                if isinstance(child, Text):
                    child.data = " "
                elif isinstance(child, Element) and child.tag in _INLINE:
                    holders.append(child)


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
        block = Block(element, tag, parent)
        blocks.append(block)
        pieces: list[str] = []
        self._read(element, block, len(blocks) - 1, pieces, href)
        if len(self.runs) == runs_before:
            blocks.pop()
            if block.images and blocks:
                blocks[parent].images += block.images
            return
        block.end = len(blocks)
        attr = element.attr
        block.style = attr("class") or ""
        label = attr("id") or attr("role") or ""
        block.names = f"{block.style[:_NAME_LENGTH]} {label[:_NAME_LENGTH]} {block.names}"
        if pieces:
            text = " ".join(pieces)
            block.text = " ".join(text.split()) if "\n" in text else text

    def _read(
        self, element: Element, block: Block, index: int, pieces: list[str], href: str | None
    ) -> None:
        for child in element:
            if type(child) is Text:
                if text := child.data.strip():
                    pieces.append(text)
                    self.runs.append(index)
                    if href is not None:
                        block.linked += len(text) + 1
                        block.href = block.href or href
            elif type(child) is Element:
                tag = child.tag
                if tag == "img":
                    block.images += 1
                    self.images.append((child, len(self.runs)))
                elif not len(child):
                    continue
                elif tag not in _INLINE:
                    self._add(child, tag, index, href)
                else:
                    if not pieces and (name := child.attr("class")):
                        block.names = name[:_NAME_LENGTH]
                    if tag == "a":
                        block.links += 1
                        self._read(child, block, index, pieces, child.attr("href"))
                    else:
                        self._read(child, block, index, pieces, href)
