"""Finding a page's main content: the model scores each block, and the unlikely ones are cut out.

Lost content is worse than left-over furniture, so the rules here add to what it keeps.
"""

import re
from collections import defaultdict

import numpy as np
from turbohtml import Element

from crawlproj.content import layout, plain
from crawlproj.content.blocks import Outline
from crawlproj.content.evidence import Evidence, Floats, Mask, key_of
from crawlproj.content.head import Head
from crawlproj.content.network import Network, shipped

# Below a half, since a lost block does more harm than a needless one.
_LIKELY = 0.45
_LEAST_RECALL = 0.9
_AUTHOR_NAMES = np.array(
    [[key_of(word)] for word in "author byline user username poster creator nickname".split()],
    np.uint64,
)
_PROFILE = re.compile(r"/(?:u/|[uU]ser|member|profile|people|author|[~@])")
_LONGEST_NAME = 60
_ADVERTISEMENT = ".ad, .ads, [class^=ad-], [class*=' ad-'], [class*=advert], [class*=sponsor]"


def prune(body: Element, head: Head, network: Network | None, *, is_markdown: bool) -> None:
    """Plain text has no images, and may lack a story's headline that the page's title repeats."""
    outline = Outline(body)
    if outline.blocks:
        page = Evidence(outline.blocks, head)
        keep = _chosen(page, (network or shipped()).probabilities(page), is_markdown)
        if is_markdown:
            _cut_images(outline, keep[page.node_of].tolist())
        _cut(outline, page, keep)


def _chosen(page: Evidence, probabilities: Floats, needs_headline: bool) -> Mask:
    """For each node, whether its own text stays."""
    likely = _likely(probabilities, page.size)
    is_plain = plain.is_plain(page)
    keep = ~plain.furniture(page, likely) if is_plain else likely.copy()
    _complete_tables_and_code(page, keep)
    _add_headings(page, keep)
    if (headline := page.headline) is not None:
        is_in_title = page.texts[headline] in page.head.title
        keep[headline] = needs_headline or is_plain or not is_in_title or likely[headline]
    _add_authors(page, keep)
    return keep & (page.size > 0)


def _likely(probabilities: Floats, size: Floats) -> Mask:
    """Where the model is unsure, the bar is lowered until most of the expected text is in."""
    order = probabilities.argsort()[::-1]
    expected = (probabilities * size)[order].cumsum()
    last = order[expected.searchsorted(_LEAST_RECALL * expected[-1])]
    return probabilities >= min(_LIKELY, probabilities[last])


def _complete_tables_and_code(page: Evidence, keep: Mask) -> None:
    """Code is never furniture, and a table with missing cells would mislead."""
    units = [(b, page.node_of[i]) for i, b in enumerate(page.blocks) if b.tag in ("table", "pre")]
    if not units:
        return
    has_text = (page.size > 0).astype(int)
    kept, whole = page.tree.below(has_text * keep), page.tree.below(has_text)
    for block, node in units:
        is_partial = block.tag == "table" and kept[node] < whole[node] <= 4 * kept[node]
        if block.tag == "pre" or (is_partial and layout.is_grid(block.element)):
            keep[node : page.tree.end[node]] = True


def _add_headings(page: Evidence, keep: Mask) -> None:
    """A heading stays if the text under it does."""
    texts = np.flatnonzero(page.size)
    keep[texts[:-1]] |= page.is_heading[texts[:-1]] & keep[texts[1:]]


def _add_authors(page: Evidence, keep: Mask) -> None:
    """In a thread, each post that stays keeps the first name on it."""
    kept, parent = page.tree.below(page.size * keep), page.tree.parent
    is_short = (page.size > 1) & (page.size < _LONGEST_NAME)
    keys, owners = page.words["names"]
    named = set(owners[(keys == _AUTHOR_NAMES).any(0)].tolist())
    posts: dict[int, dict[int, int]] = defaultdict(dict)
    for node in np.flatnonzero(is_short).tolist():
        if node in named or _PROFILE.search(page.innermost[node].href):
            post = parent[node]
            while post and kept[post] <= kept[node]:
                post = parent[post]
            posts[page.kind[node]].setdefault(post, node)
    # Names that look alike, on different posts, make a thread.
    names = sorted(
        (node, post) for alike in posts.values() if len(alike) > 1 for post, node in alike.items()
    )
    keep[list({post: node for node, post in reversed(names) if post}.values())] = True


def _is_banner(image: Element) -> bool:
    """The model sees only text, so an advertisement without any goes by its name."""
    slot = image.closest(_ADVERTISEMENT)
    return slot is not None and not any(slot.stripped_strings)


def _cut_images(outline: Outline, stays: list[bool]) -> None:
    """An image goes with the text around it, even if its own caption does not."""
    beside = [False, *(stays[block] for block in outline.runs), False]
    for image, position in outline.images:
        if not (beside[position] or beside[position + 1]) or _is_banner(image):
            image.extract()


def _cut(outline: Outline, page: Evidence, keep: Mask) -> None:
    stays = keep[page.node_of].tolist()
    holds_text = (page.tree.below(keep.astype(int)) > 0)[page.node_of].tolist()
    for index, block in enumerate(outline.blocks):
        if not holds_text[block.parent] or stays[index]:
            continue
        if holds_text[index]:
            if block.text:
                block.erase_own_text()
        elif block.tag in ("td", "th"):
            block.element.clear()
        elif "figure" in (block.tag, outline.blocks[min(index + 1, block.end - 1)].tag):
            block.element.replace_with(Element("div", children=block.element.select("img")))
        else:
            # The text before and after it must not run together.
            block.element.clear()
            block.element.tag = "div"
