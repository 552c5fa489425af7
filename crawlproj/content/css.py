"""The files that CSS loads, found with tinycss2's tokenizer."""

import re
from collections.abc import Iterator
from typing import Any

from crawlproj.content.references import Reference, Role
from crawlproj.errors import Error, FetchError

# The tokenizer takes about a second and 60 MB for each megabyte.
MAX_LENGTH = 8 * 2**20

_MAY_LOAD = re.compile(r"url\(|image-set\(|src\(|@import|\\", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n|[\r\n\f]")
_TAKES_STRINGS = {"url", "src", "image-set", "-webkit-image-set"}
# Their preludes may hold a url() that is compared, and never fetched.
_LOADS_NOTHING = {"namespace", "supports", "document", "-moz-document"}
# A token knows only where it starts.
_INSIDE = re.compile(
    r""""((?:[^"\\]|\\.)*+)|'((?:[^'\\]|\\.)*+)|[^(]*+\(\s*+((?:[^)\\]|\\.)*+)""", re.DOTALL
)


def css_references(css: str) -> list[Reference]:
    """Of a style sheet, a `style` attribute or one value."""
    if not _MAY_LOAD.search(css):
        return []
    if len(css) > MAX_LENGTH:
        raise FetchError(Error.TOO_LARGE, f"a style sheet is longer than {MAX_LENGTH >> 20} MiB")
    lines = [0, *(found.end() for found in _LINE_END.finditer(css))]
    references = []
    for token in _url_tokens(css):
        inside = _INSIDE.match(css, lines[token.source_line - 1] + token.source_column - 1)
        # url(#id) means an element of the page, wherever the sheet lies.
        if inside and token.value.strip()[:1] not in ("", "#"):
            references.append(
                Reference(*inside.span(inside.lastindex or 0), token.value, Role.ASSET)
            )
    return sorted(references)


def _url_tokens(css: str) -> Iterator[Any]:
    from tinycss2 import parse_component_value_list

    try:
        blocks = [(parse_component_value_list(css, skip_comments=True), False)]
    except ValueError:  # Python refuses to read an integer of thousands of digits.
        raise FetchError(Error.TOO_LARGE, "a style sheet has a number that is too long") from None
    while blocks:
        tokens, takes_strings = blocks.pop()
        rule, first = "", False
        for token in tokens:
            kind = token.type
            if kind == "whitespace":
                continue
            if kind == "at-keyword":
                rule, first = token.lower_value, True
                continue
            if kind == "{} block" or (kind == "literal" and token.value == ";"):
                rule = ""
            is_wanted = first if rule == "import" else rule not in _LOADS_NOTHING
            first = False
            if not is_wanted:
                continue
            if kind == "url" or (kind == "string" and (takes_strings or rule == "import")):
                yield token
            elif kind == "function":
                blocks.append((token.arguments, token.lower_name in _TAKES_STRINGS))
            elif kind.endswith("block"):
                blocks.append((token.content, False))
