"""A URL as it stands in HTML, CSS or a script, so that it can be fetched or replaced."""

import re
from collections.abc import Callable, Iterable
from enum import StrEnum, auto
from typing import NamedTuple

# Without these, a URL can stand in any kind of quotes, and in `url()` without them.
_NEEDS_ESCAPE = re.compile(r"""[\x00- "'()<>\\`{}]""")


class Role(StrEnum):
    """What a browser does with a URL."""

    LINK = auto()
    """It goes there."""
    ASSET = auto()
    """It loads it for the page."""
    JUMP = auto()
    """A script probably sends it there."""
    IMPORT = auto()
    """A module loads it, relative to the module's own address."""
    GUESS = auto()
    """It looks like the name of a file that a script may load."""


class Reference(NamedTuple):
    """A URL with its escapes undone, and its place in the text without the quotes."""

    start: int
    end: int
    url: str
    role: Role


type Replace = Callable[[str, Role], str | None]
"""The URL to write in place of one, or None to leave it."""


def substitute(text: str, references: Iterable[Reference], replace: Replace) -> str:
    """`references` are in the order of the text."""
    pieces: list[str] = []
    position = 0
    for start, end, url, role in references:
        if (new := replace(url, role)) is not None:
            if end - start < len(text):
                new = _NEEDS_ESCAPE.sub(lambda found: f"%{ord(found[0]):02X}", new)
            pieces += (text[position:start], new)
            position = end
    return "".join([*pieces, text[position:]])
