"""What a page declares about itself that helps to find its main text."""

import re
from typing import NamedTuple

from turbohtml import Document

_DECLARATIONS = (
    "title, meta:is([property^='og:'], [property='article:published_time'], [name=generator i], "
    "[name=description i]), script[type='application/ld+json'], [itemtype]"
)
_SCHEMA_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w{1,40})"')
_LONGEST = 300


class Head(NamedTuple):
    """A page's title, description and generator, and words for the kind of page that it is."""

    title: str
    description: str
    generator: str
    kinds: str
    is_promoted: bool
    """Whether it describes itself for search engines or social networks."""


def read_head(document: Document) -> Head:
    said: dict[str, str] = {}
    kinds: set[str] = set()
    for element in document.select(_DECLARATIONS):
        if element.tag == "title":
            said.setdefault("title", element.text)
        elif element.tag == "script":
            kinds.update(_SCHEMA_TYPE.findall(element.text))
        elif itemtype := element.attr("itemtype"):
            kinds.add(itemtype.rpartition("/")[2][:40])
        else:
            name = element.attr("property") or element.attr("name") or ""
            said.setdefault(name.lower(), element.attr("content") or "")

    def value(*names: str) -> str:
        return " ".join(next(filter(None, map(said.get, names)), "")[:_LONGEST].split())

    is_promoted = bool(kinds) or "og:type" in said or "og:image" in said
    kinds.add(f"og{value('og:type')} {value('generator')[:20]}")
    if "article:published_time" in said:
        kinds.add("dated")
    return Head(
        value("title", "og:title"),
        value("description", "og:description"),
        value("generator"),
        " ".join(sorted(kinds)),
        is_promoted,
    )
