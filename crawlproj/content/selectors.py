"""CSS and XPath selectors as Scrapy users write them, run on a page's shared tree."""

import re
from typing import Any

import turbohtml
from cssselect import SelectorError
from parsel import css2xpath
from turbohtml import Node, XPath

from crawlproj.errors import InputError

_LITERAL = r""""[^"]*"|'[^']*'"""
_URL_PSEUDO = re.compile(rf"{_LITERAL}|(::url)\(")
_OTHER_PSEUDO = re.compile(rf"{_LITERAL}|(::text|::attr)")
_PATH_FROM_ROOT = re.compile(rf"{_LITERAL}|(?:^|[(\[|,=<>+]|\s(?:and|or))\s*(//)")
_CHILD_ROW = re.compile(rf"{_LITERAL}|(?<!/)(/tr)(?![\w:.-])")


def _has_class(context: Any, *names: str) -> bool:
    node = context.context_node
    return isinstance(node, turbohtml.Element) and all(map(node.has_class, names))


_EXTENSIONS: Any = {(None, "has-class"): _has_class}


class Selector:
    """A checked selector. With `inside`, it is run on an element, and `//` means below that."""

    def __init__(self, language: str, source: str, *, inside: bool = False) -> None:
        self.gives_urls = language == "css" and any(_URL_PSEUDO.findall(source))
        """Whether it ends in `::url(NAME)`, which is `::attr(NAME)` made absolute."""
        try:
            if self.gives_urls and any(_OTHER_PSEUDO.findall(source)):
                raise ValueError("::url cannot be mixed with ::text or ::attr")
            xpath = source
            if language == "css":
                xpath = css2xpath(_replace(_URL_PSEUDO, "::attr", source))
            elif inside:
                xpath = _replace(_PATH_FROM_ROOT, ".//", source)
            _try_out(xpath)
            # A browser's parser puts a <tbody> around rows. Scrapy's, and a page's source, do not.
            spellings = dict.fromkeys((xpath, _replace(_CHILD_ROW, "/tbody/tr", xpath)))
            self._queries = [XPath(one, extensions=_EXTENSIONS) for one in spellings]
        except (SelectorError, ValueError, TypeError, RecursionError, re.error) as error:
            reason = str(error).partition(" in ")[0].splitlines()[0]
            raise InputError(f"bad selector {source!r} ({reason})") from None

    def find(self, root: Node) -> list[Node | str | float | bool]:
        for query in self._queries:
            if found := query(root):
                break
        return [*found] if isinstance(found, list) else [found]


def _replace(pattern: re.Pattern[str], new: str, source: str) -> str:
    """Replaces the pattern's group, which it does not find inside a quoted string."""
    return pattern.sub(lambda at: at[0].replace(at[1], new) if at[1] else at[0], source)


def _try_out(xpath: str) -> None:
    """Raise now for what would otherwise fail on the first page that matches."""
    page = turbohtml.parse("<p>")
    page.xpath(xpath, extensions=_EXTENSIONS)
    # Arguments and variables are checked only when reached, so run each predicate by itself.
    masked = re.sub(_LITERAL, lambda literal: " " * len(literal[0]), xpath)
    starts = []
    for position, character in enumerate(masked):
        if character == "[":
            starts.append(position + 1)
        elif character == "]":
            page.xpath(f"/*[{xpath[starts.pop() : position]}]", extensions=_EXTENSIONS)
