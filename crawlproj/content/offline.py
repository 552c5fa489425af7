"""Changes a page so that it works from disk. What need not change stays as it was written."""

import re

from crawlproj.content.attributes import tag_references
from crawlproj.content.references import Replace, Role, substitute
from crawlproj.content.sprites import Icons
from crawlproj.content.tags import HREF, Tag, split_at_references, unescaped, with_attributes

# A rewritten file no longer has its hash or its charset, and a local file passes no CORS check.
_UNTRUE_OFFLINE = ("integrity", "crossorigin", "charset")
_UNTRUE_HEADERS = ("content-type", "content-security-policy")
_HINTS = {"preconnect", "dns-prefetch", "prefetch", "preload"}
_START_OF_HEAD = re.compile(
    r"(?:\s++|<!--.*?-->|<[?!][^>]*+>|<(?:html|head)(?:\s[^>]*+)?>)*+", re.IGNORECASE | re.DOTALL
)


def offline_page(html: str, replace: Replace, icons: Icons, *, keep_scripts: bool = True) -> str:
    """The page with its URLs replaced. It declares UTF-8, and has no `<base>` to lead astray."""
    html = offline_markup(html, replace, icons, keep_scripts=keep_scripts) + icons.markup()
    start = _START_OF_HEAD.match(html)
    assert start
    return f'{start[0]}<meta charset="utf-8">{html[start.end() :]}'


def offline_markup(
    markup: str, replace: Replace, icons: Icons | None = None, *, keep_scripts: bool = True
) -> str:
    """HTML or SVG with its URLs replaced."""
    pieces = split_at_references(markup.encode())
    changed = dict.fromkeys(pieces[1::2], "")
    for piece in changed:
        if not piece.startswith(HREF):
            changed[piece] = _offline_tag(piece, replace, icons, keep_scripts)
        elif (url := replace(unescaped(piece[1:]), Role.LINK)) is None:
            changed[piece] = piece[1:]
        else:
            changed[piece] = url.replace("&", "&amp;").replace('"', "&quot;")
    pieces[1::2] = map(changed.__getitem__, pieces[1::2])
    return "".join(pieces)


def _offline_tag(source: str, replace: Replace, icons: Icons | None, keep_scripts: bool) -> str:
    tag, in_attributes, in_text = tag_references(source)
    if _is_harmful(tag):
        return ""
    if not keep_scripts:
        if tag.name == "script" and "json" not in tag.attributes.get("type", ""):
            return "<script/>" if source.endswith("/>") and not tag.text else "<script>"
        if tag.name == "link" and "modulepreload" in _relations(tag):
            return ""
    values: dict[str, str | None] = {
        name: None for name in _UNTRUE_OFFLINE if name in in_attributes
    }
    if tag.name == "base":
        values["href"] = None
    for name, references in in_attributes.items():
        old = tag.attributes[name]
        if (icons and references and tag.name == "use" and (new := icons.local_reference(old))) or (
            references and (new := substitute(old, references, replace)) != old
        ):
            values[name] = new
    if in_text:
        source = source.removesuffix(tag.text) + substitute(tag.text, in_text, replace)
    return with_attributes(source, values) if values else source


def _is_harmful(tag: Tag) -> bool:
    """It would misname the charset, forbid local files, or call the network for nothing."""
    if tag.name == "meta":
        header = tag.attributes.get("http-equiv", "").lower()
        return "charset" in tag.attributes or header in _UNTRUE_HEADERS
    # Some sites preload a style sheet, and have a handler turn the tag into a real one.
    is_hint = tag.name == "link" and "onload" not in tag.attributes
    return is_hint and _relations(tag) <= _HINTS and "rel" in tag.attributes


def _relations(tag: Tag) -> set[str]:
    return set(tag.attributes.get("rel", "").lower().split())
