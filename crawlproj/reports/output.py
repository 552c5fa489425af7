"""Standard output, on which a site's text stays text."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import orjson

from crawlproj.console import printable

# JSON allows these as they are, and terminals act on them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_lines(lines: Iterable[str]) -> None:
    write, encoding = sys.stdout.buffer.write, sys.stdout.encoding
    for line in lines:
        write(f"{printable(line)}\n".encode(encoding, "backslashreplace"))


def print_json(result: Mapping[str, Any], file: IO[bytes] | None = None) -> None:
    """A value that is an iterator is written as a list, an entry at a time."""
    write = (file or sys.stdout.buffer).write
    for number, (key, value) in enumerate(result.items()):
        write(b"%b\n  %b: " % (b"," if number else b"{", _json(key)))
        if not isinstance(value, Iterator):
            write(_json(value, orjson.OPT_INDENT_2).replace(b"\n", b"\n  "))
            continue
        before = b"["
        for entry in value:
            write(b"%b\n    %b" % (before, _json(entry)))
            before = b","
        write(b"[]" if before == b"[" else b"\n  ]")
    write(b"\n}\n")


def _json(value: Any, option: int = 0) -> bytes:
    data = orjson.dumps(value, option=option | orjson.OPT_NON_STR_KEYS)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def table(rows: Sequence[Sequence[str | int]]) -> Iterator[str]:
    """The first column is set left, and the others, which are figures, right."""
    cells = [[f"{c:,}" if isinstance(c, int) else printable(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *figures in cells:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:], strict=False)])


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def path_name(path: object) -> str:
    """For JSON, which cannot hold the bytes of a file name that are not UTF-8."""
    return str(path).encode(errors="replace").decode()
