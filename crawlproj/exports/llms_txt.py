"""llms.txt: a site's name and summary, then its pages as lists of links, in Markdown."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from crawlproj.console import printable
from crawlproj.reports.jobs import Record
from crawlproj.reports.output import shortened

_MARKUP = re.compile(r"[\\`*\[\]<>]|&(?=#?\w+;)|(?<!\w)_")


class _Link(NamedTuple):
    """One page's entry. Links sort with the start page first."""

    depth: int
    file: str
    title: str
    description: str


class LlmsTxt:
    """Collects a corpus's files, and lists them with a section for each top folder."""

    def __init__(self) -> None:
        self._links: list[_Link] = []

    def add(self, record: Record, file: str) -> None:
        title = _inline(record["title"]) or _inline(record["url"])
        self._links.append(_Link(record["depth"], file, title, _inline(record["description"])))

    def lines(self) -> Iterator[str]:
        if not self._links:
            yield "# No pages"
            return
        start = min(self._links)
        yield f"# {start.title}"
        if start.description:
            yield f"\n> {start.description}"
        shared = os.path.commonpath(link.file.rpartition("/")[0] for link in self._links)
        sections: dict[str, list[_Link]] = {}
        for link in self._links:
            folder, slash, _ = link.file.removeprefix(shared).lstrip("/").partition("/")
            sections.setdefault(folder if slash else "", []).append(link)
        for name, links in sorted(sections.items()):
            yield f"\n## {_inline(name) or 'Pages'}\n"
            for link in links:
                # Many sites give every page the start page's description.
                is_own = link.description not in ("", start.description)
                note = f": {link.description}" if is_own else ""
                yield f"- [{link.title}]({quote(link.file)}){note}"


def _inline(text: object) -> str:
    """A site's text on one line, in which nothing is Markdown."""
    return _MARKUP.sub(r"\\\g<0>", printable(shortened(" ".join(str(text or "").split()), 300)))
