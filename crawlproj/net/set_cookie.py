"""Reads a Set-Cookie header by the rules of RFC 6265, which are those of browsers."""

import re
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

from crawlproj.net.cookie_file import CONTROL_CHARACTER, Cookie

MAX_LENGTH = 5000

_DATE_TOKEN = re.compile(r"[0-9A-Za-z:]+")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_DATE_PARTS = {
    "time": re.compile(r"\d\d?:\d\d?:\d\d?(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}
_SECONDS = re.compile(r"-?[0-9]+")


def parse_set_cookie(header: str, url: str, now: float) -> Cookie | None:
    """None if the header holds no cookie. Whether the URL may set it is the jar's to judge."""
    if len(header) > MAX_LENGTH or CONTROL_CHARACTER.search(header.replace("\t", " ")):
        return None
    first, *attributes = header.split(";")
    name, value = _pair(first if "=" in first else f"={first}")
    if not (name or value):
        return None
    parts = urlsplit(url)
    host, folder = parts.hostname or "", parts.path.rpartition("/")[0] or "/"
    domain, path, secure, expires, max_age = host, folder, False, None, None
    for key, text in map(_pair, attributes):
        match key.lower():
            case "domain" if text.removeprefix("."):
                domain = f".{text.removeprefix('.').lower()}"
            case "path":
                path = text if text.startswith("/") else folder
            case "secure":
                secure = True
            case "expires" if (date := parse_cookie_date(text)) is not None:
                expires = date
            case "max-age" if _SECONDS.fullmatch(text):
                max_age = min(max(float(text), 0), 1e10)
    if max_age is not None:
        expires = now + max_age
    return Cookie(domain, unquote(path), name, value, secure, expires)


def parse_cookie_date(text: str) -> float | None:
    """Seconds since 1970. The parts may come in any order, and the zone is always UTC."""
    found: dict[str, str] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (start := pattern.match(token)):
                found[part] = start[0]
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year, month = int(found["year"]), _MONTHS.index(found["month"]) + 1
    if year < 100:
        year += 1900 if year >= 70 else 2000
    hour, minute, second = map(int, found["time"].split(":"))
    try:
        return datetime(year, month, int(found["day"]), hour, minute, second, 0, UTC).timestamp()
    except ValueError:
        return None


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(" \t"), value.strip(" \t")
