"""Makes one HTTP request, exactly as given, and returns the answer as it came."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from crawlproj.errors import Error, FetchError
from crawlproj.net.addresses import AddressGuard, PrivateAddress
from crawlproj.net.connection import Connection
from crawlproj.net.dialer import Dialer, Progress, Stage
from crawlproj.net.heads import Head, request_head
from crawlproj.net.idle import IdleConnections
from crawlproj.net.limits import connection_limits
from crawlproj.net.resolver import Resolver
from crawlproj.net.tls import NoTls, Tls, UnknownIssuer
from crawlproj.net.tunnels import Proxy, is_proxys_own, proxy_at, refusal
from crawlproj.urls import resolve

__all__ = ["Client", "NoTls", "Reply", "StaleConnection"]

PROXY_CHECK_SECONDS = 3.0
REDIRECT_BODY_SECONDS = 2.0
CERTIFICATE_SECONDS = 10.0
MAX_CERTIFICATE_SIZE = 256 * 1024
MAX_CERTIFICATE_REDIRECTS = 3


@dataclass(slots=True)
class Reply:
    """A server's answer to one request."""

    status: int
    reason: str
    version: str
    """Such as "HTTP/1.1"."""
    headers: Sequence[tuple[bytes, bytes]]
    named: dict[bytes, list[bytes]]
    """The headers' values by name, in title case."""
    body: bytes | None
    """Unchunked but not decompressed. None if it was not wanted, or broke off in a non-success."""
    address: str | None
    """The site's IP address. None behind a proxy."""
    certificate: bytes | None = None
    """The server's, in DER."""


class Watcher(Protocol):
    """Sees a response as it arrives. Each method returns False to stop the download."""

    def head(self, head: Head) -> bool: ...

    def data(self, data: bytes) -> bool: ...


class StaleConnection(FetchError):
    """A reused connection closed before any answer, as idle ones do. No fault of the site's."""

    def __init__(self, detail: str = "the server had closed the idle connection") -> None:
        super().__init__(Error.CONNECT, detail)


