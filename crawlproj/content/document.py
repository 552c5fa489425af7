"""One HTML page, parsed at most once however many features read it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import turbohtml

from crawlproj.content.markup import as_html
from crawlproj.content.shadow import flatten_shadow_roots
from crawlproj.errors import Error, FetchError

logger = logging.getLogger(__name__)


class Document:
    """A page's source and its tree. Text extraction may change the tree, so it reads it last."""

    def __init__(self, html: str, base: str, utf8: bytes | None = None) -> None:
        self.html = html
        self._utf8 = utf8
        """The source as it came, if that was in UTF-8. It saves encoding it again for a search."""
        self.base = base
        """What relative links resolve against: the page's `<base>`, or else its URL."""

    @cached_property
    def tree(self) -> turbohtml.Document:
        with failures_named():
            html = as_html(self.html, self._utf8)
            tree = turbohtml.parse(html, allow_declarative_shadow_roots=False)
            flatten_shadow_roots(tree)
            return tree


@contextmanager
def failures_named() -> Iterator[None]:
    """Turns a failure of ours in reading a page into the `error` of that page's record."""
    try:
        yield
    except FetchError:
        raise
    except MemoryError:
        raise FetchError(Error.MEMORY, "there is not enough memory to read the page") from None
    except Exception as error:
        logger.exception("A fault in crawlproj kept it from reading a page")
        raise FetchError(Error.EXTRACTION, f"{type(error).__name__}: {error}") from error
