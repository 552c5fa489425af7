"""Crawls through real proxies: one, a pool, and those that the environment names."""

import re
import socket
import ssl
from base64 import b64encode
from contextlib import ExitStack
from functools import partial

import pytest

from tests.crawling import wait_until
from tests.crawls.origins import certificate, leaks
from tests.crawls.spider_files import spider_file
from tests.proxies import behind_tls, microsocks, tinyproxy
from tests.sites import Answer, graph, page, redirect, tree

LOGIN = ("ann", "pr0xy-s3cret")
SECRETS = (LOGIN[1], b64encode(":".join(LOGIN).encode()).decode())
PROXIES = {
    "http": tinyproxy,
    "socks5": partial(microsocks, scheme="socks5"),
    "socks5h": microsocks,
}


@pytest.fixture
def started():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def dead_port(started):
    """Refuses connections, and is not given to anyone else."""
    held = started(socket.socket())
    held.bind(("127.0.0.1", 0))
    return held.getsockname()[1]


def relayed(proxy):
    return len(re.findall(r"Request \(file descriptor \d+\): (?:GET|CONNECT)", proxy.log()))


def went_direct(site):
    return [asked.path for asked in site.log if "tinyproxy" not in asked.headers.get("Via", "")]


def closing(routes):
    """With one request on each connection, a proxy's tunnels can be counted against them."""
    answers = {p: a if isinstance(a, Answer) else Answer(a) for p, a in routes.items()}
    for answer in answers.values():
        answer.headers["Connection"] = "close"
    return answers


@pytest.mark.parametrize("kind", [*PROXIES, "https"])
def test_all_goes_through_the_proxy_and_its_password_stays_secret(serve, crawl, started, kind):
    proxy = started(PROXIES.get(kind, tinyproxy)(LOGIN))
    cert, trusting = certificate(crawl.cwd, "127.0.0.1")
    if kind == "https":
        cert.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        proxy = started(behind_tls(proxy, context))
    sites = [serve(), serve(cert=cert)]
    for site in sites:
        sitemap = f"<urlset><url><loc>{site.url}listed</loc></url></urlset>"
        site.routes = closing(
            graph({"/": ["/old"], "/new": [], "/listed": []})
            | {"/old": redirect("/new"), "/robots.txt": Answer(status=404)}
            | {"/sitemap.xml": Answer(sitemap, content_type="application/xml")}
        )
    seeds = " ".join(site.url for site in sites)
    result = crawl(seeds, "-L", "DEBUG", proxy=proxy.url, sitemap="yes", warc="yes", env=trusting)

    assert sorted(record["status"] for record in result.records) == [200] * 6 + [302] * 2
    asked = [asked for site in sites for asked in site.log]
    assert len(asked) == 12
    assert (proxy.log().count("connected to") if "socks" in kind else relayed(proxy)) >= 12
    assert not any("Proxy-Authorization" in one.headers for one in asked)
    assert leaks(result, *SECRETS) == []


@pytest.mark.parametrize(("scheme", "told"), [("socks5h", "localhost"), ("socks5", "127.0.0.1")])
def test_socks5h_leaves_the_name_to_the_proxy(serve, crawl, started, scheme, told):
    proxy, site = started(microsocks(scheme=scheme)), serve(tree(3))
    assert len(crawl(f"http://localhost:{site.port}/", proxy=proxy.url).records) == 3
    assert set(re.findall(r"connected to (\S+)", proxy.log())) == {f"{told}:{site.port}"}


def test_behind_a_proxy_no_name_is_looked_up_not_even_for_politeness(serve, crawl):
    source = """
        import socket

        def look_up(name, *more, **named):
            print("looked up", name)
            raise socket.gaierror(socket.EAI_NONAME, "unknown")

        socket.getaddrinfo = look_up

        class Mine(SiteSpider):
            pass
    """
    common = {"spider": spider_file(crawl, source), "POLITENESS_KEY": "ip", "RETRY_TIMES": 0}
    seeds = ["http://shop.test/", f"http://{'a' * 56}.onion/"]
    # A plain HTTP proxy is asked for whole URLs, so a Site can play one.
    gateway = serve({seed: page(seed) for seed in seeds})
    result = crawl(" ".join(seeds), proxy=gateway.origin, **common)
    assert sorted(record["title"] for record in result.records) == sorted(seeds)
    assert result.stdout == ""

    direct = crawl(" ".join(seeds), JOBDIR="direct", OUTAGE_PATIENCE=0, code=1, **common)
    assert "shop.test" in direct.stdout
    assert "onion" not in direct.stdout


def test_a_pool_is_shared_and_never_raises_the_rate(serve, crawl, started):
    proxies = [started(tinyproxy()) for _ in range(4)]
    (crawl.cwd / "pool.txt").write_text("# Ours\n" + "\n".join(proxy.url for proxy in proxies))
    site = serve(tree(14))
    result = crawl(site.url, ROTATING_PROXY_LIST_PATH="pool.txt", DOWNLOAD_DELAY=0.2)

    assert result.by_path.keys() == site.routes.keys()
    assert went_direct(site) == []
    assert sum(relayed(proxy) > 0 for proxy in proxies) > 1
    assert site.log[-1].time - site.log[0].time > 14 * 0.2 - 0.1
    assert min(site.gaps()) > 0.05


def test_a_sites_errors_are_not_the_proxys(serve, crawl, started):
    proxy = started(tinyproxy())
    statuses = [401, 403, 404, 429, 500, 502, 503]
    site = serve({f"/{s}": Answer(status=s, headers={"Retry-After": "0"}) for s in statuses})
    site.routes["/"] = page("home", *site.routes)
    result = crawl(site.url, ROTATING_PROXY_LIST=proxy.url, RETRY_TIMES=0)

    assert sorted(record["status"] for record in result.records) == [200, *statuses]
    assert "Backing off from a proxy" not in (result.folder / "crawl.log").read_text()


