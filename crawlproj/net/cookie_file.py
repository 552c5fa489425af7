"""Reads a browser's cookies.txt. Messages never quote the file: any part may be a secret."""

import re
import time
from pathlib import Path
from typing import NamedTuple

from crawlproj.errors import InputError
from crawlproj.urls import parse

_COLUMNS = "domain, subdomains, path, secure, expiry, name, value"
_LINE_END = re.compile(r"\r*\n|\r")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


class Cookie(NamedTuple):
    """One cookie, from a file or a site."""

    domain: str
    """A host, or with a leading dot a host and all below it."""
    path: str
    name: str
    value: str
    secure: bool
    expires: float | None


def read_cookie_file(path: Path) -> list[Cookie]:
    """The cookies in the file, expired ones too. At least one is still good."""
    try:
        text = path.read_bytes().decode("utf-8-sig", "replace")
    except OSError as error:
        raise InputError(f"Cannot read the cookies in {path}: {error.strerror}") from None
    cookies = []
    for number, raw_line in enumerate(_LINE_END.split(text), start=1):
        line = raw_line.strip().removeprefix("#HttpOnly_")
        if line and not line.startswith("#"):
            try:
                cookies.append(_parse(line))
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not cookies:
        raise InputError(f"{path} holds no cookies")
    if all(cookie.expires and cookie.expires <= time.time() for cookie in cookies):
        raise InputError(f"Every cookie in {path} has expired: log in and export them again")
    return cookies


def _parse(line: str) -> Cookie:
    if line.startswith(("{", "[{")) or line == "[":
        raise ValueError("this is JSON; export the cookies in Netscape format (cookies.txt)")
    if "\ufffd" in line:
        raise ValueError("this is not UTF-8; save the file as UTF-8")
    fields = [field.strip() for field in line.split("\t")]
    if len(fields) < 6:  # An editor has turned tabs into spaces.
        fields = line.split(maxsplit=6)
    if len(fields) == 6:  # An empty value has gone with the trailing white space.
        fields.append("")
    if len(fields) != 7:
        raise ValueError(f"expected 7 fields separated by tabs ({_COLUMNS}), found {len(fields)}")
    domain, subdomains, path, secure, expiry, name, value = fields
    dot = "." if _flag(subdomains, "second") or domain.startswith(".") else ""
    if not path.startswith("/"):
        raise ValueError("the third field, the path, must start with /")
    if CONTROL_CHARACTER.search(name + value):
        raise ValueError("the name or value holds a control character")
    return Cookie(dot + _host(domain), path, name, value, _flag(secure, "fourth"), _expiry(expiry))


def _flag(field: str, position: str) -> bool:
    if field.upper() not in ("TRUE", "FALSE"):
        raise ValueError(f"the {position} field must be TRUE or FALSE ({_COLUMNS})")
    return field.upper() == "TRUE"


def _host(field: str) -> str:
    host = field.removeprefix(".")
    if host.count(":") > 1 and not host.startswith("["):  # curl writes IPv6 without brackets.
        host = f"[{host}]"
    url = parse(f"http://{host}")
    if url is None or url.pathname != "/":
        raise ValueError("the first field must be a host name, such as example.org")
    return str(url.hostname).strip("[]")


def _expiry(field: str) -> float | None:
    try:
        seconds = float(field or 0)
    except ValueError:
        raise ValueError("the fifth field, the expiry, must be seconds since 1970, or 0") from None
    return seconds if seconds > 0 else None  # Exporters mark session cookies with 0 or -1.
