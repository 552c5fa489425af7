"""Writing a tree as plain text."""

import re

from turbohtml import Element, PlainText, Text

from crawlproj.content import layout

_LINK_AROUND_BLOCKS = f"a:has(> :is(p, div, ul, {layout.HEADINGS}))"
# The parser leaves no NUL in a page.
_LISTING = "\0"
_BLANK_LINES = re.compile(r"\n\n\n+")
_STYLE = PlainText(bullet="- ")


def to_text(root: Element) -> str:
    """Blocks with blank lines between them; a table's row is a line with tabs between cells."""
    layout.simplify(root)
    found = list(root.iter_elements(("table", "li", "pre"), include_self=True))
    for table in found:
        if table.tag == "table":
            _write_with_tabs(table)
    # The renderer would run what follows a link into the last block inside it.
    for link in root.select(_LINK_AROUND_BLOCKS):
        link.tag = "div"
    for item in found:
        if item.tag == "li" and item.text.strip():
            _start_beside_bullet(item)
        elif item.tag == "li":
            item.extract()
    # The renderer indents only the first lines of a long block in a list, which would garble code.
    listings = []
    has_listings = any(element.tag == "pre" for element in found)
    for listing in root.select("pre:not(pre *)") if has_listings else ():
        listings.append(listing.text.strip("\n"))
        listing.text = _LISTING
    *before, last = _BLANK_LINES.sub("\n\n", root.to_text(_STYLE)).split(_LISTING)
    text = "".join(map(_followed_by, before, listings, strict=True)) + last
    return "" if text.isspace() else text.strip("\n")


def _followed_by(text: str, listing: str) -> str:
    """Code begins at the left margin."""
    text = text.rstrip(" ")
    return f"{text}\n{listing}" if text[-1:].strip() else text + listing


def _write_with_tabs(table: Element) -> None:
    """The renderer would pad the cells to a common width, at a kilobyte of memory for each."""
    lines = (
        "\t".join([" ".join(cell.text.split()) for cell in cells])
        for cells in layout.rows_of(table)
    )
    table.text = "\n".join(lines)
    table.tag = "pre"


def _start_beside_bullet(item: Element) -> None:
    """The renderer would put an item's opening paragraph on the line below."""
    for child in item:
        if isinstance(child, Element) and child.tag in ("p", "div"):
            child.tag = "span"
            child.insert_after(Element("div"))
            if len(child) and isinstance(opening := child[0], Text):
                opening.data = opening.data.lstrip()
        if not (isinstance(child, Text) and child.data.isspace()):
            return
