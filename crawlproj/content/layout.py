"""Reshaping markup that has no equivalent in lines of text, so that none of its words is lost."""

import re
from collections.abc import Iterator

from turbohtml import Element, Text

HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
HEADINGS = ", ".join(HEADING_TAGS)
VERBATIM = "crawlproj-verbatim"
"""The tag of inline text that Markdown must not escape."""
HIDDEN = "crawlproj-hidden"
"""The tag around a part that is hidden, and yet may be content."""
_CELLS = frozenset(["caption", "th", "td", "li"])
_PARTS = _CELLS | {"thead", "tbody", "tfoot", "tr"}
_LINE_MAKERS = (
    "p, div, br, hr, li, ul, ol, dl, dt, dd, blockquote, section, article, aside, header, footer, "
    "nav, address, figure, figcaption, details, summary"
)
_EXPONENT = re.compile(r"[-−–+]?(?:\d|[bdkmnpxyN]\b)")
# The renderers would run these into their neighbours, as they do with any tag they do not know.
_BETTER_KNOWN_AS = {
    **dict.fromkeys(["center", "form", "fieldset", "legend", "hgroup", "dialog", "search"], "div"),
    **dict.fromkeys(["textarea", "listing", "xmp", "plaintext"], "pre"),
    **dict.fromkeys(["dir", "menu"], "ul"),
    "tt": "code",
    "noscript": "div",
    HIDDEN: "div",
}
_SIMPLIFIED = (*_BETTER_KNOWN_AS, "pre", "sup", "sub", "label", "button", "table", "ul")


def verbatim(text: str) -> Element:
    return Element(VERBATIM, children=[Text(text)])


def simplify(root: Element) -> None:
    """Afterwards a code block's lines end in newlines, and a table's cell is a single line."""
    found = list(root.iter_elements(_SIMPLIFIED, include_self=True))
    for element in found:
        if element.tag in _BETTER_KNOWN_AS:
            element.tag = _BETTER_KNOWN_AS[element.tag]
    for element in found:
        match element.tag:
            # A list of whole sections is there for the style sheet, and would indent them all.
            case "ul" if element.select_one(HEADINGS):
                _dissolve(element)
            case "table" if is_grid(element):
                _tidy_grid(element)
            case "table":
                _dissolve(element)
            case "pre":
                _spell_out_line_breaks(element)
            case "sup":
                _mark_raised(element)
            case "sub":
                _mark_lowered(element)
            case "label" | "button":
                _set_apart(element)


def flatten(root: Element) -> None:
    """Make plain blocks of all tables and lists, at a cost that does not depend on their depth."""
    for part in list(root.iter_elements(_PARTS | {"table", "ul", "ol"})):
        part.tag = "div"


def detached(element: Element) -> Element:
    """The element as a block of its own, which reads well away from its table or list."""
    if element.tag in _PARTS:
        _dissolve(element)
    return Element("div", children=[element.extract()])


def _dissolve(container: Element) -> None:
    """Make plain blocks of a table or list and its own parts, but not of others inside it."""
    parts = [container]
    for part in parts:
        if part.tag not in _CELLS:
            parts += (child for child in part if isinstance(child, Element) and child.tag in _PARTS)
        part.tag = "div"


def _spell_out_line_breaks(code: Element) -> None:
    for element in list(code.iter_elements(("br", "div", "p"))):
        is_line = not element.select_one("br, div, p") and not element.text.endswith("\n")
        element.tag = "span"
        if is_line:
            element.append(Text("\n"))


def _mark_raised(sup: Element) -> None:
    """Two to the 32nd must not become 232, nor a footnote a digit. Ordinals stay as they are."""
    text = sup.text.strip()
    if not _EXPONENT.match(text):
        return
    link = sup.select_one("a") or sup.closest("a")
    if link and len(link) <= 3 and link.text.strip() in text:
        before, after = "[", "]"
    else:
        before, after = ("^", "") if text.lstrip("-−–+").isalnum() else ("^(", ")")
    sup.insert(0, Text(before))
    sup.append(Text(after))


def _mark_lowered(sub: Element) -> None:
    """A number's base must not become one more digit. H2O reads well as it is."""
    before = sub.previous_sibling
    if before and before.text[-1:].isdigit() and sub.text[:1].isdigit():
        sub.insert(0, Text("_"))


def _set_apart(element: Element) -> None:
    element.insert_before(Text(" "))
    element.insert_after(Text(" "))
    element.tag = "span"


def is_grid(table: Element) -> bool:
    """Whether it reads well with a line for each row, and does not just arrange the page."""
    return (
        table.attr("role") != "presentation"
        and not table.select_one(f"table, pre, {HEADINGS}")
        and table.select_one(":is(td, th) + :is(td, th)") is not None
    )


def _tidy_grid(table: Element) -> None:
    for element in table.select(_LINE_MAKERS):
        _set_apart(element)
    for caption in table.select("caption"):
        caption.tag = "p"
        table.insert_before(caption)
    if table.select_one("[colspan], [rowspan]") or len(set(map(len, rows_of(table)))) > 1:
        _square(list(rows_of(table)))


def rows_of(table: Element) -> Iterator[list[Element]]:
    """The cells of each row that has any."""
    return filter(None, (row.select("td, th") for row in table.select("tr")))


def _square(rows: list[list[Element]]) -> None:
    """Put empty cells where spanning ones reached and where rows fall short, as Markdown needs."""
    # One span may ask for a million cells, so the table may only grow in proportion.
    spare = 10 * sum(map(len, rows))
    covered: set[tuple[int, int]] = set()
    lengths = []
    for y, cells in enumerate(rows):
        x = 0
        for cell in cells:
            while (y, x) in covered:
                cell.insert_before(Element("td"))
                x += 1
            width, height = _take_span(cell, "colspan"), _take_span(cell, "rowspan")
            if width * height - 1 <= spare:
                spare -= width * height - 1
                covered.update((y + down, x + on) for down in range(height) for on in range(width))
            x += 1
        lengths.append(x)
    longest = max(lengths, default=0)
    if longest * len(rows) - sum(lengths) <= spare:
        for cells, length in zip(rows, lengths, strict=True):
            for _ in range(longest - length):
                cells[-1].insert_after(Element("td"))


def _take_span(cell: Element, attribute: str) -> int:
    digits = str(cell.attrs.pop(attribute, "")).strip()
    return max(int(digits), 1) if digits.isdecimal() and len(digits) < 5 else 1
