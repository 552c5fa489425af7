"""A polite, crash-proof and fast web crawler, built as a Scrapy project."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crawlproj.version import __version__

if TYPE_CHECKING:
    from crawlproj.engine.addon import Addon
    from crawlproj.errors import CrawlFailed, InputError
    from crawlproj.items import Record
    from crawlproj.library import acrawl, crawl
    from crawlproj.reports.job import Job

__all__ = ["Addon", "CrawlFailed", "InputError", "Job", "Record", "__version__", "acrawl", "crawl"]

_MODULES = {
    "Addon": "engine.addon",
    "CrawlFailed": "errors",
    "InputError": "errors",
    "Job": "reports.job",
    "Record": "items",
    "acrawl": "library",
    "crawl": "library",
}


def __getattr__(name: str) -> Any:
    # Each name is imported on first use, as every module of the package passes through here.
    if name not in _MODULES:
        raise AttributeError(f"module 'crawlproj' has no attribute {name!r}")
    return getattr(import_module(f"crawlproj.{_MODULES[name]}"), name)
