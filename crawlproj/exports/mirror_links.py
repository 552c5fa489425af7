"""Turns the URLs in a mirrored file into paths to the other files, and notes those without one."""

import posixpath
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from crawlproj.content.references import Replace, Role
from crawlproj.urls import identity, resolve, route_of

_MOST_HOPS = 30
_REMEMBERED = 100_000


class Missing(NamedTuple):
    """A URL that the mirror names and has no file for."""

    is_asset: bool
    """A page loads it. Otherwise it is only linked."""
    referer: str


class MirrorLinks:
    """Knows each URL's file. Add all files and redirects before asking for a replacer."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._redirects: dict[str, tuple[str, str]] = {}
        self._referer = ""
        self._address = lru_cache(maxsize=_REMEMBERED)(self._new_address)
        self.missing: dict[str, Missing] = {}
        """By the URL at the end of any redirects."""

    def add_file(self, url: str, name: str) -> None:
        self._files[url] = name
        self._files.setdefault(identity(url), name)

    def add_redirect(self, url: str, target: str, fragment: str) -> None:
        self._redirects[url] = target, fragment
        self._redirects.setdefault(identity(url), (target, fragment))

    def knows(self, url: str) -> bool:
        return url in self._files or url in self._redirects

    def file_of(self, url: str) -> str | None:
        return self._file_at(self._follow(url)[0])

    def replacer(self, url: str, name: str, base: str, codec: str) -> Replace:
        """For the file `name`, which holds `url`. Its references resolve against `base`."""
        folder = posixpath.dirname(name)
        # The pages of one folder share most of their links, and so share the cache's entries.
        shared_base = base.partition("?")[0].rpartition("/")[0] + "/"
        is_own_base = base == url.partition("#")[0]

        def replace(reference: str, role: Role) -> str | None:
            self._referer = url
            address, mark, fragment = reference.strip().partition("#")
            if route := mark and route_of(reference):
                page = resolve(address, base, codec)
                if page and (file := self._files.get(page + route)):
                    return _relative(file, folder)
            leaves_route = "#" in url and fragment.startswith(("/", "!"))
            if not address and is_own_base and not leaves_route:
                return None
            start = base if address[:1] in ("", "?") else shared_base
            new = self._address(address, start, codec, folder, role)
            return new if new is None or "#" in new else new + mark + fragment

        return replace

    def _new_address(
        self, address: str, base: str, codec: str, folder: str, role: Role
    ) -> str | None:
        if (url := resolve(address, base, codec)) is None:
            return None
        target, fragment = self._follow(url)
        if file := self._file_at(target):
            # Without "./", a module's name would be taken for a package's.
            return ("./" if role is Role.IMPORT else "") + _relative(file, folder) + fragment
        if role is Role.GUESS:
            return None
        is_asset = role in (Role.ASSET, Role.IMPORT)
        if role is not Role.JUMP and (is_asset or target not in self.missing):
            self.missing[target] = Missing(is_asset, self._referer)
        return None if url == address else url

    def _follow(self, url: str) -> tuple[str, str]:
        """Where its redirects end, and the last fragment that one of them gave."""
        fragment = ""
        for _ in range(_MOST_HOPS):
            hop = None if url in self._files else self._redirects.get(url)
            if hop is None and not self._file_at(url):
                hop = self._redirects.get(identity(url))
            if hop is None:
                break
            url, fragment = hop[0], hop[1] or fragment
        return url, fragment

    def _file_at(self, url: str) -> str | None:
        return self._files.get(url) or self._files.get(identity(url))


@lru_cache(maxsize=_REMEMBERED)
def _relative(file: str, folder: str) -> str:
    up = ""
    while folder and not file.startswith(f"{folder}/"):
        up, folder = f"{up}../", posixpath.dirname(folder)
    return up + quote(file.removeprefix(f"{folder}/"), safe="/=")
