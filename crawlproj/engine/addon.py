"""The add-on, which gives any Scrapy spider the crawler's frontier."""

from pathlib import Path
from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.conf import closest_scrapy_cfg
from scrapy.utils.misc import load_object

from crawlproj import settings as ours
from crawlproj.config.refusals import named_middlewares
from crawlproj.content.compression import ACCEPT_ENCODING
from crawlproj.engine.internals import Signals, drop_feed_warning, is_inspected, remember_safe_urls
from crawlproj.engine.profile import PROFILE, has_own_code

_OWN_SETTINGS = ("POLITENESS_", "OUTAGE_", "ALLOW_PRIVATE_", "ROTATING_PROXY_", "WARC_")


class Addon:
    """Enable it with `ADDONS = {"crawlproj.Addon": 0}`. A SiteSpider does so by itself."""

    def __init__(self, crawler: Crawler) -> None:
        if is_inspected(crawler.spider):
            raise NotConfigured
        crawler.signals = Signals(crawler)
        remember_safe_urls()
        drop_feed_warning(crawler)
        profile = getattr(crawler.spider, PROFILE, None)
        self._crawler, self._is_site_spider = crawler, profile is not None
        self._site_arguments = profile.arguments if profile else {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.set("ASYNCIO_EVENT_LOOP", ours.ASYNCIO_EVENT_LOOP, "addon")

    def update_settings(self, settings: Settings) -> None:
        defaults = {
            name: value for name, value in vars(ours).items() if name.startswith(_OWN_SETTINGS)
        }
        if not self._is_site_spider:
            # All else stays as Scrapy has it, so that the spider sends what it did before.
            defaults |= ours.FOR_OTHER_SPIDERS
        for name, value in defaults.items():
            if not settings.getpriority(name):
                settings.set(name, value, "addon")
        settings.setdict(ours.COMPONENTS, "addon")
        settings["FEED_EXPORTERS_BASE"].update(ours.TABLE_EXPORTERS)
        handlers = {} if self._is_site_spider else settings.getdict("DOWNLOAD_HANDLERS_BASE")
        handlers |= dict.fromkeys(("http", "https"), ours.HTTP_HANDLER)
        settings.set("DOWNLOAD_HANDLERS_BASE", handlers, "addon")
        if settings.getbool("COMPRESSION_ENABLED"):
            headers = settings["DEFAULT_REQUEST_HEADERS"]
            if not any(str(name).lower() == "accept-encoding" for name in headers):
                headers.set("Accept-Encoding", ACCEPT_ENCODING, "addon")
        _follow_replaced(settings)
        has_login = settings["HTTPAUTH_USER"] or settings["HTTPAUTH_PASS"]
        if not (has_own_code(self._crawler) or has_login or "login" in self._site_arguments):
            for middleware in ours.FOR_OWN_CODE:
                del settings["DOWNLOADER_MIDDLEWARES_BASE"][middleware]
        if settings.getbool("HTTPCACHE_ENABLED") and not closest_scrapy_cfg():
            # Outside a project, Scrapy would have no place for it and leave it off.
            settings.set("HTTPCACHE_DIR", str(Path(".scrapy/httpcache").absolute()), "addon")
        for flag, extension in ours.OPTIONAL_EXTENSIONS.items():
            if settings.getbool(flag):
                settings["EXTENSIONS_BASE"][extension] = 0


def _follow_replaced(settings: Settings) -> None:
    """Switching off one of Scrapy's middlewares switches off the one that stands in for it."""
    given = named_middlewares(settings)
    for scrapys, own in ours.REPLACED_MIDDLEWARES.items():
        if scrapys in given:
            if own:
                settings["DOWNLOADER_MIDDLEWARES_BASE"].set(own, given[scrapys], "cmdline")
            if given[scrapys] is not None:
                for key in (scrapys, load_object(scrapys)):
                    settings["DOWNLOADER_MIDDLEWARES"].pop(key, None)
