"""The fixed addresses in JavaScript, read without running it."""

import re
from collections.abc import Iterator

import pcre2

from crawlproj.content.references import Reference, Role
from crawlproj.errors import Error, FetchError

MEDIA_EXTENSIONS = "png|jpe?g|gif|webp|avif|svg|ico|mp4|webm|mp3|ogg"
_FILE_NAME = re.compile(
    rf"(?:https?:)?(?://[\w.:-]+)?[\w@~%./-]*[\w@]\.(?:{MEDIA_EXTENSIONS}|woff2?|css|m?js|json|wasm)"
    r"(?:\?[\w=&.%-]*)?"
)

_GAP = r"(?:\s|/\*.*?\*/|//[^\n]*+)*+"
_FIXED = r"""(?: "[^"\\\n]*+" | '[^'\\\n]*+' | `[^`\\$\n]*+` )"""
_STRING = r"""(?: "(?:[^"\\\n]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+' )"""
# Comments, strings, templates and regular expressions are passed over whole, so that nothing in
# them is taken for code. A slash starts a regular expression where no value has just ended.
_SCAN = pcre2.compile(
    rf"""
      (?<![\w$.]) (?|
          (?: import | (?:import|export) (?![\w$])
                (?: [\w$*,\s] | \{{ (?:[\w$,\s]|/\*.*?\*/|//[^\n]*+)*+ \}} ){{1,200}}? from
          ) {_GAP} ({_FIXED})
        | import {_GAP} \( {_GAP} ({_FIXED}) {_GAP} [,)]
      )
    | (?<![\w$.]) new \s++ URL \s*+ \( \s*+ ({_FIXED}) \s*+ , \s*+ import\.meta\.url
    | (?<![\w$]) (?:require|define) \s*+ \( \s*+ {_STRING} (*SKIP)(*FAIL)
    | \+ \s*+ {_STRING} (*SKIP)(*FAIL)
    | (?= ["'] [^"'\s]{{1,500}}? \.[a-z2-4]{{2,5}} [?"'] ) ({_STRING}) (?!\s*+\+|:[({{f])
    | (?: {_STRING} | //[^\n]*+ | /\*.*?(?:\*/|\z)
        | (?<template> ` (?: [^`\\$]++ | \\. | \$(?!\{{)
            | \$ (?<braces> \{{ (?:[^{{}}`]++|(?&template)|(?&braces))*+ \}} ) )*+ ` )
        | (?:[(,=:\[!&|?;{{>]|return) \s*+ / (?![/*]) (?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++ /
      ) (*SKIP)(*FAIL)
    """.encode(),
    pcre2.VERBOSE | pcre2.DOTALL,
)
_IS_ADDRESS = ("./", "../", "/", "http://", "https://")
"""Any other name of a module is for an import map or a bundler to look up."""
_JUMP = re.compile(
    r"""(?<![\w$])(?:location(?:\.href)?\s*+=|location\.(?:assign|replace)\s*+\("""
    r"""|(?:window\.|(?<!\.))open\s*+\()\s*+(["'`])((?:(?!\1|\$\{|\\[^/]).)++)\1\s*+(?![+.])"""
)


def script_references(script: str) -> Iterator[Reference]:
    """What a script imports, and its strings that look like the names of files."""
    # Other characters become one "?" each, so offsets in the bytes are offsets in the text.
    try:
        matches = list(_SCAN.finditer(script.encode("ascii", "replace").replace(b"\0", b"?")))
    except pcre2.LibraryError:
        raise FetchError(Error.TOO_LARGE, "a script is too intricate") from None
    for found in matches:
        group = next(number for number in (1, 2, 3) if found[number])
        start, end = found.start(group) + 1, found.end(group) - 1
        url = _unescaped(script[start:end])
        if group == 3:
            if _FILE_NAME.fullmatch(url):
                yield Reference(start, end, url, Role.GUESS)
        elif url.startswith(_IS_ADDRESS) if group == 1 else url.rpartition("/")[2].strip("."):
            yield Reference(start, end, url, Role.IMPORT)


def jump_references(handler: str) -> Iterator[Reference]:
    """Where an event handler sends the browser, if that is one fixed address."""
    # What a user must confirm is an action, such as deleting, and no page.
    if "confirm" not in handler.lower():
        for found in _JUMP.finditer(handler):
            yield Reference(*found.span(2), _unescaped(found[2]), Role.JUMP)


def _unescaped(string: str) -> str:
    return string.replace("\\/", "/")
