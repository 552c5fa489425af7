"""URLs as the WHATWG standard writes them, and which of them are the same page.

Every URL past this module is absolute, http or https, and has no fragment and no login.
"""

import re
from functools import cache, lru_cache
from ipaddress import ip_address
from urllib.parse import quote

from upa_url import URL
from xxhash import xxh3_128_digest

_ESCAPE = re.compile(r"(%[0-9A-Fa-f]{2})")
_RESERVED = frozenset(":/?#[]@!$&'()*+,;=%")
_PATH_SESSION = re.compile(r";jsessionid=[^/;]*", re.IGNORECASE)
# Only names that no site uses for content. `sid` may name a story, so its pages decide.
_NOISE_PARAMETER = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok|phpsessid|jsessionid|aspsessionid\w*"
    r"|cfid|cftoken|oscsid|zenid)(?:=|$)",
    re.IGNORECASE,
)
_FILE_ENDING = re.compile(r"(?:(?<=/)index)?\.html?$")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_LONGEST_REMEMBERED = 500
_CLIMB = re.compile(r"(?:\.\./)++(?=.)")
_DEPENDS_ON_PAGE = re.compile(r"[\x00- ?#]|$|h[tps\t\n\r]*:(?!//)", re.IGNORECASE)


def parse(reference: str, base: URL | str | None = None) -> URL | None:
    """The URL standard's parser, for any scheme; None where it fails."""
    try:
        return URL.parse(reference, base)
    except TypeError:  # A lone surrogate, which the standard reads as U+FFFD.
        return URL.parse(
            reference.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), base
        )


def resolve(reference: str, base: URL | str | None = None, codec: str = "utf-8") -> str | None:
    """The URL to request for a link on a page in `codec`, or None if there is none."""
    if codec != "utf-8" and not reference.isascii():
        reference = _with_encoded_query(reference, codec)
    url = parse(reference, base)
    if url is None:
        return None
    href: str = url.href
    if not href.startswith(("http://", "https://")):
        return None
    if "@" in href:
        url.username = url.password = ""
        href = url.href
    return href.partition("#")[0]


def route_of(reference: str) -> str:
    """The fragment, with its "#", if an application would show a view of its own for it."""
    fragment = reference.strip().partition("#")[2]
    if not (fragment.startswith(("/", "!")) and fragment.lstrip("!/")):
        return ""
    url = parse(f"#{fragment}", "http://host/")
    return str(url.hash) if url else ""


def _with_encoded_query(reference: str, codec: str) -> str:
    def encoded(character: re.Match[str]) -> str:
        return quote(character[0].encode(codec, "xmlcharrefreplace"), safe="")

    path, mark, query = reference.partition("#")[0].partition("?")
    return path + mark + _NON_ASCII.sub(encoded, query)


class _FolderLinks(dict[str, str | None]):
    """What references resolve to from any page of one folder."""

    __slots__ = ("base", "codec", "site")
    base: URL
    codec: str
    site: dict[str, str | None]
    """The same for the references that all folders of its origin share."""

    def __missing__(self, reference: str) -> str | None:
        if len(reference) > _LONGEST_REMEMBERED:
            return resolve(reference, self.base, self.codec)
        full = reference
        if reference.startswith("../") and (climb := _CLIMB.match(reference)):
            full = f"{self[climb[0]]}{reference[climb.end() :]}"
        if not full.startswith(("/", "http://", "https://")):
            url = resolve(full, self.base, self.codec)
            if _DEPENDS_ON_PAGE.match(full):
                return url
        elif (url := self.site.get(full)) is None:
            url = self.site[full] = resolve(full, self.base, self.codec)
        self[reference] = url
        return url


class LinkResolver:
    """Resolves a page's links at once, remembering those that its neighbours share."""

    def __init__(self, capacity: int = 80_000) -> None:
        self._capacity = capacity
        self._folders: dict[tuple[str, str], _FolderLinks] = {}
        self._sites: dict[tuple[str, str], dict[str, str | None]] = {}
        self._size = 0

    def resolve_all(self, references: list[str], base: str, codec: str = "utf-8") -> list[str]:
        """The distinct URLs, in order."""
        urls = dict.fromkeys(self.resolve_each(references, base, codec))
        urls.pop(None, None)
        return list(urls)  # type: ignore[arg-type]

    def resolve_each(self, references: list[str], base: str, codec: str) -> list[str | None]:
        if self._size > self._capacity:
            self._folders.clear()
            self._sites.clear()
            self._size = 0
        folder = (base.partition("?")[0].rpartition("/")[0], codec)
        known = self._folders.get(folder)
        if known is None:
            known = self._folders[folder] = _FolderLinks()
            known.site = self._sites.setdefault((origin_of(base), codec), {})
            self._size += 4
        known.base, known.codec = URL(base), codec
        known["#"] = base
        before = len(known) + len(known.site)
        urls = list(map(known.__getitem__, references))
        del known.base  # upa_url complains at exit of each URL that is still alive.
        self._size += len(known) + len(known.site) - before
        return urls


def host_of(url: str) -> str:
    """The name, with the port unless it is the scheme's default."""
    return url.split("/", 3)[2]


def site_of(host: str) -> str:
    """The same for a host's name with and without www."""
    return host.removeprefix("www.")


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def path_of(url: str) -> str:
    """The path with the query."""
    return url[url.index("/", 8) :]


@lru_cache(maxsize=4096)
def name_of(host: str) -> str:
    """The host without its port."""
    return host if host.endswith("]") else host.rsplit(":", 1)[0]


def is_nearby(url: str) -> bool:
    """Whether the host is plainly on this machine or network, and so needs no internet."""
    name = name_of(host_of(url))
    try:
        return not ip_address(name.strip("[]")).is_global
    except ValueError:
        return name.rpartition(".")[2] == "localhost"


def clean_path(url: str) -> str:
    """The path and query, spelled the same for /a/ and /a/index.html, and for /b and /b.html."""
    path, mark, query = identity(url).partition("/")[2].partition("?")
    return _FILE_ENDING.sub("", f"/{path}") + mark + query


def with_scheme(url: str, scheme: str) -> str:
    respelled = scheme + url[url.index(":") :]
    return resolve(respelled) or respelled


def identity(url: str) -> str:
    """The same text for every spelling of one page."""
    text = url[url.index("/") + 2 :]
    if "%" in text:
        parts = _ESCAPE.split(text)
        parts[1::2] = map(_plain_escape, parts[1::2])
        text = "".join(parts)
    if "?" not in text and ";" not in text:
        return text
    path, _, query = text.partition("?")
    path = _PATH_SESSION.sub("", path)
    kept = [pair for pair in query.split("&") if pair and not _NOISE_PARAMETER.match(pair)]
    kept.sort(key=lambda pair: pair.partition("=")[0])
    return f"{path}?{'&'.join(kept)}" if kept else path


@cache
def _plain_escape(escape: str) -> str:
    character = chr(int(escape[1:], 16))
    return character if " " < character < "\x7f" and character not in _RESERVED else escape.upper()


def fingerprint(url: str, variant: str = "") -> bytes:
    """128 bits for a page. A `variant` sets a request apart from others for the same URL."""
    return xxh3_128_digest(f"{identity(url)} {variant}".encode())
