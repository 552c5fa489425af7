"""The differences as HTML: a side-by-side page, or the body of a feed's entry. It has no script."""

from functools import cache
from importlib.resources import files
from itertools import chain, islice
from typing import IO

from jinja2 import Environment, FunctionLoader, StrictUndefined

from crawlproj.changes.compare import Change
from crawlproj.changes.differences import KINDS, URLS_SHOWN, Differences
from crawlproj.console import printable

OPENING = b"<!doctype html><!-- crawlproj diff -->"


def write_page(found: Differences, file: IO[bytes], *, site: str, summary: str) -> None:
    template = _environment().get_template("diff.html")
    pieces = template.generate(_sections(found, None), site=site, summary=summary)
    file.write(OPENING)
    file.writelines(piece.encode() for piece in pieces)


def fragment(found: Differences, most: int) -> str:
    """Up to `most` shared edits, and as many pages."""
    return _environment().get_template("diff_sections.html").render(_sections(found, most))


def _sections(found: Differences, most: int | None) -> dict[str, object]:
    pages = chain.from_iterable(map(found.pages, KINDS))
    listed = (page for page in pages if page.edits or page.change != Change.CHANGED)
    return {"shared": found.shared()[:most], "pages": islice(listed, most), "shown": URLS_SHOWN}


@cache
def _environment() -> Environment:
    def source(name: str) -> str:
        return (files(__package__) / "templates" / name).read_text("utf-8")

    environment = Environment(
        loader=FunctionLoader(source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": "{:,}".format, "visible": _visible}
    return environment


def _visible(text: str) -> str:
    """Control characters are spelled out, since XML forbids some, and others reorder a line."""
    return "\n".join(map(printable, text.expandtabs(4).split("\n")))
