"""What an HTML page says of itself and where it points, read in one scan."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from crawlproj.content.attributes import attribute_references, refresh_references
from crawlproj.content.references import Role
from crawlproj.content.tags import Tag, skim
from crawlproj.urls import resolve

_SIZE_DIRECTIVE = re.compile(r"(?<![\w-])max-[\w-]++\s*+:\s*+[\w-]+")
_TARGET = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_MAY_JUMP = {"onclick", "value", "data-href", "data-src"}
# Cloudflare writes this for a mail address, and its script puts the address back.
_NO_PAGE = "/cdn-cgi/l/email-protection"


@dataclass(slots=True)
class Page:
    """A page's links and metadata. URLs are as it wrote them, but may lack their fragment."""

    links: list[str] = field(default_factory=list)
    uncredited: list[str] = field(default_factory=list)
    """Links that only ever carry rel=nofollow."""
    jumps: list[str] = field(default_factory=list)
    """Where its click handlers and jump menus seem to lead."""
    base: str | None = None
    title: str | None = None
    description: str | None = None
    lang: str | None = None
    canonical: str | None = None
    robots: list[str] = field(default_factory=list)

    def base_url(self, url: str, codec: str = "utf-8") -> str:
        return (self.base and resolve(self.base, url, codec)) or url


def read_page(html: bytes, agent: str = "robots") -> Page:
    """`html` is UTF-8, whatever it declares. Meta tags for `agent` count as robots tags too."""
    page, said = Page(), dict[str, str]()
    links, uncredited = page.links, []
    drawings = 0
    templates: list[bool] = []  # Whether each open one is hidden, as all but shadow roots are.
    for tag, hrefs in skim(html):
        name, attributes, text = tag
        if name == "template":
            templates.append(templates[-1:] == [True] or "shadowrootmode" not in attributes)
        elif name == "/template":
            del templates[-1:]
        if templates and templates[-1]:
            continue
        if name == "meta":
            _read_meta(attributes, agent, said, page)
        elif name == "link":
            if is_canonical(attributes) and "href" in attributes:
                said.setdefault("canonical", attributes["href"])
            if leads_to_a_page(attributes) and "href" in attributes:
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
        is_script = name == "a" and "script:" in attributes.get("href", "").lower()
        if is_script or not _MAY_JUMP.isdisjoint(attributes):
            page.jumps += _jumps(tag)
        links += hrefs
    if _NO_PAGE in "".join(links):
        links[:] = [link for link in links if _NO_PAGE not in link]
    if uncredited:
        counts = Counter(links)
        counts.subtract(uncredited)
        credited = {link.partition("#")[0] for link, count in counts.items() if count}
        page.uncredited = [link for link in uncredited if link.partition("#")[0] not in credited]
    if "refresh" in said:
        links[:0] = [found.url for found in refresh_references(said["refresh"])]
    page.base, page.canonical = said.get("base"), _tidy(said.get("canonical"))
    page.title, page.description = _tidy(said.get("title")), _tidy(said.get("description"))
    page.lang = _tidy(said.get("lang"))
    return page


def is_canonical(link: Mapping[str, str]) -> bool:
    return "canonical" in link.get("rel", "").lower().split()


def leads_to_a_page(link: Mapping[str, str]) -> bool:
    """Whether a `link` with these attributes names the next page, or a translation."""
    relations = link.get("rel", "").lower().split()
    return "next" in relations or ("alternate" in relations and "hreflang" in link)


def _jumps(tag: Tag) -> list[str]:
    names = [name for name in tag.attributes if name in _MAY_JUMP or name == "href"]
    found = (each for name in names for each in attribute_references(tag, name))
    return [each.url for each in found if each.role is Role.JUMP]


def _read_meta(attributes: Mapping[str, str], agent: str, said: dict[str, str], page: Page) -> None:
    if (content := attributes.get("content")) is None:
        return
    name = attributes.get("name", "").lower()
    if name == "description":
        said.setdefault(name, content)
    elif name in ("robots", agent):
        page.robots.append(content)
    elif attributes.get("http-equiv", "").lower() == "refresh":
        said.setdefault("refresh", content)


def _tidy(text: str | None) -> str | None:
    """Split as bytes, so that a no-break space is kept, as a browser keeps it."""
    return (b" ".join(text.encode().split()).decode() or None) if text else None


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
