"""What the store must know of a crawl to queue and hand out its URLs."""

from collections.abc import Callable
from dataclasses import dataclass, field

from crawlproj.frontier.orders import Order
from crawlproj.frontier.politeness import Politeness
from crawlproj.model import Link, Route, Skip


@dataclass(frozen=True, kw_only=True)
class Limits:
    """0 is no limit."""

    depth: int = 0
    pages: int = 0
    per_host: int = 0
    per_level: int = 0


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The order, limits and rules of one run."""

    order: Order = field(default_factory=Order)
    politeness: Politeness = field(default_factory=Politeness)
    limits: Limits = field(default_factory=Limits)
    traps: bool = True
    workers: int = 1
    """How many there are at least, once all have joined."""
    patience: float = 600.0
    """How long a crawl with nothing else to do waits for a host."""
    judge: Callable[[str, Route, str | None], Skip | None] = lambda url, route, reason: None
    """The verdict on a stored URL, given the reason that it has now."""
    leftovers: Callable[[int], tuple[list[Link], int]] | None = None
    """URLs to add when all else is done: the next ones from a position, and the new position."""
    goes_first: Callable[[str, Route], bool] | None = None
    """Tells the sitemaps, if no other URL may be fetched until they all have been."""

    @property
    def longest_wait(self) -> float:
        """For a slot to open. A delay of the user's own choosing is never too long."""
        rules = (self.politeness.default, *self.politeness.by_domain.values())
        return max(self.patience, *(rule.delay * (1 + rule.jitter) for rule in rules))
