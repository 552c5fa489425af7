"""The spider's `-a` arguments, checked before any request is made."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from crawlproj.config.secrets import HIDDEN
from crawlproj.config.seeds import parse_seed
from crawlproj.errors import InputError
from crawlproj.extras import require_extra
from crawlproj.frontier.orders import ORDERS
from crawlproj.frontier.scope import SCOPES
from crawlproj.items import RESERVED_KEYS
from crawlproj.net.proxies import parse_proxy

_YES, _NO = ("yes", "true", "on", "1"), ("no", "false", "off", "0")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MOST_WORKERS = 256


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """What to crawl, and what to make of it. The manual's reference describes each."""

    seed: list[str] = field(default_factory=list, repr=False)
    seeds: Path | None = None
    scope: str = "host"
    allow: re.Pattern[str] | None = None
    deny: re.Pattern[str] | None = None
    match: re.Pattern[str] | None = None
    order: str = "bfs"
    max_per_host: int = 0
    max_per_level: int = 0
    traps: bool = True
    retry: bool = False
    sitemap: bool = False
    assets: bool = False
    assets_anywhere: bool = False
    external: bool = False
    audit: bool = False
    folder: Path | None = None
    base_url: str | None = None
    documents: bool = False
    extract: str = "text"
    content: str | None = None
    drop: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    each: str | None = None
    warc: bool = False
    since: Path | Literal["last"] | None = None
    max_age: float = 0.0
    revisit: int = 0
    ignore: re.Pattern[str] | None = None
    proxy: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    cookies: Path | None = None
    login: str | None = None
    login_fields: dict[str, str] = field(default_factory=dict, repr=False)
    render: str = "never"
    wait: str | None = None
    screenshots: bool = False
    workers: int = 1
    store: str | None = field(default=None, repr=False)
    job: str = "crawl"

    def extraction(self) -> dict[str, str]:
        """The arguments that decide what a page's record holds."""
        given = {
            "extract": self.extract,
            "content": self.content,
            "drop": self.drop,
            "match": self.match and self.match.pattern,
            "assets": "all" if self.assets_anywhere else "yes" if self.assets else None,
            "documents": "yes" if self.documents else None,
            "each": self.each,
            "audit": "yes" if self.audit else None,
            "render": None if self.render == "never" else self.render,
            "wait": self.wait,
            "screenshots": "yes" if self.screenshots else None,
        }
        return {name: value for name, value in given.items() if value} | self.fields


def suggestion(word: str, choices: Collection[str]) -> str:
    nearest = get_close_matches(word.lower(), choices, n=1) or [
        choice for choice in choices if re.match(".*".join(map(re.escape, word.lower())), choice)
    ]
    return f" Did you mean {nearest[0]}?" if nearest else ""


def one_of(*choices: str) -> Callable[[str], str]:
    def choose(value: str) -> str:
        if value.lower() not in choices:
            raise InputError(
                f"{value!r} is not one of {', '.join(choices)}.{suggestion(value, choices)}"
            )
        return value.lower()

    return choose


def yes_or_no(value: str) -> bool:
    if value.lower() not in _YES + _NO:
        raise InputError(f"{value!r} is neither yes nor no.")
    return value.lower() in _YES


