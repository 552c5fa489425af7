"""One HTML page, parsed at most once however many features read it."""

from functools import cached_property

import turbohtml

from crawlproj.content.markup import as_html
from crawlproj.content.shadow import flatten_shadow_roots


class Document:
    """A page's source and its tree. Text extraction may change the tree, so it reads it last."""

    def __init__(self, html: str, base: str) -> None:
        self.html = html
        self.base = base
        """What relative links resolve against: the page's `<base>`, or else its URL."""

    @cached_property
    def tree(self) -> turbohtml.Document:
        tree = turbohtml.parse(
            as_html(self.html), positions=False, allow_declarative_shadow_roots=False
        )
        flatten_shadow_roots(tree)
        return tree
