"""Makes one HTTP request, exactly as given, and returns the answer as it came."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crawlproj.errors import Error, FetchError
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.dialer import Dialer, NoTls, Progress, Stage
from crawlproj.net.heads import request_head
from crawlproj.net.idle import IdleConnections
from crawlproj.net.resolver import Resolver
from crawlproj.net.tunnels import Proxy, check_login, proxy_at

__all__ = ["Client", "NoTls", "Reply", "StaleConnection"]

PROXY_CHECK_SECONDS = 3.0


@dataclass(slots=True)
class Reply:
    status: int
    reason: str
    version: str
    """Such as "HTTP/1.1"."""
    headers: Sequence[tuple[bytes, bytes]]
    named: dict[bytes, list[bytes]]
    """The headers' values by name, in title case."""
    body: bytes | None
    """Unchunked but not decompressed. None if it was not wanted."""
    address: str | None
    """The site's IP address. None behind a proxy."""


class StaleConnection(FetchError):
    """A reused connection closed before any answer, as idle ones do. No fault of the site's."""

    def __init__(self, detail: str = "the server had closed the idle connection") -> None:
        super().__init__(Error.CONNECT, detail)


class Client:
    """Follows no redirect, keeps no cookie, reads no proxy variable and sends nothing twice."""

    def __init__(
        self,
        *,
        guard: AddressGuard,
        verify_certificates: bool,
        keep_alive: float = 15.0,
        max_idle_connections: int = 256,
    ) -> None:
        self._guard = guard
        self._resolver = Resolver()
        self._dialer = Dialer(guard, self._resolver, verify_certificates)
        self._idle = IdleConnections(keep_alive=keep_alive, limit=max_idle_connections)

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
    ) -> Reply:
        """Fetch a WHATWG-serialised URL without fragment or login, within `timeout` seconds.

        `on_send` is called just before the request is written, and `wants_body` with the
        Content-Type. Raises FetchError, or PrivateAddress if the guard refuses the host.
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
        connection = self._idle.take(route)
        reused = connection is not None
        progress = Progress()
        head = None
        try:
            async with asyncio.timeout(timeout):
                if connection is None:
                    connection = await self._dialer.open(authority, secure, via, progress)
                progress.stage = Stage.WAITING
                on_send()
                connection.send(request, head_only=method == "HEAD")
                head = await connection.read_head()
                if forwarder:
                    check_login(forwarder, head)
                progress.stage = Stage.READING
                if wants_body(head.last(b"Content-Type")):
                    content = await connection.read_body(head, max_size)
                else:
                    content = None
        except BaseException as error:
            if connection is not None:
                connection.abort()
            if isinstance(error, TimeoutError):
                detail = f"timed out after {timeout:g} s while {progress.stage}"
                failure = FetchError(Error.TIMEOUT, detail, status=head.code if head else None)
            elif not isinstance(error, FetchError):
                raise
            elif reused and error.kind is Error.CONNECT:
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
        )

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
