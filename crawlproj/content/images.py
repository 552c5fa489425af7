"""Finding an image's real address on pages that load their images late."""

import re
from collections.abc import Iterator

from turbohtml import Element

_LAZY_ATTRIBUTE = re.compile(r"data-(?:[\w-]*src(?:set)?|original|lazy|lazyload)")
_FIRST_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])")


def use_fallback(noscript: Element) -> None:
    """If it holds only an image, put that in place of itself and of the image's placeholder."""
    image = noscript.select_one("img:not([width='1'], [width='0'], [style*=none])")
    if image is None or noscript.text.strip():
        return
    for siblings in (noscript.previous_siblings, noscript.next_siblings):
        beside = next((n for n in siblings if isinstance(n, Element) or n.text.strip()), None)
        if isinstance(beside, Element) and _stands_for(beside, image):
            beside.extract()
            break
    noscript.replace_with(image)


def _stands_for(element: Element, image: Element) -> bool:
    if element.tag not in ("img", "picture"):
        return False
    placeholder = element.select_one("img") or element
    known = [address for address in addresses(placeholder) if not address.startswith("data:")]
    alt = image.attr("alt")
    return not known or image.attr("src") in known or bool(alt and alt == placeholder.attr("alt"))


def addresses(image: Element) -> Iterator[str]:
    """The best first. Where there is a lazy loader's attribute, `src` is a placeholder."""
    lazy = sorted(filter(_LAZY_ATTRIBUTE.fullmatch, image.attrs), key=lambda name: "set" in name)
    sources = [(image, name) for name in (*lazy, "src", "srcset")]
    if isinstance(picture := image.parent, Element) and picture.tag == "picture":
        source = picture.select_one("source") or picture
        sources += [(source, "data-srcset"), (source, "srcset")]
    for element, name in sources:
        value = (element.attr(name) or "").strip()
        if name.endswith("set") and (first := _FIRST_CANDIDATE.match(value)):
            value = first[1]
        # Loaders also keep flags in these attributes, such as data-lazy="true".
        if value and (name == "src" or "/" in value or "." in value):
            yield value
