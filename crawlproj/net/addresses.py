"""Keeps links, redirects and DNS answers from leading the crawl into a private network."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from enum import Enum, StrEnum
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from itertools import islice

from crawlproj.errors import FetchError

Resolve = Callable[[str], Awaitable[Sequence[str]]]

# With more seed names than this, a refusal is not worth looking all of them up.
FEW_SEEDS = 64

# IPv4-mapped, IPv4-translated, IPv4-compatible, and NAT64.
_ENDING_IN_IPV4 = [
    IPv6Network(prefix)
    for prefix in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/96")
]

_parsed = lru_cache(maxsize=1024)(ip_address)


class PrivateAddress(Exception):
    """The crawl may not go to this address. Nothing was sent to it."""


class Reach(StrEnum):
    """How far from this machine an address is."""

    PUBLIC = "public"
    PRIVATE = "private"
    LOOPBACK = "loopback"
    LINK_LOCAL = "link-local"


def fixed_addresses(host: str) -> tuple[str, ...]:
    """What a literal address or a localhost name stands for. Empty if it takes DNS to tell."""
    if host.removesuffix(".").rpartition(".")[2] == "localhost":
        return ("127.0.0.1", "::1")
    if ":" in host or host[-1:].isdigit():
        try:
            return (str(_parsed(host.strip("[]"))),)
        except ValueError:
            pass
    return ()


def _unwrap(text: str) -> IPv4Address | IPv6Address:
    """The address, or the IPv4 address that it is another way to reach."""
    address = _parsed(text)
    if isinstance(address, IPv4Address) or address.is_loopback:
        return address
    if any(address in network for network in _ENDING_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _reach(address: IPv4Address | IPv6Address) -> Reach:
    if address.is_link_local:
        return Reach.LINK_LOCAL
    # Connecting to 0.0.0.0 reaches this machine.
    if address.is_loopback or address.is_unspecified:
        return Reach.LOOPBACK
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    if site_local or address.is_multicast or address.is_reserved or not address.is_global:
        return Reach.PRIVATE
    return Reach.PUBLIC


class _State(Enum):
    UNASKED = ord("?")
    UNANSWERED = ord("!")
    RESOLVED = ord("=")


class _SeedNames:
    """Host names with a state each, packed as lines: a dict would take five times the memory."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = {}
        self.total = 0
        self.unresolved = 0

    def add(self, host: str) -> None:
        bucket, line = self._locate(host)
        if line not in bucket:
            bucket += b"?" + line
            self.total += 1
            self.unresolved += 1

    def advance(self, host: str, state: _State) -> bool:
        """Set the state of a seed's name. False for any other name, and once it is resolved."""
        bucket, line = self._locate(host)
        at = bucket.find(line) - 1
        if at < 0 or bucket[at] == _State.RESOLVED.value:
            return False
        bucket[at] = state.value
        self.unresolved -= state is _State.RESOLVED
        return True

    def unasked(self) -> Iterator[str]:
        for bucket in self._buckets.values():
            for rest in bucket.split(b"? ")[1:]:
                yield rest.partition(b"\n")[0].decode()

    def _locate(self, host: str) -> tuple[bytearray, bytes]:
        line = f" {host}\n".encode()
        return self._buckets.setdefault(zlib.crc32(line) % 16384, bytearray()), line


class AddressGuard:
    """Says which addresses may be connected to.

    A loopback or private address is allowed if a seed's host first resolved to it, or if every
    seed is of its kind: all loopback, or all private. A link-local address never is.
    """

    def __init__(self, allow_private: bool) -> None:
        self._allow_private = allow_private
        self._names = _SeedNames()
        self._seed_addresses: set[IPv4Address | IPv6Address] = set()
        self._seed_reaches: set[Reach] = set()
        self._a_seed_did_not_resolve = False

    def add_seed(self, host: str) -> None:
        """Trust a host that the user named. Adding it again changes nothing."""
        if addresses := fixed_addresses(host):
            self._trust(addresses)
        else:
            self._names.add(host)

    def note_answer(self, host: str, addresses: Sequence[str]) -> None:
        """Only a seed's first answer counts, so that its name cannot be pointed inward later."""
        if self._names.advance(host, _State.RESOLVED):
            self._trust(addresses)

    async def permitted(self, host: str, resolve: Resolve) -> list[str]:
        """Those of the host's addresses that are allowed. Connect to these, not to the name."""
        addresses = await resolve(host)
        self.note_answer(host, addresses)
        while not (allowed := [address for address in addresses if self._allows(address)]):
            # A resumed crawl may never fetch its seeds again, so their names are looked up here.
            seeds = self._seeds_that_could_allow(addresses)
            if not seeds:
                raise _refusal(host, addresses[0])
            await asyncio.gather(*(self._look_up(seed, resolve) for seed in seeds))
        return allowed

    def check_behind_proxy(self, host: str) -> None:
        """Judge a literal address or localhost. No name is looked up, not even a seed's."""
        addresses = fixed_addresses(host)
        if addresses and not any(map(self._allows, addresses)):
            raise _refusal(host, addresses[0])

    def _allows(self, text: str) -> bool:
        address = _unwrap(text)
        reach = _reach(address)
        if reach is Reach.LINK_LOCAL:
            return False
        if reach is Reach.PUBLIC or self._allow_private or address in self._seed_addresses:
            return True
        return self._seed_reaches == {reach} and not self._names.unresolved

    def _trust(self, addresses: Sequence[str]) -> None:
        for address in map(_unwrap, addresses):
            reach = _reach(address)
            self._seed_reaches.add(reach)
            if reach is not Reach.PUBLIC:
                self._seed_addresses.add(address)

    def _seeds_that_could_allow(self, addresses: Sequence[str]) -> list[str]:
        reaches = {_reach(_unwrap(address)) for address in addresses} - {Reach.LINK_LOCAL}
        all_alike = self._seed_reaches <= reaches and not self._a_seed_did_not_resolve
        if reaches and (all_alike or self._names.total <= FEW_SEEDS):
            return list(islice(self._names.unasked(), FEW_SEEDS))
        return []

    async def _look_up(self, seed: str, resolve: Resolve) -> None:
        try:
            self.note_answer(seed, await resolve(seed))
        except FetchError:
            self._a_seed_did_not_resolve = True
            self._names.advance(seed, _State.UNANSWERED)


def _refusal(host: str, address: str) -> PrivateAddress:
    where = host if host.strip("[]") == address else f"{host} ({address})"
    return PrivateAddress(f"{where} is a {_reach(_unwrap(address))} address")
