"""The values that `css.NAME`, `xpath.NAME` and `schema.NAME` ask for, of a page or a row."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from turbohtml import Comment, Element, Node, Text

from crawlproj.content.document import Document
from crawlproj.content.selectors import Selector
from crawlproj.content.shown import absolute, shown_text
from crawlproj.content.structured import StructuredData
from crawlproj.errors import InputError

type Values = dict[str, str | list[str] | None]
"""Where nothing is found the value is None, or [] for a list."""

_ARGUMENT = re.compile(r"(?P<language>css|xpath|schema)\.(?P<name>[^\[\]]+)(?P<many>\[\])?")
_SCHEMA_PATH = re.compile(r"\w+(?:\|\w+)*(?:\.@?[\w-]+)+")
_EACH_IS_XPATH = re.compile(r"\(|\.?/")


class Fields:
    """A crawl's named selectors. One instance may serve several threads."""

    def __init__(self, arguments: Mapping[str, str], each: str | None = None) -> None:
        """`each` selects the elements that become rows."""
        self._fields: dict[str, _Field] = {}
        for argument, source in arguments.items():
            with _blaming(argument):
                field = _Field(argument, source, inside=each is not None)
                if earlier := self._fields.get(field.name):
                    raise InputError(f"that name is already given by {earlier.argument}")
            self._fields[field.name] = field
        self.names = list(self._fields)
        with _blaming("each"):
            self._each = None if each is None else _row_selector(each)

    def extract(self, page: Document) -> Values:
        return self._read(page.tree, page.base)

    def rows(self, page: Document, url: str) -> list[Values]:
        """One for each match of `each`, with the page's URL first."""
        assert self._each
        source = "page_url" if "url" in self._fields else "url"
        elements = (found for found in self._each.find(page.tree) if isinstance(found, Element))
        return [{source: url, **self._read(element, page.base)} for element in elements]

    def _read(self, root: Node, base: str) -> Values:
        data = StructuredData(root, base)
        return {name: field.read(root, base, data) for name, field in self._fields.items()}


@contextmanager
def _blaming(argument: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{argument}: {error}") from None


def _row_selector(source: str) -> Selector:
    if re.search(r"(?:::text|::(?:attr|url)\(.*\)|/text\(\)|/@[\w-]+)$", source):
        raise InputError(f"{source!r} selects text. It must select the element around each row.")
    return Selector("xpath" if _EACH_IS_XPATH.match(source) else "css", source)


class _Field:
    """One argument: a name, and the selector or schema.org path that gives its value."""

    def __init__(self, argument: str, source: str, *, inside: bool) -> None:
        parts = _ARGUMENT.fullmatch(argument)
        if not parts:
            raise InputError("write css.NAME, xpath.NAME or schema.NAME, with [] for a list")
        self.argument, self.name, self._many = argument, parts["name"], bool(parts["many"])
        self._selector = None
        if parts["language"] != "schema":
            self._selector = Selector(parts["language"], source, inside=inside)
        elif _SCHEMA_PATH.fullmatch(source):
            types, *self._path = source.split(".")
            self._types = types.split("|")
        else:
            raise InputError(f"{source!r} is not a type and its properties, as in Product.name")

    def read(self, root: Node, base: str, data: StructuredData) -> str | list[str] | None:
        if self._selector is None:
            return (data.every if self._many else data.first)(self._types, self._path)
        texts: Iterator[str | None] = map(_text, self._selector.find(root))
        if self._selector.gives_urls:
            texts = (text and absolute(text, base) for text in texts)
        values = (text for text in texts if text is not None)
        return list(values) if self._many else next(values, None)


def _text(found: Node | str | float | bool) -> str | None:
    """One XPath result as text; None for mere white space between tags, or for no value at all."""
    match found:
        case bool():
            return "true" if found else "false"
        case float() | int():
            return None if found != found else repr(found).removesuffix(".0")
        case str():
            return found.strip() or None
        case Comment() | Text():
            return found.data.strip()
    return shown_text(found)
