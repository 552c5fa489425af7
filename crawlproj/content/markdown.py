"""Writing a tree as GitHub-flavoured Markdown."""

from ada_url import join_url
from turbohtml import Element, Markdown

from crawlproj.content import layout

_STYLE = Markdown(tables=Markdown.Tables(cell_blocks="text"))


def to_markdown(root: Element, base: str) -> str:
    layout.simplify(root)
    root.rewrite_links(lambda link: _absolute(link, base))
    return root.to_markdown(_STYLE)


def _absolute(link: str, base: str) -> str:
    try:
        return join_url(base, link)
    except ValueError:
        return ""
