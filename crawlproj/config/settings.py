"""Scrapy's settings as the crawler reads them, checked before any request is made."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from urllib.parse import quote

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.conf import closest_scrapy_cfg

from crawlproj import settings as project_settings
from crawlproj.config.arguments import ARGUMENTS, one_of, user_path, yes_or_no
from crawlproj.config.seeds import HIDDEN
from crawlproj.errors import InputError
from crawlproj.frontier.politeness import POLITENESS_KEYS, Politeness, Rule, Throttle
from crawlproj.net.proxies import parse_proxy, read_proxy_file

_OUR_DEFAULT = 1
"""A settings priority just above Scrapy's defaults."""
_CONNECTIONS_WITHOUT_DELAY = 8
_NOT_HONOURED = {
    "CONCURRENT_REQUESTS_PER_IP": "use POLITENESS_KEY=ip",
    "RANDOMIZE_DOWNLOAD_DELAY": "use DOWNLOAD_DELAY_JITTER",
    "DEPTH_PRIORITY": "use -a order=",
    "SCHEDULER_DISK_QUEUE": "use -a order=",
    "SCHEDULER_MEMORY_QUEUE": "use -a order=",
    "SCHEDULER_PRIORITY_QUEUE": "use -a order=",
    "HTTPAUTH_USER": "put user:password@ in the seed",
    "HTTPAUTH_PASS": "put user:password@ in the seed",
    "ROTATING_PROXY_PAGE_RETRY_TIMES": "a proxy's failure uses no retry",
    "ROTATING_PROXY_CLOSE_SPIDER": "the crawl stops when no proxy works",
    "ROTATING_PROXY_BAN_POLICY": "a proxy is never blamed for a site's answer",
    **dict.fromkeys(
        """COMPRESSION_MAX_ENCODINGS CONCURRENT_CONNECTIONS_PER_HANDLER COOKIES_DEBUG
        DEPTH_STATS_VERBOSE DNS_TIMEOUT DNSCACHE_ENABLED DNSCACHE_SIZE DOWNLOAD_BIND_ADDRESS
        DOWNLOAD_FAIL_ON_DATALOSS DOWNLOAD_TLS_MAX_VERSION DOWNLOAD_TLS_MIN_VERSION
        DOWNLOAD_WARNSIZE DOWNLOADER_CLIENT_TLS_CIPHERS DOWNLOADER_CLIENTCONTEXTFACTORY
        DUPEFILTER_CLASS DUPEFILTER_DEBUG JSONVALIDATION_ENABLED METAREFRESH_ENABLED
        METAREFRESH_MAXDELAY REDIRECT_ENABLED REDIRECT_HTTP_CODES REDIRECT_PRIORITY_ADJUST
        REFERRER_POLICY REQUEST_FINGERPRINTER_CLASS RESPONSE_MAX_ACTIVE_SIZE RETRY_EXCEPTIONS
        RETRY_PRIORITY_ADJUST ROBOTSTXT_PARSER STICKY_META_KEYS TWISTED_DNS_RESOLVER""".split(),
        "the crawler has replaced the part of Scrapy that reads it",
    ),
}
_OFF = ("TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED")


@dataclass(frozen=True, kw_only=True)
class Config:
    politeness: Politeness
    obey_robots: bool
    robots_agent: str
    headers: dict[str, str]
    """Sent with every request."""
    referer: bool
    cookies: bool
    depth_limit: int
    page_limit: int
    url_length: int
    redirects: int
    retries: int
    retry_statuses: frozenset[int]
    timeout: float
    max_size: int
    verify_certificates: bool
    allow_private: bool
    patience: float
    proxies: list[str]
    environment_proxies: bool
    proxy_backoff: tuple[float, float]
    warc_size: int


