"""Writing a tree as plain text."""

import re

from turbohtml import Element, PlainText

from crawlproj.content import layout

# The renderer pads cells to a common width. A separator that no page holds lets that be undone.
_CELL_END = "\x1f"
_STYLE = PlainText(table_cell_separator=_CELL_END, bullet="- ")
_LINES_WITH_CELLS = re.compile(_CELL_END)


def to_text(root: Element) -> str:
    """Blocks with blank lines between them; a table's row is a line with tabs between cells."""
    layout.simplify(root)
    text = root.to_text(_STYLE)
    return "\t".join(piece.strip(" ") for piece in text.split(_CELL_END)).strip("\n")
