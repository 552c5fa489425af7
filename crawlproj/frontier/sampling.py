"""Which pages are judged for novelty. Where pages have long been real, a sample will do."""

import random

_REAL_PAGES_PER_SKIP = 24
_MOST_SKIPS = 63
_HOSTS_PER_SKIP = 10
_MOST_SKIPS_ON_NEW_HOSTS = 15
_MOST_HOSTS = 10_000


class Sampling:
    """A trap soon shows up in the sample, and each page without news makes the sample denser."""

    def __init__(self) -> None:
        self._trust: dict[str, int] = {}
        """For each host, about how many real pages it has shown since one without news."""
        self._doubted: set[str] = set()
        # By chance, since a trap's pages may come at any fixed stride.
        self._chance = random.Random(0)

    def _skips(self, host: str) -> int:
        skips = min(self._trust.get(host, 0) // _REAL_PAGES_PER_SKIP, _MOST_SKIPS)
        if host in self._doubted:
            return skips
        # In a broad crawl, most hosts never show enough pages to earn trust of their own.
        return max(skips, min(len(self._trust) // _HOSTS_PER_SKIP, _MOST_SKIPS_ON_NEW_HOSTS))

    def picks(self, host: str) -> bool:
        return self._chance.random() * (self._skips(host) + 1) < 1

    def judged(self, host: str, *, is_real: bool) -> None:
        trust = self._trust.get(host, 0)
        trust = trust + self._skips(host) + 1 if is_real else min(trust, 1000) // 2
        if len(self._trust) > _MOST_HOSTS:
            self._trust.clear()
            self._doubted.clear()
        self._trust[host] = trust
        if not is_real:
            self._doubted.add(host)
