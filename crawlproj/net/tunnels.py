"""Asks a proxy for a way to a site, and tells the proxy's failures from the site's."""

import socket
from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from crawlproj.errors import Error, FetchError
from crawlproj.net.connection import Connection, Head
from crawlproj.net.heads import request_head
from crawlproj.net.proxies import DEFAULT_PORTS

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


def check_login(proxy: Proxy, head: Head) -> None:
    # tinyproxy before 1.11.2 answers a wrong password with 401, as if it were the site.
    from_tinyproxy = head.last(b"Server").startswith("tinyproxy")
    if head.code == 407 or (head.code == 401 and from_tinyproxy):
        raise proxy.failure("the login is missing or wrong")


async def open_http_tunnel(connection: Connection, proxy: Proxy, authority: str) -> None:
    """Permit a connection to the proxy into one to the site, or close it."""
    try:
        request = request_head("CONNECT", authority, authority, proxy.login_headers, 0)
        connection.send(request, head_only=True)
        try:
            head = await connection.read_head()
        except FetchError as error:
            raise proxy.failure(str(error)) from None
        check_login(proxy, head)
        # With 403 it bars this site or port, and may well serve others.
        if head.code in (403, 404) or (head.code >= 500 and head.code != 501):
            raise FetchError(Error.CONNECT, f"the proxy cannot reach the site: status {head.code}")
        if not 200 <= head.code < 300:
            raise proxy.failure(f"it answered CONNECT with status {head.code}")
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
