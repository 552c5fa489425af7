"""Finding a page's main content by taking the furniture away.

Lost content is worse than left-over furniture, so an element goes only on evidence: its role, or
a telling name together with a telling shape.
"""

from turbohtml import Element

from crawlproj.content import article
from crawlproj.content.evidence import Vocabulary, link_share, size

_UNREADABLE = (
    "script, style, svg, canvas, iframe, noembed, select, datalist, input, audio, video, "
    "title, annotation, annotation-xml, rp"
)
_LANDMARK = "main, [role=main]"
_FURNITURE = (
    "nav, dialog, search, button, noscript, [hidden], [role=navigation], [role=banner], "
    "[role=contentinfo], [role=search], [role=dialog], [role=alertdialog], [role=menu], "
    "[role=menubar]"
)
_FURNITURE_NAMES = Vocabulary(
    r"\w*nav|nav(?:bar|igation|header|footer|links?|path|list)\w*|\w*menu(?:bar)?|breadcrumbs?"
    r"|\w*sidebar\w*|\w*header|\w*footer|masthead|pagination|pager|toolbar|skip|\w*lang(?:uages?)?"
    r"|quick(?:view|links)|cookies?|consent"
)
_CONTENT_SIGNS = "h1, pre, main, [role=main]"
_PERMALINK_MARKS = frozenset(["¶", "#", "§", "🔗", "\u200b", "\uf0c1"])


def remove_unreadable(root: Element) -> None:
    root.remove(_UNREADABLE)


def main_content(body: Element) -> Element:
    """Prune the tree in place, and return the element that holds what is left."""
    root = _landmark(body) or body
    _remove_furniture(root, is_whole_page=root is body)
    return article.narrowed(root) if article.is_declared(body) else root


def _landmark(body: Element) -> Element | None:
    landmarks = body.select(_LANDMARK)
    return max(landmarks, key=size, default=None)


def _remove_furniture(root: Element, *, is_whole_page: bool) -> None:
    for element in root.select(_FURNITURE):
        if not element.select_one(_CONTENT_SIGNS):
            element.extract()
    for link in root.select("a[href^='#']"):
        if link.text.strip() in _PERMALINK_MARKS:
            link.extract()
    if is_whole_page:
        for element in _FURNITURE_NAMES.named_in(root):
            if not element.select_one(_CONTENT_SIGNS) and link_share(element) > 0.5:
                element.extract()
