"""Where the generators of manuals put a page's text, so that it need not be guessed."""

import re
from typing import NamedTuple

from turbohtml import Comment, Document, Element


class Generator(NamedTuple):
    """CSS selectors for what a generator writes."""

    parts: tuple[str, ...]
    """They hold all of a page's text, and none of the site's."""
    furniture: str | None = None
    """The controls inside them. None where themes add their own, which must be searched for."""


class ManualPage(NamedTuple):
    """The elements with a page's text, and its generator's furniture."""

    parts: list[Element]
    furniture: str | None


_GENERATORS = {
    "javadoc": Generator(("main",), furniture="nav, button[class*=copy]"),
    "rustdoc": Generator(("main",)),
    "mdbook": Generator(("main",)),
    "docutils": Generator(("main, [role=main]",)),
    "docbook": Generator(("div:is(.navheader + *):has(+ .navfooter)",)),
    "doxygen": Generator(("div.headertitle", "div.contents")),
}
_NAME = re.compile(rf"(?ai)\s*(?:Book generated using )?({'|'.join(_GENERATORS)})")


def recognize(document: Document) -> ManualPage | None:
    """None unless a known generator made the page, and its theme has each part exactly once."""
    name = _NAME.match(_declared_generator(document))
    if name is None:
        return None
    generator = _GENERATORS[name[1].lower()]
    found = [document.select(part) for part in generator.parts]
    if any(len(matches) != 1 for matches in found):
        return None
    return ManualPage([part for (part,) in found], generator.furniture)


def _declared_generator(document: Document) -> str:
    if meta := document.select_one("meta[name=generator i]"):
        return meta.attr("content") or ""
    # Sphinx builds on Docutils, and its later releases leave only this mark.
    if document.select_one("html[data-content_root]"):
        return "docutils"
    comments = (node for node in document.select_one("head") or () if isinstance(node, Comment))
    return next((comment.data for comment in comments), "")
