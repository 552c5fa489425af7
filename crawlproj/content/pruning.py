"""Finding a page's main content by taking the furniture away.

Lost content is worse than left-over furniture, so an element goes only on evidence: its role, or
a telling name or place together with a telling shape.
"""

from collections import Counter
from collections.abc import Iterator

from turbohtml import Document, Element

from crawlproj.content import article
from crawlproj.content.evidence import (
    SHORT,
    Vocabulary,
    is_mostly_links,
    remove_unless_content,
    size,
    unlinked_size,
)
from crawlproj.content.layout import HEADINGS

_UNREADABLE = (
    "script, style, svg, canvas, iframe, noembed, noframes, select, datalist, input, audio, video, "
    "title, annotation, annotation-xml, rp"
)
_FURNITURE = (
    "nav, dialog, search, button, noscript, [hidden], [role]:is([role=navigation], [role=banner], "
    "[role=contentinfo], [role=search], [role=dialog], [role=alertdialog], [role=menu], "
    "[role=menubar])"
)
# What a reader opens with a click is content: an accordion's question and answer, a closed tab.
_FOLDED_CONTENT = (
    f":is({HEADINGS}, p, dt, th) button, [hidden=until-found], [role=tabpanel], [role=region], "
    f":is({HEADINGS}, dt):has([aria-expanded]) + [hidden]"
)
_FURNITURE_NAMES = Vocabulary(
    r"\w*nav|nav(?:bar|igation|header|footer|links?|path|list)\w*|\w*menu(?:bar)?|breadcrumbs?"
    r"|\w*sidebar\w*|\w*header|\w*footer|masthead|pagination|pager|toolbar|skip|\w*lang(?:uages?)?"
    r"|quick(?:view|links)|consent"
)
_BOXES = frozenset(["div", "p", "ul", "ol", "table", "td", "section", "header", "footer", "aside"])
_PERMALINK_MARKS = frozenset(["¶", "#", "§", "🔗", "\u200b", "\uf0c1"])


def remove_unreadable(root: Element) -> None:
    root.remove(_UNREADABLE)


def main_content(body: Element, document: Document) -> Element:
    """Prune the tree in place, and return the element that holds what is left."""
    root = _landmark(body) or body
    remove_unless_content(_furniture_by_role(root), root)
    if root is body:
        remove_unless_content(_page_header_and_footer(body), body)
        remove_unless_content(_furniture_by_name(body), body)
        remove_unless_content(_links_above_title(body), body)
    if article.is_declared(document):
        root = article.story(root)
    _restore_title(root, document)
    for link in root.select("a[href*='#']"):
        if link.text.strip() in _PERMALINK_MARKS and not link.closest("pre, code"):
            link.extract()
    return root


def _landmark(body: Element) -> Element | None:
    """What the page itself marks as main, unless that is a placeholder or one of several."""
    filled = [
        element
        for element in body.select("main, [role=main]")
        if element.select_one(HEADINGS) or size(element) > SHORT
    ]
    if filled and all(filled[0] in other.ancestors for other in filled[1:]):
        return filled[0]
    return None


def _furniture_by_role(root: Element) -> Iterator[Element]:
    return (element for element in root.select(_FURNITURE) if not element.matches(_FOLDED_CONTENT))


def _page_header_and_footer(body: Element) -> Iterator[Element]:
    for element in body.select("header, footer, aside"):
        if element.closest("article, section, blockquote, figure, li"):
            continue
        if element.tag == "footer" or is_mostly_links(element):
            yield element


def _furniture_by_name(body: Element) -> Iterator[Element]:
    named = _FURNITURE_NAMES.named_in(body)
    uses = Counter(element.attr("class") for element in named)
    for element in named:
        if element.tag == "a" and (element.attr("href") or "").startswith("#"):
            yield element
        # A name that recurs, such as card-header, belongs to the items of a listing.
        is_item = element.attr("class") and uses[element.attr("class")] > 2
        if element.tag in _BOXES and not is_item and _has_furniture_shape(element):
            yield element


def _has_furniture_shape(element: Element) -> bool:
    links = len(element.select("a[href]"))
    if element.select_one(HEADINGS):
        return links > 2 and is_mostly_links(element)
    return links > 0 and (unlinked_size(element) <= SHORT or is_mostly_links(element))


def _links_above_title(body: Element) -> Iterator[Element]:
    title = body.select_one(HEADINGS)
    if title is None or title.tag != "h1":
        return
    for holder in (title, *title.ancestors):
        if holder == body:
            return
        for box in list(holder.previous_siblings):
            if isinstance(box, Element) and box.tag in _BOXES and is_mostly_links(box):
                yield box


def _restore_title(root: Element, document: Document) -> None:
    """Bring back a headline that stands outside the content, if the page's title confirms it."""
    if root.select_one("h1") or not (title := document.select_one("title")):
        return
    title_text = " ".join(title.text.split())
    for heading in document.select("h1"):
        text = " ".join(heading.text.split())
        if text and (title_text.startswith(text) or len(text) > 30):
            root.insert(0, heading)
            return
