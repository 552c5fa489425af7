import traceback

import pytest

from crawlproj.errors import Error
from crawlproj.net import resolver
from tests.net.wire import (
    OK,
    closed_port,
    failure,
    fetch,
    hang,
    listening,
    on_uvloop,
    serving,
    trusted_tls,
)
from tests.proxies import behind_tls, microsocks, tinyproxy

BOTH_SCHEMES = pytest.mark.parametrize("scheme", ["http", "https"])


@pytest.fixture(scope="module", params=["http", "socks5", "socks5h"])
def proxy(request):
    if request.param == "http":
        running = tinyproxy(("ann", "s3cret"))
    else:
        running = microsocks(("ann", "s3cret:@/%"), scheme=request.param)
    with running as proxy:
        yield proxy


@BOTH_SCHEMES
@on_uvloop
async def test_a_site_is_reached_through_the_proxy(proxy, scheme, monkeypatch, tmp_path):
    tls = trusted_tls(monkeypatch, tmp_path) if scheme == "https" else None
    async with serving(OK, tls=tls) as site:
        reply = await fetch(f"{site.url}a|b?", proxy=proxy.url)
    assert (reply.body, reply.address) == (b"hi", None)
    assert f"127.0.0.1:{site.port}" in proxy.log()
    assert site.requests[0].startswith(b"GET /a|b? HTTP/1.")
    assert b"authorization" not in site.requests[0].lower()


@BOTH_SCHEMES
@pytest.mark.parametrize("login", [None, ("ann", "wr0ng")])
@on_uvloop
async def test_a_refused_login_is_the_proxys_failure(proxy, scheme, login):
    async with serving(OK) as site:
        error = await failure(f"{scheme}://127.0.0.1:{site.port}/", proxy=proxy.url_with(login))
    assert (error.kind, site.connections) == (Error.PROXY, 0)
    assert "wr0ng" not in "".join(traceback.format_exception(error))


@BOTH_SCHEMES
@on_uvloop
async def test_a_site_that_is_down_or_slow_is_not_the_proxys_failure(proxy, scheme):
    with closed_port() as port:
        down = await failure(f"{scheme}://127.0.0.1:{port}/", proxy=proxy.url)
    async with serving(hang) as site:
        slow = await failure(site.url, proxy=proxy.url, timeout=0.4)
    assert (down.kind, slow.kind) == (Error.CONNECT, Error.TIMEOUT)


async def babble(reader, writer):
    await reader.read(4096)
    writer.write(b"SSH-2.0-OpenSSH\r\n")


@BOTH_SCHEMES
@pytest.mark.parametrize("kind", ["http", "https", "socks5h"])
@on_uvloop
async def test_a_dead_hanging_or_broken_proxy(kind, scheme):
    async with serving(OK) as site, listening(hang) as silent, listening(babble) as other:
        with closed_port() as dead:
            for port in (dead, silent.port, other.port):
                url = f"{scheme}://127.0.0.1:{site.port}/"
                error = await failure(url, proxy=f"{kind}://a:s3cret@127.0.0.1:{port}", timeout=0.1)
                assert error.kind is Error.PROXY and "s3cret" not in str(error)
    assert site.connections == 0


@BOTH_SCHEMES
@on_uvloop
async def test_tls_to_the_proxy(scheme, monkeypatch, tmp_path):
    tls = trusted_tls(monkeypatch, tmp_path)
    with tinyproxy() as plain, behind_tls(plain, tls) as front:
        async with serving(OK, tls=tls if scheme == "https" else None) as site:
            assert (await fetch(site.url, proxy=front.url)).body == b"hi"


@pytest.mark.parametrize(
    ("scheme", "host", "sent", "looked_up"),
    [
        ("socks5h", "hidden.onion", b"\x03\x0chidden.onion", []),
        ("socks5", "site.test", b"\x01\x7f\0\0\x07", ["site.test"]),
    ],
)
@on_uvloop
async def test_who_resolves_the_name_behind_socks(scheme, host, sent, looked_up, monkeypatch):
    asked, requests = [], []
    monkeypatch.setattr(resolver, "look_up", lambda name: asked.append(name) or ("127.0.0.7",))

    async def never_reaches_the_site(reader, writer):
        await reader.read(16)
        writer.write(b"\x05\0")
        requests.append(await reader.read())

    async with listening(never_reaches_the_site) as socks:
        proxy = f"{scheme}://127.0.0.1:{socks.port}"
        error = await failure(f"http://{host}/", proxy=proxy, timeout=0.4)
    assert (requests[0], asked) == (b"\x05\x01\0" + sent + b"\0\x50", looked_up)
    assert error.kind is Error.TIMEOUT


@pytest.mark.parametrize(
    ("status", "kind"),
    [(403, Error.CONNECT), (502, Error.CONNECT), (504, Error.CONNECT), (405, Error.PROXY)],
)
@on_uvloop
async def test_whose_fault_a_refused_tunnel_is(status, kind):
    async with serving(b"HTTP/1.1 %d No\r\n\r\n" % status) as proxy:
        error = await failure("https://site.test/", proxy=proxy.url)
    assert (error.kind, error.status) == (kind, None)
    assert proxy.requests == [b"CONNECT site.test:443 HTTP/1.1\r\nHost: site.test:443\r\n\r\n"]


@pytest.mark.parametrize(
    ("mark", "own"),
    [
        (b"X-Squid-Error: ERR_DNS_FAIL 0", True),
        (b"Proxy-Status: gateway; error=connection_refused", True),
        (b"Proxy-Status: gateway; received-status=503", False),
        (b"X-Squid-Error: ERR_CONNECT_FAIL 111\r\nRetry-After: 60", False),
        (b"Server: nginx", False),
    ],
)
@on_uvloop
async def test_a_proxys_own_error_page_is_not_the_sites(mark, own):
    async with serving(b"HTTP/1.1 503 No\r\n%b\r\n\r\n" % mark) as proxy:
        if own:
            error = await failure("http://site.test/", proxy=proxy.url)
            assert (error.kind, error.status) == (Error.CONNECT, None)
        else:
            assert (await fetch("http://site.test/", proxy=proxy.url)).status == 503


@on_uvloop
async def test_a_407_is_the_proxys_only_if_it_answers_so_for_any_host():
    async def gateway(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        refused = b"Proxy-Authorization" not in request or b"/locked" in request
        writer.write(b"HTTP/1.1 %d No\r\n\r\n" % (407 if refused else 502))

    async with listening(gateway) as proxy:
        url, address = "http://site.test/locked", f"127.0.0.1:{proxy.port}"
        assert (await fetch(url, proxy=f"http://ann:x@{address}")).status == 407
        assert (await failure(url, proxy=f"http://{address}")).kind is Error.PROXY
