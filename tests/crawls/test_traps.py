"""Each variant of a trap or of a real site is a host of its own, so one crawl tries several."""

from collections import Counter

import pytest

from tests.crawls.endless_sites import STOCK, TRAPS, days, serve_trap, shop
from tests.crawls.lookalike_sites import REAL_SITES
from tests.needs import debian_docs
from tests.sites import Answer, page, tree


def pages_by(answer):
    return lambda asked: None if asked.path == "/robots.txt" else answer(asked.path)


def seeds_of(sites):
    return " ".join(site.url for site in sites.values())


@pytest.mark.parametrize("family", ["sessions", "redirect chains"])
def test_a_trap_ends_by_itself(serve, crawl, family):
    sites = {name: serve_trap(serve, answer) for name, answer in TRAPS[family]().items()}
    result = crawl(seeds_of(sites), extract="none")
    fetches = {name: len(site.paths()) for name, site in sites.items()}
    assert {name: n for name, n in fetches.items() if not 10 < n <= 1000} == {}
    assert "Cut as a trap" in result.stderr
    if family == "filters":
        items = {name: len(site.paths()) - fetches[name] for name, site in sites.items()}
        assert items == dict.fromkeys(sites, len(STOCK))
    if family == "sessions":
        titles = {(record["url"].split("/")[2], record["title"]) for record in result.records}
        assert list(Counter(host for host, _ in titles).values()) == [30] * len(sites)


@pytest.mark.parametrize("family", ["bare indexes"])
def test_no_real_page_is_lost(serve, crawl, family):
    sites = {name: serve(routes) for name, routes in REAL_SITES[family]().items()}
    result = crawl(seeds_of(sites), extract="none")
    lost = {name: len(site.routes.keys() - site.paths()) for name, site in sites.items()}
    assert lost == dict.fromkeys(sites, 0)
    assert "trap" not in result.stderr


@pytest.mark.parametrize("order", ["bfs", "dfs", "opic"])
def test_traps_beside_a_real_site_cost_it_nothing(serve, crawl, order):
    real = tree(300) | {"/299": page("/299", "/events?date=2027-01-04", "/shop")}
    calendar, store = days(), shop(counts=True)
    site = serve_trap(serve, lambda path: (calendar if "events" in path else store)(path), real)
    crawl(site.url, order=order)
    kinds = Counter(path[:5] for path in site.paths())
    assert real.keys() <= set(site.paths())
    assert kinds["/item"] == len(STOCK)
    assert 0 < kinds["/even"] <= 1000
    assert 0 < kinds["/shop"] <= 3000


def test_a_cut_is_named_stays_cut_and_can_be_lifted(serve, crawl):
    site = serve_trap(serve, days())
    first = crawl(site.url)
    fetched = site.paths()
    assert f"{site.host}/events?*" in first.stderr
    assert "traps=no" in first.stderr
    assert set(first.skipped.values()) == {"trap"}

    crawl(site.url)
    assert site.paths() == fetched

    lifted = crawl(site.url, traps="no", CLOSESPIDER_PAGECOUNT=800)
    assert len(lifted.by_path) == 800
    assert lifted.skipped == {}


def test_a_real_manual_loses_nothing(serve, crawl):
    root = debian_docs("apache2-doc")

    def read(path):
        file = root / path.strip("/")
        file = file / "index.html" if file.is_dir() else file
        return Answer(file.read_bytes(), content_type="text/html") if file.is_file() else None

    # Its languages share most pages word for word.
    site = serve(fallback=pages_by(read))
    result = crawl(site.url, extract="none")
    assert len(result.records) > 2000
    assert "trap" not in result.skipped.values()
