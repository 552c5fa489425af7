"""The record's extra keys, which `css.NAME` and `xpath.NAME` arguments ask for."""

import re
from collections.abc import Mapping
from typing import Any

from cssselect import SelectorError
from lxml import etree
from parsel import Selector, css2xpath

from crawlproj.content.markup import as_html
from crawlproj.errors import InputError

_ARGUMENT = re.compile(r"(?P<language>css|xpath)\.(?P<name>[^\[\]]+)(?P<many>\[\])?")
_UNSHOWN = ("script", "style", "template")
_BLOCKS = (
    "address article aside blockquote br caption dd details div dl dt figcaption figure footer"
    " h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section summary table tr ul"
)
_BREAKS = dict.fromkeys(_BLOCKS.split(), "\n") | {"td": "\t", "th": "\t"}
_XPATH_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")


class Fields:
    """Named selectors, read as Scrapy reads them. One instance may serve several threads."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        self._fields: dict[str, _Field] = {}
        for argument, selector in arguments.items():
            field = _Field(argument, selector)
            if earlier := self._fields.get(field.name):
                raise InputError(f"{argument}: that name is already given by {earlier.argument}")
            self._fields[field.name] = field
        self.names = list(self._fields)

    def extract(self, html: str) -> dict[str, str | list[str] | None]:
        """Every name's value. Where nothing is found it is None, or [] for a list."""
        if not self._fields:
            return {}
        page = Selector(body=as_html(html).encode(errors="replace") or b" ", type="html")
        return {name: field.read(page) for name, field in self._fields.items()}


class _Field:
    def __init__(self, argument: str, selector: str) -> None:
        parts = _ARGUMENT.fullmatch(argument)
        if not parts:
            raise InputError(f"{argument}: write css.NAME or xpath.NAME, with [] for a list")
        self.argument = argument
        self.name = parts["name"]
        self._many = bool(parts["many"])
        try:
            self._xpath = css2xpath(selector) if parts["language"] == "css" else selector
            _try_out(self._xpath)
        except (SelectorError, ValueError, re.error) as error:
            reason = str(error).partition(" in ")[0].splitlines()[0]
            raise InputError(f"{argument}: bad selector {selector!r} ({reason})") from None

    def read(self, page: Selector) -> str | list[str] | None:
        texts = (text for found in page.xpath(self._xpath) if (text := _text(found)) is not None)
        return list(texts) if self._many else next(texts, None)


def _try_out(xpath: str) -> None:
    """Raise ValueError now for what would otherwise fail on the first page that matches."""
    page = Selector(text="<p>", type="html")
    page.xpath(xpath)
    # Functions and variables are looked up only when reached, so run each predicate by itself.
    masked = _XPATH_LITERAL.sub(lambda literal: " " * len(literal[0]), xpath)
    starts = []
    for position, character in enumerate(masked):
        if character == "[":
            starts.append(position + 1)
        elif character == "]":
            page.xpath(f"self::*[{xpath[starts.pop() : position]}]")


def _text(found: Selector) -> str | None:
    """One XPath result as text; None for mere white space between tags, or for no value at all."""
    value = found.root
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if value != value else repr(value).removesuffix(".0")
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, tuple):  # a namespace node: prefix and address
        return str(value[1])
    is_element = isinstance(value.tag, str)
    return (_shown_text(value) if is_element else value.text or "").strip()


def _shown_text(root: Any) -> str:
    """Without the scripts inside it, and with a break where a reader sees cells or lines part."""
    parts, gap = [""], ""
    walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
    for event, node in walk:
        gap = max(gap, _BREAKS.get(node.tag, ""))
        if event == "start" and node is not root and node.tag in _UNSHOWN:
            walk.skip_subtree()
        elif text := node.text if event == "start" else node is not root and node.tail:
            is_apart = parts[-1][-1:].isspace() or text[0].isspace()
            parts += [text] if is_apart else [gap, text]
            gap = ""
    return "".join(parts)
