"""An element's text and an attribute's address, as values for a field."""

from turbohtml import Element, Node, Text

from crawlproj.urls import parse

_UNSHOWN = ("script", "style", "template")
_BLOCKS = (
    "address article aside blockquote br caption dd details div dl dt figcaption figure footer"
    " h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section summary table tr ul"
)
_BREAKS = dict.fromkeys(_BLOCKS.split(), "\n") | {"td": "\t", "th": "\t"}


def shown_text(root: Node) -> str:
    """Without the scripts inside it, and with a break where a reader sees cells or lines part."""
    parts, gap = [""], ""
    stack: list[Node | str] = [*reversed(root.children)]
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            gap = max(gap, node)
        elif isinstance(node, Text):
            if text := node.data:
                is_apart = parts[-1][-1:].isspace() or text[0].isspace()
                parts += [text] if is_apart else [gap, text]
                gap = ""
        elif not isinstance(node, Element):
            stack += reversed(node.children)
        elif node.tag not in _UNSHOWN:
            edge = _BREAKS.get(node.tag, "")
            stack += [edge, *reversed(node.children), edge]
    return "".join(parts).strip()


def absolute(reference: str, base: str) -> str | None:
    """Unlike a link to crawl, it keeps its fragment, and may have any scheme."""
    url = parse(reference, base) if reference.strip() else None
    return None if url is None else str(url.href)
