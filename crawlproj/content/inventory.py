"""Which of the uncommon tags a page uses, so that the others are not searched for.

Each alternative of a selector is tried on every element, and most find nothing on most pages.
"""

from collections.abc import Iterable

from turbohtml import Element

_UNCOMMON_TAGS = tuple(
    "annotation annotation-xml audio button canvas datalist dialog footer iframe input math nav "
    "noembed noframes noscript rp rt script search select style svg template title video".split()
)


class Inventory:
    """What was under an element at first, whether or not it has been removed since."""

    def __init__(self, root: Element) -> None:
        self._occurs = dict.fromkeys(_UNCOMMON_TAGS, False)
        for element in root.iter_elements(_UNCOMMON_TAGS):
            self._occurs[element.tag] = True

    def among(self, tags: Iterable[str]) -> list[str]:
        """Those that occur. Each must be one of the uncommon tags above."""
        return [*filter(self._occurs.__getitem__, tags)]
