"""Opens connections: DNS, the address guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import os
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import aiohappyeyeballs

from crawlproj.errors import Error, FetchError
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.connection import Connection
from crawlproj.net.resolver import Resolver
from crawlproj.net.tunnels import Proxy, open_http_tunnel, open_socks_tunnel

# What OpenSSL's versions call an answer that is not TLS at all.
_NOT_TLS = frozenset(
    {"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG", "UNKNOWN_PROTOCOL"}
)
# The fetch's own deadline applies, not the loop's 60 s.
_NO_HANDSHAKE_TIMEOUT = 86_400.0


class NoTls(FetchError):
    """The server answered the handshake with something that is not TLS."""

    def __init__(self) -> None:
        super().__init__(Error.TLS, "the server does not speak TLS")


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
    stage: Stage = Stage.RESOLVING


async def connect_socket(addresses: Sequence[str], port: int) -> socket.socket:
    """The first of the addresses to answer, tried a quarter of a second apart (RFC 8305)."""
    candidates: list[aiohappyeyeballs.AddrInfoType] = [
        (socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_STREAM, 0, "", (ip, port))
        for ip in addresses
    ]
    return await aiohappyeyeballs.start_connection(candidates, happy_eyeballs_delay=0.25)


class Dialer:
    def __init__(self, guard: AddressGuard, resolver: Resolver, verify_certificates: bool) -> None:
        self._guard = guard
        self._resolver = resolver
        self._verify_certificates = verify_certificates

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
        if secure:
            progress.stage = Stage.HANDSHAKE
            return await self._start_tls(connection, host)
        return connection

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
                return await self._start_tls(connection, proxy.host)
        except FetchError as error:
            raise proxy.failure(str(error)) from None
        return connection

    async def _connect(self, addresses: Sequence[str], port: int) -> Connection:
        try:
            return await _adopt(await connect_socket(addresses, port))
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else "no address answers"
            raise FetchError(Error.CONNECT, f"cannot connect to port {port}: {reason}") from None

    async def _start_tls(self, plain: Connection, host: str) -> Connection:
        if plain.transport is None or not plain.is_connected():
            raise FetchError(Error.CONNECT, "the connection closed before the TLS handshake")
        connection = Connection()
        transport = None
        try:
            transport = await asyncio.get_running_loop().start_tls(
                plain.transport,
                connection,
                self._tls_context,
                server_hostname=host.strip("[]").removesuffix("."),
                ssl_handshake_timeout=_NO_HANDSHAKE_TIMEOUT,
            )
        except (OSError, ValueError) as error:
            raise _handshake_failure(error) from None
        finally:
            if transport is None:
                plain.abort()
        if transport is None:
            raise FetchError(Error.CONNECT, "the connection closed during the TLS handshake")
        connection.connection_made(transport)
        connection.address = plain.address
        return connection

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["http/1.1"])
        if self._verify_certificates:
            context.load_default_certs()
        else:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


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


def _handshake_failure(error: OSError | ValueError) -> FetchError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return FetchError(Error.TLS, f"bad certificate: {error.verify_message}")
    if isinstance(error, ssl.SSLError):
        if error.reason in _NOT_TLS:
            return NoTls()
        reason = (error.reason or "no reason given").lower().replace("_", " ")
        return FetchError(Error.TLS, f"the TLS handshake failed: {reason}")
    if isinstance(error, ValueError):
        return FetchError(Error.TLS, "the host's name cannot be used with TLS")
    return FetchError(Error.CONNECT, "the connection closed during the TLS handshake")
