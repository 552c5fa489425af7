"""PageRank by power iteration, in steps that the caller can spread over time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DAMPING = 0.85


def pages_between_rankings(fetched: int, known: int) -> int:
    """A ranking costs in proportion to the graph, so it gets rarer as the graph grows."""
    return max(1, fetched // 20, known // 100)


def iterate(
    ranks: NDArray[np.float64],
    sources: NDArray[np.int32],
    degrees: NDArray[np.int32],
    targets: NDArray[np.int32],
    tolerance: float,
) -> Iterator[None]:
    """Bring `ranks` to the graph's PageRank in place, with one yield for each pass.

    Node `sources[i]` links to the next `degrees[i]` nodes in `targets`. A node without links
    shares its rank among all. The ranks sum to 1.
    """
    import numpy as np

    size = len(ranks)
    ranks /= ranks.sum()
    change = 1.0
    while change > tolerance:
        shares = np.repeat(DAMPING * ranks[sources] / np.maximum(degrees, 1), degrees)
        passed = np.bincount(targets, weights=shares, minlength=size)
        passed = passed + (1 - passed.sum()) / size
        change = np.abs(passed - ranks).sum()
        ranks[:] = passed
        yield
