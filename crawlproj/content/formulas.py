"""Replacing each formula, however the page draws it, with its TeX between dollar signs."""

import re

from turbohtml import Element, Text

from crawlproj.content.inventory import Inventory
from crawlproj.content.layout import verbatim

_SOURCES = {"math": "math", "script": "script[type^='math/tex']"}
_NAMED_SOURCES = "[class]:is(.math, .arithmatex, img.latex)"
# These hold a formula's source along with a drawing of it.
_WRAPPERS = ".katex, .mwe-math-element, mjx-container"
_DELIMITED = re.compile(r"\\\((.*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|(\\begin\{.*\})", re.DOTALL)
_TEMPLATES = {
    "mfrac": r"\frac{{{}}}{{{}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "msup": "{}^{{{}}}",
    "msub": "{}_{{{}}}",
    "msubsup": "{}_{{{}}}^{{{}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
    "munder": r"\underset{{{1}}}{{{0}}}",
    "munderover": "{}_{{{}}}^{{{}}}",
}
_SPECIAL = re.compile(r"[{}$%#&_]")
_INVISIBLE_OPERATORS = dict.fromkeys(range(0x2061, 0x2065))


def write_as_tex(root: Element, inventory: Inventory) -> None:
    selector = ", ".join([*map(_SOURCES.__getitem__, inventory.among(_SOURCES)), _NAMED_SOURCES])
    # Inner ones come first, so that an element of class `math` finds its formula done.
    for source in reversed(root.select(selector)):
        tex, is_block = _read(source)
        if not tex.strip() or source.parent is None:
            continue
        if source.tag == "script":
            _remove_drawings_before(source)
        # A comment runs to the end of its line, and the lines are about to be joined.
        tex = " ".join(re.sub(r"(?<!\\)%.*\n", "\n", tex).split())
        formula = verbatim(f"$${tex}$$" if is_block else f"${tex}$")
        whole = source.closest(_WRAPPERS) or source
        if whole.parent is not None:
            whole.replace_with(Element("p", children=[formula]) if is_block else formula)


def _read(source: Element) -> tuple[str, bool]:
    """The TeX, if there is any, and whether it stands on a line of its own."""
    if source.tag == "script":
        return source.text, "display" in (source.attr("type") or "")
    if source.tag == "img":
        return source.attr("alt") or "", False
    if source.tag == "math":
        given = source.select_one("annotation[encoding*=tex i]")
        tex = given.text if given else source.attr("alttext") or _from_mathml(source)
        return tex, source.attr("display") == "block"
    if not source.text.strip() and (picture := source.select_one("img[alt]")):
        return picture.attr("alt") or "", source.tag == "div"
    # TeX that a script would have typeset. An equation's number stays, as text before it.
    if number := source.select_one(".eqno"):
        source.insert_before(number)
    if found := _DELIMITED.fullmatch(source.text.strip()):
        return found[found.lastindex or 0], found.lastindex != 1
    return "", False


def _remove_drawings_before(script: Element) -> None:
    while isinstance(drawing := script.previous_sibling, Element):
        if "MathJax" not in (drawing.attr("class") or ""):
            return
        drawing.extract()


def _from_mathml(element: Element) -> str:
    tag = element.tag
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [
        _from_mathml(child) if isinstance(child, Element) else _escaped(child.data)
        for child in element
        if isinstance(child, Element) or (isinstance(child, Text) and child.data.strip())
    ]
    if tag in _TEMPLATES and len(parts) == (3 if tag in ("msubsup", "munderover") else 2):
        return _TEMPLATES[tag].format(*parts)
    match tag:
        case "msqrt":
            return rf"\sqrt{{{' '.join(parts)}}}"
        case "mtext":
            return rf"\text{{{' '.join(parts)}}}"
        case "mfenced":
            return f"{element.attr('open', '(')}{', '.join(parts)}{element.attr('close', ')')}"
        case "mtable":
            return r"\begin{matrix} " + r" \\ ".join(parts) + r" \end{matrix}"
        case "mtr":
            return " & ".join(parts)
    return " ".join(parts)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text.strip().translate(_INVISIBLE_OPERATORS))
