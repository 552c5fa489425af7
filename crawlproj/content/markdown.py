"""Writing a tree as GitHub-flavoured Markdown."""

import re
from itertools import takewhile

from turbohtml import Element, Markdown, Text
from upa_url import URL

from crawlproj.content import images, layout, listings
from crawlproj.urls import parse


def _verbatim(element: Element, escaped: str) -> str:
    """TeX ignores the spaces that are added, which keep Markdown from seeing a tag or a link."""
    return element.text.replace("<", "< ").replace("<  ", "< ").replace("](", "] (")


_STYLE = Markdown(
    tables=Markdown.Tables(cell_blocks="text"), converters={layout.VERBATIM: _verbatim}
)
_BLOCKS = "p, div, section, article, pre, table, ul, ol"
_ONE_LINE_MARKUP = "a, code, kbd, samp, b, strong, i, em"
# Inline data can run to megabytes, and a script means nothing outside its page.
_NO_ADDRESS = ("data:", "javascript:", "blob:")
_NO_BREAK_SPACE = "&#160;"
# The renderer puts this in a list item that would begin with blank lines. We drop those too.
_FILLER = "<!---->"
_LATE_START = re.compile(rf"(?<=[-*+.)] )\s*{_FILLER}\s*")


def to_markdown(root: Element, base: str) -> str:
    """Links and images are made absolute against `base`. One without an address becomes text."""
    layout.simplify(root)
    for listing in list(root.iter_elements("pre")):
        _name_language(listing)
    for block in list(root.iter_elements(("pre", "table", *layout.HEADING_TAGS))):
        if block.tag in layout.HEADING_TAGS and block.select_one("p + p, pre, table, ul"):
            _close_heading(block)
        _free_from_inline_markup(block)
    parsed_base = parse(base) or base
    for link in list(root.iter_elements("a")):
        _resolve_link(link, parsed_base)
    for image in list(root.iter_elements("img")):
        _resolve_image(image, parsed_base)
    # Icons and swatches leave bullets without words. A numbered item must stay, for its number.
    for part in root.select("ul > li, ul"):
        if not (any(part.stripped_strings) or part.select_one("img")):
            part.extract()
    markdown = root.to_markdown(_STYLE)
    if _FILLER in markdown and _FILLER not in root.text:
        markdown = _LATE_START.sub("", markdown)
    # The renderer spells out some no-break spaces, which is noise unless the page itself did.
    if _NO_BREAK_SPACE in markdown and _NO_BREAK_SPACE not in root.text:
        return markdown.replace(_NO_BREAK_SPACE, "\xa0")
    return markdown


def _name_language(listing: Element) -> None:
    """The renderer reads it only from the class of a `code` that fills the block."""
    language = listings.language(listing)
    attributes = {"class": f"language-{language}"} if language else {}
    code = Element("code", attributes, [Text(listing.text)])
    listing.clear()
    listing.attrs.pop("class", None)
    listing.append(code)


def _close_heading(heading: Element) -> None:
    """One that the page left open holds the story, and would fold it into one line."""
    opening = takewhile(
        lambda node: not (isinstance(node, Element) and node.matches(_BLOCKS)), heading.children
    )
    heading.insert(0, Element(heading.tag, children=list(opening)))
    heading.tag = "div"


def _free_from_inline_markup(block: Element) -> None:
    """Markdown's links and code spans would fold the block into one line."""
    while wrapper := block.closest(_ONE_LINE_MARKUP):
        href = wrapper.attr("href")
        if href and block.tag in layout.HEADING_TAGS:
            block.wrap_children(Element("a", {"href": href}))
        wrapper.tag = "div"


def _resolve_link(link: Element, base: URL | str) -> None:
    is_visible = link.text.strip() or link.select_one("img")
    if is_visible and (address := _absolute(link.attr("href"), base)):
        link.attrs["href"] = address
        link.attrs.pop("title", None)
    elif len(link):
        link.tag = "span"
    else:
        link.extract()


def _resolve_image(image: Element, base: URL | str) -> None:
    addresses = (_absolute(reference, base) for reference in images.addresses(image))
    if address := next(filter(None, addresses), None):
        image.attrs["src"] = address
    else:
        image.replace_with(Text(image.attr("alt") or ""))


def _absolute(reference: str | None, base: URL | str) -> str | None:
    if reference is None:
        return None
    url = parse(reference, base)
    return None if url is None or (href := url.href).startswith(_NO_ADDRESS) else str(href)