def test_dead_proxies_and_bad_logins_cost_no_page_and_no_retry(serve, crawl, started, dead_port):
    gateway = started(tinyproxy(LOGIN))
    wrong = gateway.url_with(("bob", "wr0ng-s3cret"))
    pool = [f"127.0.0.1:{dead_port}", f"socks5://127.0.0.1:{dead_port}", wrong, gateway.url]
    site = serve(tree(60))
    result = crawl(site.url, "-L", "DEBUG", ROTATING_PROXY_LIST=",".join(pool), RETRY_TIMES=0)

    assert {record["status"] for record in result.records} == {200}
    assert sorted(site.paths()) == sorted(site.routes)
    assert went_direct(site) == []
    assert "login is missing or wrong" in result.stderr
    assert leaks(result, "wr0ng-s3cret", *SECRETS) == []


def test_a_rested_proxy_is_tried_again(serve, crawl, started):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port, steady = held.getsockname()[1], started(tinyproxy())
        site = serve(fallback=lambda asked: page(asked.path, f"/{len(site.log)}"), latency=0.01)
        pool = f"{steady.url},127.0.0.1:{port}"
        running = crawl.start(site.url, ROTATING_PROXY_LIST=pool, ROTATING_PROXY_BACKOFF_BASE=0.1)
        log = running.folder / "crawl.log"
        wait_until(lambda: log.exists() and "Backing off from a proxy" in log.read_text())
    revived = started(tinyproxy(port=port))
    wait_until(lambda: relayed(revived))
    site.fallback = page("the end")
    assert {record["status"] for record in running.finish().records} == {200}


def test_with_no_proxy_left_the_crawl_fails_and_resumes(serve, crawl):
    site = serve(tree(30))
    with ExitStack() as stack:
        proxy = stack.enter_context(tinyproxy(LOGIN))
        site.routes["/3"] = lambda asked: stack.close() or page("never arrives")
        # Rests of no length must not keep it trying for ever.
        failed = crawl(site.url, proxy=proxy.url, ROTATING_PROXY_BACKOFF_BASE=0, code=1)
    assert "no proxy works" in failed.stderr
    assert "To go on from here" in failed.stderr
    assert {record["status"] for record in failed.records} == {200}
    assert leaks(failed, *SECRETS) == []

    site.routes = tree(30)
    with tinyproxy() as another:
        result = crawl(site.url, proxy=another.url)
    assert {path: r["status"] for path, r in result.by_path.items()} == dict.fromkeys(tree(30), 200)
    assert went_direct(site) == []


def test_a_site_that_is_down_behind_a_proxy_gets_the_blame(serve, crawl, started, dead_port):
    proxy, site = started(microsocks()), serve(tree(3))
    down = f"http://127.0.0.1:{dead_port}/"
    result = crawl(f"{site.url} {down}", proxy=proxy.url, RETRY_TIMES=0)
    assert {r["url"]: r["error"] for r in result.records if r["error"]} == {down: "connect"}
    assert "Backing off from a proxy" not in (result.folder / "crawl.log").read_text()


def test_a_mistake_in_the_proxies_never_means_going_direct(serve, crawl):
    site = serve(tree(1))
    (crawl.cwd / "empty.txt").write_text("# None yet\n\n")
    for arguments in (
        {"ROTATING_PROXY_LIST_PATH": "empty.txt"},
        {"ROTATING_PROXY_LIST_PATH": "missing.txt"},
        {"ROTATING_PROXY_LIST": ""},
        {"proxy": ""},
        {"proxy": f"socks4://ann:{LOGIN[1]}@127.0.0.1:1"},
        {"env": {"http_proxy": f"ann:{LOGIN[1]}@"}},
    ):
        (line,) = crawl(site.url, code=2, **arguments).stderr.splitlines()
        assert "proxy" in line.lower()
        assert LOGIN[1] not in line
    assert not site.log


def test_the_environment_names_proxies_and_exceptions(serve, crawl, started):
    plain, socks = started(tinyproxy(LOGIN)), started(microsocks(LOGIN))
    cert, trusting = certificate(crawl.cwd, "127.0.0.1")
    site, secure = serve(tree(2)), serve(tree(2), cert=cert)
    exempt = serve(tree(2), address="127.0.0.2")
    env = {"http_proxy": plain.url, "HTTPS_PROXY": socks.url, "no_proxy": "127.0.0.2", **trusting}
    result = crawl(f"{site.url} {secure.url} {exempt.url}", "-L", "DEBUG", env=env)

    assert [record["status"] for record in result.records] == [200] * 6
    assert (went_direct(site), len(went_direct(exempt))) == ([], 3)
    assert f"connected to {secure.host}" in socks.log()
    assert leaks(result, *SECRETS) == []

    exempt.log.clear()
    crawl(exempt.url, proxy=plain.url, env=env, JOBDIR="argument")
    assert (went_direct(exempt), len(exempt.log)) == ([], 3)


def test_a_middleware_may_choose_the_proxy(serve, crawl, started):
    proxy, site = started(tinyproxy(LOGIN)), serve(tree(3))
    source = f"""
        class Choose:
            def process_request(self, request):
                request.meta["proxy"] = "{proxy.url}"

        class Mine(SiteSpider):
            custom_settings = dict(DOWNLOADER_MIDDLEWARES={{Choose: 800}})

            def parse_page(self, response):
                yield response.follow("/onward", meta=response.meta)
    """
    result = crawl(site.url, "-L", "DEBUG", spider=spider_file(crawl, source))
    assert (went_direct(site), len(site.log)) == ([], 5)
    assert leaks(result, *SECRETS) == []
