"""The stricter test that a part of a manual, or of a simple page, must meet to be cut.

The model has learned mostly from commercial pages, where much is furniture. On these pages little
is, and it can be wrong with confidence. So a cut takes two signs: a tag, name or place that marks
furniture, and either the model's verdict or the shape of a menu.
"""

import re
from collections import defaultdict

import numpy as np

from crawlproj.content.blocks import Block
from crawlproj.content.evidence import Evidence, Mask
from crawlproj.content.layout import HEADING_TAGS, HIDDEN

_TAGS = frozenset("nav dialog noscript button".split())
_MENU_NAME = (
    r"nav(?![aey])|menu|sidebar|footer|breadcrumb|pagination|toolbar|quick(?:view|links)"
    r"|table-of-contents|share|sponsor|advert|(?<![a-z])ads?(?![a-z])"
)
_NAMES_A_MENU = re.compile(_MENU_NAME, re.IGNORECASE)
_NAMES_FURNITURE = re.compile(
    rf"{_MENU_NAME}|header|contentinfo|lang|banner|cookie|consent|gdpr|social|related|comment"
    r"|respond|reply|newsletter|subscr|promo|sr-only|print",
    re.IGNORECASE,
)
# With code in it, such a page is still a blog or a forum, and no manual.
_POST = re.compile(r"dated|Posting|QAPage")
# Counts of distinct pairs of a tag and a class. A typical commercial page has about 50.
_FEW_STYLES, _SOME_STYLES = 15, 60
# In bytes.
_FEW_SENTENCES = 500


def is_plain(page: Evidence) -> bool:
    styles = (page.kind == page.tree.index).sum()
    is_simple = styles < (_FEW_STYLES if page.head.is_promoted else _SOME_STYLES)
    has_code = any(block.tag == "pre" for block in page.blocks)
    return bool(is_simple) or (has_code and not _POST.search(page.head.kinds))


def furniture(page: Evidence, likely: Mask) -> Mask:
    """The nodes to cut, given those that the model would keep."""
    tree = page.tree
    size, kept = tree.below(page.size), tree.below(page.size * likely)
    above_the_text = tree.end <= (likely & (page.size > 0)).argmax()
    marked = above_the_text & (tree.below(page.leads_away) > 0)
    is_links = 2 * tree.below(page.linked) > size
    is_menu_shaped = is_links & (2 * kept < kept[0])
    cut = np.zeros(len(size), bool)
    menus = defaultdict[str, list[int]](list)
    for block, node in zip(page.blocks, page.node_of.tolist(), strict=True):
        if block.tag == HIDDEN:
            cut[node] = 2 * kept[node] < kept[0] or not kept[node]
        elif not kept[node]:
            marked[node] |= _is_marked(block) or (block.tag == "aside" and is_links[node])
        elif block.tag == "main" or block.element.attr("role") == "main":
            marked |= (tree.end <= node) | (tree.index >= tree.end[node])
        elif is_menu_shaped[node] and _NAMES_A_MENU.search(_role_names(block)):
            menus[block.names].append(node)
    is_minor = tree.below(page.prose) <= max(page.prose.sum() / 2, _FEW_SENTENCES)
    cut |= marked & (kept == 0) & is_minor
    # A name that recurs, such as card-footer, belongs to the items of a listing.
    cut[[node for nodes in menus.values() if len(nodes) < 3 for node in nodes]] = True
    return tree.above(cut.astype(int)) > 0


def _is_marked(block: Block) -> bool:
    if block.tag == "form" and block.element.select_one("label, textarea"):
        return True
    if block.tag in ("header", "footer") and not block.element.closest("blockquote, figure"):
        return True
    return block.tag in _TAGS or bool(_NAMES_FURNITURE.search(_role_names(block)))


def _role_names(block: Block) -> str:
    """A section's id is its topic, which may well be menus or cookies."""
    is_topic = block.tag in ("section", *HEADING_TAGS) or block.style.startswith("sect")
    return block.style if is_topic else block.names
