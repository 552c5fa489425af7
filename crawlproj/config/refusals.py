"""Scrapy's settings that the crawler cannot honour, and names that are no setting at all."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.python import global_object_name

from crawlproj import settings as ours
from crawlproj.config.arguments import ARGUMENTS
from crawlproj.config.settings import Config
from crawlproj.errors import InputError

_FOR_SCRAPYS_HANDLER = "it needs one of Scrapy's own DOWNLOAD_HANDLERS"
_FOR_THEIR_MIDDLEWARE = "a proxy is blamed only for its own faults, which use no retry"
REFUSED = {
    "the job's store is the queue; see -a order": (
        "SCHEDULER DUPEFILTER_CLASS SCHEDULER_PRIORITY_QUEUE SCHEDULER_DISK_QUEUE"
        " SCHEDULER_MEMORY_QUEUE SCHEDULER_START_DISK_QUEUE SCHEDULER_START_MEMORY_QUEUE"
        " DEPTH_PRIORITY"
    ),
    "politeness and the commit rest on the crawler's own": "DOWNLOADER ITEM_PROCESSOR",
    "use POLITENESS_KEY=ip": "CONCURRENT_REQUESTS_PER_IP",
    "301, 302, 303, 307 and 308 are followed": "REDIRECT_HTTP_CODES",
    "a redirect or retry keeps its priority": "REDIRECT_PRIORITY_ADJUST RETRY_PRIORITY_ADJUST",
    "robots.txt is read as RFC 9309 says": "ROBOTSTXT_PARSER",
    "`status` counts the pages at each depth": "DEPTH_STATS_VERBOSE",
    "up to 5 layers are undone": "COMPRESSION_MAX_ENCODINGS",
    "responses in hand are bounded by CONCURRENT_REQUESTS": (
        "RESPONSE_MAX_ACTIVE_SIZE SCRAPER_SLOT_MAX_ACTIVE_SIZE RESPONSE_ROUGH_SIZE"
    ),
    _FOR_THEIR_MIDDLEWARE: (
        "ROTATING_PROXY_PAGE_RETRY_TIMES ROTATING_PROXY_CLOSE_SPIDER ROTATING_PROXY_BAN_POLICY"
    ),
    _FOR_SCRAPYS_HANDLER: (
        "CONCURRENT_CONNECTIONS_PER_HANDLER CONNECTION_KEEPALIVE_TIMEOUT DNS_TIMEOUT"
        " DNSCACHE_ENABLED DNSCACHE_SIZE TWISTED_DNS_RESOLVER DOWNLOAD_BIND_ADDRESS"
        " DOWNLOAD_FAIL_ON_DATALOSS DOWNLOAD_TLS_MAX_VERSION DOWNLOAD_TLS_MIN_VERSION"
        " DOWNLOADER_CLIENT_TLS_CIPHERS DOWNLOADER_CLIENTCONTEXTFACTORY"
        " DOWNLOADER_CLIENT_TLS_METHOD DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING DNS_RESOLVER"
    ),
}
"""For each reason, the settings that are refused unless they have Scrapy's default value."""
_AS_WE_DO = ("Fifo", "DownloaderAwarePriorityQueue")
"""Scrapy's recipes for a breadth-first or a broad crawl ask for what the frontier does anyway."""
_WITHOUT_EFFECT = """AUTOTHROTTLE_DEBUG DOWNLOAD_WARNSIZE DUPEFILTER_DEBUG EVENT_LOOP_LAG_THRESHOLD
    HTTPPROXY_AUTH_ENCODING JOBDIR_SYNC_EVERY META_COPY_WARN_SKIP_KEYS RETRY_GIVE_UP_LOG_LEVEL
    SCHEDULER_DEBUG""".split()
"""These tune a part of Scrapy that is not in use, and change no result."""
_ALWAYS_ON = {
    "downloadermiddlewares.offsite.OffsiteMiddleware": "allowed_domains",
    "downloadermiddlewares.robotstxt.RobotsTxtMiddleware": "ROBOTSTXT_OBEY",
    "downloadermiddlewares.httpproxy.HttpProxyMiddleware": "HTTPPROXY_ENABLED",
    "downloadermiddlewares.stats.DownloaderStats": "DOWNLOADER_STATS",
    "spidermiddlewares.depth.DepthMiddleware": "DEPTH_LIMIT",
    "spidermiddlewares.referer.RefererMiddleware": "REFERER_ENABLED",
    "spidermiddlewares.urllength.UrlLengthMiddleware": "URLLENGTH_LIMIT",
}
"""Scrapy's middlewares whose work the crawler does without one, and what controls that work."""


def own_handlers(settings: BaseSettings) -> set[str]:
    """The schemes that our own download handler serves."""
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    return {str(scheme) for scheme, path in handlers.items() if path == ours.HTTP_HANDLER}


def check_settings(settings: BaseSettings, config: Config) -> None:
    has_other_reader = {
        _FOR_SCRAPYS_HANDLER: own_handlers(settings) != {"http", "https"},
        _FOR_THEIR_MIDDLEWARE: "rotating_proxies"
        in str(settings.getdict("DOWNLOADER_MIDDLEWARES")),
    }
    for reason, names in REFUSED.items():
        for name in () if has_other_reader.get(reason) else names.split():
            if not _is_usual(name, settings):
                raise InputError(f"the setting {name} cannot be honoured: {reason}.")
    reactor = settings["TWISTED_REACTOR"] or ""
    if settings.getbool("TWISTED_REACTOR_ENABLED") and "asyncio" not in reactor.lower():
        raise InputError("TWISTED_REACTOR must be the asyncio reactor, as it is by default.")
    if config.proxies and "playwright" in str(settings.getdict("DOWNLOAD_HANDLERS")).lower():
        raise InputError("scrapy-playwright would go direct. Give it its own proxy option.")


def _is_usual(name: str, settings: BaseSettings) -> bool:
    if not settings.getpriority(name):
        return True  # Before it is read, since reading a deprecated setting gives a warning.
    value: Any = settings.get(name)
    default = vars(default_settings).get(name)
    usual = ours.COMPONENTS.get(name, default)
    if str(value).lower() == str(usual).lower():
        return True
    if name == "DEPTH_PRIORITY":
        return settings.getfloat(name) >= 0
    return any(word in str(value) for word in _AS_WE_DO) or not (value or usual)


def named_middlewares(settings: BaseSettings) -> dict[str, Any]:
    """The order that the user gives each, by its import path even where the key is a class."""
    given = settings.getdict("DOWNLOADER_MIDDLEWARES") | settings.getdict("SPIDER_MIDDLEWARES")
    return {
        global_object_name(key) if isinstance(key, type) else key: order
        for key, order in given.items()
    }


def setting_warnings(settings: BaseSettings) -> Iterator[str]:
    for name in _WITHOUT_EFFECT:
        if not _is_usual(name, settings):
            yield f"The setting {name} has no effect."
    for path, order in named_middlewares(settings).items():
        if order is None and (control := _ALWAYS_ON.get(path.removeprefix("scrapy."))):
            yield f"Switching off {path.rpartition('.')[2]} has no effect. Change {control}."
    known = {name for name in (*dir(default_settings), *dir(ours)) if name.isupper()}
    for name in map(str, settings):
        if not settings.getpriority(name) or name in known:
            continue
        if name.lower() in ARGUMENTS:
            yield f"There is no setting {name}. Did you mean -a {name.lower()}=?"
        elif near := get_close_matches(name.upper(), known, 1, 0.85):
            yield f"There is no setting {name}. Did you mean {near[0]}?"
