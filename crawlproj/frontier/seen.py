"""Turns a page's links into what the store needs to hear, which is little on most pages."""

from collections.abc import Callable, Iterable

from crawlproj.model import KEY_SIZE, Link, Skip
from crawlproj.urls import fingerprint

_UNKNOWN = 1 << 62
# Added to a remembered depth, so that a better way to the URL is still reported.
_SUSPECT = 1 << 40
_UNFOLLOWED = 1 << 41


class SeenCache:
    """Remembers the links that were offered lately. The store has the exact seen-set."""

    def __init__(self, judge: Callable[[str], Skip | None], capacity: int = 60_000) -> None:
        self._judge = judge
        self._capacity = capacity
        self._depths: dict[str, int] = {}
        self._keys: dict[str, bytes] = {}
        """Empty for a URL that is skipped."""
        self._suspects: set[str] = set()

    def forget(self) -> None:
        self._depths.clear()
        self._keys.clear()
        self._suspects.clear()

    def news(self, urls: Iterable[str], depth: int) -> list[str]:
        """Those that were never offered as real links at this depth or less."""
        if len(self._depths) > self._capacity:
            self.forget()
        known = self._depths.get
        return [url for url in urls if known(url, _UNKNOWN) > depth]

    def offer(self, news: list[str], depth: int) -> list[Link]:
        links = [Link(url, fingerprint(url), self._judge(url)) for url in news]
        for link in links:
            self._depths[link.url] = depth
            self._keys[link.url] = b"" if link.skip else link.fingerprint[:KEY_SIZE]
        return links

    def suspect(self, url: str) -> None:
        """Have a link that was just offered stay news, since a real page may list it too."""
        self._depths[url] += _SUSPECT
        self._suspects.add(url)

    def has(self, url: str) -> bool:
        return url in self._depths

    def is_suspect(self, url: str) -> bool:
        return url in self._suspects

    def refuse(self, urls: Iterable[str], depth: int, skip: Skip) -> list[Link]:
        """Links that this page may not lead to, though another page may."""
        news = self.news(urls, depth + _UNFOLLOWED)
        self._depths.update(dict.fromkeys(news, depth + _UNFOLLOWED))
        return [Link(url, fingerprint(url), self._judge(url) or skip) for url in news]

    def pack(self, urls: Iterable[str]) -> bytes:
        """The keys of those that are followed. They must have been offered just now or before."""
        return b"".join(dict.fromkeys(map(self._keys.__getitem__, urls)))
