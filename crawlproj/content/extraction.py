"""A page's main content, as plain text or Markdown."""

from typing import Literal

import turbohtml
from turbohtml import Element

from crawlproj.content import layout, pruning
from crawlproj.content.document import Document
from crawlproj.content.markdown import to_markdown
from crawlproj.content.text import to_text
from crawlproj.errors import InputError

# Several steps read an element once for each of its ancestors. These limits keep that linear.
# A page nested deeper than this is written as plain text, furniture and all.
MAX_DEPTH = 100
# A page whose length times its depth is beyond this keeps its furniture.
MAX_PRUNING_WORK = 60_000_000


class Extractor:
    """Holds no state between pages, so one instance may serve several threads.

    `content` and `drop` are CSS selectors. With `content` nothing is guessed: the result is
    every element that it matches, less those that `drop` matches.
    """

    def __init__(
        self,
        *,
        format: Literal["text", "markdown"],
        content: str | None = None,
        drop: str | None = None,
    ) -> None:
        self._format = format
        self._content = _checked("content", content)
        self._drop = _checked("drop", drop)

    def extract(self, page: Document) -> str:
        """This changes the page's tree, so it must run after the tree's other readers."""
        pruned = "" if self._content else self._extract(page, prune=True)
        # A page of nothing but navigation has that for its content.
        return pruned or self._extract(Document(page.html, page.base), prune=False)

    def _extract(self, page: Document, *, prune: bool) -> str:
        document = _parsed(page)
        # Both selectors see the page as it came, whatever the other one takes out of it.
        chosen = document.select(self._content) if self._content else []
        if self._drop:
            document.remove(self._drop)
        too_deep = _is_deeper_than(MAX_DEPTH, document)
        root = _gathered(chosen, document) if self._content else document.select_one("body")
        if root is None:
            return ""
        pruning.remove_unreadable(root)
        if too_deep:
            layout.flatten(root)
            return to_text(root)
        if prune and _is_affordable(document, len(page.html)):
            root = pruning.main_content(root, document)
        return to_markdown(root, page.base) if self._format == "markdown" else to_text(root)


def _parsed(page: Document) -> turbohtml.Document:
    document = page.tree
    if document.select_one("body") is None and (substitute := document.select_one("noframes")):
        # All that a frameset says itself is in here, and the parser leaves it unread.
        return turbohtml.parse(substitute.text)
    return document


def _is_deeper_than(depth: int, document: turbohtml.Document) -> bool:
    return bool(document.xpath("/".join("*" * (depth + 1))))


def _is_affordable(document: turbohtml.Document, length: int) -> bool:
    depth = MAX_PRUNING_WORK // max(length, 1)
    return depth >= MAX_DEPTH or not _is_deeper_than(depth, document)


def _checked(argument: str, selector: str | None) -> str | None:
    if selector:
        try:
            turbohtml.parse("").select(selector)
        except (ValueError, RecursionError) as error:
            reason = " ".join(str(error).split())
            raise InputError(f"{argument}: bad CSS selector {selector!r} ({reason})") from None
    return selector


def _gathered(chosen: list[Element], document: turbohtml.Document) -> Element:
    """The chosen elements that are still in the document, each once and as a block of its own."""
    root = Element("div")
    for element in chosen:
        # One inside an earlier match has left the document along with it.
        if document in element.ancestors:
            root.append(layout.detached(element))
    return root
