"""The delay, the number of connections, and a site's requests to slow down."""

import json
import time
from email.utils import formatdate

import pytest

from tests.crawling import wait_until
from tests.crawls.stagecraft import (
    NOISE,
    Crowd,
    Held,
    assert_paced,
    robots,
    statuses,
    times,
    with_names,
)
from tests.sites import Answer, graph, in_turn, page, tree

STEADY = {"DOWNLOAD_DELAY": 0.4, "DOWNLOAD_DELAY_JITTER": 0}


def hosts(serve, count, routes, **options):
    return [serve(routes, address=f"127.0.0.{n + 2}", **options) for n in range(count)]


def seeds(sites):
    return " ".join(site.url for site in sites)


def refusal(status, wait):
    return Answer(status=status, headers={"Retry-After": wait})


def test_the_default_is_a_second_between_any_two_requests(serve, crawl):
    site = serve(tree(4))
    result = crawl(site.url, DOWNLOAD_DELAY=None)
    assert len(site.log) == 5
    assert_paced(site.log, 1)
    assert "robots.txt obeyed, 1 s delay" in result.stderr


def test_many_hosts_each_keep_the_delay_and_go_side_by_side(serve, crawl):
    sites = hosts(serve, 20, tree(6), latency=0.05)
    assert len(crawl(seeds(sites), **STEADY).records) == 120
    for site in sites:
        assert_paced(site.log, 0.4)
    assert max(site.log[1].time for site in sites) < min(site.log[-1].time for site in sites)


def test_jitter_only_adds_to_the_delay(serve, crawl):
    sites = hosts(serve, 8, tree(3))
    crawl(seeds(sites), DOWNLOAD_DELAY=0.3, DOWNLOAD_DELAY_JITTER=2)
    for site in sites:
        assert_paced(site.log, 0.3)
    gaps = [gap for site in sites for gap in site.gaps()]
    assert sum(gaps) / len(gaps) > 0.4


def test_the_delay_holds_over_connections_ports_and_retries(serve, crawl):
    first, second = serve(tree(3), latency=0.5), serve(tree(3))
    second.routes["/1"] = in_turn(Answer(status=500), page("1"))
    crawl(seeds([first, second]), CONCURRENT_REQUESTS_PER_DOMAIN=8, **STEADY)
    assert_paced(first.log + second.log, 0.4)


def test_the_delay_holds_from_one_run_to_the_next(serve, crawl):
    site = serve(tree(2))
    slow = {"DOWNLOAD_DELAY": 3, "DOWNLOAD_DELAY_JITTER": 0, "ROBOTSTXT_OBEY": False}
    crawl(site.url, CLOSESPIDER_PAGECOUNT=1, **slow)
    crawl(site.url, **slow)
    assert_paced(site.log, 3)


def test_download_slots_set_the_delay_per_domain(serve, crawl):
    slow, quick = hosts(serve, 2, tree(4))
    slots = json.dumps({slow.address: {"delay": 0.5, "jitter": 0}, quick.address: {"delay": 0}})
    crawl(seeds([slow, quick]), DOWNLOAD_DELAY=200, DOWNLOAD_SLOTS=slots)
    assert len(slow.paths()) == len(quick.paths()) == 4
    assert_paced(slow.log, 0.5)


def test_autothrottle_raises_the_delay_with_latency_and_never_lowers_it(serve, crawl):
    slow, quick = serve(tree(3), latency=0.4), serve(tree(4), address="127.0.0.2")
    throttle = {"AUTOTHROTTLE_START_DELAY": 0.1, "AUTOTHROTTLE_TARGET_CONCURRENCY": 0.5}
    crawl(seeds([slow, quick]), AUTOTHROTTLE_ENABLED=True, **throttle, **STEADY)
    assert_paced(slow.log, 0.8)
    assert_paced(quick.log, 0.4)


@pytest.mark.parametrize(
    ("key", "names"),
    [("domain", ["a.site.test", "b.site.test"]), ("ip", ["one.test", "two.test"])],
)
def test_the_politeness_key_makes_names_share_a_delay(serve, crawl, tmp_path, key, names):
    site = serve(tree(2))
    env = with_names(tmp_path, dict.fromkeys(names, site.address))
    both = " ".join(f"http://{name}:{site.port}/" for name in names)
    assert len(crawl(both, POLITENESS_KEY=key, env=env, **STEADY).records) == 4
    assert_paced(site.log, 0.4)


def test_by_default_names_on_one_address_do_not_wait_for_each_other(serve, crawl, tmp_path):
    names = ["a.site.test", "b.site.test"]
    site = serve({"/": Held(page("home"), lambda: len(site.log) == 2)})
    both = " ".join(f"http://{name}:{site.port}/" for name in names)
    env = with_names(tmp_path, dict.fromkeys(names, site.address))
    crawl(both, DOWNLOAD_DELAY=200, ROBOTSTXT_OBEY=False, env=env)
    assert not site.routes["/"].in_vain


@pytest.mark.parametrize(
    ("host_count", "settings", "most"),
    [
        (1, {"DOWNLOAD_DELAY": 0.001}, 1),
        (1, {}, 8),
        (1, {"CONCURRENT_REQUESTS_PER_DOMAIN": 3}, 3),
        (3, {"CONCURRENT_REQUESTS": 5}, 5),
        (10, {}, 64),
    ],
)
def test_connections_at_once(serve, crawl, host_count, settings, most):
    crowd = Crowd(most)
    home = {"/": page("home", *(f"/{n}" for n in range(12))), "/robots.txt": None}
    crawl(seeds(hosts(serve, host_count, home, fallback=crowd)), **settings)
    assert crowd.most == most


