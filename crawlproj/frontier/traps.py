"""The budgets that end a trap.

A link found only on barren pages is parked under its URL pattern. Letting it go costs the
pattern one unit, and a page that proves to have something new pays units back.
"""

import re
from dataclasses import dataclass

PATTERN_BUDGET = 100
_TRAIL_LENGTH = 4
_VARIABLE = re.compile(r"[^/]*\d[^/]*|[^/]{24,}")


def pattern_of(url: str) -> str:
    """The host and its first two folders; for a script at the top, its name."""
    address, mark, _ = url.partition("?")
    _, _, host, path = address.split("/", 3)
    *folders, file = path.split("/")
    if mark and not folders:
        return f"{host}/{_VARIABLE.sub('*', file)}?*"
    shape = _VARIABLE.sub("*", "/".join([*folders[:2], "*"]))
    return f"{host}/{shape[: shape.index('*') + 1]}"


def trail_through(trail: list[str], pattern: str | None) -> list[str]:
    """The patterns to thank if a link from this barren page leads to something."""
    if pattern is None:
        return trail
    return [*(earlier for earlier in trail if earlier != pattern), pattern][-_TRAIL_LENGTH:]


@dataclass(slots=True)
class Budget:
    spent: float = 0.0
    proven: bool = False
    """The pattern has led to something new."""

    def refund(self, amount: float) -> None:
        self.spent = max(0.0, self.spent - amount)
        self.proven = self.proven or amount >= 1

    def release(self, *, out: int, others_spent: float, host_yield: int) -> tuple[int, bool]:
        """How many parked URLs may go, and whether the deepest go first.

        `out` have been let go and not fetched yet. Unproven patterns of one host share a pool,
        which grows with its real pages, so a trap gains nothing by making up new patterns.
        """
        pool = 2 * PATTERN_BUDGET + host_yield / 2 - others_spent
        budget = PATTERN_BUDGET if self.proven else min(PATTERN_BUDGET, pool / 2)
        # Where nothing turns up, dive: real pages may lie below several levels of indexes.
        diving = self.spent - out >= 16
        room = (12 if diving else 48) - out
        return max(0, min(room, int(budget - self.spent + 0.99))), diving
