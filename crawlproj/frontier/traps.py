"""The budgets that end a trap.

A link found only on barren pages is parked under its URL pattern. Letting it go costs the
pattern one unit, and a page that proves to have something new pays units back. A real page's
links are free, except those that only narrow its filters or repeat a link under a new session.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

PATTERN_BUDGET = 100
_TRAIL_LENGTH = 4
_VARIABLE = re.compile(r"[^/]*\d[^/]*|[^/]{24,}")
_PAGING = re.compile(r"(?:p|pg|paged?|page_?(?:no|num|number)|start|offset|from|skip)=\d{1,7}")
_FOLDER_CHOICE = re.compile(r"(?<!/)/([a-z]+)[-_=:]([\w,%]+)(?=/)")
_FEWEST_FILTERS = 6
_MOST_CHOICES = 40
_FEWEST_SESSION_LINKS = 5
_LONG_TOKEN = re.compile(r"(?<=[=/(])(?:[A-Za-z\d]{5,}|[\da-f-]{36})(?![^/&;)?])")


def pattern_of(url: str) -> str:
    """The host and its first two folders; for a script at the top, its name."""
    address, mark, query = url.partition("?")
    _, _, host, path = address.split("/", 3)
    *folders, file = path.split("/")
    # The plain list shows the whole stock, so its filters must not use up its budget.
    rest = f"{query.partition('=')[0]}=*" if _PAGING.fullmatch(query) else ""
    if mark and not folders:
        return f"{host}/{_VARIABLE.sub('*', file)}?{rest or '*'}"
    shape = _VARIABLE.sub("*", "/".join([*folders[:2], "*"]))
    return f"{host}/{shape[: shape.index('*') + 1]}{rest and '?'}{rest}"


def filter_links(url: str, links: list[str]) -> list[str]:
    """If the page is a filtered list, those of its links that change one of the filters."""
    if len(links) < _FEWEST_FILTERS:
        return []
    address, own = _choices(url)
    if not own:
        return []
    by_name = defaultdict(list)
    for link in links:
        other, choices = _choices(link)
        if other == address and choices:
            names = {pair.partition("=")[0] for pair in choices ^ own}
            if len(names) == 1:
                by_name[names.pop()].append((link, choices > own))
    # One parameter with many values, or the only one that varies, picks pages and filters nothing.
    groups = {name: group for name, group in by_name.items() if len(group) <= _MOST_CHOICES}
    used = {pair.partition("=")[0] for pair in own}
    found = [
        link
        for name, group in groups.items()
        for link, adds in group
        if len(groups) > 1 or (adds and name in used)
    ]
    return found if len(found) >= _FEWEST_FILTERS else []


def _choices(url: str) -> tuple[str, set[str]]:
    """The address without its choices, and those: `colour=red`, or a folder `colour-red`."""
    address, _, query = url.partition("?")
    pairs = [pair.partition("=")[::2] for pair in query.split("&") if not _PAGING.fullmatch(pair)]
    return _FOLDER_CHOICE.sub("", address), {
        f"{name}={value}"
        for name, values in pairs + _FOLDER_CHOICE.findall(address)
        for value in values.replace("%2C", ",").split(",")
        if name
    }


class Doubts:
    """Picks the links of a real page that must draw on a budget all the same."""

    def __init__(self, capacity: int = 50_000) -> None:
        self._capacity = capacity
        self._sessions: dict[int, str] = {}
        """For a link without its long token, the token that it first came with."""

    def among(self, url: str, links: list[str]) -> set[str]:
        if len(links) < _FEWEST_SESSION_LINKS:
            return set()
        return {*filter_links(url, links), *self._under_new_session(url, links)}

    def _under_new_session(self, url: str, links: list[str]) -> list[str]:
        """A new session's id is in nearly all of a page's links, and not in its own URL."""
        if len(self._sessions) > self._capacity:
            self._sessions.clear()
        found = [
            (link, token)
            for link in links
            for token in _LONG_TOKEN.findall(link, link.index("/", 8))
            if token not in url and _could_be_session(token, link)
        ]
        counts = Counter(token for _, token in found)
        least = max(_FEWEST_SESSION_LINKS, len(links) * 0.8)
        return [
            link
            for link, token in found
            if counts[token] >= least
            and self._sessions.setdefault(hash(link.replace(token, "")), token) != token
        ]


def _could_be_session(token: str, link: str) -> bool:
    if token.isalpha():
        return len(token) >= 16 and not token.islower()
    return len(token) >= 10 or f"={token}" in link or (len(token) >= 8 and not token.isdigit())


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
        # A page with a sentence or more pays for a long run of bare pages before the next one.
        self.spent = max(0.0, self.spent - (amount if amount < 10 else 3 * amount))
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
