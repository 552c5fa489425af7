"""A built site in a folder, whose files have the URLs that a static host would give them."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from crawlproj.content.page import read_page
from crawlproj.errors import InputError
from crawlproj.frontier.robots import Robots, product_token
from crawlproj.urls import host_of, origin_of, path_of, resolve

NO_BASE_URL = "https://folder.invalid/"
"""Stands for the site's address where that is not known. No real host has this name."""

_INDEXES = ("index.html", "index.htm")
_SITEMAP = re.compile(rb"\W*site-?map", re.IGNORECASE)
_PAGES = (".html", ".htm", ".xhtml")


class Served(NamedTuple):
    """A static host's answer: a file, a redirect, or with neither a 404."""

    file: Path | None = None
    location: str | None = None


class StaticSite:
    """Maps URLs to the files of one folder. It never gives a file that lies outside it."""

    def __init__(self, folder: Path, base_url: str | None = None) -> None:
        self.folder = folder.resolve()
        if not self.folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        self.base_url = _as_base(base_url) if base_url else self._declared_base() or NO_BASE_URL
        self._host = host_of(self.base_url).removeprefix("www.")
        self._prefix = _names(self.base_url)[:-1]
        if (first := next(self.pages(), None)) is None:
            raise InputError(f"{folder} holds no HTML file.")
        self.first_page = first

    def has_host_of(self, url: str) -> bool:
        return host_of(url).removeprefix("www.") == self._host

    def serve(self, url: str) -> Served | None:
        """None if the URL, or the symbolic link that it names, leads out of the folder."""
        names = _names(url)
        if names[: len(self._prefix)] != self._prefix:
            return None
        names = names[len(self._prefix) :]
        address, mark, query = url.partition("?")
        if "" in names[:-1]:
            # Served as it is, a relative link could add a slash with every round.
            return Served(location=self._url([*filter(None, names[:-1]), names[-1]]) + mark + query)
        if any("/" in name or "\0" in name or name == ".." for name in names):
            return Served()
        path = self.folder.joinpath(*names)
        indexes = [path / name for name in _INDEXES]
        is_folder = not names or not names[-1]
        for file in indexes if is_folder else (path, Path(f"{path}.html"), *indexes):
            if not self._holds(file):
                return None
            if os.path.isfile(file):  # noqa: PTH113 (pathlib raises for an overlong name)
                needs_slash = file in indexes and names[-1:] != [""]
                return Served(location=f"{address}/{mark}{query}") if needs_slash else Served(file)
        return Served()

    def pages(self) -> Iterator[str]:
        """The URL of every HTML file, linked to or not, from the top down."""
        for folder, folders, files in self.folder.walk():
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            names = folder.relative_to(self.folder).parts
            for name in sorted(files, key=lambda name: (name not in _INDEXES, name)):
                if name.endswith(_PAGES) and name[0] != "." and (folder / name).is_file():
                    yield self._url([*names, "" if name == _INDEXES[0] else name])

    def robots(self, agent: str) -> bytes:
        """The site's robots.txt, made to let that crawler read all, and to name its sitemaps."""
        served = self.serve(f"{origin_of(self.base_url)}/robots.txt")
        lines: list[bytes] = []
        with suppress(OSError):
            lines = served.file.read_bytes().splitlines() if served and served.file else []
        named = (
            resolve(url, self.base_url) for url in Robots.parse(b"\n".join(lines), agent).sitemaps
        )
        sitemaps = [url for url in named if url and self.has_host_of(url)]
        own = [f"Sitemap: {url}" for url in sitemaps or [f"{self.base_url}sitemap.xml"]]
        own += [f"User-agent: {product_token(agent)}", "Allow: /"]
        rules = (line.removeprefix(BOM_UTF8) for line in lines if not _SITEMAP.match(line))
        return b"\n".join([*map(str.encode, own), *rules])

    def _holds(self, file: Path) -> bool:
        return Path(os.path.realpath(file)).is_relative_to(self.folder)

    def _url(self, names: list[str]) -> str:
        path = "/".join(quote(os.fsencode(name), "!$&'()*+,;=:@[]|") for name in names)
        return self.base_url + path

    def _declared_base(self) -> str | None:
        """Where the home page's canonical says that the site is published."""
        home = self.folder / _INDEXES[0]
        with suppress(OSError):
            written = (
                self._holds(home) and home.is_file() and read_page(home.read_bytes()).canonical
            )
            if url := written and resolve(written):
                base = url.partition("?")[0].removesuffix(_INDEXES[0])
                # A home page that only forwards to /en/ names a page below the base.
                own_folder = next((name for name in _names(base) if name), None)
                if base.endswith("/") and not (own_folder and (self.folder / own_folder).exists()):
                    return base
        return None


def _names(url: str) -> list[str]:
    """The path's segments as file names. The last is empty after a slash."""
    segments = path_of(url).partition("?")[0].split("/")[1:]
    return [os.fsdecode(unquote_to_bytes(segment)) for segment in segments]


def _as_base(text: str) -> str:
    url = resolve(text, NO_BASE_URL if text.startswith("/") else None)
    if url is None or "?" in url:
        raise InputError(f"the base URL {text!r} is not like https://example.org/docs/ or /docs/.")
    return url if url.endswith("/") else f"{url}/"
