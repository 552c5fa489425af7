"""A built site in a folder, whose files have the URLs that a static host would give them."""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from crawlproj.content.page import read_page
from crawlproj.errors import InputError
from crawlproj.urls import host_of, path_of, resolve

NO_BASE_URL = "https://folder.invalid/"
"""Stands for the site's address where that is not known. No real host has this name."""

_INDEXES = ("index.html", "index.htm")
_PAGES = (".html", ".htm", ".xhtml")
# Python's own table, so that the result does not depend on the machine's.
_TYPES = mimetypes.MimeTypes()


class Served(NamedTuple):
    """A static host's answer: a file, a redirect, or with neither a 404."""

    file: Path | None = None
    location: str | None = None

    @property
    def content_type(self) -> str:
        kind, compression = _TYPES.guess_file_type(self.file or "", strict=False)
        return kind if kind and not compression else "application/octet-stream"


class StaticSite:
    """Maps URLs to the files of one folder. It never gives a file that lies outside it."""

    def __init__(self, folder: Path, base_url: str | None = None) -> None:
        self.folder = folder.resolve()
        self.base_url = _as_base(base_url) if base_url else self._declared_base() or NO_BASE_URL
        self._host = host_of(self.base_url).removeprefix("www.")
        self._prefix = _names(self.base_url)[:-1]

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
        raise InputError(f"--base-url: {text!r} is not like https://example.org/docs/ or /docs/.")
    return url if url.endswith("/") else f"{url}/"
