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

    __slots__ = (
        *("element", "end", "href", "images", "linked", "links", "names", "parent"),
        *("role", "style", "tag", "text"),
    )

    end: int
    """The index of the first block after it that is not inside it."""
    style: str
    """Its class attribute."""
    role: str | None

    def __init__(self, element: Element, tag: str, parent: int) -> None:
        self.element = element
        self.tag = tag
        self.parent = parent
        """The index of the block around it. The root has its own index, 0."""
        self.names = ""
        """Its class, its id or role, and the class of the inline element that begins its text."""
        self.text = ""
        self.linked = 0
        """How many characters of its own text are in links."""
        self.links = 0
        self.href = ""
        """Where the first of its links leads."""
        self.images = 0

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
        """For each run of text in reading order, the index of its block."""
        self.images: list[tuple[Element, int]] = []
        """Each image, with the number of runs before it."""
        self._add(root, root.tag, 0, None)

    def _add(self, element: Element, tag: str, parent: int, href: str | None) -> None:
        blocks, runs = self.blocks, self.runs
        index, runs_before = len(blocks), len(runs)
        block = Block(element, tag, parent)
        blocks.append(block)
        pieces: list[str] = []
        self._read(element, block, index, pieces, href)
        if len(runs) == runs_before:
            blocks.pop()
            if block.images and blocks:
                blocks[parent].images += block.images
            return
        block.end = len(blocks)
        block.style = style = element.attr("class") or ""
        block.role = role = element.attr("role")
        label = element.attr("id") or role or ""
        block.names = f"{style[:_NAME_LENGTH]} {label[:_NAME_LENGTH]} {block.names}"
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
