"""Scrapy's settings as the crawler reads them, checked before any request is made."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from scrapy.settings import BaseSettings, default_settings

from crawlproj import settings as project_settings
from crawlproj.config.arguments import Arguments, one_of, user_path, yes_or_no
from crawlproj.config.secrets import HIDDEN
from crawlproj.errors import InputError
from crawlproj.frontier.politeness import POLITENESS_KEYS, Politeness, Rule, Throttle
from crawlproj.net.proxies import environment_has_proxy, parse_proxy, read_proxy_file

_OUR_DEFAULT = 1
"""A settings priority just above Scrapy's defaults."""
_CONNECTIONS_WITHOUT_DELAY = 8


@dataclass(frozen=True, kw_only=True)
class Config:
    """How to crawl. The manual's reference describes the setting behind each."""

    politeness: Politeness
    obey_robots: bool
    robots_agent: str
    """The name that robots rules are read for, at the origins that get `header.NAME`."""
    robots_agent_elsewhere: str
    headers: dict[str, str]
    """Sent with every request."""
    referer: bool
    cookies: bool
    depth_limit: int
    page_limit: int
    url_length: int
    follow_redirects: bool
    redirects: int
    retries: int
    retry_statuses: frozenset[int]
    timeout: float
    max_size: int
    verify_certificates: bool
    allow_private: bool
    patience: float
    proxies: list[str]
    uses_proxy: bool
    """One is given, or named in the environment."""
    proxy_backoff: tuple[float, float]
    warc_size: int


def apply_defaults(settings: BaseSettings) -> None:
    """Give a SiteSpider this project's settings as defaults, whatever project it runs in."""
    for name, value in vars(project_settings).items():
        is_ours = hasattr(default_settings, name) and name != "ASYNCIO_EVENT_LOOP"
        if name.isupper() and is_ours and not settings.getpriority(name):
            settings.set(name, value, _OUR_DEFAULT)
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


def read_config(settings: BaseSettings, arguments: Arguments) -> Config:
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
    if arguments.proxy and proxies:
        raise InputError("Give either -a proxy or a ROTATING_PROXY_LIST, not both.")
    proxies = [arguments.proxy] if arguments.proxy else proxies
    named, sent = settings["ROBOTSTXT_USER_AGENT"], headers.get("User-Agent", "")
    own_headers = {name.title(): value for name, value in arguments.headers.items()}
    return Config(
        politeness=_politeness(settings, read),
        obey_robots=read.flag("ROBOTSTXT_OBEY"),
        robots_agent=named or own_headers.get("User-Agent") or sent,
        robots_agent_elsewhere=named or sent,
        headers=headers,
        referer=read.flag("REFERER_ENABLED"),
        cookies=read.flag("COOKIES_ENABLED"),
        depth_limit=max(0, read.whole("DEPTH_LIMIT", -math.inf)),
        page_limit=read.whole("CLOSESPIDER_PAGECOUNT"),
        url_length=read.whole("URLLENGTH_LIMIT"),
        follow_redirects=read.flag("REDIRECT_ENABLED"),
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
        uses_proxy=bool(proxies) or (read.flag("HTTPPROXY_ENABLED") and environment_has_proxy()),
        proxy_backoff=(
            read.number("ROTATING_PROXY_BACKOFF_BASE"),
            read.number("ROTATING_PROXY_BACKOFF_CAP"),
        ),
        warc_size=read.whole("WARC_FILE_SIZE", 1),
    )


def _default_headers(settings: BaseSettings, agent: str) -> dict[str, str]:
    headers = {"User-Agent": agent, **settings.getdict("DEFAULT_REQUEST_HEADERS")}
    if HIDDEN in headers.values():
        raise InputError(f"put your secret back in place of {HIDDEN}.")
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
    jitter = jitter if read.flag("RANDOMIZE_DOWNLOAD_DELAY") else 0.0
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
