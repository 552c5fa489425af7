"""Limits are exact, whatever the order and the timing."""

import random
from collections import Counter

import pytest

from tests.crawls.stagecraft import Held, robots, statuses
from tests.sites import Answer, graph, in_turn, page, redirect, tree


def tangle(size=300):
    """Links between pages, where the short ways tend to be the slow ones."""
    chance = random.Random(7)
    paths = ["/", *(f"/{n}" for n in range(1, size))]
    links = {path: chance.sample(paths, 3) for path in paths}
    moved = {path: chance.choice(paths) for path in chance.sample(paths[1:], size // 10)}
    routes = {
        path: Answer(page(path, *links[path]), wait=chance.choice([0, 0, 0, 0.3])) for path in paths
    }
    return links, moved, routes | {path: redirect(target) for path, target in moved.items()}


def within(limit, links, moved):
    found, level = set(), {"/"}
    for _ in range(limit + 1):
        while targets := {moved[path] for path in level if path in moved} - level:
            level |= targets
        found |= level
        level = {link for path in level - moved.keys() for link in links[path]} - found
    return found


@pytest.mark.parametrize("order", ["bfs", "dfs", "opic"])
def test_the_depth_limit_is_exact(serve, crawl, order):
    links, moved, routes = tangle()
    site = serve(routes)
    result = crawl(site.url, DEPTH_LIMIT=4, order=order)
    expected = within(4, links, moved)
    assert 50 < len(expected) < 250
    assert sorted(site.paths()) == sorted(result.by_path) == sorted(expected)
    assert set(result.skipped.values()) == {"depth"}


def test_a_short_way_that_is_found_late_brings_pages_within_the_limit(serve, crawl):
    chain = {"/a": ["/b"], "/b": ["/meet"], "/meet": ["/moved"], "/c": ["/d"], "/d": ["/e"]}
    site = serve(graph({"/": ["/slow", "/a"], **chain}) | {"/moved": redirect("/c")})
    written = crawl.cwd / "job" / "pages.jsonl"
    site.routes["/slow"] = Held(page("slow", "/meet"), lambda: '/c","ref' in written.read_text())
    result = crawl(site.url, DEPTH_LIMIT=4)
    assert not site.routes["/slow"].in_vain
    assert result.by_path["/d"]["depth"] == 4
    assert result.skipped == {f"{site.url}e": "depth"}


def test_the_depth_limit_may_be_raised_and_lifted(serve, crawl):
    site = serve(tree(31, fan_out=2))
    for limit, pages in ((1, 3), (2, 7), (-1, 31)):
        assert len(crawl(site.url, DEPTH_LIMIT=limit).by_path) == len(site.paths()) == pages


def test_the_page_limit_is_exact_over_all_runs(serve, crawl):
    site = serve(tree(200, fan_out=50), latency=0.02)
    for limit in (10, 10, 37):
        result = crawl(site.url, CLOSESPIDER_PAGECOUNT=limit, CONCURRENT_REQUESTS_PER_DOMAIN=32)
        assert len(result.by_path) == len(site.paths()) == limit
        assert "page limit" in result.stderr


def test_the_page_limit_counts_failures_but_no_redirect_retry_or_skip(serve, crawl):
    links = ["/secret", "/moved", "/missing", "/flaky", *(f"/{n}" for n in range(30))]
    site = serve(graph({"/": links}) | robots("Disallow: /secret"))
    site.routes |= {
        "/moved": redirect("/0"),
        "/missing": None,
        "/flaky": in_turn(Answer(status=500), page("flaky")),
    }
    found = statuses(crawl(site.url, CLOSESPIDER_PAGECOUNT=6))
    assert Counter(found.values()) == {200: 5, 404: 1, 302: 1}
    assert set(site.paths()) == set(found)


def test_the_page_limit_is_exact_over_hosts_and_workers(serve, crawl):
    sites = [serve(tree(60), address=f"127.0.0.{n}", latency=0.1) for n in range(2, 6)]
    result = crawl(" ".join(site.url for site in sites), CLOSESPIDER_PAGECOUNT=101, workers=2)
    assert len(result.records) == sum(len(site.paths()) for site in sites) == 101


def test_a_host_that_cannot_go_leaves_its_share_of_the_page_limit_to_others(serve, crawl):
    stuck = serve({"/robots.txt": Answer(status=503)}, address="127.0.0.2")
    site = serve(tree(20))
    result = crawl(f"{stuck.url} {site.url}", CLOSESPIDER_PAGECOUNT=5, RETRY_TIMES=0)
    assert len(result.records) == len(site.paths()) == 5


def test_max_per_host(serve, crawl):
    sites = [serve(tree(30), address=f"127.0.0.{n}") for n in (2, 3)]
    result = crawl(" ".join(site.url for site in sites), max_per_host=7)
    assert [len(site.paths()) for site in sites] == [7, 7]
    assert set(result.skipped.values()) == {"max_per_host"}


def test_max_per_level(serve, crawl):
    site = serve(tree(156))
    result = crawl(site.url, max_per_level=3)
    assert Counter(record["depth"] for record in result.records) == {0: 1, 1: 3, 2: 3, 3: 3}
    assert len(site.paths()) == 10
    assert set(result.skipped.values()) == {"max_per_level"}
