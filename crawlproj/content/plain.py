"""The stricter test that a part of a manual, or of a simple page, must meet to be cut.

The model has learned mostly from commercial pages, where much is furniture. On these pages little
is, and it can be wrong with confidence. So a cut takes two signs: a tag, name or place that marks
furniture, and either the model's verdict or the shape of a menu.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from crawlproj.content.blocks import Block
from crawlproj.content.evidence import Evidence, Mask
from crawlproj.content.layout import HEADING_TAGS, HIDDEN

_TAGS = frozenset("nav dialog noscript button".split())
_MENU_NAME = (
    r"nav(?![aey])|menu|sidebar|footer|breadcrumb|pagination|toolbar|quick(?:view|links)"
    r"|table-of-contents|share|sponsor|advert|(?<![a-z])ads?(?![a-z])|adsby"
)
_NAMES_A_MENU = re.compile(_MENU_NAME, re.IGNORECASE)
_NAMES_FURNITURE = re.compile(
    rf"{_MENU_NAME}|header|contentinfo|lang|banner|cookie|consent|gdpr|social|related|comment"
    r"|respond|reply|newsletter|subscr|promo|teaser|slot|outbrain|taboola|sr-only|print",
    re.IGNORECASE,
)
_PART_OF_ITEM = re.compile("header|footer", re.IGNORECASE)
# With code in it, such a page is still a blog or a forum, and no manual.
_POST = re.compile(r"dated|Posting|QAPage")
# Counts of distinct pairs of a tag and a class. A typical commercial page has about 50.
_FEW_STYLES, _SOME_STYLES = 15, 60
# In bytes.
_FEW_SENTENCES = 500
_HEADING = 60


def is_plain(page: Evidence) -> bool:
    styles = (page.kind == page.tree.index).sum()
    is_simple = styles < (_FEW_STYLES if page.head.is_promoted else _SOME_STYLES)
    return bool(is_simple) or (page.has_code and not _POST.search(page.head.kinds))


def furniture(page: Evidence, likely: Mask) -> Mask:
    """The nodes to cut, given those that the model would keep."""
    tree = page.tree
    size, kept = tree.below(page.size), tree.below(page.size * likely)
    is_links = 2 * tree.below(page.linked) > size
    is_minor = 2 * kept < kept[0]
    # A suspect is cut only if the model agrees. To begin with: the links above the text.
    is_text = (likely & (page.size > 0)) | (tree.index == page.headline)
    suspect = tree.end <= is_text.argmax()
    suspect &= tree.below(page.leads_away) > 0
    certain = np.zeros(len(size), bool)
    main = _only_main(page)
    kept_of = kept.tolist()
    may_be_menu = (is_links & is_minor).tolist()
    for members in _alike(page):
        # Posts and cards come in numbers, and so do their own headers and footers.
        are_items = len(members) > 2
        any_kept = any(kept_of[node] for _, node in members)
        for block, node in members:
            if block.tag == HIDDEN:
                certain[node] = is_minor[node] or not kept[node]
            elif block.tag == "form" and is_minor[node] and _asks_for_input(block, kept[node]):
                # Little beside it is the form's heading.
                holder = tree.parent[node]
                is_whole = size[holder] - size[node] < _HEADING and is_minor[holder]
                certain[holder if is_whole else node] = size[node] < _FEW_SENTENCES
            elif not kept_of[node] and not (any_kept and block.names.strip()):
                suspect[node] |= _is_marked(block, are_items, is_links=is_links[node])
            elif kept_of[node] and node == main:
                suspect |= (tree.end <= node) | (tree.index >= tree.end[node])
            elif may_be_menu[node] and not are_items:
                certain[node] |= bool(_NAMES_A_MENU.search(_role_names(block)))
    suspect &= (kept == 0) & ~_holds_the_story(page)
    return tree.above((certain | suspect).astype(int)) > 0


def _alike(page: Evidence) -> Iterable[list[tuple[Block, int]]]:
    """The blocks with their nodes, grouped by tag and names."""
    groups = defaultdict[tuple[str, str], list[tuple[Block, int]]](list)
    for block, node in zip(page.blocks, page.node_of.tolist(), strict=True):
        groups[block.tag, block.names].append((block, node))
    return groups.values()


def _holds_the_story(page: Evidence) -> Mask:
    """The nodes that hold most of the prose, or the sentence that follows the headline."""
    tree = page.tree
    holds = tree.below(page.prose) > max(page.prose.sum() / 2, _FEW_SENTENCES)
    if page.headline is not None:
        for node in np.flatnonzero(page.size * (tree.index > page.headline))[:1]:
            if page.prose[node]:
                holds |= (tree.index <= node) & (node < tree.end)
    return holds


def _only_main(page: Evidence) -> int | None:
    """The node of the main landmark. Where several stand side by side, none is believed."""
    marked = [i for i, block in enumerate(page.blocks) if "main" in (block.tag, block.role)]
    is_nested = all(page.blocks[outer].end > inner for outer, inner in pairwise(marked))
    return int(page.node_of[marked[-1]]) if marked and is_nested else None


def _asks_for_input(form: Block, kept: float) -> bool:
    """A shop's form may hold the price, so labels count only if the model keeps none of it."""
    return form.element.select_one("textarea" if kept else "label, textarea") is not None


def _is_marked(block: Block, is_item: bool, *, is_links: bool) -> bool:
    if block.tag in ("header", "footer") and not is_item:
        return not block.element.closest("blockquote, figure")
    # A list goes as a whole or not at all, and a table with headings is data.
    if block.tag == "li" or (block.tag == "table" and block.element.select_one("th")):
        return False
    names = _role_names(block)
    return (
        block.tag in _TAGS
        or (block.tag == "aside" and is_links)
        or bool(_NAMES_FURNITURE.search(_PART_OF_ITEM.sub("", names) if is_item else names))
        # A consent banner stands apart from the page, under any name.
        or (block.parent == 0 and block.tag != "p" and "cookies" in block.element.text)
    )


def _role_names(block: Block) -> str:
    """A section's id is its topic, which may well be menus or cookies."""
    is_topic = block.tag in ("section", *HEADING_TAGS) or block.style.startswith("sect")
    return block.style if is_topic else block.names
