"""The objects of one crawl, from which each component takes the few that it needs."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from scrapy.crawler import Crawler

from crawlproj.config.arguments import Arguments
from crawlproj.config.secrets import Secrets
from crawlproj.config.settings import Config
from crawlproj.engine.profile import Profile
from crawlproj.frontier.scope import LinkFilter
from crawlproj.net.client import Client
from crawlproj.net.credentials import Credentials
from crawlproj.net.sessions import CookieJars
from crawlproj.net.static_site import StaticSite
from crawlproj.worker.control import Control
from crawlproj.worker.loop import Worker
from crawlproj.worker.outcomes import Outcomes
from crawlproj.worker.previous import PreviousCrawl
from crawlproj.worker.reading import Reader


@dataclass(frozen=True, kw_only=True)
class Parts:
    """It has no behaviour. Read it in `from_crawler`, and keep no reference to it."""

    profile: Profile
    arguments: Arguments
    config: Config
    secrets: Secrets
    control: Control
    link_filter: LinkFilter
    credentials: Credentials
    jars: CookieJars
    client: Client
    static_site: StaticSite | None
    previous: PreviousCrawl | None
    reader: Reader
    outcomes: Outcomes
    worker: Worker


_by_crawler: WeakKeyDictionary[Crawler, Parts] = WeakKeyDictionary()


def provide(crawler: Crawler, parts: Parts) -> None:
    _by_crawler[crawler] = parts


def withdraw(crawler: Crawler) -> None:
    del _by_crawler[crawler]


def parts_of(crawler: Crawler) -> Parts:
    return _by_crawler[crawler]