class Client:
    """The HTTP client.

    It follows no redirect, keeps no cookie, reads no proxy variable and sends nothing twice.
    """

    def __init__(
        self,
        *,
        guard: AddressGuard,
        verify_certificates: bool,
        has_secrets: bool = False,
        keep_alive: float = 15.0,
        max_idle_connections: int = 256,
    ) -> None:
        self._guard = guard
        self._resolver = Resolver()
        self._tls = Tls(verify_certificates)
        self._dialer = Dialer(guard, self._resolver, self._tls, has_secrets=has_secrets)
        limits = connection_limits()
        self._active = asyncio.Semaphore(limits.active)
        self._idle = IdleConnections(
            keep_alive=keep_alive, limit=min(limits.idle, max_idle_connections)
        )

    async def fetch(
        self,
        url: str,
        *,
        method: str,
        headers: Sequence[tuple[str, str]],
        body: bytes,
        proxy: str | None,
        timeout: float,
        max_size: int,
        wants_body: Callable[[str], bool],
        on_send: Callable[[], None],
        watcher: Watcher | None = None,
        for_certificate: bool = False,
    ) -> Reply:
        """Fetch a WHATWG-serialised URL without fragment or login, within `timeout` seconds.

        `on_send` is called just before the request is written, and `wants_body` with the
        Content-Type. Raises FetchError, or PrivateAddress if the guard refuses the host.
        `for_certificate` is the client's own: it marks a download within another fetch.
        """
        scheme, _, authority, path = url.split("/", 3)
        secure = scheme == "https:"
        via = proxy_at(proxy) if proxy else None
        # Plain http needs no tunnel: an HTTP proxy reads the request and passes it on.
        forwarder = via if via and not secure and not via.is_socks else None
        if forwarder:
            headers = [*headers, *forwarder.login_headers]
        target = url if forwarder else f"/{path}"
        request = request_head(method, target, authority, headers, len(body)) + body

        route = (secure, authority, proxy)
        connection, head, reused = None, None, False
        progress = Progress()
        try:
            async with (
                nullcontext() if for_certificate else self._active,
                asyncio.timeout(timeout) as deadline,
            ):
                connection = self._idle.take(route)
                reused = connection is not None
                if connection is None:
                    dial = partial(self._dialer.open, authority, secure, via, progress)
                    try:
                        connection = await dial()
                    except UnknownIssuer as error:
                        if for_certificate or not await self._complete(error.chain, headers, proxy):
                            raise
                        connection = await dial()
                progress.stage = Stage.WAITING
                on_send()
                connection.send(request, head_only=method == "HEAD")
                head = await connection.read_head()
                progress.stage = Stage.READING
                if forwarder:
                    await self._check_forwarded(forwarder, head)
                if connection.tls and not reused and not via:
                    self._tls.remember_session(connection.tls)
                content = None
                if watcher and not (
                    watcher.head(head) and await connection.watch_body(max_size, watcher.data)
                ):
                    content = connection.body_so_far()
                elif wants_body(head.last(b"Content-Type")):
                    content = await _read_body(connection, head, max_size, deadline)
        except BaseException as error:
            if connection is not None:
                connection.abort()
            if isinstance(error, TimeoutError):
                detail = f"timed out after {timeout:g} s while {progress.stage}"
                failure = FetchError(Error.TIMEOUT, detail, status=head.code if head else None)
            elif not isinstance(error, FetchError):
                raise
            elif reused and head is None and error.kind is Error.CONNECT:
                raise StaleConnection from None
            else:
                failure = error
            if via and await self._is_to_blame(via, failure, progress.stage, forwarder, timeout):
                raise via.failure(str(failure)) from None
            raise failure from None

        if connection.finish():
            self._idle.put(route, connection)
        else:
            connection.abort()
        return Reply(
            head.code,
            head.reason,
            head.version,
            head.headers,
            head.named,
            content,
            connection.address,
            connection.certificate,
        )

    async def check(self, host: str, *, has_proxy: bool) -> None:
        """Ask the guard about a host that another client is to connect to."""
        if has_proxy:
            self._guard.check_behind_proxy(host)
        else:
            await self._guard.permitted(host, self._resolver.resolve)

    async def address_of(self, host: str) -> str:
        """The host's first address. This asks the local resolver, proxy or no proxy."""
        addresses = await self._resolver.resolve(host)
        self._guard.note_answer(host, addresses)
        return addresses[0]

    async def close(self) -> None:
        self._idle.close()
        self._resolver.close()
        # Transports let go of their sockets on the loop's next turn.
        await asyncio.sleep(0)

    async def _check_forwarded(self, proxy: Proxy, head: Head) -> None:
        """Raise if the answer is the proxy's and not the site's."""
        if is_proxys_own(head):
            raise refusal(proxy, head)
        if head.code == 407 and await self._dialer.refuses_login(proxy, PROXY_CHECK_SECONDS):
            raise proxy.login_failure()

    async def _complete(
        self, chain: Sequence[bytes], headers: Sequence[tuple[str, str]], proxy: str | None
    ) -> bool:
        """Fetch the certificates that a site's chain lacks. False if that does not mend it."""
        from crawlproj.net.intermediates import find_intermediates

        agent = [header for header in headers if header[0].lower() == "user-agent"]
        found = await find_intermediates(chain, partial(self._download_certificate, agent, proxy))
        self._tls.add_intermediates(found)
        return bool(found)

    async def _download_certificate(
        self, headers: Sequence[tuple[str, str]], proxy: str | None, url: str
    ) -> bytes:
        """It goes through the site's proxy and past the address guard, as a page would."""
        with suppress(FetchError, PrivateAddress):
            for _ in range(MAX_CERTIFICATE_REDIRECTS + 1):
                reply = await self.fetch(
                    url,
                    method="GET",
                    headers=[*headers, ("Connection", "close")],
                    body=b"",
                    proxy=proxy,
                    timeout=CERTIFICATE_SECONDS,
                    max_size=MAX_CERTIFICATE_SIZE,
                    wants_body=lambda _: True,
                    on_send=lambda: None,
                    for_certificate=True,
                )
                location = reply.named.get(b"Location")
                if not (location and (target := resolve(location[-1].decode("latin-1"), url))):
                    return reply.body or b""
                url = target
        return b""

    async def _is_to_blame(
        self, proxy: Proxy, failure: FetchError, stage: Stage, forwarder: Proxy | None, limit: float
    ) -> bool:
        """Whether a failure that does not name its cause is the proxy's own."""
        if failure.kind is Error.PROXY:
            return False
        if stage is Stage.REACHING_PROXY:
            return True
        in_doubt = (stage is Stage.WAITING and forwarder is not None) or (
            stage is Stage.ASKING_PROXY and failure.kind is Error.TIMEOUT
        )
        return in_doubt and not await self._dialer.is_alive(proxy, min(limit, PROXY_CHECK_SECONDS))


async def _read_body(
    connection: Connection, head: Head, max_size: int, deadline: asyncio.Timeout
) -> bytes | None:
    """A redirect or an error is an answer even if its body breaks off, and then has none."""
    if head.code < 300 or head.code == 304:
        return await connection.read_body(head, max_size)
    # The deadline now ends the body alone, and no longer fails the fetch.
    until = deadline.when()
    deadline.reschedule(None)
    patience = REDIRECT_BODY_SECONDS if head.code < 400 else None
    try:
        async with asyncio.timeout_at(until), asyncio.timeout(patience):
            return await connection.read_body(head, max_size)
    except FetchError, TimeoutError:
        return None
