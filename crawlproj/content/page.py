"""What an HTML page says of itself and where it points, read in one scan."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import frostwork

from crawlproj.content.tags import skim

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
_ASSETS = (
    frostwork.Page()
    .field_all("embeds", ", ".join(_EMBEDS))
    .field_all("srcsets", "img::attr(srcset), source::attr(srcset)")
    .field_all("sheets", "style::text")
    .field_all("styles", "[style*=url]::attr(style)")
)
_TARGET = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}


@dataclass(slots=True)
class Page:
    """References are as the page wrote them, though a link's fragment may be left off."""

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
    page, said = Page(), dict[str, str]()
    links, uncredited = page.links, []
    templates = drawings = 0
    for (name, attributes, text), hrefs in skim(html):
        if name.endswith("template"):
            templates = max(0, templates + (1 if name == "template" else -1))
        elif templates:
            continue
        elif name == "meta":
            _read_meta(attributes, said, page)
        elif name == "link":
            relations = attributes.get("rel", "").lower().split()
            if "canonical" in relations and "href" in attributes:
                said.setdefault("canonical", attributes["href"])
            if "next" in relations and "href" in attributes:
                links.append(attributes["href"])
        elif name in _TARGET:
            if (target := attributes.get(_TARGET[name])) is not None:
                links.append(target)
                if "nofollow" in attributes.get("rel", "").lower().split():
                    uncredited.append(target)
        elif name == "title" and not drawings:
            said.setdefault("title", text)
        elif name == "html" and (lang := attributes.get("lang") or attributes.get("xml:lang")):
            said.setdefault("lang", lang)
        elif name == "base" and "href" in attributes:
            said.setdefault("base", attributes["href"])
        elif name.endswith("svg"):
            drawings = max(0, drawings + (1 if name == "svg" else -1))
        if not templates:
            links += hrefs
    if uncredited:
        credited = Counter(map(_without_fragment, links))
        credited.subtract(map(_without_fragment, uncredited))
        page.uncredited = [link for link in uncredited if not credited[_without_fragment(link)]]
    refresh = _REFRESH.match(said.get("refresh", ""))
    if refresh and (target := refresh[refresh.lastindex or 0]):
        links.insert(0, target)
    page.base, page.canonical = said.get("base"), _tidy(said.get("canonical"))
    page.title, page.description = _tidy(said.get("title")), _tidy(said.get("description"))
    page.lang = _tidy(said.get("lang"))
    return page


def _read_meta(attributes: Mapping[str, str], said: dict[str, str], page: Page) -> None:
    if (content := attributes.get("content")) is None:
        return
    name = attributes.get("name", "").lower()
    if name == "description":
        said.setdefault(name, content)
    elif name in ("robots", "crawlproj"):
        page.robots.append(content)
    elif attributes.get("http-equiv", "").lower() == "refresh":
        said.setdefault("refresh", content)


def _without_fragment(reference: str) -> str:
    return reference.partition("#")[0]


def _tidy(text: str | None) -> str | None:
    """Split as bytes, so that a no-break space is kept, as a browser keeps it."""
    return (b" ".join(text.encode().split()).decode() or None) if text else None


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
