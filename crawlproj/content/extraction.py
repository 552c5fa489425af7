"""A page's main content, as plain text or Markdown."""

from typing import Literal

import turbohtml
from turbohtml import Element

from crawlproj.content import layout, pruning
from crawlproj.content.markdown import to_markdown
from crawlproj.content.markup import as_html
from crawlproj.content.text import to_text
from crawlproj.errors import InputError

# Pruning reads an element's text once for each suspect ancestor, so its cost grows with depth.
MAX_DEPTH = 100
_BELOW_MAX_DEPTH = "/".join("*" * MAX_DEPTH)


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

    def extract(self, html: str, url: str) -> str:
        """`url` is what relative links resolve against: the page's `<base>`, if it has one."""
        html = as_html(html)
        result = self._extract(html, url, guess=True)
        if not result and not self._content:
            # A page of nothing but navigation has that for its content.
            return self._extract(html, url, guess=False)
        return result

    def _extract(self, html: str, url: str, *, guess: bool) -> str:
        document = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
        too_deep = bool(document.xpath(_BELOW_MAX_DEPTH))
        # Both selectors see the page as it came, whatever the other one takes out of it.
        chosen = document.select(self._content) if self._content else []
        if self._drop:
            document.remove(self._drop)
        root = document.select_one("body, frameset")
        if self._content:
            root = _gathered(chosen, document)
        if root is None:
            return ""
        pruning.remove_unreadable(root)
        if too_deep:
            layout.flatten(root)
            return to_text(root)
        if guess and not self._content:
            root = pruning.main_content(root)
        return to_markdown(root, url) if self._format == "markdown" else to_text(root)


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
            root.append(Element("div", children=[element.extract()]))
    return root
