"""What an HTML page says of itself and where it points, read in one scan."""

import re
from collections import Counter
from dataclasses import dataclass, field

import frostwork

# Each selector costs on every element, and one with :is() counts as one.
_LINKS = (
    ":is(a, area)::attr(href)",
    ":is(frame, iframe)::attr(src)",
    "link[rel~=next i]::attr(href)",
)
_EMBEDS = (
    *(f"{tag}::attr(src)" for tag in ("img", "script", "source", "video", "audio", "track")),
    *(f"link[rel~={rel} i]::attr(href)" for rel in ("stylesheet", "icon", "preload")),
    "embed::attr(src)",
    "video::attr(poster)",
    "object::attr(data)",
)
_REFRESH = re.compile(
    r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S
)
_CSS_REFERENCE = re.compile(
    r"""url\(\s*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'()]+))\s*\)|@import\s*(?:"([^"\n]*)"|'([^'\n]*)')""",
    re.IGNORECASE,
)
_SIZE_DIRECTIVE = re.compile(r"max-[\w-]+\s*:\s*[\w-]+")
_SRCSET_URL = re.compile(r"[\s,]*(\S*[^\s,])(?:,+\s|\s[^,]*|,*$)")


def _schema(**queries: str) -> frostwork.Page:
    schema = frostwork.Page()
    for name, query in queries.items():
        schema.field_all(name, query)
    return schema


_PAGE = _schema(
    links=", ".join(_LINKS),
    uncredited="a[rel~=nofollow i]::attr(href)",
    title="title::text",
    lang="html::attr(lang)",
    base="base::attr(href)",
    canonical="link[rel~=canonical i]::attr(href)",
    description="meta[name=description i]::attr(content)",
    robots="meta:is([name=robots i], [name=crawlproj i])::attr(content)",
    templates="template",
    refresh="meta[http-equiv=refresh i]::attr(content)",
)
# Rare, so not worth their cost in every scan.
_INERT = _schema(links=", ".join(f"template {query}" for query in _LINKS), title="svg title::text")
_XML_LANG = frostwork.Page().field("lang", r"html::attr(xml\:lang)")
_ASSETS = _schema(
    embeds=", ".join(_EMBEDS),
    srcsets="img::attr(srcset), source::attr(srcset)",
    sheets="style::text",
    styles="[style*=url]::attr(style)",
)


@dataclass(slots=True)
class Page:
    """References are as the page wrote them."""

    links: list[str] = field(default_factory=list)
    uncredited: list[str] = field(default_factory=list)
    """Links that only ever carry rel=nofollow."""
    base: str | None = None
    title: str | None = None
    description: str | None = None
    lang: str | None = None
    canonical: str | None = None
    robots: list[str] = field(default_factory=list)


def read_page(html: bytes) -> Page:
    """`html` is UTF-8, whatever it declares."""
    found = _PAGE.extract(html, "utf-8").to_dict()
    links, titles = found["links"], found["title"]
    if found["templates"] or (titles and html.find(b"<svg", 0, html.find(b"<title")) >= 0):
        inert = _INERT.extract(html, "utf-8").to_dict()
        links, titles = _without(links, inert["links"]), _without(titles, inert["title"])
    uncredited = found["uncredited"]
    if uncredited:
        credited = set(_without(links, uncredited))
        uncredited = [link for link in uncredited if link not in credited]
    for content in found["refresh"][:1]:
        if (refresh := _REFRESH.match(content)) and (target := refresh[refresh.lastindex or 0]):
            links = [target, *links]
    lang = _first(found["lang"])
    if lang is None and html.find(b"xml:lang", 0, 1024) >= 0:
        lang = _XML_LANG.extract(html[:2048], "utf-8").to_dict()["lang"]
    return Page(
        links=links,
        uncredited=uncredited,
        base=found["base"][0] if found["base"] else None,
        title=_first(titles),
        description=_first(found["description"]),
        lang=lang,
        canonical=_first(found["canonical"]),
        robots=found["robots"],
    )


def page_assets(html: bytes) -> list[str]:
    """The images, style sheets, scripts and media that a page loads."""
    found = _ASSETS.extract(html, "utf-8").to_dict()
    return [
        *filter(None, found["embeds"]),
        *(url for srcset in found["srcsets"] for url in _SRCSET_URL.findall(srcset)),
        *(url for css in found["sheets"] + found["styles"] for url in sheet_assets(css)),
    ]


def sheet_assets(css: str) -> list[str]:
    references = ("".join(groups) for groups in _CSS_REFERENCE.findall(css))
    return [reference for reference in references if reference and reference[0] != "#"]


def directives(values: list[str], agent: str) -> set[str]:
    """The words of robots meta tags and X-Robots-Tag headers that are meant for `agent`."""
    words = set()
    for value in values:
        for_us = True
        for directive in _SIZE_DIRECTIVE.sub("", value.lower()).split(","):
            name, colon, rest = directive.partition(":")
            name = name.strip()
            if colon and name != "unavailable_after" and " " not in name:
                for_us, directive = name == agent, rest
            if for_us:
                words.update(directive.replace(";", " ").split())
    return words | {"noindex", "nofollow"} if "none" in words else words


def _first(values: list[str]) -> str | None:
    """Split as bytes, so that a no-break space is kept, as a browser keeps it."""
    return (b" ".join(values[0].encode().split()).decode() or None) if values else None


def _without(values: list[str], removed: list[str]) -> list[str]:
    left = Counter(removed)
    kept = []
    for value in values:
        if left[value]:
            left[value] -= 1
        else:
            kept.append(value)
    return kept
