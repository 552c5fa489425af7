"""With `revisit`: the known pages that one run asks for.

The choice rests on what has been committed, so every worker and every resumed run makes the same.
"""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property

from crawlproj.changes.copies import Copies
from crawlproj.changes.history import History, lastmods
from crawlproj.changes.revisit import choose
from crawlproj.model import Kind, Route, fingerprint_of
from crawlproj.store.database import Database
from crawlproj.store.results import results
from crawlproj.urls import fingerprint


class Selection:
    """Holds fingerprints. `connect` opens this run's store, for the sitemaps that it has read."""

    def __init__(
        self, previous: Copies, budget: int, connect: Callable[[], Database], *, sitemaps: bool
    ) -> None:
        self._history, self._connect = History.of(previous), connect
        self._run, pages = self._history.runs + 1, self._history.pages
        self._lists = {key: pages.pop(key) for key in _sitemap_seeds(previous) if key in pages}
        self.waits_for_sitemaps = sitemaps or bool(self._lists)
        # Up to half of the budget, and every other run if that is one page.
        self._chosen_lists = set(choose(self._lists, (budget + self._run % 2) // 2, self._run))
        self._budget = budget - len(self._chosen_lists)

    def is_sitemap(self, url: str, route: Route) -> bool:
        """These are fetched before any other URL, since they have a say in the choice."""
        return route.kind is Kind.SITEMAP or fingerprint_of(url, route) in self._lists

    def __contains__(self, key: bytes) -> bool:
        return key in (self._chosen_lists if key in self._lists else self._chosen)

    @cached_property
    def _chosen(self) -> set[bytes]:
        announced = set[bytes]()
        if self.waits_for_sitemaps:
            with closing(self._connect()) as db:
                announced = self._history.announced(lastmods(db))
        return set(choose(self._history.pages, self._budget, self._run, announced))


def _sitemap_seeds(previous: Copies) -> list[bytes]:
    """The seeds that are sitemaps or feeds, and the redirects that lead to them."""
    return [
        key
        for result in results(previous.reader.db, previous.reader.job)
        if '"listed":' in (result.notes or "")
        for key in (*map(fingerprint, Route.from_json(result.extra).via), result.fingerprint)
    ]
