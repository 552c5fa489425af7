"""Which URLs belong to the crawl."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from crawlproj.frontier.domains import registered_domain
from crawlproj.model import Skip
from crawlproj.urls import host_of, identity, name_of, site_of

SCOPES = ("seeds", "path", "host", "domain", "any")

_LOGOUT = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"  # The start of a word, in camel case too.
    r"(?:(?i:(?:log|sign)[-_]?(?:out|off))(?![a-z])|(?i:(?:end|destroy)[-_]?session))"
)


def looks_like_logout(path: str) -> bool:
    return _LOGOUT.search(path) is not None


def same_domain(url: str, other: str) -> bool:
    return _domain(url) == _domain(other)


def extension_of(url: str) -> str | None:
    file = url.partition("?")[0].rpartition("/")[2]
    return file.rpartition(".")[2].lower() if "." in file else None


def has_extension(url: str, extensions: Collection[str]) -> bool:
    return extension_of(url) in extensions


def _domain(url: str) -> str:
    return registered_domain(name_of(host_of(url)))


class Scope:
    """The union of the seeds' areas."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        # Counted, because a seed that moves takes only its own share away.
        self._areas: Counter[str] = Counter()

    def __str__(self) -> str:
        return self.kind

    def add(self, seed: str) -> None:
        if self.kind not in ("seeds", "any"):
            self._areas[self.area_of(seed)] += 1

    def move(self, seed: str, target: str) -> None:
        area = self.area_of(seed)
        self._areas[area] -= 1
        if self._areas[area] <= 0:
            del self._areas[area]
        self.add(target)

    def area_of(self, url: str) -> str:
        if self.kind == "path":
            path = identity(url).partition("?")[0].removeprefix("www.")
            return path[: path.rindex("/") + 1]
        if self.kind == "domain":
            return _domain(url)
        return site_of(host_of(url))

    def __contains__(self, url: str) -> bool:
        if self.kind == "any":
            return True
        area = self.area_of(url)
        if self.kind == "path":
            while area and area not in self._areas:
                area = area[: area.rfind("/", 0, -1) + 1]
        return area in self._areas


@dataclass(frozen=True, kw_only=True)
class LinkFilter:
    """Judges a URL by its text alone."""

    scope: Scope
    allow: re.Pattern[str] | None = None
    deny: re.Pattern[str] | None = None
    skipped_extensions: Collection[str] = ()
    logged_in: bool = False
    max_length: int = 0
    embeds_in_domain: bool = True
    embeds_anywhere: bool = False
    """An archive needs a page's assets, whichever host they are on."""

    def judge(self, url: str) -> Skip | None:
        """For a link or a redirect."""
        if skip := self.judge_request(url):
            return skip
        if self.allow and not self.allow.search(url):
            return Skip.ALLOW
        return Skip.ASSET if has_extension(url, self.skipped_extensions) else None

    def judge_request(self, url: str) -> Skip | None:
        """For a URL that the user's code asks for by name."""
        return self.judge_anywhere(url) if url in self.scope else Skip.SCOPE

    def judge_embedded(self, url: str, page: str) -> Skip | None:
        """Styles and images are usually kept outside the folder or host of their pages."""
        in_reach = self.embeds_anywhere or url in self.scope
        in_reach = in_reach or (self.embeds_in_domain and same_domain(url, page))
        return self.judge_anywhere(url) if in_reach else Skip.SCOPE

    def judge_anywhere(self, url: str) -> Skip | None:
        """The refusals that hold whatever the scope."""
        if 0 < self.max_length < len(url):
            return Skip.TOO_LONG
        if self.deny and self.deny.search(url):
            return Skip.DENY
        if self.logged_in and looks_like_logout(url[url.index("/", 8) :]):
            return Skip.LOGOUT
        return None
