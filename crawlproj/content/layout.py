"""Reshaping markup that has no equivalent in lines of text, so that none of its words is lost."""

from turbohtml import Element, Text

HEADINGS = "h1, h2, h3, h4, h5, h6"
_TABLE_PARTS = "table, caption, thead, tbody, tfoot, tr, th, td"
_LINE_MAKERS = "p, div, br, hr, li, ul, ol, dl, dt, dd, blockquote, section, aside, figure"
# Blocks in a browser, which the renderers would run into their neighbours.
_UNKNOWN_BLOCKS = {
    **dict.fromkeys(["center", "form", "fieldset", "legend", "hgroup", "dialog", "search"], "div"),
    **dict.fromkeys(["noframes", "option"], "div"),
    **dict.fromkeys(["listing", "xmp", "plaintext"], "pre"),
    "dir": "ul",
    "tt": "code",
}


def simplify(root: Element) -> None:
    """Afterwards a code block holds only text, and a table's cell only one line."""
    for element in list(root.iter_elements(_UNKNOWN_BLOCKS)):
        element.tag = _UNKNOWN_BLOCKS[element.tag]
    for block in list(root.iter_elements("pre")):
        _spell_out_line_breaks(block)
    for table in list(root.iter_elements("table")):
        if _is_grid(table):
            _tidy_grid(table)
        else:
            _dissolve(table)


def flatten(root: Element) -> None:
    """Turn tables into plain blocks, at a cost that does not depend on how deep they nest."""
    for part in root.select(_TABLE_PARTS):
        part.tag = "div"


def _spell_out_line_breaks(block: Element) -> None:
    for element in list(block.iter_elements(("br", "div", "p"))):
        if element.tag == "br":
            element.replace_with(Text("\n"))
        elif not element.select_one("br, div, p") and not element.text.endswith("\n"):
            element.append(Text("\n"))
    block.text = block.text


def _is_grid(table: Element) -> bool:
    """Whether it reads well with a line for each row, and does not just arrange the page."""
    return (
        table.attr("role") != "presentation"
        and not table.select_one(f"table, pre, {HEADINGS}")
        and bool(table.select_one("td + td, th + td, td + th, th + th"))
    )


def _tidy_grid(table: Element) -> None:
    for caption in table.select("caption"):
        caption.tag = "p"
        table.insert_before(caption)
    for element in table.select(_LINE_MAKERS):
        element.insert_before(Text(" "))
        element.insert_after(Text(" "))
        element.tag = "span"


def _dissolve(table: Element) -> None:
    parts = [table]
    for part in parts:
        if part.tag not in ("td", "th", "caption"):
            parts += (child for child in part if isinstance(child, Element))
        part.tag = "div"
