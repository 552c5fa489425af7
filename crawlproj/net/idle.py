"""Keep-alive connections between two requests, bounded in number and in time."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Hashable

from crawlproj.net.connection import Connection


class IdleConnections:
    """Holds open connections for reuse, and closes the oldest when there are too many."""

    def __init__(self, *, keep_alive: float, limit: int) -> None:
        self._keep_alive = keep_alive
        self._limit = limit
        self._by_route: dict[Hashable, list[Connection]] = {}
        self._oldest_first: OrderedDict[Connection, tuple[Hashable, float]] = OrderedDict()
        self._timer: asyncio.TimerHandle | None = None

    def take(self, route: Hashable) -> Connection | None:
        """The newest one, which the server is least likely to be closing."""
        while connections := self._by_route.get(route):
            connection = connections.pop()
            if not connections:
                del self._by_route[route]
            del self._oldest_first[connection]
            if connection.is_connected():
                return connection
        return None

    def put(self, route: Hashable, connection: Connection) -> None:
        self._by_route.setdefault(route, []).append(connection)
        self._oldest_first[connection] = (route, time.monotonic() + self._keep_alive)
        if len(self._oldest_first) > self._limit:
            self._close_oldest()
        if self._timer is None:
            self._close_expired()

    def close(self) -> None:
        """Close them all, and from now on any that is put back."""
        self._limit = 0
        if self._timer is not None:
            self._timer.cancel()
        while self._oldest_first:
            self._close_oldest()

    def _close_expired(self) -> None:
        self._timer = None
        while self._oldest_first:
            _, expires = next(iter(self._oldest_first.values()))
            if (left := expires - time.monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(left, self._close_expired)
                return
            self._close_oldest()

    def _close_oldest(self) -> None:
        connection, (route, _) = self._oldest_first.popitem(last=False)
        self._by_route[route].remove(connection)
        if not self._by_route[route]:
            del self._by_route[route]
        # A graceful TLS close would hold the socket for as long as the server takes to agree.
        connection.abort()