@pytest.mark.parametrize("line", ["Crawl-delay: 0.5", "Request-rate: 2/1s"])
def test_robots_txt_raises_the_delay_and_the_console_says_so(serve, crawl, line):
    site = serve(tree(4) | robots(line))
    result = crawl(site.url)
    assert_paced(site.log, 0.5)
    assert f"{site.host} asks for 0.5 s between requests" in result.stderr


def test_robots_txt_never_lowers_the_delay(serve, crawl):
    site = serve(tree(3) | robots("Crawl-delay: 0.01"))
    assert "asks for" not in crawl(site.url, **STEADY).stderr
    assert_paced(site.log, 0.4)


def test_a_refusal_pauses_the_whole_host_and_slows_it_afterwards(serve, crawl):
    def by_a_wrong_clock(asked):
        now = time.time() - 3600
        dates = {"Date": now, "Retry-After": now + 2}
        headers = {name: formatdate(date, usegmt=True) for name, date in dates.items()}
        return Answer(status=503, headers=headers)

    refusals = [
        (refusal(429, 2), 2),
        (refusal(503, 2), 2),
        (by_a_wrong_clock, 2),
        (Answer(status=429), 1),
        (refusal(429, "soon"), 1),
    ]
    sites = hosts(serve, len(refusals), tree(6))
    for site, (answer, _) in zip(sites, refusals, strict=True):
        site.routes["/1"] = in_turn(answer, page("1"))
    result = crawl(seeds(sites), CONCURRENT_REQUESTS_PER_DOMAIN=1)
    assert [record["status"] for record in result.records] == [200] * 30
    for site, (_, pause) in zip(sites, refusals, strict=True):
        refused, *later = site.log[2:]
        assert later[0].time - refused.time >= pause
        assert_paced(later, 0.15)


def test_a_pause_holds_back_every_connection(serve, crawl):
    site = serve(tree(40, fan_out=40), latency=0.5)
    site.routes["/1"] = in_turn(Answer(status=429, headers={"Retry-After": 3}, wait=-0.5), "ok")
    crawl(site.url, CLOSESPIDER_PAGECOUNT=12)
    refused = times(site, "/1")[0]
    # Only the first eight were on their way before the refusal came.
    assert len([asked for asked in site.log[2:] if asked.time < refused + 3]) <= 8


def test_a_long_pause_ends_the_run_holds_up_no_other_and_outlasts_a_resume(serve, crawl):
    paused, other = hosts(serve, 2, tree(20))
    paused.routes["/1"] = refusal(429, 3600)
    for _ in range(2):
        result = crawl(seeds([paused, other]), CONCURRENT_REQUESTS_PER_DOMAIN=1, code=3)
        assert paused.paths() == ["/", "/1"]
        assert len(result.records) == 21
        assert f"{paused.host}: it has asked for a pause" in result.stderr


def test_a_pause_is_kept_when_the_tickets_have_gone_back_to_the_store(serve, crawl):
    site = serve(graph({"/": ["/a", "/b"]}))
    site.routes["/a"] = in_turn(refusal(503, 7), page("a"))
    result = crawl(site.url, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    assert statuses(result) == {"/": 200, "/a": 200, "/b": 200}
    assert site.gaps()[2] > 7 - NOISE


@pytest.mark.parametrize("delay", [0, 0.02])
def test_slow_and_paused_hosts_hold_up_no_other(serve, crawl, delay):
    wide = tree(100, fan_out=100)
    slow_pages, slow_robots, paused, patient = hosts(serve, 4, wide)
    quick = serve(graph({"/": ["/1"], **{f"/{n}": [f"/{n + 1}"] for n in range(1, 29)}}))
    held = Held(None, lambda: len(quick.paths()) == 30)
    slow_pages.routes = {"/": wide["/"], "/robots.txt": None}
    slow_pages.fallback = slow_robots.routes["/robots.txt"] = held
    paused.routes["/1"] = refusal(429, 300)
    patient.routes |= robots("Crawl-delay: 300")
    sites = [slow_pages, slow_robots, paused, patient, quick]
    crawl.start(seeds(sites), DOWNLOAD_DELAY=delay, CONCURRENT_REQUESTS=12)
    wait_until(lambda: len(quick.paths()) == 30)
    assert not held.in_vain
    assert patient.paths() == []


def test_hosts_that_wait_for_a_retry_of_robots_txt_hold_up_no_other(serve, crawl):
    failing = hosts(serve, 6, {"/robots.txt": Answer(status=500)})
    quick = serve(tree(5))
    crawl.start(seeds([*failing, quick]), CONCURRENT_REQUESTS=2, RETRY_TIMES=8)
    wait_until(lambda: len(quick.paths()) == 5, seconds=20)
    assert all(site.paths() == [] for site in failing)


def test_a_site_that_limits_its_rate_loses_no_page_to_429(serve, crawl):
    routes, served = tree(25, fan_out=25), [0.0]

    def limiter(asked):
        if asked.path != "/" and asked.time < served[-1] + 0.1:
            return Answer(status=429)
        served.append(asked.time)
        return routes[asked.path]

    site = serve({"/robots.txt": None}, fallback=limiter)
    assert statuses(crawl(site.url)) == dict.fromkeys(routes, 200)
