"""PageRank by power iteration, in steps that the caller can spread over time."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type Ranks = NDArray[np.float64]
type Nodes = NDArray[np.int32]

DAMPING = 0.85
_LINKS_BACK = 0.85
"""The share of an unfetched page's links that are taken to lead back."""
_SEED_SHARE = 0.15
"""The share of the random jumps that go to a seed."""


def pages_between_rankings(fetched: int, known: int) -> int:
    """A ranking costs in proportion to the graph, so it gets rarer as the graph grows."""
    return max(1, fetched // 10, known // 100)


def iterate(
    ranks: Ranks, sources: Nodes, degrees: Nodes, targets: Nodes, tolerance: float
) -> Iterator[None]:
    """Bring `ranks` to the graph's PageRank in place, with one yield for each pass.

    Node `sources[i]` links to the next `degrees[i]` nodes in `targets`. A node without links
    shares its rank among all. The ranks sum to 1.
    """
    return _converge(
        ranks, lambda: _follow(ranks, sources, degrees, targets), 1 / len(ranks), tolerance
    )


def estimate(
    ranks: Ranks, sources: Nodes, degrees: Nodes, targets: Nodes, seeds: Nodes, tolerance: float
) -> Iterator[None]:
    """Like `iterate`, for a site of which only the `sources` are fetched.

    The PageRank of that part alone is highest wherever the crawl has been, and so keeps it there.
    Two guesses make up for the missing links: a page links back to those that link to it, and to
    the front page. The first lifts the sections with many unfetched pages.
    """
    import numpy as np

    size = len(ranks)
    referrers, unfetched, back = _links_back(size, sources, degrees, targets)
    backlinks = np.bincount(unfetched, minlength=size).clip(1).astype(np.int32)
    jumps = np.full(size, (1 - _SEED_SHARE) / size)
    jumps[seeds] += _SEED_SHARE / max(len(seeds), 1)

    def follow() -> Ranks:
        passed = _follow(ranks, sources, degrees, targets)
        passed[sources] += back * np.bincount(referrers, (ranks / backlinks)[unfetched], len(back))
        return passed

    return _converge(ranks, follow, jumps / jumps.sum(), tolerance)


def _links_back(
    size: int, sources: Nodes, degrees: Nodes, targets: Nodes
) -> tuple[Nodes, Nodes, Ranks]:
    """The links to unfetched pages, and for each source the share that returns along them.

    A link starts at a place in `sources`, and ends at a node. Less returns to a page whose links
    have led to dead ends, as those in a list of files do.
    """
    import numpy as np

    degree, count = np.full(size, -1, np.int32), len(sources)
    degree[sources] = degrees
    referrers, onward = np.repeat(np.arange(count, dtype=np.int32), degrees), degree[targets]
    dead_ends = np.bincount(referrers[onward == 0], minlength=count)
    referrers, unfetched = referrers[onward < 0], targets[onward < 0]
    tried = degrees - np.bincount(referrers, minlength=count)
    return referrers, unfetched, DAMPING * _LINKS_BACK * (1 - dead_ends / (tried + 1))


def _follow(ranks: Ranks, sources: Nodes, degrees: Nodes, targets: Nodes) -> Ranks:
    """What each node gets by its links."""
    import numpy as np

    shares = np.repeat(DAMPING * ranks[sources] / np.maximum(degrees, 1), degrees)
    return np.bincount(targets, weights=shares, minlength=len(ranks)).astype(float, copy=False)


def _converge(
    ranks: Ranks, follow: Callable[[], Ranks], jumps: Ranks | float, tolerance: float
) -> Iterator[None]:
    """The rank that `follow` does not pass on is shared out by `jumps`."""
    ranks /= ranks.sum()
    change = 1.0
    while change > tolerance:
        passed = follow()
        passed += (1 - passed.sum()) * jumps
        change = abs(passed - ranks).sum()
        ranks[:] = passed
        yield
