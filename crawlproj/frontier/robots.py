"""What one robots.txt asks of one crawler, as RFC 9309 reads it."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

MAX_BYTES = 512 * 1024

# The colon is optional and misspellings count, since the site's wish is plain either way.
_LINE = re.compile(
    r"[ \t]*+(?:(?P<agent>user[-_ ]?agent)|(?P<allow>allow)|(?P<disallow>d[ie][sa]{1,4}ll?[oa]w)"
    r"|(?P<delay>crawl[-_ ]?delay)|(?P<rate>request[-_ ]?rate)|(?P<sitemap>site-?map))"
    r"(?:[ \t]*+:|[ \t])",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[\w.-]*", re.ASCII)
_BROWSER_PRODUCTS = frozenset(
    {"mozilla", "applewebkit", "gecko", "chrome", "firefox", "safari", "version", "mobile", "edg"}
)
_NUMBER = r"(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?|\.\d+)"
_DELAY = re.compile(rf"\+?{_NUMBER}")
_RATE = re.compile(rf"{_NUMBER}\s*/\s*{_NUMBER}?\s*([smhd]?)")
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}

_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)
# An escape, or a character that has to become one. `*` and `$` do, to tell them from operators.
_RESPELLED = re.compile(r"%[0-9A-Fa-f]{2}|[^\w.~:/?@!&()+,;=-]", re.ASCII)
_NOT_CANONICAL = re.compile(r"[^\w.~:/?@!&()+,;=-]", re.ASCII)


class _Wildcard(NamedTuple):
    """A rule with `*` or `$`, as the literal pieces around its stars."""

    rank: int
    start: str
    middle: tuple[str, ...]
    end: str | None  # None if there is no star: the path is `start` and no more.

    def matches(self, path: str) -> bool:
        if self.end is None:
            return path == self.start
        if not path.startswith(self.start):
            return False
        # The leftmost place for a piece is always the best one, so nothing is ever tried twice.
        position = len(self.start)
        for piece in self.middle:
            position = path.find(piece, position)
            if position < 0:
                return False
            position += len(piece)
        return path.endswith(self.end, position)


class Robots:
    """The rules for one crawler. `delay` is in seconds; `sitemaps` are as the file writes them."""

    __slots__ = ("_lengths", "_prefixes", "_wildcards", "delay", "sitemaps")

    def __init__(
        self,
        rules: Iterable[tuple[str, bool]] = (),
        delay: float = 0.0,
        sitemaps: Iterable[str] = (),
    ) -> None:
        """`rules` are pairs of a path pattern and whether it allows."""
        self.delay = delay
        self.sitemaps = list(sitemaps)
        self._prefixes: dict[str, int] = {}
        wildcards = set()
        for pattern, allow in rules:
            anchored = pattern.endswith("$")
            canonical = "*".join(map(_canonical, pattern.removesuffix("$").split("*")))
            # The highest rank wins: the longest pattern, and of two as long the odd one, Allow.
            rank = 2 * (len(canonical) + anchored) + allow
            for spelling in _query_spellings(canonical):
                start, *rest = (spelling if anchored else spelling.rstrip("*")).split("*")
                if rest or anchored:
                    end = (rest.pop() if rest else None) if anchored else ""
                    wildcards.add(_Wildcard(rank, start, tuple(filter(None, rest)), end))
                else:
                    self._prefixes[start] = max(rank, self._prefixes.get(start, 0))
        self._lengths = tuple(sorted({len(prefix) for prefix in self._prefixes}))
        self._wildcards = tuple(sorted(wildcards, key=lambda rule: -rule.rank))

    @classmethod
    def parse(cls, body: bytes, user_agent: str) -> Self:
        """Read a robots.txt for the crawler that sends this User-Agent, or has this bare token."""
        token = product_token(user_agent)
        ours, everyones = _Group(), _Group()
        current: list[_Group] = []
        sitemaps: dict[str, None] = {}
        in_rules = False
        for key, value in _records(body):
            if key == "agent":
                # Only a rule ends a run of User-agent lines (RFC 9309, 2.2.4).
                if in_rules:
                    current, in_rules = [], False
                for name in _agent_names(value):
                    group = everyones if name == "*" else ours if name == token else None
                    if group is not None and group not in current:
                        group.named = True
                        current.append(group)
            elif key == "sitemap":
                sitemaps[value.encode("latin-1").decode(errors="replace")] = None
            else:
                in_rules = in_rules or key in ("allow", "disallow")
                for group in current:
                    group.add(key, value)
        group = ours if ours.named else everyones
        return cls(group.rules, group.delay, filter(None, sitemaps))

    def allows(self, path_and_query: str) -> bool:
        if not (self._lengths or self._wildcards):
            return True
        path = path_and_query if path_and_query.startswith("/") else "/" + path_and_query
        if _NOT_CANONICAL.search(path):
            path = _canonical(path.encode(errors="surrogatepass").decode("latin-1"))
        best = 1
        for length in self._lengths:
            if length > len(path):
                break
            rank = self._prefixes.get(path[:length], 0)
            if rank > best:
                best = rank
        for rule in self._wildcards:
            if rule.rank <= best:
                break
            if rule.matches(path):
                best = rule.rank
        return best % 2 == 1 or path == "/robots.txt"


@dataclass(eq=False)
class _Group:
    """Every group that names one agent, merged."""

    named: bool = False
    rules: list[tuple[str, bool]] = field(default_factory=list)
    delay: float = 0.0

    def add(self, key: str, value: str) -> None:
        if key in ("delay", "rate"):
            seconds = _crawl_delay(value) if key == "delay" else _request_interval(value)
            if math.isfinite(seconds):
                self.delay = max(self.delay, seconds)
        elif value:
            self.rules.append((value, key == "allow"))


@lru_cache(maxsize=16)
def product_token(user_agent: str) -> str:
    """The lower-case name that a robots.txt would call this crawler by."""
    user_agent = user_agent.lower()
    if compatible := re.search(r"\bcompatible[;,] *(?!msie)([\w.-]+)", user_agent, re.ASCII):
        return compatible[1]
    products = re.sub(r"\([^()]*\)", " ", user_agent).split()
    names = [_leading_token(product) for product in products]
    own = [name for name in names if name and name not in _BROWSER_PRODUCTS]
    return (own or names or [""])[0]


def _leading_token(text: str) -> str:
    match = _TOKEN.match(text)
    return match[0] if match else ""


def _agent_names(value: str) -> Iterator[str]:
    for entry in map(str.strip, value.lower().split(",")):
        if entry.split()[:1] == ["*"]:
            yield "*"
        elif name := _leading_token(entry):
            yield name
            # To the RFC a name ends at a digit or dot, though real crawlers' names have them.
            if strict := re.match(r"[a-z_-]+", name):
                yield strict[0]


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    """The known lines as (key, value), with one character for each byte of the value."""
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body[: 2 * MAX_BYTES + 4].decode("utf-16", "replace").encode()
    lines = body[: MAX_BYTES + 1].removeprefix(b"\xef").removeprefix(b"\xbb").removeprefix(b"\xbf")
    if len(body) > MAX_BYTES:
        # Half an Allow line would allow more than the whole one.
        lines = lines[: max(lines.rfind(b"\n"), lines.rfind(b"\r"), 0)]
    for raw in lines.splitlines():
        line = raw.partition(b"#")[0].decode("latin-1")
        if (match := _LINE.match(line)) and match.lastgroup:
            yield match.lastgroup, line[match.end() :].strip(" \t")


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _crawl_delay(value: str) -> float:
    match = _DELAY.match(value.lower())
    return _number(match[1]) if match else 0.0


def _request_interval(value: str) -> float:
    """Seconds per request in "3/1m". Hours of the day after it are ignored: it always holds."""
    match = _RATE.match(value.lower())
    if not match or not (requests := _number(match[1])):
        return 0.0
    return _number(match[2] or "1") * _SECONDS_IN[match[3]] / requests


def _canonical(octets: str) -> str:
    """One spelling for all that RFC 9309, 2.2.2 compares as equal."""
    return _RESPELLED.sub(_respell, octets)


def _respell(match: re.Match[str]) -> str:
    text = match[0]
    character = chr(int(text[1:], 16)) if len(text) == 3 else text
    return character if _UNRESERVED.match(character) else f"%{ord(character):02X}"


def _query_spellings(pattern: str) -> set[str]:
    """In a query, `https://` and `https%3A%2F%2F` are the same (the table in RFC 9309, 2.2.2)."""
    path, mark, query = pattern.partition("?")
    escaped = query.replace(":", "%3A").replace("/", "%2F")
    plain = query.replace("%3A", ":").replace("%2F", "/")
    return {pattern, path + mark + escaped, path + mark + plain}
