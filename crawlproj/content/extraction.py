"""A page's main content, as plain text or Markdown."""

from functools import cache
from typing import TYPE_CHECKING, Literal

import turbohtml
from turbohtml import Element, XPath

from crawlproj.content import diagrams, formulas, layout, listings, manuals, visibility
from crawlproj.content.document import Document, failures_named
from crawlproj.content.head import Head, read_head
from crawlproj.content.inventory import Inventory
from crawlproj.content.markdown import to_markdown
from crawlproj.content.text import to_text
from crawlproj.errors import InputError

if TYPE_CHECKING:
    from crawlproj.content.network import Network

# Several steps read an element once for each of its ancestors. These limits keep that linear.
# A page nested deeper than this is written as plain text, furniture and all.
MAX_DEPTH = 100
# A page whose length times its depth is beyond this keeps its furniture.
MAX_PRUNING_WORK = 300_000_000
# Scoring takes some kilobytes for each block. A larger page loses only its menus and hidden parts.
MAX_SCORED_ELEMENTS = 50_000


class Extractor:
    """Writes out a page's main content. One instance may serve several threads.

    `content` and `drop` are CSS selectors. With `content` nothing is guessed: the result is
    every element that it matches, less those that `drop` matches. `network` takes the place of the
    model that comes with the package.
    """

    def __init__(
        self,
        *,
        format: Literal["text", "markdown"],
        content: str | None = None,
        drop: str | None = None,
        network: Network | None = None,
    ) -> None:
        self._format = format
        self._content = _checked("content", content)
        self._drop = _checked("drop", drop)
        self._network = network

    def extract(self, page: Document) -> str:
        """This changes the page's tree, so it must run after the tree's other readers."""
        with failures_named():
            text = self._extract(page, prune=not self._content)
            if not text and not self._content:
                # A page of nothing but navigation has that for its content.
                text = self._extract(Document(page.html, page.base), prune=False)
            # A soft hyphen is not seen, and would hide its word from a search.
            return text.replace("\xad", "")

    def _extract(self, page: Document, *, prune: bool) -> str:
        document = _parsed(page)
        manual = manuals.recognize(document) if prune else None
        head = read_head(document) if prune and not manual else None
        # Both selectors see the page as it came, whatever the other one takes out of it.
        chosen = manual.parts if manual else document.select(self._content or "body")
        if self._drop:
            document.remove(self._drop)
        # Gathering copies the elements, which takes as long as parsing them did.
        is_ready = len(chosen) == 1 and not self._content and document in chosen[0].ancestors
        root = chosen[0] if is_ready else _gathered(chosen, document)
        inventory = Inventory(root)
        if not make_readable(root, inventory):
            layout.flatten(root)
            return to_text(root)
        if prune and _is_affordable(root, len(page.html)):
            furniture = manual.furniture if manual else None
            visibility.remove_unseen(root, inventory, furniture, is_scored=not manual)
            if head:
                self._prune(root, head)
        return to_markdown(root, page.base) if self._format == "markdown" else to_text(root)

    def _prune(self, body: Element, head: Head) -> None:
        if body.xpath(f"count(descendant::*) <= {MAX_SCORED_ELEMENTS}"):
            # NumPy takes a tenth of a second to import.
            from crawlproj.content.pruning import prune

            prune(body, head, self._network, is_markdown=self._format == "markdown")


def make_readable(root: Element, inventory: Inventory) -> bool:
    """Leave only what can be written as text. False if it is too deep for more than that."""
    visibility.place_streamed_parts(root, inventory)
    is_shallow = not _is_deeper_than(MAX_DEPTH, root)
    if is_shallow:
        formulas.write_as_tex(root, inventory)
        diagrams.write_labels(root, inventory)
        listings.tidy(root)
        visibility.keep_boxes_and_images(root, inventory)
    visibility.remove_unreadable(root, inventory)
    return is_shallow


def _parsed(page: Document) -> turbohtml.Document:
    document = page.tree
    if document.select_one("body") is None and (substitute := document.select_one("noframes")):
        # All that a frameset says itself is in here, and the parser leaves it unread.
        return turbohtml.parse(substitute.text)
    return document


def _is_deeper_than(depth: int, root: Element) -> bool:
    return bool(_generation(depth + 1)(root))


@cache
def _generation(depth: int) -> XPath:
    return XPath("/".join("*" * depth))


def _is_affordable(root: Element, length: int) -> bool:
    depth = MAX_PRUNING_WORK // max(length, 1)
    return depth >= MAX_DEPTH or not _is_deeper_than(depth, root)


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
