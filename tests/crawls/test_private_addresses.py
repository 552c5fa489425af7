"""Which loopback addresses a crawl may reach. tests/net judges the other kinds.

A second seed with a public name makes a crawl mixed. That name never resolves: the spider
replaces the system's look-up, so nothing is sent to any server but the tests' own.
"""

import pytest

from tests.sites import Answer, graph, page, redirect

OFFLINE_SPIDER = """
import socket

from crawlproj.spiders.site import SiteSpider

NAMES = {"inside.test": "127.0.0.2"}


def look_up(host, port, *rest, **named):
    host = host.decode() if isinstance(host, bytes) else host
    address = host if host.startswith("127.") else NAMES.get(host)
    if address is None:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0))]


socket.getaddrinfo = look_up


class Offline(SiteSpider):
    name = "offline"
"""


@pytest.fixture
def inside(serve):
    return serve(address="127.0.0.2", fallback=lambda asked: page(asked.path))


@pytest.fixture
def mixed_crawl(crawl):
    (crawl.cwd / "offline.py").write_text(OFFLINE_SPIDER)

    def run(seed, **named):
        seeds = f"{seed} http://public.test/"
        return crawl(seeds, spider="offline.py", scope="any", RETRY_TIMES=0, **named)

    return run


def test_where_every_seed_is_loopback_all_of_loopback_is_open(serve, crawl, inside):
    crawl(serve(graph({"/": [inside.url]})).url, scope="any")
    assert inside.paths() == ["/"]


def test_otherwise_only_the_address_of_a_seed_is_until_allowed(serve, mixed_crawl, inside):
    port, neighbour = inside.port, serve(graph({"/": []}))
    ways_in = [
        f"{inside.url}link",
        f"http://inside.test:{port}/name",
        f"http://2130706434:{port}/decimal",
        f"http://0x7f.2:{port}/hex",
    ]
    site = serve({"/": page("/", *ways_in, "/moved", neighbour.url)})
    site.routes["/moved"] = redirect(f"{inside.url}redirect")

    result = mixed_crawl(site.url)
    assert inside.log == []
    assert neighbour.paths() == ["/"]
    assert list(result.skipped.values()) == ["private"] * 5
    assert "5 as private addresses" in result.stderr

    assert mixed_crawl(site.url, ALLOW_PRIVATE_ADDRESSES=True).skipped == {}
    assert sorted(inside.paths()) == ["/decimal", "/hex", "/link", "/name", "/redirect"]


def test_sitemaps_assets_and_robots_redirects_are_no_way_in(serve, mixed_crawl, inside):
    site = serve({"/": page("/") + f'<img src="{inside.url}a.png">'})
    site.routes["/robots.txt"] = Answer(f"Sitemap: {inside.url}map.xml", content_type="text/plain")
    detour = serve({"/robots.txt": redirect(f"{inside.url}robots.txt"), "/": page("detour")})
    result = mixed_crawl(
        f"{site.url} {detour.url}", sitemap="yes", assets="yes", OUTAGE_PATIENCE=1, code=None
    )
    assert result.skipped[f"{inside.url}map.xml"] == "private"
    assert f"{inside.url}a.png" in result.skipped
    assert inside.log == []