def apply_defaults(settings: BaseSettings) -> None:
    """Give a SiteSpider its components and defaults, whatever project it runs in."""
    for name, value in vars(project_settings).items():
        if name.isupper() and name != "ASYNCIO_EVENT_LOOP" and not settings.getpriority(name):
            settings.set(name, value, _OUR_DEFAULT)
    settings.setdict(settings.getdict("SITE_SPIDER_COMPONENTS"), _OUR_DEFAULT)
    if settings.getbool("HTTPCACHE_ENABLED") and not closest_scrapy_cfg():
        # Outside a project, Scrapy would have no place for it and leave it off.
        settings.set("HTTPCACHE_DIR", str(Path(".scrapy/httpcache").absolute()), _OUR_DEFAULT)
    # The console takes the log's place, unless a level was asked for.
    level_is_ours = (
        settings["LOG_LEVEL"] == "INFO" and (settings.getpriority("LOG_LEVEL") or 0) < 30
    )
    if level_is_ours:
        settings.set("LOG_ENABLED", False, _OUR_DEFAULT)


class _Reader:
    def __init__(self, values: Mapping[str, Any] | BaseSettings, prefix: str = "") -> None:
        self._values, self._prefix = values, prefix

    def number(self, name: str, least: float = 0, default: float | None = None) -> float:
        value = self._values.get(name, default)
        try:
            number = float(value)
        except TypeError, ValueError:
            number = math.nan
        if not least <= number < math.inf:
            wanted = f"a number of {least:g} or more" if least > -math.inf else "a number"
            raise InputError(f"{self._prefix}{name}: {value!r} is not {wanted}.")
        return number

    def whole(self, name: str, least: float = 0, default: int | None = None) -> int:
        number = self.number(name, least, default)
        if number % 1:
            raise InputError(f"{self._prefix}{name}: {number:g} is not a whole number.")
        return int(number)

    def flag(self, name: str) -> bool:
        return bool(self.parsed(name, lambda value: yes_or_no(str(value))))

    def parsed(self, name: str, parse: Any) -> Any:
        try:
            return parse(self._values.get(name))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        except ValueError, TypeError, AttributeError:
            raise InputError(
                f"{name}: its value is not of the form that Scrapy documents."
            ) from None


def read_config(settings: BaseSettings) -> Config:
    read = _Reader(settings)
    for name in "TIMEOUT ITEMCOUNT ERRORCOUNT TIMEOUT_NO_ITEM PAGECOUNT_NO_ITEM".split():
        (read.number if name == "TIMEOUT" else read.whole)(f"CLOSESPIDER_{name}")
    agent = str(settings["USER_AGENT"] or "")
    headers = read.parsed("DEFAULT_REQUEST_HEADERS", lambda _: _default_headers(settings, agent))
    proxies = read.parsed(
        "ROTATING_PROXY_LIST",
        lambda _: [parse_proxy(proxy) for proxy in settings.getlist("ROTATING_PROXY_LIST")],
    )
    if path := settings["ROTATING_PROXY_LIST_PATH"]:
        proxies = read_proxy_file(user_path(path))
    if any(f"{quote(HIDDEN)}@" in proxy for proxy in proxies):
        raise InputError(f"ROTATING_PROXY_LIST: put your secret back in place of {HIDDEN}.")
    for name in ("ROTATING_PROXY_LIST", "ROTATING_PROXY_LIST_PATH"):
        if settings[name] == "" and not proxies:
            raise InputError(f"{name} is set but empty, and the crawl would go direct.")
    return Config(
        politeness=_politeness(settings, read),
        obey_robots=read.flag("ROBOTSTXT_OBEY"),
        robots_agent=settings["ROBOTSTXT_USER_AGENT"] or agent,
        headers=headers,
        referer=read.flag("REFERER_ENABLED"),
        cookies=read.flag("COOKIES_ENABLED"),
        depth_limit=max(0, read.whole("DEPTH_LIMIT", -math.inf)),
        page_limit=read.whole("CLOSESPIDER_PAGECOUNT"),
        url_length=read.whole("URLLENGTH_LIMIT"),
        redirects=read.whole("REDIRECT_MAX_TIMES"),
        retries=read.whole("RETRY_TIMES") if read.flag("RETRY_ENABLED") else 0,
        retry_statuses=read.parsed(
            "RETRY_HTTP_CODES", lambda _: frozenset(map(int, settings.getlist("RETRY_HTTP_CODES")))
        ),
        timeout=read.number("DOWNLOAD_TIMEOUT", 0.001),
        max_size=read.whole("DOWNLOAD_MAXSIZE") or 1 << 62,
        verify_certificates=read.flag("DOWNLOAD_VERIFY_CERTIFICATES"),
        allow_private=read.flag("ALLOW_PRIVATE_ADDRESSES"),
        patience=read.number("OUTAGE_PATIENCE"),
        proxies=proxies,
        environment_proxies=read.flag("HTTPPROXY_ENABLED"),
        proxy_backoff=(
            read.number("ROTATING_PROXY_BACKOFF_BASE"),
            read.number("ROTATING_PROXY_BACKOFF_CAP"),
        ),
        warc_size=read.whole("WARC_FILE_SIZE", 1),
    )


