"""The words in a diagram that is drawn in the page itself."""

import re

from turbohtml import Element, Text

from crawlproj.content.inventory import Inventory

_DRAWING = "svg:has(text, foreignObject):not(svg *, a *, button *, [aria-hidden=true])"
# An axis's numbers mean nothing away from their place.
_LETTER = re.compile(r"[^\W\d_]")
# A logo or a badge has fewer.
_FEWEST_LABELS = 3


def write_labels(root: Element, inventory: Inventory) -> None:
    """Each diagram becomes a paragraph of its labels."""
    if not inventory.among(["svg"]):
        return
    for drawing in root.select(_DRAWING):
        # Where there are both, the second kind repeats the first for older viewers.
        holders = drawing.select("foreignObject:not(foreignObject *)") or drawing.select("text")
        texts = (" ".join(" ".join(holder.stripped_strings).split()) for holder in holders)
        labels = [*filter(_LETTER.search, texts)]
        if len(labels) >= _FEWEST_LABELS:
            drawing.replace_with(Element("p", children=[Text("; ".join(labels))]))
