"""Asks a proxy for a way to a site, and tells the proxy's failures from the site's."""

import re
import socket
from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from crawlproj.errors import Error, FetchError
from crawlproj.net.connection import Connection
from crawlproj.net.heads import Head, request_head
from crawlproj.net.proxies import DEFAULT_PORTS

# The headers by which proxies mark an answer as their own. Proxy-Status is RFC 9209's.
_OWN_ANSWER = {
    b"Proxy-Status": re.compile(r"error=\"?(?:dns_|destination_|connection_(?:refused|timeout))"),
    b"X-Squid-Error": re.compile(r"^ERR_(?:CONNECT_FAIL|DNS_FAIL|CACHE_ACCESS_DENIED)"),
    b"Server": re.compile(r"^(?:tinyproxy|mitmproxy)"),
}
_SOCKS_COMMAND_NOT_SUPPORTED = 7
_SOCKS_SITE_FAILURES = {
    1: "general failure",
    2: "not allowed by its rules",
    3: "network unreachable",
    4: "host unreachable",
    5: "connection refused",
    6: "timed out",
    8: "address type not supported",
}


@dataclass(frozen=True, slots=True)
class Proxy:
    """A proxy's address and login."""

    scheme: str
    host: str
    port: int
    user: str = field(repr=False)
    password: str = field(repr=False)
    login_headers: tuple[tuple[str, str], ...] = field(repr=False)

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def greeting(self) -> bytes:
        """Bytes that a working proxy answers by itself, if only with an error."""
        if self.is_socks:
            return b"\x05\x02\x00\x02"
        return request_head("OPTIONS", "*", "proxy.invalid", [("Max-Forwards", "0")], 0)

    @property
    def request_for_no_site(self) -> bytes:
        return request_head("GET", "http://proxy.invalid/", "proxy.invalid", self.login_headers, 0)

    def login_failure(self) -> FetchError:
        return self.failure("the login is missing or wrong")

    def failure(self, detail: str) -> FetchError:
        return FetchError(Error.PROXY, f"proxy {self.host}:{self.port}: {detail}")


@lru_cache(maxsize=4096)
def proxy_at(url: str) -> Proxy:
    parts = urlsplit(url)
    user, password = parts.username or "", parts.password or ""
    token = b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return Proxy(
        scheme=parts.scheme,
        host=parts.hostname or "",
        port=parts.port or DEFAULT_PORTS[parts.scheme],
        user=unquote(user),
        password=unquote(password),
        login_headers=(("Proxy-Authorization", f"Basic {token}"),) if user or password else (),
    )


def is_proxys_own(head: Head) -> bool:
    """Whether an error says that the proxy wrote it. Most that are passed on look no different."""
    # A site's own gateway may bear the same marks, and its wish for a pause must be heard.
    if head.code < 400 or head.code == 429 or b"Retry-After" in head.named:
        return False
    return any(mark.search(head.last(name)) for name, mark in _OWN_ANSWER.items())


def refusal(proxy: Proxy, head: Head) -> FetchError:
    """What an error of the proxy's own means: a fault of the site, or of the proxy."""
    # tinyproxy before 1.11.2 answers a wrong password with 401.
    if head.code in (401, 407):
        return proxy.login_failure()
    # With 403 it bars this site or port, and may well serve others.
    if head.code in (403, 404) or (head.code >= 500 and head.code != 501):
        return FetchError(Error.CONNECT, f"the proxy cannot reach the site: status {head.code}")
    return proxy.failure(f"it refused the request with status {head.code}")


async def open_http_tunnel(connection: Connection, proxy: Proxy, authority: str) -> None:
    """Turn a connection to the proxy into one to the site, or close it."""
    try:
        request = request_head("CONNECT", authority, authority, proxy.login_headers, 0)
        connection.send(request, head_only=True)
        try:
            head = await connection.read_head()
        except FetchError as error:
            raise proxy.failure(str(error)) from None
        if not 200 <= head.code < 300:
            raise refusal(proxy, head)
    except BaseException:
        connection.abort()
        raise


async def open_socks_tunnel(proxy: Proxy, host: str, port: int) -> socket.socket:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy as Socks

    if len(host) > 255:
        raise FetchError(Error.DNS, "the host's name is too long")
    socks = Socks(ProxyType.SOCKS5, proxy.host, proxy.port, proxy.user, proxy.password, rdns=True)
    try:
        # The fetch's own deadline applies, not the library's 60 s.
        return await socks.connect(host, port, timeout=86_400)
    except ProxyError as error:
        code = error.error_code
        if code is None or code == _SOCKS_COMMAND_NOT_SUPPORTED:
            raise proxy.failure(f"the SOCKS handshake failed: {error}") from None
        reason = _SOCKS_SITE_FAILURES.get(code, f"SOCKS error {code}")
        raise FetchError(Error.CONNECT, f"the proxy cannot reach the site: {reason}") from None
    except UnicodeError:
        raise FetchError(Error.DNS, "the host's name is malformed") from None
    except OSError:
        raise proxy.failure("cannot connect") from None
