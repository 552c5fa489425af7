"""The links in a response's Link (RFC 8288) and Refresh headers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawlproj.content.attributes import refresh_references
from crawlproj.content.page import is_canonical, leads_to_a_page

_LINK = re.compile(r'<([^<>]*+)>((?:[^,"<]++|"(?:[^"\\]++|\\.)*+")*+)')
_PARAMETER = re.compile(r';\s*+([^\s;=]++)\s*+(?:=\s*+(?:"((?:[^"\\]++|\\.)*+)"|([^\s;]*+)))?')


class HeaderLinks(NamedTuple):
    """URLs as written. They are relative to the response's URL, whatever its page's base is."""

    links: list[str]
    canonical: str | None


def read_header_links(link: Sequence[str], refresh: Sequence[str]) -> HeaderLinks:
    """The headers count as the same `link` and `meta` tags would."""
    links = [found.url for value in refresh[:1] for found in refresh_references(value)]
    canonical = None
    for target, parameters in _links(link):
        if leads_to_a_page(parameters):
            links.append(target)
        # With an anchor, the link speaks of another resource.
        if is_canonical(parameters) and "anchor" not in parameters:
            canonical = canonical or target
    return HeaderLinks(links, canonical)


def _links(values: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    for value in values:
        for target, rest in _LINK.findall(value):
            # Of two parameters with one name, the first counts.
            found = reversed(_PARAMETER.findall(rest))
            yield target, {name.lower(): quoted or bare for name, quoted, bare in found}
