"""Takes out of a text what differs from one request to the next, though nobody has edited it."""

import re
from datetime import datetime, timedelta
from itertools import islice

from crawlproj.urls import identity

_ASSET = re.compile(
    r"\.(?:avif|css|gif|ico|jpe?g|m?js|mp[34]|pdf|png|svg|web[mp]|woff2?)$", re.IGNORECASE
)
# A link may use `v` or `t` to name a page, so only these are noise in any address.
_ONE_TIME = r"_|cb|(?:no)?cache[\w-]*|\w*nonce|\w*csrf\w*"
_ONE_TIME_PARAMETER = re.compile(rf"(?:{_ONE_TIME})(?:=|$)", re.IGNORECASE)
_CACHE_BUSTER = re.compile(
    rf"(?:{_ONE_TIME}|v|ver|version|rev|build|hash|t|ts|m?time(?:stamp)?|rand(?:om)?|bust\w*"
    r"|expires|sig(?:nature)?|token|x-amz-[\w-]+)=|[\da-f.]+$|(?!\w*id=)\w+=\d{10}(?:\d{3})?$",
    re.IGNORECASE,
)
_BUILD_HASH = re.compile(r"(?<=\w)\.(?=\d*[a-f])[\da-f]{8,32}(?=\.\w+$)")
_SUBDOMAINS = re.compile(r"^(?:https?:)?//(?:[\w-]+\.)*?(?=[\w-]+\.[a-z]+(?:[:/]|$))")
_ADDRESS = re.compile(
    r"(?P<image>!\[[^\[\]\n]*+\]\(|\bsrc=[\"'])(?P<source>[^\s\"'()]++)"
    r"|(?P<link>\]\(|\bhref=[\"']|^(?=(?:https?:)?/\S++$))(?P<target>[^\s\"'()]++)"
)
_TOKEN = re.compile(r"\b(?:[\da-f]{8}-[\da-f-]{27}|(?![a-z]+\b)[A-Za-z\d]{16,})\b")
_TIME = re.compile(r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?!\d)(?:\s?[AaPp][Mm]\b)?")
_DATE_PART = re.compile(r"(\d+(?:st|nd|rd|th)?|[^\W\d]+)")
_ORDINAL = re.compile(r"(?<=\d)\D+")
_CLOCK_SKEW = 5
_ZONE_STEP = 1800


def stable_address(address: str, *, is_asset: bool = False) -> str:
    """The same for addresses that differ only by a cache buster, a session or an asset's host."""
    path, _, query = address.replace("&amp;", "&").partition("?")
    noise = _ONE_TIME_PARAMETER
    if is_asset or _ASSET.search(path):
        path, noise = _BUILD_HASH.sub("", _SUBDOMAINS.sub("//", path)), _CACHE_BUSTER
    kept = "&".join(pair for pair in query.split("&") if not noise.match(pair))
    return identity(f"//{path}?{kept}")


def without_tokens(url: str) -> str:
    """Masks whatever may be a session's id. It may as well be a page's, so this proves nothing."""
    return _TOKEN.sub("*", url)


def with_stable_addresses(text: str) -> str:
    """For Markdown, HTML, or a field that is one address. An address in prose is left alone."""

    def stable(found: re.Match[str]) -> str:
        if found["image"]:
            return found["image"] + stable_address(found["source"], is_asset=True)
        return found["link"] + stable_address(found["target"])

    return _ADDRESS.sub(stable, text)


def without_clock(line: str, fetched_at: str) -> str:
    """Masks the date and time in a line that tells the moment at which it was fetched."""
    for shown in islice(_TIME.finditer(line), 3) if ":" in line else ():
        now = datetime.fromisoformat(fetched_at)
        hour, minute, second = (int(part or 0) for part in shown.groups())
        # The site's time zone is unknown, but is a number of half hours.
        ahead = hour * 3600 + minute * 60 + second - int(now.timestamp())
        cut_off = 0 if shown[3] else 59
        zone, error = divmod(ahead + cut_off + _CLOCK_SKEW, _ZONE_STEP)
        if error <= cut_off + 2 * _CLOCK_SKEW:
            rest = f"{line[: shown.start()]} {line[shown.end() :]}"
            undated = _without_date(rest, now)
            # A bare "9:00" is more likely an opening hour that a run at nine has met.
            if undated is not None or shown[3]:
                return f"{rest if undated is None else undated} <now{zone % 24:+}>"
    return line


def _without_date(text: str, now: datetime) -> str | None:
    """None if the text does not have the day of the month, as it is somewhere in the world."""
    values = [_ORDINAL.sub("", piece).lstrip("0") for piece in _DATE_PART.split(text)]
    for hours in (0, 14, -12):
        date = now + timedelta(hours=hours)
        if str(date.day) in values:
            for part in f"{date:%Y %A %a %B %b} {date.day} {date.month}".split():
                if part in values:
                    values[values.index(part)] = ""
            return "".join(values)
    return None
