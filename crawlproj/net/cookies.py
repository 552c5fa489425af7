"""The crawl's cookies: those that the user brought, and those that sites set.

http.cookiejar would visit every domain on every request, and has no size limit. Here a request
costs one look-up for each label of its host.
"""

import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from crawlproj.frontier.domains import registered_domain
from crawlproj.net.cookie_file import Cookie, read_cookie_file
from crawlproj.net.set_cookie import parse_set_cookie

MAX_COOKIES_PER_DOMAIN = 150
MAX_BYTES = 32 * 2**20
_OVERHEAD_PER_COOKIE = 700

_Shelf = dict[tuple[str, str], Cookie]
"""One domain's cookies by path and name, oldest first."""


class Cookies:
    """A cookie jar. When it is full, the domains that were used longest ago are forgotten."""

    def __init__(self) -> None:
        self._shelves: dict[str, _Shelf] = {}
        self._loaded: dict[str, set[tuple[str, str]]] = {}
        self._evictable: OrderedDict[str, int] = OrderedDict()  # Domain to its bytes.
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._shelves)

    def load(self, path: Path) -> list[Cookie]:
        """Add a cookies.txt, or raise InputError. A site may replace or delete these cookies."""
        taken = []
        for cookie in read_cookie_file(path):
            domain = _narrowed(cookie.domain)
            cookie = cookie._replace(domain=domain, path=unquote(cookie.path))
            self._loaded.setdefault(domain, set()).add((cookie.path, cookie.name))
            self.store(cookie)
            taken.append(cookie)
        return taken

    def header_for(self, url: str) -> str | None:
        """The Cookie header for a request, if any cookie applies."""
        if not self._shelves:
            return None
        parts = urlsplit(url)
        path, now = unquote(parts.path) or "/", time.time()
        chosen = []
        for domain in _domains_covering(parts.hostname or ""):
            if domain in self._evictable:
                self._evictable.move_to_end(domain)
            if shelf := self._shelves.get(domain):
                chosen += [
                    cookie
                    for cookie in shelf.values()
                    if (parts.scheme == "https" or not cookie.secure)
                    and (cookie.expires is None or cookie.expires > now)
                    and _is_within(path, cookie.path)
                ]
        chosen.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in chosen) or None

    def receive(self, url: str, set_cookie_values: Sequence[bytes | str]) -> list[Cookie]:
        """Take a response's Set-Cookie values. Those that a browser would refuse are dropped.

        Give a site's values as bytes. They are kept as UTF-8 with surrogate escapes, which is how
        the client writes headers, so they go back as they came.
        """
        taken = []
        for value in set_cookie_values:
            text = value if isinstance(value, str) else value.decode(errors="surrogateescape")
            cookie = parse_set_cookie(text, url, time.time())
            if cookie and _may_set(urlsplit(url).hostname or "", cookie.domain):
                taken.append(cookie._replace(domain=_narrowed(cookie.domain)))
                self.store(taken[-1])
        return taken

    def store(self, cookie: Cookie) -> None:
        domain = cookie.domain
        shelf = self._shelves.setdefault(domain, {})
        loaded = self._loaded.get(domain, ())
        if cookie.expires is not None and cookie.expires <= time.time():
            shelf.pop((cookie.path, cookie.name), None)
        else:
            shelf[cookie.path, cookie.name] = cookie
        if len(shelf) > MAX_COOKIES_PER_DOMAIN + len(loaded):
            del shelf[next(key for key in shelf if key not in loaded)]

        self._bytes -= self._evictable.pop(domain, 0)
        if not shelf:
            del self._shelves[domain]
        elif not loaded:
            self._evictable[domain] = size = sum(map(_size, shelf.values()))
            self._bytes += size
        while self._bytes > MAX_BYTES:
            stalest, size = self._evictable.popitem(last=False)
            del self._shelves[stalest]
            self._bytes -= size


def _domains_covering(host: str) -> Iterator[str]:
    yield host
    while host:
        yield f".{host}"
        host = host.partition(".")[2]


def _may_set(host: str, domain: str) -> bool:
    bare = domain.removeprefix(".")
    return bare == host or (
        host.endswith(domain) and registered_domain(bare) == registered_domain(host)
    )


def _narrowed(domain: str) -> str:
    """A public suffix or an address has no subdomains to share a cookie with."""
    bare = domain.removeprefix(".")
    if bare != domain and registered_domain(f"sub{domain}") != registered_domain(bare):
        return bare
    return domain


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder.endswith("/") else f"{folder}/")


def _size(cookie: Cookie) -> int:
    text = len(cookie.domain) + len(cookie.path) + len(cookie.name) + len(cookie.value)
    return _OVERHEAD_PER_COOKIE + text
