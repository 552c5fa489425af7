"""What an audit needs to know of a page beyond its record, read from the page's tree."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import Self

import orjson
from isal import isal_zlib
from turbohtml import Doctype, Element
from xxhash import xxh3_64_intdigest

from crawlproj.content.attributes import attribute_references
from crawlproj.content.css import css_references
from crawlproj.content.document import Document
from crawlproj.content.references import Role
from crawlproj.content.scripts import needs_scripts
from crawlproj.content.tags import Tag
from crawlproj.urls import clean_path, host_of, resolve

NOTE = "facts"
"""The key of the packed facts in a visit's notes."""

type Mention = tuple[str, int, str, str]
"""An address as the page wrote it, its line, its anchor text or alt text, and its role."""

LINK, LOADED, RELATED = "link", "loaded", "related"
"""The roles: a visitor follows it, the browser loads it, or the page only names it."""

_LONGEST_TEXT = 100
_SHORT_PAGE = 600
# These name an origin, a vocabulary or an API, and need not answer a GET.
_NO_DOCUMENT = re.compile(
    r"preconnect|dns-prefetch|pingback|webmention|profile|shortlink|edituri|hub|[.:_]", re.I
)
_LOADING = (
    "img source video audio track embed object script link iframe frame image use input".split()
)
_NAMING = ("blockquote", "q", "meta")
_SHARED_IMAGES = ("og:image", "twitter:image")
_NEEDS_NO_ALT = (
    "[alt], [aria-label], [aria-labelledby], [title], [role=presentation], [role=none],"
    " [width='1'], [width='0'], [hidden], [aria-hidden=true], [aria-hidden=true] *,"
    " template *"
)
_TITLE_PARTS = re.compile(r"\s+[-–—|·•»:]+\s+|[:!.,]\s+")
_NOT_FOUND = re.compile(
    r"""\W* (?:(?:error|erreur|fehler)\W+)? (?:404\W*)? (?:
        (?<=404) | 404\W+error
      | (?:(?:page|file|product|article|content|nothing)\s+)? (?:(?<=nothing\s)|not\s+) found
      | (?:that|this|the)\s+page\s+(?:does\s?n.t\s+exist|(?:can|could)\s?n?.t\s+be\s+found)
      | seite\s+nicht\s+gefunden | page\s+(?:introuvable|non\s+trouvée)
      | página\s+(?:no|não)\s+encontrada | pagina\s+(?:non\s+trovata|niet\s+gevonden)
      | страница\s+не\s+найдена | ページが見つかりません | 页面不存在
    ) \W* (?:404\W*)?""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(slots=True)
class Facts:
    """What the page checks read. It is small enough to keep for every page of a site."""

    is_document: bool
    """It has a doctype or a title, which a snippet for inclusion in other pages lacks."""
    is_frameset: bool
    is_shell: bool
    """Its scripts make its content, and so its headings and anchors."""
    has_h1: bool
    says_not_found: bool
    text_hash: int | None
    """Of its text, unless that is too short to call a copy."""
    refresh: str | None
    """Where a meta refresh sends the visitor."""
    canonicals: list[str]
    hreflangs: list[tuple[str, str]]
    """A language, and the address as written."""
    without_alt: list[tuple[str, int]]
    """The source and line of each image."""
    bad_json_ld: list[tuple[str, int]]
    """The error and line of each block."""


@dataclass(slots=True)
class PageFacts:
    """A page's facts, with what it points to and what can be pointed to in it."""

    facts: Facts
    base: str
    codec: str
    anchors: list[str]
    references: list[Mention]

    def related(self, url: str) -> list[str]:
        """What the page at `url` names, such as its canonical, but neither links to nor loads."""
        written = (address for address, _, _, role in self.references if role == RELATED)
        urls = filter(None, (resolve(address, self.base, self.codec) for address in written))
        # A preview names its own address on the live site, where it may not exist yet.
        return [u for u in urls if host_of(u) == host_of(url) or clean_path(u) != clean_path(url)]

    def packed(self) -> str:
        return b64encode(isal_zlib.compress(orjson.dumps(self), 1)).decode()

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        values = orjson.loads(isal_zlib.decompress(b64decode(packed)))
        return cls(**values | {"facts": Facts(**values["facts"])})


def read_facts(document: Document, codec: str = "utf-8") -> PageFacts:
    """`codec` is the one in which the page's links spell their queries."""
    tree = document.tree
    heading = tree.select_one("h1") or tree.select_one("[role=heading][aria-level='1']")
    title = tree.select_one("title")
    main = tree.select_one("main, [role=main]") or tree.select_one("body")
    words = _visible_text(main) if main else ""
    refresh = tree.meta_refresh()
    facts = Facts(
        is_document=bool(title) or any(isinstance(node, Doctype) for node in tree.children),
        is_frameset=tree.select_one("frameset") is not None,
        is_shell=heading is None and needs_scripts(document.html.encode()),
        has_h1=heading is not None,
        says_not_found=any(_says_not_found(part.text) for part in (title, heading) if part)
        and len(tree.main_text()) < _SHORT_PAGE,
        text_hash=xxh3_64_intdigest(words.encode()) if len(words) > _LONGEST_TEXT else None,
        refresh=(refresh[1] or None) if refresh else None,
        canonicals=[_value(link, "href") for link in tree.select("link[rel~=canonical i][href]")],
        hreflangs=[
            (_value(link, "hreflang"), _value(link, "href"))
            for link in tree.select("link[rel~=alternate i][hreflang][href]")
        ],
        without_alt=[
            (_value(image, "src")[:500], image.source_line or 0)
            for image in tree.select("img:not([alt])")
            if not image.matches(_NEEDS_NO_ALT)
        ],
        bad_json_ld=list(_json_errors(tree.select("script[type='application/ld+json' i]"))),
    )
    anchors = [element.attr("id") or "" for element in tree.select("[id]")]
    anchors += [element.attr("name") or "" for element in tree.select("a[name]")]
    own = set(anchors) if next(tree.iter_elements("base"), None) is None else set()
    return PageFacts(facts, document.base, codec, anchors, list(_references(document, own)))


def _value(element: Element, name: str) -> str:
    return (element.attr(name) or "").strip()


def _visible_text(element: Element) -> str:
    has_code = element.select_one("script, style") is not None
    return element.to_text() if has_code else element.text.strip()


def _says_not_found(heading: str) -> bool:
    parts = _TITLE_PARTS.split(heading.strip()[: 2 * _LONGEST_TEXT])
    return any(map(_NOT_FOUND.fullmatch, parts))


def _json_errors(scripts: list[Element]) -> Iterator[tuple[str, int]]:
    for script in scripts:
        try:
            if script.text.strip():
                json.loads(script.text)
        except json.JSONDecodeError as error:
            yield error.msg, (script.source_line or 1) + error.lineno - 1
        except ValueError, RecursionError:
            pass  # Too large a number or too deep a nesting for Python, but JSON all the same.


def _references(document: Document, anchors: set[str]) -> Iterator[Mention]:
    """Links to the page's own `anchors` are left out, since nothing can be wrong with them."""
    tree = document.tree
    # What stands in a template is not on the page, and its addresses are often placeholders.
    inert = {
        element
        for template in tree.iter_elements("template")
        for element in template.iter_elements()
    }

    def on_page(elements: Iterable[Element]) -> Iterable[Element]:
        return filterfalse(inert.__contains__, elements) if inert else elements

    for link in on_page(tree.iter_elements(("a", "area"))):
        address = link.attr("href")
        if address and not (address[0] == "#" and (address[1:] in anchors or _is_button(link))):
            yield address, link.source_line or 0, _label(link), LINK
    styled = tree.select("[style*='url(']") if "url(" in document.html else ()
    for element in on_page(dict.fromkeys([*tree.iter_elements(_LOADING), *styled])):
        tag = Tag(element.tag, {name: element.attr(name) or "" for name in element.attrs}, "")
        for name in tag.attributes:
            for found in attribute_references(tag, name):
                if (role := _role(tag, found.role)) and not found.url.startswith("data:"):
                    yield found.url, element.source_line or 0, _value(element, "alt"), role
    for element in on_page(tree.iter_elements(_NAMING)):
        is_image = (element.attr("property") or element.attr("name")) in _SHARED_IMAGES
        address = _value(element, "content" if is_image else "cite")
        # Many pages give the author's name as the source of a quotation.
        if address.startswith(("http:", "https:", "/")):
            yield address, element.source_line or 0, "", RELATED
    for style in on_page(tree.iter_elements("style")):
        css, line, position = style.text, style.source_line or 0, 0
        for found in css_references(css):
            line, position = line + css.count("\n", position, found.start), found.start
            if not found.url.startswith("data:"):
                yield found.url, line, "", LOADED


def _is_button(link: Element) -> bool:
    return bool(link.attr("onclick")) or link.attr("role") == "button"


def _role(tag: Tag, role: Role) -> str | None:
    if role is Role.ASSET or (role is Role.LINK and tag.name in ("iframe", "frame")):
        return LOADED
    if role is not Role.LINK or tag.name != "link":
        return None
    is_api = tag.attributes.get("type", "").endswith(("/json", "+oembed"))
    return None if is_api or _NO_DOCUMENT.search(tag.attributes.get("rel", "")) else RELATED


def _label(link: Element) -> str:
    """What a visitor knows it by."""
    text = link.text.strip()
    if not text:
        image = link.select_one("img[alt]") or link
        text = _value(image, "alt") or _value(link, "aria-label")
    return " ".join(text[: 4 * _LONGEST_TEXT].split())[:_LONGEST_TEXT]