def _default_headers(settings: BaseSettings, agent: str) -> dict[str, str]:
    from crawlproj.content.compression import ACCEPT_ENCODING

    headers = {"User-Agent": agent, **settings.getdict("DEFAULT_REQUEST_HEADERS")}
    if settings.getbool("COMPRESSION_ENABLED"):
        headers.setdefault("Accept-Encoding", ACCEPT_ENCODING)
    if not all(f"{name}{value}".isprintable() for name, value in headers.items()):
        raise InputError("a header or USER_AGENT cannot hold line breaks or control characters.")
    return {name.title(): str(value) for name, value in headers.items() if value}


def _politeness(settings: BaseSettings, read: _Reader) -> Politeness:
    def rule(delay: float, jitter: float, own: _Reader) -> Rule:
        usual = 1 if delay else _CONNECTIONS_WITHOUT_DELAY
        if settings.getpriority("CONCURRENT_REQUESTS_PER_DOMAIN"):
            usual = read.whole("CONCURRENT_REQUESTS_PER_DOMAIN", 1)
        return Rule(delay, jitter, own.whole("concurrency", 1, usual))

    delay, jitter = read.number("DOWNLOAD_DELAY"), read.number("DOWNLOAD_DELAY_JITTER")
    slots = read.parsed(
        "DOWNLOAD_SLOTS",
        lambda _: {name: dict(slot) for name, slot in settings.getdict("DOWNLOAD_SLOTS").items()},
    )
    by_domain = {}
    for domain, slot in slots.items():
        own = _Reader(slot, f"DOWNLOAD_SLOTS: {domain}: ")
        for unknown in slot.keys() - {"delay", "jitter", "concurrency"}:
            raise InputError(f"DOWNLOAD_SLOTS: {unknown!r} is not delay, jitter or concurrency.")
        by_domain[domain.lower().removeprefix("www.")] = rule(
            own.number("delay", 0, delay), own.number("jitter", 0, jitter), own
        )
    throttle = Throttle(
        read.number("AUTOTHROTTLE_START_DELAY"),
        read.number("AUTOTHROTTLE_MAX_DELAY"),
        read.number("AUTOTHROTTLE_TARGET_CONCURRENCY", 0.001),
    )
    return Politeness(
        default=rule(delay, jitter, _Reader({})),
        by_domain=by_domain,
        key=read.parsed("POLITENESS_KEY", one_of(*POLITENESS_KEYS)),
        throttle=throttle if read.flag("AUTOTHROTTLE_ENABLED") else None,
        connections=read.whole("CONCURRENT_REQUESTS") or 1024,
    )


def setting_warnings(settings: BaseSettings) -> Iterator[str]:
    known = {name for name in (*dir(default_settings), *dir(project_settings)) if name.isupper()}
    for name in settings:
        name = str(name)
        if not settings.getpriority(name):
            continue
        if name in _NOT_HONOURED:
            yield f"The setting {name} has no effect: {_NOT_HONOURED[name]}."
        elif name in _OFF and settings[name] not in (False, "0", "False", "false"):
            yield f"The setting {name} has no effect: the crawler opens no port."
        elif name.lower() in ARGUMENTS and name not in known:
            yield f"There is no setting {name}. Did you mean -a {name.lower()}=?"
        elif name not in known and (near := get_close_matches(name.upper(), known, 1, 0.85)):
            yield f"There is no setting {name}. Did you mean {near[0]}?"
