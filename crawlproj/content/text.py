"""Writing a tree as plain text."""

from turbohtml import Element, PlainText, Text

from crawlproj.content import layout

# The renderer pads cells to a common width. A separator that no text has lets that be undone.
_CELL_END = "\x1f"
_LINK_AROUND_BLOCKS = f"a:has(> :is(p, div, ul, {layout.HEADINGS}))"
_STYLE = PlainText(table_cell_separator=_CELL_END, bullet="- ")


def to_text(root: Element) -> str:
    """Blocks with blank lines between them; a table's row is a line with tabs between cells."""
    layout.simplify(root)
    # The renderer would run what follows a link into the last block inside it.
    for link in root.select(_LINK_AROUND_BLOCKS):
        link.tag = "div"
    for item in list(root.iter_elements("li")):
        if item.text.strip():
            _start_beside_bullet(item)
        else:
            item.extract()
    text = root.to_text(_STYLE)
    if _CELL_END in text:
        text = "\n".join(map(_with_tabs, text.split("\n")))
    return "" if text.isspace() else text.strip("\n")


def _with_tabs(line: str) -> str:
    if _CELL_END not in line:
        return line
    return "\t".join(cell.strip(" ") for cell in line.split(_CELL_END))


def _start_beside_bullet(item: Element) -> None:
    """The renderer would put an item's opening paragraph on the line below."""
    for child in item:
        if isinstance(child, Element) and child.tag in ("p", "div"):
            child.tag = "span"
            child.insert_after(Element("div"))
        if not (isinstance(child, Text) and child.data.isspace()):
            return
