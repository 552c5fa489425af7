"""Narrowing a page that calls itself an article down to the story."""

from turbohtml import Element


def is_declared(body: Element) -> bool:
    page = body.parent
    return bool(page and page.select_one('meta[property="og:type"][content=article i]'))


def narrowed(root: Element) -> Element:
    return root if root.select_one("pre") else root.main_content() or root
