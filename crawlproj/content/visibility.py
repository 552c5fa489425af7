"""Taking out what a reader of the page does not see, and the controls around what they read."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from turbohtml import Comment, Element, Node, Text

from crawlproj.content import images
from crawlproj.content.layout import HEADINGS, HIDDEN, verbatim

_UNREADABLE = (
    "script, style, svg, canvas, iframe, noembed, noframes, select, datalist, input, audio, video, "
    "title, annotation, annotation-xml, rp, rt, template"
)
_NAVIGATION = (
    "nav, dialog, search, [role]:is([role=navigation], [role=search], [role=dialog], "
    "[role=alertdialog], [role=menu], [role=menubar], [role=contentinfo])"
)
_PAGE_FOOTER = "footer:not(:is(main, article, section, blockquote, figure, li) *)"
_MAYBE_HIDDEN = "noscript, [hidden], [style]:is([style*=none i], [style*=hidden i])"
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
# What a reader opens with a click is content: an accordion's answer, a closed tab.
_FOLDED = (
    "[hidden=until-found], [role=tabpanel], [role=region], [aria-expanded] + *, "
    f":is({HEADINGS}, dt):has([aria-expanded]) + *"
)
_FOLDED_NAME = re.compile(
    r"accordion|collaps|answer|faq|spoiler|toggle|expand|(?<![a-z])(?:tabs?|panel?|more)(?![a-z])"
)
_CONTROLS = (
    "button, body > a[href^='#'], "
    "[class]:is([class*=editsection], .editbutton_section, .viewcode-link), "
    "a[href*='#']:is([class*=skip], [class*=jump], [class*=to-top], [class*=link], "
    f"[class*=anchor], :is({HEADINGS}, dt) > *)"
)
_LABELLING_BUTTON = f":is({HEADINGS}, p, dt, th, summary) *, [role=tab]"
_SKIP_LINK = "a[href^='#']:is([class*=skip], [class*=jump], [class*=to-top])"
_SKIP_WORDS = ("Skip to ", "Jump to ")
_PERMALINK_MARKS = frozenset(["¶", "#", "§", "🔗", "\u200b", "\uf0c1"])
# In bytes. A button with more text is a card or a question.
_LONGEST_COMMAND = 24
_LONGEST_MESSAGE = 200
_CONTAINERS = ("div", "section", "article", "main", "noscript")
# In nodes.
_LONGEST_FALLBACK = 100


def place_streamed_parts(body: Element) -> None:
    """React sends slow parts last and hidden, for a script to move to their placeholders."""
    placeholders = {element.attr("id"): element for element in body.select("template[id]")}
    for part in body.select("[id*='S:']") if placeholders else ():
        prefix, _, number = (part.attr("id") or "").rpartition("S:")
        boundary = placeholders.pop(f"{prefix}B:{number}", None)
        place = boundary or placeholders.pop(f"{prefix}P:{number}", None)
        if place and place.parent and part not in place.ancestors:
            if boundary:
                _remove_fallback(boundary)
            place.replace_with(*part.children, Comment(""))


def _remove_fallback(boundary: Element) -> None:
    """It runs up to the comment that closes the boundary, and may hold other boundaries."""
    fallback, depth = list[Node](), 1
    for node in islice(boundary.next_siblings, _LONGEST_FALLBACK):
        if isinstance(node, Comment):
            depth += node.data.startswith("$") - (node.data == "/$")
        if not depth:
            for stale in fallback:
                stale.extract()
            return
        fallback.append(node)


def remove_unreadable(root: Element) -> None:
    root.remove(_UNREADABLE)


def keep_boxes_and_images(root: Element) -> None:
    """Put a task list's check boxes, and images in `noscript`, in a form that is not removed."""
    for element in root.select("noscript, input[type=checkbox]"):
        if element.tag == "noscript":
            images.use_fallback(element)
        elif (item := element.closest("li")) and _begins(element, item):
            element.replace_with(verbatim("[x]" if element.checked else "[ ]"), Text(" "))


def _begins(box: Element, item: Element) -> bool:
    """A box that only opens a submenu or a tab has a name, or an id for its label."""
    is_task = "disabled" in box.attrs or not (box.attr("id") or box.attr("name"))
    before = list(islice(box.previous_siblings, 2))
    is_first = not before or (len(before) == 1 and not before[0].text.strip())
    return is_task and is_first and any(item.stripped_strings)


def remove_unseen(body: Element) -> None:
    """Pages leave a `nav` unclosed, or hide all until a script has run, so the bulk is spared."""
    whole = cache(lambda: _size(body))
    # Where there are many footers, they belong to posts or cards.
    footers = body.select(_PAGE_FOOTER)
    for element in body.select(_NAVIGATION) + (footers if len(footers) < 3 else []):
        is_holder = element.select_one("pre, main") or (
            element.select_one("p, h1, br") and _is_bulk(element, whole)
        )
        if not is_holder:
            element.extract()
    whole.cache_clear()
    for element in filter(_is_hidden, body.select(_MAYBE_HIDDEN)):
        if _is_bulk(element, whole) or _is_folded(element):
            continue
        # A script may be about to show a large part, so that is left to be judged with the rest.
        if element.tag in _CONTAINERS and element.parent and _size(element) > _LONGEST_MESSAGE:
            element.wrap(Element(HIDDEN))
        else:
            element.extract()
    for element in body.select(_CONTROLS):
        if _is_control(element):
            element.extract()


def _size(element: Element) -> int:
    """The bytes of its text, white space aside."""
    return len(element.text.encode(errors="replace").translate(None, b" \t\n"))


def _is_bulk(element: Element, whole: Callable[[], int]) -> bool:
    size = _size(element)
    return size > 0 and 2 * size > whole() and 2 * sum(map(_size, element.select("a"))) < size


def _is_hidden(element: Element) -> bool:
    return (
        element.tag == "noscript"
        or "hidden" in element.attrs
        or bool(_HIDING_STYLE.search(element.attr("style") or ""))
    )


def _is_folded(element: Element) -> bool:
    names = f"{element.attr('class')} {element.attr('id')}".lower()
    return bool(_FOLDED_NAME.search(names) or element.matches(_FOLDED) or element.select_one("pre"))


def _is_control(element: Element) -> bool:
    if element.tag == "a" and element.text.strip() in _PERMALINK_MARKS:
        return not element.closest("pre, code")
    if element.tag == "button":
        return _size(element) <= _LONGEST_COMMAND and not element.matches(_LABELLING_BUTTON)
    if element.tag == "a":
        is_skip = element.matches(_SKIP_LINK) or element.text.lstrip().startswith(_SKIP_WORDS)
        return is_skip and not element.closest(f"p, li, td, {HEADINGS}")
    return _size(element) <= 2 * _LONGEST_COMMAND
