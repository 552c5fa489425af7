"""Chooses the pages to ask for when a run cannot ask for all. Time is counted in runs.

A *round* is the number of runs that asking for each page in turn would take.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from heapq import nlargest
from math import exp

_PRIOR_CHANGES = 0.4
"""Every page is taken to have changed this often in one more round than was seen."""
_MEMORY = 0.8
"""What is left of an observation after a round. Changes come in bursts, so recent ones say most."""
_SHORTEST_ROUND = 5
"""Keeps a history of full crawls, whose round is one run, from fading too fast."""
_OVERDUE = 3
"""After this many rounds a page goes first, so that none waits for longer than one round more."""


@dataclass(slots=True)
class PageHistory:
    """What the runs so far have shown of one page."""

    read: int
    """The last run in which it answered."""
    asked: int
    """The last run that asked for it. A page that keeps failing must not take every turn."""
    changes: float = 0.0
    runs: float = 0.0
    """The time over which those changes were seen."""
    lastmod: str | None = None
    """What its sitemap said when it was last read."""

    def observe(self, run: int, changed: bool, round_length: float) -> None:
        waited = run - self.read
        fading = _MEMORY ** (waited / max(round_length, _SHORTEST_ROUND))
        self.changes = self.changes * fading + changed
        # A change came half way through the wait on average, and hides any that followed it.
        self.runs = self.runs * fading + (waited / 2 if changed else waited)
        self.read = self.asked = run

    def worth(self, run: int, round_length: float) -> float:
        """How many more changes a visit now catches than one put off (a Whittle index).

        It levels off at 1, so a page that always changes cannot outbid all others for ever.
        """
        waited = run - self.asked
        quiet = exp(-(self.changes + _PRIOR_CHANGES) / (self.runs + round_length))
        return 1 - quiet**waited * (1 + waited * (1 - quiet))


@dataclass(slots=True)
class Honesty:
    """How often a new `lastmod` in a host's sitemap has come with a change of the page."""

    right: float = 0.0
    wrong: float = 0.0

    def observe(self, changed: bool) -> None:
        self.right += changed
        self.wrong += not changed

    def fade(self) -> None:
        """After each run, so that a sitemap that has been mended gets another chance."""
        self.right *= 0.95
        self.wrong *= 0.95

    @property
    def is_trusted(self) -> bool:
        return self.wrong < self.right + 1


def choose[K](
    pages: Mapping[K, PageHistory], budget: int, run: int, announced: Container[K] = ()
) -> list[K]:
    """At most `budget` pages. `announced` are those that a trusted sitemap says have changed."""
    round_length = len(pages) / max(budget, 1)

    def priority(key: K) -> tuple[int, bool, float]:
        page = pages[key]
        waited = run - page.asked
        overdue = waited if waited >= _OVERDUE * round_length else 0
        is_news = key in announced and page.asked == page.read
        return overdue, is_news, page.worth(run, round_length)

    return nlargest(budget, pages, key=priority)
