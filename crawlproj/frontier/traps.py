"""Families of URLs, and when one that feeds itself is cut.

Links from pages without news are *suspects*: they wait in their family until the host has nothing
else. Fetching one costs the family a unit of credit, and news earns credit. A family without credit
goes on if its queue is shrinking, or if the site refuses a made-up member. Otherwise it is cut.
"""

import re
from dataclasses import dataclass
from typing import Literal

from crawlproj.model import Evidence, TrapTest
from crawlproj.urls import origin_of, path_of

SESSIONS = "/* under a new session id"
"""After a host, the family of links that differ from known ones only in a token."""

A_LITTLE, PLENTY = 3, 100
"""News is counted in the fetches that it pays for. A page with more than a little is real."""

_CREDIT, _SESSION_CREDIT, _MOST_CREDIT = 500, 8, 2000
_MOST_EXTENDED, _MOST_EXTENDED_FOR_COMBINATIONS = 100_000, 2000
_VARIABLE = re.compile(r"[^/]*\d[^/]*|[^/]{24,}")
_TOKEN = re.compile(r"\d{1,18}|[A-Za-z]+")
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|2[0-4])\d\d(?=(?:[01]\d(?:[0-3]\d)?)?(?!\d))")


def pattern_of(url: str, folders: int = 2) -> str:
    """The host and its first folders; for a script at the top, its name."""
    address, mark, _ = url.partition("?")
    _, _, host, *path, file = address.split("/")
    if mark and not path:
        return f"{host}/{_VARIABLE.sub('*', file)}?*"
    shape = _VARIABLE.sub("*", "/".join([*path[:folders], "*"]))
    return f"{host}/{shape[: shape.index('*') + 1]}"


def made_up(url: str, links: list[str]) -> str:
    """A URL far beyond `url`, in the part that its `links` vary. A finite site has no such page."""
    path = path_of(url)
    if not (tokens := list(_TOKEN.finditer(path))):
        return f"{url}qz"
    others = [_TOKEN.findall(path_of(link)) for link in links]
    siblings = [set(other) for other in others if len(other) == len(tokens)]
    varying = [token for token in tokens if any(token[0] not in other for other in siblings)]
    numbers = [token for token in varying if token[0].isdigit()]
    found = max(numbers, key=lambda token: int(token[0]), default=(varying or tokens)[-1])
    other = str(2 * int(found[0]) + 100_000) if found[0].isdigit() else f"{found[0]}qz"
    # A number that looks like a year may be a serial number, if it is the only one that varies.
    if (year := _YEAR.search(path)) and [token.span() for token in numbers] != [year.span()]:
        found, other = year, "2096"  # A leap year, so that any day exists in it.
    return origin_of(url) + path[: found.start()] + other + path[found.end() :]


@dataclass(slots=True)
class Family:
    """The account of one pattern's suspects. A *round* begins with real news or with new credit."""

    pattern: str
    credit: float = _CREDIT
    fetched: int = 0
    found: int = 0
    """Suspects that have joined in this round, while `fetched` have left."""
    names: int = 0
    """URLs of this round with a word or number that no earlier one had."""
    extended: float = 0
    """The credit that it was given because the site refused a made-up URL."""
    test: TrapTest | None = None
    state: Literal["open", "testing", "cut"] = "open"

    @classmethod
    def of(cls, pattern: str) -> Family:
        return cls(pattern, _SESSION_CREDIT if SESSIONS in pattern else _CREDIT)

    def learn(self, evidence: Evidence) -> None:
        if evidence.news > A_LITTLE:
            self._start_round()
        self.credit = max(self.credit, min(self.credit + evidence.news, _MOST_CREDIT))
        self.names += evidence.has_new_names
        self.test = evidence.test or self.test

    def review(self) -> None:
        """A long series that pays its way is tested too: its figures may only follow its URLs."""
        if self.credit >= 1 and min(self.fetched, 2 * self.names) < _MOST_CREDIT + self.extended:
            return
        most = _MOST_EXTENDED if self.names else _MOST_EXTENDED_FOR_COMBINATIONS
        if 2 * self.found < self.fetched or not self.test:
            self._start_round()
        elif self.credit < 1 and (self.extended >= most or SESSIONS in self.pattern):
            self.state = "cut"
        else:
            self.state = "testing"

    def learn_answer(self, answer: Evidence) -> None:
        """Each extension doubles the last, so a long series costs the site few made-up requests."""
        if answer.is_endless and (self.credit < 1 or answer.news):
            self.state, self.credit = "cut", 0
        else:
            self._start_round(self.extended)
            self.extended += self.credit

    def _start_round(self, credit: float = 0) -> None:
        self.credit, self.state = max(self.credit, credit, self.of(self.pattern).credit), "open"
        self.fetched = self.found = self.names = 0
