"""The orders in real crawls. tests/frontier/test_orders.py has them on random graphs."""

import signal
import threading

import pytest

from crawlproj.frontier.orders import ORDERS
from tests.crawling import wait_until
from tests.sites import graph, page, redirect, tree

ONE_CONNECTION = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}
BY_CREDIT = ["backlinks", "pagerank", "opic"]


def lettered(links):
    return graph({f"/{name}": [f"/{target}" for target in links[name]] for name in links})


def letters(site):
    return "".join(path[1:] for path in site.paths())


@pytest.mark.parametrize(
    ("order", "from_a", "expected"), [("bfs", "BCDEF", "ABCDEFHGI"), ("dfs", "FEBCD", "AFGEHIBCD")]
)
def test_the_textbook_example(serve, crawl, order, from_a, expected):
    site = serve(lettered({"A": from_a, "E": "H", "H": "I", "F": "G"}))
    result = crawl(site.url + "A", order=order, **ONE_CONNECTION)
    assert letters(site) == expected
    assert "".join(record["url"][-1] for record in result.records) == expected


@pytest.mark.parametrize("order", BY_CREDIT)
def test_a_redirect_passes_its_credit_on_and_nofollow_gives_none(serve, crawl, order):
    # R has two backlinks, and all of them go to T. N would have two if nofollow counted.
    routes = lettered({"A": "BCNR", "B": "R", "T": ""}) | {"/R": redirect("/T")}
    routes["/B"] += '<a rel="nofollow" href="/N">link</a><a rel="ugc nofollow" href="/U">link</a>'
    site = serve(routes | lettered({"U": ""}))
    crawl(site.url + "A", order=order, **ONE_CONNECTION)
    assert letters(site) == "ABRTCNU"


def test_two_spellings_on_one_page_are_one_link(serve, crawl):
    site = serve(lettered({"B": "", "C": ""}))
    site.routes["/A"] = page("A", "/B", "/C", "/C#part", "/C?utm_source=menu")
    crawl(site.url + "A", order="backlinks", **ONE_CONNECTION)
    assert letters(site) == "ABC"


def test_bigsite_takes_the_host_with_most_urls_waiting(serve, crawl):
    small = serve(lettered({"a": "bc"}), address="127.0.0.2")
    big = serve(lettered({"A": "BCDE"}), address="127.0.0.3")
    result = crawl(f"{big.url}A {small.url}a", order="bigsite", CONCURRENT_REQUESTS=1)
    assert "".join(record["url"][-1] for record in result.records) == "ABCDabEc"


@pytest.mark.parametrize("order", ["dfs", *BY_CREDIT])
def test_scores_survive_a_kill(serve, crawl, order):
    links = {"A": "BCDEF", "B": "FG", "F": "EH", "G": "HD", "H": "IJ", "E": "JC", "C": "K"}
    site = serve(lettered(links))
    options = {"order": order, **ONE_CONNECTION}
    expected = [r["url"] for r in crawl(site.url + "A", JOBDIR="unbroken", **options).records]
    assert expected != sorted(expected)

    fifth, reached, killed = "/" + expected[4][-1], threading.Event(), threading.Event()
    body = site.routes[fifth]
    site.routes[fifth] = lambda asked: (reached.set(), killed.wait(60), body)[-1]
    running = crawl.start(site.url + "A", **options)
    wait_until(reached.is_set)
    running.process.kill()
    running.finish(-signal.SIGKILL)
    killed.set()
    assert [record["url"] for record in crawl(site.url + "A", **options).records] == expected


@pytest.mark.parametrize("order", [order for order in ORDERS if order != "bfs"])
def test_limits_traps_and_politeness_hold(serve, crawl, order):
    def endless(asked):
        day = asked.path.partition("=")[2]
        return f'<title>Days</title><a href="?day={int(day) + 1}">next</a>' if day else None

    # The long way to /x is the first that most orders take. Only the short way reaches /z.
    detour = {"/": ["/a", "/s", "/secret"], "/a": ["/b"], "/b": ["/x"], "/s": ["/x"]}
    site = serve(graph(detour | {"/x": ["/z"], "/z": ["/deep"]}))
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /secret\n"
    crawl(site.url, order=order, DEPTH_LIMIT=3, DOWNLOAD_DELAY=0.2, JOBDIR="depth")
    assert sorted(site.paths()) == ["/", "/a", "/b", "/s", "/x", "/z"]
    assert min(site.gaps()) > 0.1

    site = serve(tree(60), fallback=endless)
    site.routes["/1"] += '<a href="/calendar?day=1">calendar</a>'
    assert len(crawl(site.url, order=order, CLOSESPIDER_PAGECOUNT=17).records) == 17
    assert len(site.paths()) == 17
    result = crawl(site.url, order=order)
    assert set(tree(60)) <= set(result.by_path)
    assert "trap" in result.skipped.values()
