"""The robots.txt rules of the origins that were used last."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from crawlproj.frontier.robots import Robots
from crawlproj.model import RobotsFile

LIFETIME = 24 * 3600.0
_UNREACHABLE_LIFETIME = 600.0
_ENTRY_WEIGHT = 600


@dataclass(slots=True)
class Access:
    """What an origin permits, or else why it could not be asked."""

    rules: Robots | Exception
    expires_at: float
    weight: int = _ENTRY_WEIGHT


class RobotsCache:
    """Holds parsed rules up to a total size, and forgets those that were used longest ago."""

    def __init__(self, agent_at: Callable[[str], str], capacity: int = 8_000_000) -> None:
        """`agent_at` gives the crawler's name at an origin."""
        self._agent_at = agent_at
        self._room = capacity
        self._origins: OrderedDict[str, Access] = OrderedDict()

    def __contains__(self, origin: object) -> bool:
        return origin in self._origins

    def get(self, origin: str, now: float) -> Robots | Exception | None:
        access = self._origins.get(origin)
        if access is None or access.expires_at <= now:
            return None
        self._origins.move_to_end(origin)
        return access.rules

    def add(self, file: RobotsFile) -> Robots:
        rules = Robots.parse(file.body, self._agent_at(file.origin))
        weight = _ENTRY_WEIGHT + len(file.body)
        self._put(file.origin, Access(rules, file.fetched_at + LIFETIME, weight))
        return rules

    def add_unreachable(self, origin: str, error: Exception, now: float) -> None:
        self._put(origin, Access(error, now + _UNREACHABLE_LIFETIME))

    def _put(self, origin: str, access: Access) -> None:
        if replaced := self._origins.pop(origin, None):
            self._room += replaced.weight
        self._origins[origin] = access
        self._room -= access.weight
        while self._room < 0 and len(self._origins) > 1:
            self._room += self._origins.popitem(last=False)[1].weight