def duration(value: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", value.lower())
    if not found:
        raise InputError(f"{value!r} is not a length of time such as 90m, 12h or 7d.")
    return float(found[1]) * _UNITS[found[2]]


def _count(value: str) -> int:
    if not (value.isascii() and value.isdigit() and len(value) < 19):
        raise InputError(f"{value!r} is not a whole number of 0 or more.")
    return int(value)


def _budget(value: str) -> int:
    if not _count(value):
        raise InputError("it must be 1 or more.")
    return int(value)


def _workers(value: str) -> int:
    if not 1 <= _count(value) <= _MOST_WORKERS:
        raise InputError(f"{value!r} is not between 1 and {_MOST_WORKERS}.")
    return int(value)


def _regex(value: str) -> re.Pattern[str]:
    try:
        return re.compile(value)
    except (re.error, OverflowError) as error:
        raise InputError(f"{value!r} is not a regular expression ({error}).") from None


def user_path(value: str) -> Path:
    return Path(os.path.expanduser(value))  # noqa: PTH111 (pathlib raises for an unknown ~name)


def _seed_file(value: str) -> Path:
    if "://" in value:
        raise InputError("it takes a file of URLs. Did you mean -a seed=?")
    return user_path(value)


def _cookie_file(value: str) -> Path:
    if "=" in value and not user_path(value).exists():
        raise InputError("it takes a cookies.txt file. For a value, use -a header.Cookie=.")
    return user_path(value)


def _selector(value: str) -> str:
    import turbohtml

    try:
        turbohtml.parse("").select(value)
    except ValueError, RecursionError:
        raise InputError(f"{value!r} is not a CSS selector.") from None
    return value


def _store(value: str) -> str:
    if not value.startswith(("postgresql://", "postgres://")):
        raise InputError("it must look like postgresql://user@host:port/database.")
    require_extra("postgres")
    return value


def _job(value: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,50}", value, re.ASCII):
        raise InputError(f"{value!r} must be at most 50 letters, digits, dots, dashes or _.")
    return value


_PARSERS: dict[str, Callable[[str], Any]] = {
    "seed": str.split,
    "seeds": _seed_file,
    "scope": one_of(*SCOPES),
    "allow": _regex,
    "deny": _regex,
    "match": _regex,
    "order": one_of(*ORDERS),
    "max_per_host": _count,
    "max_per_level": _count,
    "traps": yes_or_no,
    "retry": yes_or_no,
    "sitemap": yes_or_no,
    "assets": lambda value: value.lower() == "all" or yes_or_no(value),
    "external": yes_or_no,
    "audit": yes_or_no,
    "folder": user_path,
    "base_url": str,
    "documents": yes_or_no,
    "extract": one_of("text", "markdown", "html", "none"),
    "content": str,
    "drop": str,
    "each": str,
    "warc": yes_or_no,
    "since": lambda value: value if value == "last" else user_path(value),
    "max_age": duration,
    "revisit": _budget,
    "ignore": _regex,
    "proxy": parse_proxy,
    "cookies": _cookie_file,
    "login": lambda value: parse_seed(value, "the form's page").url,
    "render": one_of("never", "auto", "always"),
    "wait": _selector,
    "screenshots": yes_or_no,
    "workers": _workers,
    "store": _store,
    "job": _job,
}
ARGUMENTS = tuple(_PARSERS)
_FIELD_FAMILIES = ("css", "xpath", "schema")
_FAMILIES = (*_FIELD_FAMILIES, "header", "login")
ARGUMENT_FORMS = (*ARGUMENTS, *(f"{family}.NAME" for family in _FAMILIES))
_ELSEWHERE = {
    "url": "-a seed=",
    "start_url": "-a seed=",
    "start_urls": "-a seed=",
    "depth": "-s DEPTH_LIMIT=",
    "max_depth": "-s DEPTH_LIMIT=",
    "limit": "-s CLOSESPIDER_PAGECOUNT=",
    "max_pages": "-s CLOSESPIDER_PAGECOUNT=",
    "delay": "-s DOWNLOAD_DELAY=",
    "user_agent": "-s USER_AGENT=",
    "jobdir": "-s JOBDIR=",
}


def parse_arguments(arguments: Mapping[str, Any], own: Collection[str] = ()) -> Arguments:
    """`own` are the names that a subclass has declared, for suggestions."""
    values: dict[str, Any] = {"fields": {}, "headers": {}, "login_fields": {}}
    for name, given in arguments.items():
        text = " ".join(given) if isinstance(given, list | tuple) else str(given).strip()
        kind, _, rest = name.partition(".")
        try:
            if text == HIDDEN or f"{HIDDEN}@" in text or f"={HIDDEN}" in text:
                raise InputError(f"put your secret back in place of {HIDDEN}.")
            if kind in _FIELD_FAMILIES and rest:
                if "each" not in arguments:  # A row has none of the record's keys.
                    _check_field(rest.removesuffix("[]"))
                values["fields"][name] = text
            elif kind == "header" and rest:
                _check_header(rest, text)
                values["headers"][rest] = text
            elif kind == "login" and rest:
                values["login_fields"][rest] = str(given)
            elif name not in _PARSERS:
                raise InputError(f"there is no such argument.{_instead_of(name, own)}")
            elif text:
                values[name] = _PARSERS[name](text)
            else:
                raise InputError("it has no value.")
        except InputError as error:
            # A header that is typed as in HTTP has its secret in the name.
            raise InputError(f"-a {re.split(r'[: ]', name)[0]}: {error}") from None
    values["assets_anywhere"] = str(arguments.get("assets")).strip().lower() == "all"
    if values.get("wait") or values.get("screenshots"):
        values.setdefault("render", "always")
    options = Arguments(**values)
    _check_together(options, arguments)
    return options


def is_argument(name: str) -> bool:
    family, dot, _ = name.partition(".")
    return family in _FAMILIES if dot else name in _PARSERS


def instead_of_option(option: str) -> str:
    """Advice for someone who has typed `--depth`, as other crawlers would have it."""
    name = option.lstrip("-").replace("-", "_").lower()
    meant = f"-a {name}=" if is_argument(name) else _ELSEWHERE.get(name)
    return f"Did you mean {meant}?" if meant else "See --help."


def _instead_of(name: str, own: Collection[str]) -> str:
    if name.lower() in _ELSEWHERE:
        return f" Did you mean {_ELSEWHERE[name.lower()]}?"
    if name.isupper() and name.lower() not in _PARSERS:
        return f" Did you mean -s {name}=?"
    rest = name.partition(".")[2] or "NAME"
    return suggestion(name, [*_PARSERS, *own, *(f"{k}.{rest}" for k in _FAMILIES)])


def _check_field(name: str) -> None:
    if name in RESERVED_KEYS:
        raise InputError(f"the record has a key {name} of its own. Choose another name.")


def _check_header(name: str, value: str) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise InputError("that is not a header name. Write -a header.NAME=VALUE.")
    if not value.isprintable():
        raise InputError("a header's value cannot hold line breaks or control characters.")


def _check_together(options: Arguments, given: Collection[str]) -> None:
    if options.login_fields and not options.login:
        raise InputError("-a login.FIELD needs -a login=URL, the page with the form.")
    for name, needs, met in (
        ("login", "login.FIELD=VALUE for each field to fill in", options.login_fields),
        ("each", "css.NAME, xpath.NAME or schema.NAME for each column", options.fields),
        ("max_age", "since", options.since),
        ("revisit", "since", options.since),
        ("revisit", "warc=no", not options.warc),
        ("wait", "render=auto or always", options.render != "never"),
        ("screenshots", "render=always", options.render == "always" or not options.screenshots),
        ("base_url", "folder", options.folder),
        ("job", "store", options.store),
        ("content", "extract=text or markdown", options.extract in ("text", "markdown")),
        ("drop", "extract=text or markdown", options.extract in ("text", "markdown")),
    ):
        if name in given and not met:
            raise InputError(f"-a {name} needs -a {needs}.")
