"""The crawl orders. A URL has a rank and so has a host; the lowest goes first."""

from collections.abc import Sequence
from dataclasses import dataclass

from crawlproj.frontier.pagerank import DAMPING


@dataclass(slots=True)
class Source:
    """A fetched page, as its links see it."""

    rank: float
    number: int
    """How many were fetched before it."""
    targets: Sequence[int]
    """Keys of the distinct links that get credit, in page order."""
    uncredited: Sequence[int]
    redirects: bool


class Order:
    """Breadth first. The others say where they differ from it."""

    by_depth = True
    """The rank is the depth, and links have no other effect on it."""
    by_size = False
    """A host's rank is minus the number of its queued URLs, not that of the best one."""
    additive = True
    """A link's effect adds to the rank, instead of replacing it."""
    reranks = False
    """All ranks are recomputed from the link graph now and then."""

    def first_rank(self, depth: int, *, seed: bool) -> float:
        return depth

    def pass_on(self, source: Source, effects: dict[int, float]) -> None:
        """Add the effect of a page's links to those of the pages before it."""


class BigSite(Order):
    """The host with the most queued URLs goes first."""

    by_size = True


class DepthFirst(Order):
    """The links of the latest page go first, in page order."""

    by_depth = False
    additive = False
    _LINKS_PER_PAGE = 1 << 20

    def first_rank(self, depth: int, *, seed: bool) -> float:
        return 0.0

    def pass_on(self, source: Source, effects: dict[int, float]) -> None:
        first = -(source.number + 1) * self._LINKS_PER_PAGE
        targets = [*source.targets, *source.uncredited]
        effects.update(zip(targets, range(first, first + len(targets)), strict=True))


class _Credit(Order):
    """The rank is minus the credit that links have brought."""

    by_depth = False

    def first_rank(self, depth: int, *, seed: bool) -> float:
        return -1.0 if seed else 0.0

    def share(self, source: Source) -> float:
        raise NotImplementedError

    def pass_on(self, source: Source, effects: dict[int, float]) -> None:
        if source.targets:
            share = source.rank if source.redirects else self.share(source)
            so_far = effects.get
            for target in source.targets:
                effects[target] = so_far(target, 0.0) + share


class Backlinks(_Credit):
    """The URL that most fetched pages link to goes first."""

    def share(self, source: Source) -> float:
        return -1.0


class Opic(_Credit):
    """Each page shares its own credit among its links."""

    def share(self, source: Source) -> float:
        return source.rank / len(source.targets)


class PageRank(_Credit):
    """By PageRank over the pages so far, recomputed now and then."""

    reranks = True

    def share(self, source: Source) -> float:
        return DAMPING * source.rank / len(source.targets)


ORDERS: dict[str, Order] = {
    "bfs": Order(),
    "dfs": DepthFirst(),
    "backlinks": Backlinks(),
    "pagerank": PageRank(),
    "opic": Opic(),
    "bigsite": BigSite(),
}
