"""Taking out what a reader of the page does not see, and the controls around what they read."""

import re
from functools import cached_property
from itertools import islice

from turbohtml import Comment, Element, Node, Text

from crawlproj.content import images
from crawlproj.content.inventory import Inventory
from crawlproj.content.layout import HEADINGS, HIDDEN, verbatim

_UNREADABLE = (
    "script style svg canvas iframe noembed noframes select datalist input audio video title "
    "annotation annotation-xml rp rt template"
).split()
_NAVIGATION_TAGS = ("nav", "dialog", "search")
_NAVIGATION_ROLES = (
    "[role]:is([role=navigation], [role=search], [role=dialog], [role=alertdialog], [role=menu], "
    "[role=menubar], [role=contentinfo])"
)
_PAGE_FOOTER = "footer:not(:is(main, article, section, blockquote, figure, li) *)"
_MAYBE_HIDDEN = "[hidden], [style]:is([style*=none i], [style*=hidden i])"
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
# What a reader opens with a click is content: an accordion's answer, a closed tab.
_FOLDED = (
    "[hidden=until-found], [role=tabpanel], [role=region], [aria-expanded] + *, "
    f":is({HEADINGS}, dt):has([aria-expanded]) + *"
)
_FOLDED_NAME = re.compile(
    r"accordion|collaps|answer|faq|spoiler|toggle|expand|(?<![a-z])(?:tabs?|panel?|more)(?![a-z])"
)
_CONTROL_LINKS = (
    "a[href*='#']:is([class*=skip], [class*=jump], [class*=to-top], [class*=link], "
    f"[class*=anchor], :is({HEADINGS}, dt) > *, body > [href^='#'])"
)
_NAMED_CONTROLS = "span:is([class*=editsection], .viewcode-link), div.editbutton_section"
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


def place_streamed_parts(body: Element, inventory: Inventory) -> None:
    """React sends slow parts last and hidden, for a script to move to their placeholders."""
    if not inventory.among(["template"]):
        return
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


def remove_unreadable(root: Element, inventory: Inventory) -> None:
    if tags := inventory.among(_UNREADABLE):
        root.remove(", ".join(tags))


def keep_boxes_and_images(root: Element, inventory: Inventory) -> None:
    """Put a task list's check boxes, and images in `noscript`, in a form that is not removed."""
    if not inventory.among(["noscript", "input"]):
        return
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


def remove_unseen(
    body: Element, inventory: Inventory, furniture: str | None = None, *, is_scored: bool = True
) -> None:
    """Pages leave a `nav` unclosed, or hide all until a script has run, so the bulk is spared.

    `furniture` selects all navigation and controls, where they are known.
    """
    if furniture:
        body.remove(furniture)
        _remove_hidden(body, inventory, is_scored)
    else:
        _remove_navigation(body, inventory)
        _remove_hidden(body, inventory, is_scored)
        _remove_controls(body, inventory)


def _remove_navigation(body: Element, inventory: Inventory) -> None:
    whole = _Whole(body)
    found = body.select(", ".join([*inventory.among(_NAVIGATION_TAGS), _NAVIGATION_ROLES]))
    # Where there are many footers, they belong to posts or cards.
    if inventory.among(["footer"]) and len(footers := body.select(_PAGE_FOOTER)) < 3:
        found += footers
    for element in found:
        is_holder = element.select_one("pre, main") or (
            element.select_one("p, h1, br") and whole.is_mostly(element)
        )
        if not is_holder:
            element.extract()


def _remove_hidden(body: Element, inventory: Inventory, is_scored: bool) -> None:
    whole = _Whole(body)
    selector = ", ".join([*inventory.among(["noscript"]), _MAYBE_HIDDEN])
    for element in filter(_is_hidden, body.select(selector)):
        if whole.is_mostly(element) or _is_folded(element):
            continue
        # A script may be about to show a large part, so that is left to be judged with the rest.
        may_wait = is_scored and element.tag in _CONTAINERS and element.parent
        if may_wait and _size(element) > _LONGEST_MESSAGE:
            element.wrap(Element(HIDDEN))
        else:
            element.extract()


def _remove_controls(body: Element, inventory: Inventory) -> None:
    selector = ", ".join([*inventory.among(["button"]), _CONTROL_LINKS, _NAMED_CONTROLS])
    for element in filter(_is_control, body.select(selector)):
        element.extract()


class _Whole:
    """The text of a page, which is measured only if a part is compared with it."""

    def __init__(self, body: Element) -> None:
        self._body = body

    @cached_property
    def _bytes(self) -> int:
        return _size(self._body)

    def is_mostly(self, part: Element) -> bool:
        """Whether the part holds most of it, and not as links."""
        size = _size(part)
        return size > 0 and 2 * size > self._bytes and 2 * sum(map(_size, part.select("a"))) < size


def _size(element: Element) -> int:
    """The bytes of its text, white space aside."""
    return len(element.text.encode(errors="replace").translate(None, b" \t\n"))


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
    if element.tag == "a":
        text = element.text.strip()
        if text in _PERMALINK_MARKS:
            return not element.closest("pre, code")
        is_skip = text.startswith(_SKIP_WORDS) or element.matches(_SKIP_LINK)
        return is_skip and not element.closest(f"p, li, td, {HEADINGS}")
    if element.tag == "button":
        return _size(element) <= _LONGEST_COMMAND and not element.matches(_LABELLING_BUTTON)
    return _size(element) <= 2 * _LONGEST_COMMAND
