"""Each variant of a trap or of a real site is a host of its own, so one crawl tries several."""

from collections import Counter

from tests.crawls.endless_sites import STOCK, TRAPS, days, serve_trap, shop
from tests.crawls.lookalike_sites import series
from tests.needs import debian_docs
from tests.sites import Answer, page, tree

LISTING_SPIDER = """
from crawlproj.spiders.site import SiteSpider

class Listing(SiteSpider):
    name = "listing"
    custom_settings = {"HTTPERROR_ALLOW_ALL": True}

    def parse_page(self, response):
        yield {"url": response.url}
"""


def pages_by(answer):
    return lambda asked: None if asked.path == "/robots.txt" else answer(asked.path)


def seeds_of(sites):
    return " ".join(site.url for site in sites.values())


def test_traps_of_each_kind_end_by_themselves(serve, crawl):
    """One of each kind. The benchmark `traps` has them all."""
    chosen = {
        "noise": "days with a quote",
        "wikis": "edit, history and diff pages",
        "growing paths": "bread crumbs",
        "error pages": "random folders and titles",
        "redirect chains": "with pages between",
    }
    sites = {kind: serve_trap(serve, TRAPS[kind]()[name]) for kind, name in chosen.items()}
    result = crawl(seeds_of(sites), extract="none")
    assert {kind: len(site.log) for kind, site in sites.items() if len(site.log) > 1500} == {}
    assert all(f"Cut as a trap: {site.host}/" in result.stderr for site in sites.values())
    assert len({record["url"] for record in result.records}) == len(result.records)


def test_a_new_session_id_on_each_page_costs_a_few_requests(serve, crawl):
    sites = {name: serve_trap(serve, answer) for name, answer in TRAPS["sessions"]().items()}
    # Each process learns the ids by itself, so none may be added midway.
    result = crawl(seeds_of(sites), extract="none", workers=1)
    assert max(len(site.paths()) for site in sites.values()) < 50
    titles = {(record["url"].split("/")[2], record["title"]) for record in result.records}
    assert list(Counter(host for host, _ in titles).values()) == [30] * len(sites)


def test_a_finite_series_is_whole_and_its_made_up_url_leaves_no_trace(serve, crawl, tmp_path):
    site = serve(series(700, lambda n, _: "", "/deed/{}".format, "Deed {}".format))
    spider = tmp_path / "spider.py"
    spider.write_text(LISTING_SPIDER)
    result = crawl(site.url, spider=spider, extract="none")
    assert result.by_path.keys() == site.routes.keys()
    assert len(result.items) == 700
    assert len(site.paths()) == 701
    assert result.skipped == {}
    assert "700 pages, 0 redirects, 0 failed" in result.stderr


def test_filters_beside_a_real_site_cost_it_nothing(serve, crawl):
    real = tree(100) | {"/99": page("/99", "/shop")}
    site = serve_trap(serve, shop(), real)
    crawl(site.url, extract="none")
    kinds = Counter(path[:5] for path in site.paths())
    assert real.keys() <= set(site.paths())
    assert kinds["/item"] == len(STOCK)
    assert kinds["/shop"] <= 3500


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
