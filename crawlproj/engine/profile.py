"""What the add-on must know of a spider: its arguments, and what its own code does."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler

from crawlproj.config.arguments import is_argument

PROFILE = "_crawlproj_profile"
"""The attribute in which a SiteSpider leaves its own."""
_COMPONENTS = (
    "DOWNLOADER_MIDDLEWARES", "DOWNLOAD_HANDLERS", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES",
    "EXTENSIONS",
)  # fmt: skip
_AS_IN_SCRAPY = {"scope": "any", "extract": "none", "traps": "no"}


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The defaults describe an ordinary Scrapy spider, which asks for each URL itself."""

    arguments: Mapping[str, Any]
    """Those for the crawler."""
    own_arguments: Mapping[str, Any]
    declared: Collection[str] = ()
    """The names of the spider's own arguments, for suggestions."""
    is_site_spider: bool = False
    start_urls: Sequence[str] = ()
    """Seeds that go straight to the store."""
    has_own_start: bool = True
    has_callbacks: bool = True
    """Pipelines and feeds get its items, and not the page records."""
    pick_links: Callable[[list[str]], list[str]] | None = None
    """Applies its rules to a page's links in one batch, where they need no Request for each."""
    notices: list[str] = field(default_factory=list)

    @property
    def runs_own_code(self) -> bool:
        return self.has_callbacks or self.pick_links is None


def profile_of(spider: Spider) -> Profile:
    """Scrapy makes each -a an attribute. One that the spider's code does not use may be ours."""
    if profile := getattr(spider, PROFILE, None):
        assert isinstance(profile, Profile)
        return profile
    given = {name: value for name, value in vars(spider).items() if isinstance(value, str | int)}
    given = {name: value for name, value in given.items() if not name.startswith("_")}
    used = set(_names_used(type(spider)))
    ours = {name: given.pop(name) for name in list(given) if is_argument(name) and name not in used}
    notices = [
        f"The spider's code uses the name {name}, so the crawler leaves that argument to it."
        for name in given
        if is_argument(name)
    ]
    return Profile(arguments=_AS_IN_SCRAPY | ours, own_arguments=given, notices=notices)


def has_own_code(crawler: Crawler) -> bool:
    """Whether the spider, or any component, is not the crawler's own."""
    is_ours = type(crawler.spider).__module__ == "crawlproj.spiders.site"
    return not is_ours or any(crawler.settings[name] for name in _COMPONENTS)


def _names_used(cls: type[Spider]) -> Iterator[str]:
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] not in ("scrapy", "builtins"):
            yield from vars(base)
            for value in vars(base).values():
                if inspect.isfunction(
                    function := inspect.unwrap(getattr(value, "__func__", value))
                ):
                    yield from _names_in(function.__code__)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str) and {"getattr", "hasattr", "kwargs"} & {
            *code.co_names,
            *code.co_varnames,
        }:
            yield constant
