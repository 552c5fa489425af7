"""What a subclass of SiteSpider declares: its arguments, their defaults, and code of its own."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from scrapy import Spider
from scrapy.spiders import CrawlSpider, Rule

from crawlproj.config.arguments import ARGUMENTS
from crawlproj.errors import InputError

_ENTRY_POINTS = ("parse_page", "parse_start_url", "start")
_NO_FILTER = Rule().process_request


def declared_arguments(cls: type[Spider], base: type[Spider]) -> set[str]:
    """Its class attributes and the parameters of its `__init__`."""
    names: set[str] = set()
    for subclass in cls.__mro__:
        if subclass not in base.__mro__:
            names |= {name for name, value in vars(subclass).items() if not callable(value)}
            names |= inspect.get_annotations(subclass).keys()
            names |= {parameter.name for parameter in _parameters(subclass)}
    return {name for name in names - set(ARGUMENTS) if not hasattr(base, name)}


def own_arguments(
    cls: type[Spider], declared: set[str], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of the given arguments that the subclass is to be built with."""
    parameters = _parameters(cls)
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.name not in given:
            raise InputError(f"The spider {cls.name} needs -a {parameter.name}=.")
    names = declared | {parameter.name for parameter in parameters if parameter.name in ARGUMENTS}
    return {name: value for name, value in given.items() if name in names}


def _parameters(cls: type[Spider]) -> list[inspect.Parameter]:
    parameters = inspect.signature(cls).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def default_arguments(spider: Spider) -> dict[str, Any]:
    """An attribute that is named like one of the crawler's arguments is its default."""
    values = {name: getattr(spider, name, None) for name in ARGUMENTS}
    return {
        name: value.pattern if isinstance(value, re.Pattern) else value
        for name, value in values.items()
        if value is not None and not callable(value)
    }


def check_start_urls(spider: Spider) -> None:
    name = type(spider).__name__
    if not hasattr(spider, "start_urls"):
        raise InputError(f"{name}.__init__ must call super().__init__(**kwargs).")
    if isinstance(spider.start_urls, str):
        raise InputError(f"{name}.start_urls must be a list of URLs, not one string.")


def has_callbacks(spider: CrawlSpider, base: type[Spider]) -> bool:
    if hasattr(spider, "start_requests") and not overrides(spider, base, "start"):
        raise InputError("Scrapy no longer calls start_requests. Write async def start(self).")
    if any(overrides(spider, base, name) for name in _ENTRY_POINTS):
        return True
    # A rule's process_request may give a request a callback.
    if any(r.callback or r.errback or r.process_request is not _NO_FILTER for r in spider.rules):
        return True
    for name, method in inspect.getmembers(type(spider), inspect.isfunction):
        is_meant_as_one = name == "parse" or (name.startswith("parse") and not hasattr(base, name))
        if is_meant_as_one and method is not getattr(base, name, None):
            raise InputError(f"Nothing calls {type(spider).__name__}.{name}. Name it parse_page.")
    return False


def overrides(spider: Spider, base: type[Spider], name: str) -> bool:
    return getattr(type(spider), name) is not getattr(base, name)
