"""The system's DNS resolver, behind a bounded cache."""

import asyncio
import socket
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

from crawlproj.errors import Error, FetchError
from crawlproj.net.addresses import fixed_addresses

CACHED_NAMES = 10_000
CACHED_SECONDS = 300.0
PARALLEL_LOOKUPS = 64


def look_up(host: str) -> tuple[str, ...]:
    # As bytes, or Python would apply its own, older IDNA rules to the name.
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return tuple(dict.fromkeys(str(entry[4][0]) for entry in found))


class Resolver:
    """Looks up host names in threads, once for all the requests that wait for one."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, tuple[float, tuple[str, ...]]] = OrderedDict()
        self._pending: dict[str, asyncio.Task[tuple[str, ...] | OSError]] = {}
        # The loop's own getaddrinfo runs two look-ups at a time, so two dead names would stall all.
        self._threads = ThreadPoolExecutor(PARALLEL_LOOKUPS, thread_name_prefix="dns")

    async def resolve(self, host: str) -> tuple[str, ...]:
        """At least one address, best first. Failures are not remembered."""
        if addresses := fixed_addresses(host):
            return addresses
        expires, addresses = self._answers.get(host, (0.0, ()))
        if expires > time.monotonic():
            return addresses
        if host.removesuffix(".").endswith(".onion"):
            # RFC 7686: asking would tell the DNS server which hidden service is wanted.
            raise FetchError(Error.DNS, f"{host} can only be reached through a socks5h proxy")
        if host not in self._pending:
            self._pending[host] = asyncio.create_task(self._ask(host))
        # Shielded, as other requests may be waiting for the same answer.
        answer = await asyncio.shield(self._pending[host])
        if isinstance(answer, OSError):
            raise FetchError(Error.DNS, f"cannot resolve {host}: {answer.strerror}")
        return answer

    def close(self) -> None:
        for task in self._pending.values():
            task.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _ask(self, host: str) -> tuple[str, ...] | OSError:
        loop = asyncio.get_running_loop()
        try:
            addresses = await loop.run_in_executor(self._threads, look_up, host)
        except OSError as error:
            # Returned, because asyncio logs an exception that nobody is left waiting for.
            return error
        finally:
            del self._pending[host]
        self._answers[host] = (time.monotonic() + CACHED_SECONDS, addresses)
        self._answers.move_to_end(host)
        if len(self._answers) > CACHED_NAMES:
            self._answers.popitem(last=False)
        return addresses
