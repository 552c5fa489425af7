"""Code blocks, as highlighters dress them: their line numbers and their language."""

import re
from itertools import islice, pairwise

from turbohtml import Element, Text

from crawlproj.content.layout import HEADINGS

_NAMED_NUMBER = (
    "[class*=lineno i], [class*=linenum i], [class*=line-num], [class*=ln-num], [class*=gutter], "
    ".ln, .lnt, .lnr, .blob-num"
)
_UNSELECTABLE = "[style*=user-select], [aria-hidden=true]"
_NUMBERS = re.compile(r"[\d\s:.|]*")
_LONE_CODE = "code:is(div > :only-child)"
_SPACED = "[style*=white-space]"
_STYLED = f"{_LONE_CODE}, {_SPACED}"
_KEEPS_LINES = re.compile(r"white-space\s*:\s*pre(?![\w-])")
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:(?:mw-highlight-)?lang(?:uage)?-|highlight-(?:source-)?|brush:\s*|sourceCode\s+)"
    r"([\w+#-]+)"
)
_NO_LANGUAGE = frozenset(["default", "none", "plaintext", "notranslate"])
_MOST_WRAPPERS = 6
# A wrapper may also hold a title and a button, with white space between them.
_MOST_PARTS = 9


def tidy(root: Element) -> None:
    """Afterwards every code block is a `pre` without line numbers."""
    for element in root.select(_STYLED if root.select_one(_SPACED) else _LONE_CODE):
        if "\n" in element.text.strip() and _is_code(element) and _can_be_block(element):
            element.tag = "pre"
    for element in list(root.iter_elements(("table", "pre"))):
        if element.tag == "table":
            _remove_gutter(element)
            continue
        for number in element.select(f"{_NAMED_NUMBER}, {_UNSELECTABLE}"):
            if _NUMBERS.fullmatch(number.text):
                number.extract()


def _is_code(element: Element) -> bool:
    return element.tag == "code" or bool(_KEEPS_LINES.search(element.attr("style") or ""))


def _can_be_block(element: Element) -> bool:
    return not element.closest("pre") and not element.select_one(f"pre, p, table, {HEADINGS}")


def _remove_gutter(table: Element) -> None:
    """Some highlighters make a table, with the numbers in its first column."""
    first = table.select_one("td")
    if first is None or not _is_gutter(first) or table.select_one("th, table"):
        return
    rows = [row.select("td") for row in table.select("tr")]
    if not all(len(row) == 2 and _NUMBERS.fullmatch(row[0].text) for row in rows):
        return
    if len(rows) == 1 and (code := rows[0][1].select_one("pre")):
        table.replace_with(code)
        return
    listing = Element("pre", {"class": table.attr("class") or ""})
    for _, line in rows:
        line.tag = "span"
        listing.append(line)
        if not line.text.endswith("\n") and not line.select_one("div, br"):
            listing.append(Text("\n"))
    table.replace_with(listing)


def _is_gutter(cell: Element) -> bool:
    if cell.matches(_NAMED_NUMBER):
        return True
    numbers = code.text.split() if (code := cell.select_one("pre")) else []
    return (
        len(numbers) > 1
        and all(number.isdecimal() and len(number) < 8 for number in numbers)
        and all(int(a) + 1 == int(b) for a, b in pairwise(numbers))
    )


def language(listing: Element) -> str | None:
    """As named on the block, on the `code` inside it or on a wrapper around only it."""
    inner = listing.select_one("code")
    for element in (inner, listing, *islice(listing.ancestors, _MOST_WRAPPERS)):
        if not isinstance(element, Element):
            continue
        if element not in (inner, listing) and len(element) > _MOST_PARTS:
            return None
        names = element.attr("class") or ""
        if declared := element.attr("data-lang") or element.attr("data-language"):
            names = f"language-{declared}"
        if found := _LANGUAGE.search(names):
            # On a wrapper around prose too, `lang-en` is no programming language.
            is_own = not element.select_one(f"p, {HEADINGS}")
            return found[1] if is_own and found[1] not in _NO_LANGUAGE else None
    return None
