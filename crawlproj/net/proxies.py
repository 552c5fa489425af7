"""Where proxies come from: an argument, a file, the environment, and the pool that picks one.

A proxy's URL may hold a password, so no message here repeats more of it than its label.
"""

import random
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from crawlproj.errors import InputError

DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}

_PROXY = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9]*)://)?(?:(?P<login>.*)@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::(?P<port>\d{1,5}))?/?",
    re.IGNORECASE | re.ASCII,
)
_LOGIN = re.compile(r"(?<=://).*@")
_COMMENT = re.compile(r"(?:^|\s)#.*")


def parse_proxy(text: str) -> str:
    """The proxy as scheme://[user:password@]host:port, with the login percent-encoded."""
    found = _PROXY.fullmatch(text.strip())
    if not found or any(character.isspace() for character in text.strip()):
        # None of it is repeated: there is no telling which part is the password.
        raise InputError("a proxy must look like [scheme://][user:password@]host[:port]")
    scheme, host = (found["scheme"] or "http").lower(), found["host"].lower()
    if scheme not in DEFAULT_PORTS:
        raise InputError(f"a proxy's scheme must be http, https, socks5 or socks5h, not {scheme}")
    port = int(found["port"] or DEFAULT_PORTS[scheme])
    if not 0 < port < 65536:
        raise InputError("a proxy's port must be between 1 and 65535")
    if host.startswith("["):
        try:
            host = f"[{IPv6Network(host[1:-1]).network_address}]"
        except ValueError:
            raise InputError("a proxy's IPv6 address is malformed") from None
    parts = [unquote_to_bytes(part) for part in (found["login"] or "").split(":", 1)]
    if scheme.startswith("socks") and not all(part.isascii() and len(part) < 256 for part in parts):
        raise InputError("a SOCKS user name or password must be at most 255 ASCII characters")
    login = ":".join(quote(part, safe="") for part in parts)
    return f"{scheme}://{login}{'@' if login else ''}{host}:{port}"


def read_proxy_file(path: Path) -> list[str]:
    """One proxy per line, each once, in the file's order."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the proxy file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"the proxy file {path} must be saved as UTF-8") from None
    proxies = []
    for number, line in enumerate(text.split("\n"), 1):
        if entry := _COMMENT.sub("", line).strip():
            try:
                # A title such as "Proxies" would pass for a host on port 80.
                if not any(mark in entry for mark in ":."):
                    raise InputError("not a proxy; give host:port, or start a comment with #")
                proxies.append(parse_proxy(entry))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not proxies:
        raise InputError(f"the proxy file {path} names no proxy")
    return list(dict.fromkeys(proxies))


def environment_has_proxy() -> bool:
    """The environment is read once. InputError if a variable's value is not a proxy."""
    return bool(_environment().proxies)


def environment_proxy(url: str) -> str | None:
    """The proxy that http_proxy, https_proxy, all_proxy and no_proxy choose for a URL."""
    environment = _environment()
    if not environment.proxies:
        return None
    scheme, _, authority = url.split("/", 3)[:3]
    proxy = environment.proxies.get(scheme[:-1])
    return None if proxy is None or environment.bypasses(authority) else proxy


class _Environment:
    def __init__(self) -> None:
        variables = getproxies_environment()
        self.proxies: dict[str, str] = {}
        for scheme in ("http", "https"):
            name = scheme if scheme in variables else "all"
            if name in variables:
                try:
                    self.proxies[scheme] = parse_proxy(variables[name])
                except InputError as error:
                    raise InputError(f"the environment's {name}_proxy: {error}") from None
        self._exempt = [
            entry.removeprefix("*.") for entry in variables.get("no", "").replace(",", " ").split()
        ]
        self._exempt_networks = [network for network in map(_network, self._exempt) if network]
        self.bypasses = lru_cache(maxsize=1024)(self._bypasses)

    def _bypasses(self, authority: str) -> bool:
        if "*" in self._exempt:
            return True
        if proxy_bypass_environment(authority, {"no": ",".join(self._exempt)}):
            return True
        try:
            address = ip_address(re.sub(r":\d+$", "", authority).strip("[]"))
        except ValueError:
            return False
        return any(address in network for network in self._exempt_networks)


@cache
def _environment() -> _Environment:
    return _Environment()


def _network(text: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return None


class ProxyPool:
    """Picks a working proxy at random, and avoids a failing one for longer each time."""

    def __init__(self, urls: Sequence[str], *, backoff_base: float, backoff_cap: float) -> None:
        from rotating_proxies.expire import Proxies, exp_backoff

        def backoff(failures: int) -> float:
            if min(backoff_base, backoff_cap) <= 0:
                return 0.0
            longest = min(exp_backoff(failures, cap=backoff_cap, base=backoff_base), backoff_cap)
            # The library's full jitter may give next to no wait at all.
            return random.uniform(longest / 2, longest)

        # The library logs its keys, so it is only given labels. A user name may be a token too.
        self._labels: dict[str, str] = {}
        logins: dict[str, int] = {}
        for url in dict.fromkeys(urls):
            gateway = _LOGIN.sub("", url)
            count = logins[gateway] = logins.get(gateway, 0) + 1
            self._labels[url] = gateway if count == 1 else f"{gateway} ({count})"
        self._urls = {label: url for url, label in self._labels.items()}
        self._states = Proxies(list(self._urls), backoff=backoff)
        self._next_revival: float | None = None

    def choose(self, now: float) -> str | None:
        """None if all have failed lately."""
        if self._next_revival is not None and self._next_revival <= now:
            self._states.reanimate(_given(now))
            self._find_next_revival()
        return self._urls.get(self._states.get_random())

    def succeeded(self, url: str) -> None:
        was_resting = self._labels[url] in self._states.dead
        self._states.mark_good(self._labels[url])
        if was_resting:
            self._find_next_revival()

    def failed(self, url: str, now: float) -> None:
        # All the requests in flight fail together, and that is one failure.
        if self._labels[url] not in self._states.dead:
            self._states.mark_dead(self._labels[url], _given(now))
            self._find_next_revival()

    def label(self, url: str) -> str:
        """The proxy's name in logs and messages."""
        return self._labels.get(url) or _LOGIN.sub("", url)

    def _find_next_revival(self) -> None:
        ends = (self._states.proxies[label].next_check for label in self._states.dead)
        self._next_revival = min(ends, default=None)


def _given(now: float) -> float:
    """The library takes a time of 0 for none, and reads the wall clock instead."""
    return now or 1e-300
