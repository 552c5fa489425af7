"""Narrowing a page that calls itself an article down to the story.

News pages surround a story with teasers, comments and appeals that read like prose. Taking those
out needs bolder rules than a manual or an index could bear, so only articles get them.
"""

from collections.abc import Iterator

from turbohtml import Document, Element

from crawlproj.content.evidence import (
    Vocabulary,
    is_mostly_links,
    remove_unless_content,
    size,
    unlinked_size,
)
from crawlproj.content.layout import HEADINGS

_DECLARATION = (
    "meta:is([property='og:type'][content=article i], [property='article:published_time']), "
    "[itemtype]:is([itemtype$=Article], [itemtype$=Posting])"
)
_TRIMMING_NAMES = Vocabulary(
    r"comments?|disqus|share(?:bar|daddy|this)?|sharing|social|related\w*|recommend\w*|popular|trending|teasers?"
    r"|newsletter|subscri\w+|gallery|slideshow|carousel|signup|promo\w*|ads?|advert\w*|sponsor\w*|outbrain|taboola"
    r"|byline|bio|tags|breadcrumbs?|sidebar|footer|modal|popup|credits?"
)
_RUNNING_TEXT = "pre, code, table, dl, p *"
_NAMED_FOR_ITS_TOPIC = f"[id]:is(section:not([class]), .section, {HEADINGS})"
# What a story may hold besides paragraphs, and its surroundings seldom do.
_STRUCTURE = "th, dd, :is(h2, h3) + p"
_MORE_PROSE = 1.3
# In characters.
_SENTENCE = 60
_LEAST_STORY = 1000


def is_declared(document: Document) -> bool:
    return document.select_one(_DECLARATION) is not None


def story(root: Element) -> Element:
    """Prune the tree in place, and return the element that holds the story."""
    remove_unless_content(_trimmings(root), root)
    # Code marks a manual, where signatures and lists of links are content.
    core = None if root.select_one("pre, code") else root.main_content()
    if core is None:
        return root
    core = _widened(core, root)
    # Where most of the text is elsewhere, this is no story, whatever the page says.
    if 2 * size(core) < size(root) and _prose(core) < _LEAST_STORY:
        return root
    # An index is made of links, so there they are no teasers.
    if not is_mostly_links(core):
        remove_unless_content(_teasers(core), core)
    return core


def _trimmings(root: Element) -> Iterator[Element]:
    for element in _TRIMMING_NAMES.named_in(root):
        if not element.closest(_RUNNING_TEXT) and not element.matches(_NAMED_FOR_ITS_TOPIC):
            yield element


def _widened(core: Element, root: Element) -> Element:
    """The densest block may be one part of several. Take in the ancestors that hold the others."""
    widest = holder = core
    while holder != root and isinstance(holder.parent, Element):
        holder = holder.parent
        if _continues(widest, holder):
            widest = holder
    return widest


def _continues(part: Element, whole: Element) -> bool:
    if _prose(whole) > _MORE_PROSE * _prose(part):
        return True
    has_more_structure = len(whole.select(_STRUCTURE)) > len(part.select(_STRUCTURE))
    return has_more_structure and size(whole) < 2 * size(part)


def _prose(element: Element) -> int:
    return sum(length for length in map(unlinked_size, element.select("p")) if length > _SENTENCE)


def _teasers(core: Element) -> Iterator[Element]:
    for element in core.select("aside, footer, form, ul, div"):
        if element.closest("table, dl, blockquote") or element.select_one(_STRUCTURE):
            continue
        if element.tag in ("footer", "form") or is_mostly_links(element):
            yield element
