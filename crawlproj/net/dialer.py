"""Opens connections: DNS, the address guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import aiohappyeyeballs

from crawlproj.errors import Error, FetchError
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.connection import Connection
from crawlproj.net.resolver import Resolver
from crawlproj.net.tls import HandshakeFailed, Tls
from crawlproj.net.tunnels import Proxy, open_http_tunnel, open_socks_tunnel

_REMEMBERED_HOSTS = 10_000


class Stage(StrEnum):
    """How far a fetch has come. The value completes "timed out while"."""

    RESOLVING = "resolving the name"
    CONNECTING = "connecting"
    REACHING_PROXY = "connecting to the proxy"
    ASKING_PROXY = "waiting for the proxy to reach the site"
    HANDSHAKE = "setting up TLS"
    WAITING = "waiting for an answer"
    READING = "reading the body"


@dataclass(slots=True)
class Progress:
    """Tells a fetch that timed out where it stood."""

    stage: Stage = Stage.RESOLVING


async def connect_socket(addresses: Sequence[str], port: int) -> socket.socket:
    """The first of the addresses to answer, tried a quarter of a second apart (RFC 8305)."""
    candidates: list[aiohappyeyeballs.AddrInfoType] = [
        (socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_STREAM, 0, "", (ip, port))
        for ip in addresses
    ]
    return await aiohappyeyeballs.start_connection(candidates, happy_eyeballs_delay=0.25)


class Dialer:
    """Opens a connection to a site, directly or through a proxy."""

    def __init__(
        self, guard: AddressGuard, resolver: Resolver, tls: Tls, *, has_secrets: bool = False
    ) -> None:
        self._guard = guard
        self._resolver = resolver
        self._tls = tls
        self._has_secrets = has_secrets
        self._need_all_groups: set[str] = set()

    async def open(
        self, authority: str, secure: bool, proxy: Proxy | None, progress: Progress
    ) -> Connection:
        """A connection on which a request for the site can be written."""
        host, port = _host_and_port(authority, secure)
        if proxy is None:
            addresses = await self._guard.permitted(host, self._resolver.resolve)
            progress.stage = Stage.CONNECTING
            connection = await self._connect(addresses, port)
        else:
            self._guard.check_behind_proxy(host)
            connection = await self._through(proxy, host, port, secure, progress)
        if not secure:
            return connection
        progress.stage = Stage.HANDSHAKE
        # Only secrets are worth the CPU time of a post-quantum key exchange.
        all_groups = self._has_secrets or authority in self._need_all_groups
        try:
            return await self._tls.start(connection, host, direct=not proxy, all_groups=all_groups)
        except HandshakeFailed:
            if all_groups:
                raise
        # The server may lack the one key exchange that we offered. It has seen no request yet.
        if len(self._need_all_groups) >= _REMEMBERED_HOSTS:
            self._need_all_groups.clear()
        self._need_all_groups.add(authority)
        return await self.open(authority, secure, proxy, progress)

    async def is_alive(self, proxy: Proxy, timeout: float) -> bool:
        """Whether the proxy answers a question that involves no site.

        A proxy that hangs and one that waits for a hanging site look the same otherwise.
        """
        try:
            async with asyncio.timeout(timeout):
                connection = await self._connect_to_proxy(proxy)
                try:
                    connection.send(proxy.greeting, head_only=True)
                    await connection.read_head()
                except FetchError:
                    return proxy.is_socks and connection.answered
                finally:
                    connection.abort()
        except FetchError, TimeoutError:
            return False
        return True

    async def refuses_login(self, proxy: Proxy, timeout: float) -> bool:
        """Whether an HTTP proxy demands a login even for a host that does not exist."""
        connection = await self._connect_to_proxy(proxy)
        try:
            # A refusal comes at once, while a proxy that tries to find the host may take long.
            async with asyncio.timeout(timeout):
                connection.send(proxy.request_for_no_site, head_only=True)
                return (await connection.read_head()).code == 407
        except FetchError, TimeoutError:
            return False
        finally:
            connection.abort()

    async def _through(
        self, proxy: Proxy, host: str, port: int, secure: bool, progress: Progress
    ) -> Connection:
        if proxy.scheme == "socks5":
            # IPv4 if there is one: this machine's routes say nothing about the proxy's.
            host = min(await self._resolver.resolve(host), key=lambda address: ":" in address)
        if proxy.is_socks:
            progress.stage = Stage.ASKING_PROXY
            connection = await _adopt(await open_socks_tunnel(proxy, host.strip("[]"), port))
        else:
            progress.stage = Stage.REACHING_PROXY
            connection = await self._connect_to_proxy(proxy)
            if secure:
                progress.stage = Stage.ASKING_PROXY
                await open_http_tunnel(connection, proxy, f"{host}:{port}")
        connection.address = None
        return connection

    async def _connect_to_proxy(self, proxy: Proxy) -> Connection:
        try:
            connection = await self._connect(await self._resolver.resolve(proxy.host), proxy.port)
            if proxy.scheme == "https":
                return await self._tls.start(connection, proxy.host, direct=False, all_groups=True)
        except FetchError as error:
            raise proxy.failure(str(error)) from None
        return connection

    async def _connect(self, addresses: Sequence[str], port: int) -> Connection:
        try:
            return await _adopt(await connect_socket(addresses, port))
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else "no address answers"
            raise FetchError(Error.CONNECT, f"cannot connect to port {port}: {reason}") from None


async def _adopt(sock: socket.socket) -> Connection:
    _, connection = await asyncio.get_running_loop().create_connection(Connection, sock=sock)
    if connection.transport and (peer := connection.transport.get_extra_info("peername")):
        connection.address = peer[0]
    return connection


def _host_and_port(authority: str, secure: bool) -> tuple[str, int]:
    host, colon, port = authority.rpartition(":")
    if colon and port.isdigit():
        return host, int(port)
    return authority, 443 if secure else 80
