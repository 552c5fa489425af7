"""DNS and the connector are fakes here, so no packet is sent."""

import errno
import socket
from types import SimpleNamespace

import pytest

from crawlproj.errors import FetchError
from crawlproj.net import dialer, resolver
from crawlproj.net.addresses import FEW_SEEDS, AddressGuard, PrivateAddress
from tests.net.wire import fetch, new_client, on_uvloop

PUBLIC = "93.184.216.34"


@pytest.fixture(autouse=True)
def net(monkeypatch):
    net = SimpleNamespace(dns={"public.test": [PUBLIC]}, asked=[], dialled=[])

    def look_up(host):
        net.asked.append(host)
        if host not in net.dns:
            raise socket.gaierror(socket.EAI_NONAME, "not known")
        return tuple(net.dns[host])

    async def connect_socket(addresses, port):
        net.dialled.extend(addresses)
        raise OSError(errno.ECONNREFUSED, "refused")

    monkeypatch.setattr(resolver, "look_up", look_up)
    monkeypatch.setattr(dialer, "connect_socket", connect_socket)
    return net


def guard_for(*seeds, allow_private=False):
    guard = AddressGuard(allow_private)
    for seed in seeds:
        guard.add_seed(seed)
    return guard


async def allowed(guard, host, **options):
    async with new_client(guard=guard) as client:
        with pytest.raises((FetchError, PrivateAddress)) as caught:
            await fetch(f"http://{host}/", client, **options)
    return caught.type is not PrivateAddress


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::1", "::", "fd00::1", "fec0::1"),
        *("::ffff:7f00:1", "::a00:1", "64:ff9b::a00:1", "2002:c0a8:101::"),
    ],
)
@on_uvloop
async def test_a_public_crawl_stays_out(address, net):
    net.dns["inward.test"] = [address]
    for host in ("inward.test", f"[{address}]" if ":" in address else address):
        assert not await allowed(guard_for("public.test"), host)
    assert net.dialled == []
    assert await allowed(guard_for("public.test", allow_private=True), "inward.test")


@pytest.mark.parametrize("host", [PUBLIC, "[2606:4700::1]", "[64:ff9b::5db8:d822]"])
@on_uvloop
async def test_public_addresses_are_dialled(host, net):
    assert await allowed(guard_for("127.0.0.1"), host)
    assert net.dialled == [host.strip("[]")]


@pytest.mark.parametrize("host", ["169.254.7.7", "[fe80::1]", "[::ffff:a9fe:707]"])
@on_uvloop
async def test_link_local_is_never_allowed(host, net):
    assert not await allowed(guard_for(host, allow_private=True), host)
    assert net.dialled == []


@pytest.mark.parametrize(
    ("seeds", "host", "expected"),
    [
        (["127.0.0.1"], "127.0.0.2", True),
        (["localhost"], "127.0.0.2", True),
        (["127.0.0.1"], "10.0.0.9", False),
        (["intranet.test"], "10.0.0.9", True),
        (["intranet.test"], "localhost", False),
        (["intranet.test", "public.test"], "intranet.test", True),
        (["intranet.test", "public.test"], "10.0.0.5", True),
        (["intranet.test", "public.test"], "10.0.0.9", False),
        (["intranet.test", "gone.test"], "10.0.0.9", False),
        (["127.0.0.1", "public.test"], "127.0.0.1", True),
        (["127.0.0.1", "public.test"], "127.0.0.2", False),
        ([], "127.0.0.1", False),
    ],
)
@on_uvloop
async def test_what_seeds_open_up_without_being_fetched(seeds, host, expected, net):
    net.dns["intranet.test"] = ["10.0.0.5"]
    assert await allowed(guard_for(*seeds), host) is expected


@on_uvloop
async def test_a_seed_cannot_be_rebound(net):
    guard = guard_for("public.test")
    assert await allowed(guard, "public.test")
    net.dns["public.test"] = ["127.0.0.1"]
    guard.add_seed("public.test")
    assert not await allowed(guard, "public.test")


@on_uvloop
async def test_only_the_public_part_of_an_answer_is_dialled(net):
    net.dns["mixed.test"] = ["10.0.0.1", PUBLIC]
    await allowed(guard_for("public.test"), "mixed.test")
    assert net.dialled == [PUBLIC]


@pytest.mark.parametrize(("address", "expected"), [(PUBLIC, False), ("10.0.0.1", True)])
@on_uvloop
async def test_many_seeds_are_looked_up_only_while_all_are_private(address, expected, net):
    net.dns = {f"s{number}.test": [address] for number in range(200)}
    assert await allowed(guard_for(*net.dns), "10.0.0.9") is expected
    assert len(net.asked) == (200 if expected else FEW_SEEDS)


@on_uvloop
async def test_behind_a_proxy_only_literals_and_localhost_are_judged(net):
    net.dns["inward.test"] = ["10.0.0.1"]
    guard, proxy = guard_for("public.test"), "http://127.0.0.1:3128"
    hosts = ["10.0.0.1", "localhost", "a.localhost.", "inward.test"]
    assert [host for host in hosts if await allowed(guard, host, proxy=proxy)] == ["inward.test"]
    assert (net.asked, net.dialled) == ([], ["127.0.0.1"])
