"""Retries, and hosts that go down without costing a page."""

import random
from itertools import pairwise

import pytest

from tests.crawling import wait_until
from tests.crawls.stagecraft import NOISE, Held, dead, statuses, times, urls, with_names
from tests.sites import Answer, Raw, graph, in_turn, page, redirect, tree

LEAVES = [f"/{n}" for n in range(12)]
ALL_WELL = dict.fromkeys(["/", *LEAVES], 200)
UNAVAILABLE = Answer(status=503)


class Outage:
    """Takes a site down once it has served its home page, until `is_over` is set."""

    def __init__(self, site, failure=UNAVAILABLE):
        self._routes, self._failure = site.routes, failure
        self.failures, self.is_over, self._has_begun = [], False, False
        site.routes, site.fallback = {}, self

    def __call__(self, asked):
        if self._has_begun and not self.is_over:
            self.failures.append(asked)
            return self._failure
        self._has_begun = self._has_begun or asked.path == "/"
        return self._routes.get(asked.path)


def wait_for_backoff(running, count=1):
    log = running.folder / "crawl.log"
    wait_until(lambda: log.exists() and log.read_text().count("Backing off") >= count)


def test_passing_failures_are_retried_and_other_statuses_are_not(serve, crawl):
    passing = {f"/{status}": Answer(status=status) for status in (408, 429, 500, 502, 503, 599)}
    passing["/dropped"] = Raw()
    passing["/cut"] = Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nshort")
    lasting = {f"/{status}": status for status in (400, 403, 404, 410)}
    site = serve({path: in_turn(answer, page(path)) for path, answer in passing.items()})
    site.routes |= {path: Answer(status=status) for path, status in lasting.items()}
    # Three refusals in a row would be checked, so a good page follows each.
    good = {f"{path}/next": page(path) for path in lasting}
    site.routes |= good | {"/": page("home", *passing, *sorted(lasting | good))}
    result = crawl(site.url, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    assert statuses(result) == dict.fromkeys(["/", *passing, *good], 200) | lasting
    assert [site.paths().count(path) for path in lasting] == [1] * len(lasting)


def test_waits_between_retries_grow_while_other_urls_go_on(serve, crawl):
    site = serve(graph({"/": ["/broken", "/a"]}) | {"/broken": Answer(status=500)})
    result = crawl(site.url, RETRY_TIMES=3, CONCURRENT_REQUESTS=1)
    assert statuses(result) == {"/": 200, "/a": 200, "/broken": 500}
    gaps = [b - a for a, b in pairwise(times(site, "/broken"))]
    assert all(gap > wait - NOISE for gap, wait in zip(gaps, (1, 2, 4), strict=True))
    assert site.paths()[:3] == ["/", "/broken", "/a"]


def test_many_broken_pages_on_a_healthy_host_are_no_outage(serve, crawl):
    site = serve({"/": page("home", *LEAVES, "/dropped"), "/dropped": Raw()})
    site.routes |= dict.fromkeys(LEAVES, Answer(status=500))
    result = crawl(site.url)
    assert statuses(result) == {"/": 200, "/dropped": "connect"} | dict.fromkeys(LEAVES, 500)
    assert [site.paths().count(path) for path in LEAVES] == [3] * len(LEAVES)


@pytest.mark.parametrize(
    ("failure", "settings"),
    [
        (UNAVAILABLE, {}),
        (UNAVAILABLE, {"RETRY_TIMES": 0}),
        (Raw(), {"DOWNLOAD_DELAY": 0.02}),
        (Answer(wait=5), {"DOWNLOAD_TIMEOUT": 1.5}),
    ],
    ids=["status", "without retries", "dropped with a delay", "silent"],
)
def test_an_outage_costs_no_pages(serve, crawl, failure, settings):
    site = serve(graph({"/": LEAVES}))
    outage = Outage(site, failure)
    running = crawl.start(site.url, **settings)
    wait_for_backoff(running)
    outage.is_over = True
    result = running.finish()
    assert statuses(result) == ALL_WELL
    assert f"{site.host} is down" in result.stderr


def test_an_outage_on_the_last_url_does_not_cost_it(serve, crawl):
    site = serve(graph({"/": ["/last"]}))
    outage = Outage(site)
    running = crawl.start(site.url)
    wait_for_backoff(running)
    outage.is_over = True
    assert statuses(running.finish()) == {"/": 200, "/last": 200}


def test_a_late_good_answer_during_a_rest_does_not_end_the_run(serve, crawl):
    site = serve(graph({"/": ["/slow", *LEAVES]}))
    outage = Outage(site)
    site.routes["/slow"] = Held(page("slow"), lambda: outage.is_over)
    running = crawl.start(site.url)
    wait_for_backoff(running)
    outage.is_over = True
    assert statuses(running.finish()) == ALL_WELL | {"/slow": 200}


def test_rests_grow_and_end_in_code_3_and_the_same_command_goes_on(serve, crawl):
    site = serve(graph({"/": LEAVES}))
    outage = Outage(site)
    result = crawl(site.url, OUTAGE_PATIENCE=10, code=3)
    assert statuses(result) == {"/": 200}
    assert f"12 URLs still waiting for:\n  {site.host}: HTTP 503" in result.stderr
    assert "scrapy crawl site" in result.stderr
    rests = [b.time - a.time for a, b in pairwise(outage.failures) if b.time - a.time > 1.5]
    assert len(rests) >= 2
    assert rests[-1] > 4 - NOISE
    outage.is_over = True
    assert statuses(crawl(site.url, OUTAGE_PATIENCE=10)) == ALL_WELL


def test_a_host_that_is_still_down_on_resume_loses_nothing(serve, crawl):
    site = serve(graph({"/": LEAVES}), address="127.0.0.61")
    crawl(site.url, CLOSESPIDER_PAGECOUNT=1)
    site.stop()
    assert statuses(crawl(site.url, OUTAGE_PATIENCE=0, code=3)) == {"/": 200}
    site.start()
    assert statuses(crawl(site.url)) == ALL_WELL


def test_two_pages_that_stay_broken_do_not_hold_up_their_host_for_ever(serve, crawl):
    """One of them is the page by which the crawler tells whether the host is up."""
    site = serve(graph({"/": LEAVES}))
    broken = Answer(status=500)
    site.routes |= {"/": in_turn(site.routes["/"], broken), "/0": broken}
    result = crawl(site.url, RETRY_TIMES=0, CONCURRENT_REQUESTS=1, OUTAGE_PATIENCE=8, code=None)
    assert statuses(result) == ALL_WELL | {"/0": 500}


def test_a_resting_host_holds_up_no_other(serve, crawl):
    down, well = serve(graph({"/": LEAVES})), serve(tree(30), address="127.0.0.2")
    outage = Outage(down)
    log = crawl.cwd / "job" / "crawl.log"
    well.routes["/"] = Held(well.routes["/"], lambda: "Backing off" in log.read_text())
    running = crawl.start(f"{down.url} {well.url}")
    wait_until(lambda: len(well.paths()) == 30)
    outage.is_over = True
    assert [record["status"] for record in running.finish().records] == [200] * 43


def test_when_every_host_fails_at_once_even_new_hosts_keep_their_urls(serve, crawl):
    new = dead(serve, "127.0.0.62")
    new.routes["/"] = page("new")
    site = serve(graph({"/": [new.url, "/a"]}), address="127.0.0.63")
    crawl(site.url, scope="any", CLOSESPIDER_PAGECOUNT=1)
    site.stop()
    running = crawl.start(site.url, scope="any", RETRY_TIMES=0)
    wait_for_backoff(running, 2)
    new.start()
    site.start()
    assert [record["status"] for record in running.finish().records] == [200] * 3


def test_a_network_that_fails_just_after_an_answer_costs_no_new_host(serve, crawl):
    new = dead(serve, "127.0.0.64")
    site = serve(address="127.0.0.65")

    def last_words():
        site._server.shutdown()
        site._server.socket.close()
        yield b"HTTP/1.0 200 OK\r\n\r\n" + page("home", new.url, "/a").encode()

    site.routes["/"] = Raw(last_words())
    result = crawl(site.url, scope="any", RETRY_TIMES=0, OUTAGE_PATIENCE=0, code=3)
    assert [record["url"] for record in result.records] == [site.url]


def test_hosts_that_never_answer_get_error_records(serve, crawl, tmp_path):
    refusing, plain = dead(serve, "127.0.0.66"), serve(address="127.0.0.2")
    expected = {
        f"{refusing.url}a": "connect",
        f"{refusing.url}b": "connect",
        "http://unknown.test/": "dns",
        f"https://{plain.host}/": "tls",
    }
    site = serve({"/": page("home", *expected)})
    result = crawl(site.url, scope="any", env=with_names(tmp_path, {}))
    assert {r["url"]: r["error"] for r in result.records if r["status"] is None} == expected
    assert "1 page, 0 redirects, 4 failed" in result.stderr


def test_a_dead_seed_beside_a_live_one_gets_an_error_record(serve, crawl):
    refusing = dead(serve, "127.0.0.67")
    site = serve({"/robots.txt": Answer(status=404, wait=0.5), "/": page("home")})
    result = crawl(f"{refusing.url} {site.url}", RETRY_TIMES=0)
    assert {r["url"]: r["error"] for r in result.records} == {
        refusing.url: "connect",
        site.url: None,
    }


def test_a_run_that_reached_no_seed_leaves_nothing_final(serve, crawl):
    site = dead(serve, "127.0.0.68")
    assert site.host in crawl(site.url, RETRY_TIMES=0, code=1).stderr
    site.start()
    assert "HTTP 404" in crawl(site.url, code=1).stderr
    site.routes = graph({"/": LEAVES})
    assert statuses(crawl(site.url)) == ALL_WELL


def test_hosts_that_come_and_go_at_random_lose_no_page(serve, crawl):
    """Each host fails for a stretch of its requests, while slow good answers are in flight."""

    def flapping(routes, chance):
        begins, failure = chance.randrange(10, 60), chance.choice([UNAVAILABLE, Raw()])
        length, moments = chance.uniform(0.1, 4), []

        def answer(asked):
            moments.append(asked.time)
            if len(moments) > begins and asked.time < moments[begins] + length:
                return failure
            body = routes.get(asked.path)
            return body and Answer(body, wait=0.4 * (len(moments) % 7 == 0))

        return answer

    chance = random.Random(3)
    sites = [
        serve(fallback=flapping(tree(80), chance), address=f"127.0.0.{n}") for n in range(2, 14)
    ]
    result = crawl(" ".join(site.url for site in sites), CONCURRENT_REQUESTS=24)
    assert [record for record in result.records if record["status"] != 200] == []
    assert len(set(urls(result))) == len(result.records) == 12 * 80


def test_an_outage_is_seen_though_robots_txt_is_still_served(serve, crawl):
    site = serve(graph({"/": LEAVES}))
    outage = Outage(site, Raw())
    site.routes["/robots.txt"] = ""
    assert statuses(crawl(site.url, OUTAGE_PATIENCE=1, code=3)) == {"/": 200}
    outage.is_over = True
    assert statuses(crawl(site.url)) == ALL_WELL


def test_a_host_that_has_served_nothing_but_503_keeps_its_urls(serve, crawl):
    good = serve({"/": page("home")})
    down = serve({"/robots.txt": ""}, fallback=UNAVAILABLE, address="127.0.0.2")
    seeds = " ".join([good.url, *(down.origin + leaf for leaf in LEAVES)])
    assert statuses(crawl(seeds, OUTAGE_PATIENCE=1, code=3)) == {"/": 200}
    down.routes |= {leaf: page(leaf) for leaf in LEAVES}
    assert statuses(crawl(seeds)) == ALL_WELL


class Burst:
    """From the 20th request on, `answer` stands in for every page but `spared` for a while."""

    def __init__(self, site, answer, seconds, spared=()):
        self._site, self._routes, self._answer = site, site.routes, answer
        self._seconds, self._spared = seconds, spared
        site.routes, site.fallback = {}, self

    def __call__(self, asked):
        log = self._site.log
        is_on = len(log) >= 20 and asked.time < log[19].time + self._seconds
        if is_on and asked.path not in self._spared:
            return self._answer
        return self._routes.get(asked.path)


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        (Answer(status=403), {}),
        (Answer(status=404), {"DOWNLOAD_DELAY": 0.05}),
        (Answer(status=502), {"workers": 2}),
        (redirect("/back-soon?from=here", 307), {}),
    ],
    ids=["403", "404 with a delay", "502 with two workers", "maintenance page"],
)
def test_a_burst_behind_a_cached_home_page_costs_no_pages(serve, crawl, answer, settings):
    pages = tree(60)
    site = serve(pages | {"/back-soon?from=here": page("back soon")}, latency=0.01)
    Burst(site, answer, 3.5, spared=("/", "/back-soon?from=here"))
    assert statuses(crawl(site.url, **settings)) == dict.fromkeys(pages, 200)


def test_with_one_connection_only_the_first_page_of_a_maintenance_has_two_records(serve, crawl):
    pages = tree(40)
    site = serve(pages | {"/back-soon": page("back soon")})
    Burst(site, redirect("/back-soon"), 1.5, spared=("/back-soon",))
    records = crawl(site.url, CONCURRENT_REQUESTS=1).records
    assert {record["title"] for record in records} >= pages.keys()
    assert [record["status"] for record in records].count(302) == 1


def test_a_forbidden_area_is_asked_for_about_once_and_without_a_wait(serve, crawl):
    forbidden = [f"/admin/{n}" for n in range(200)]
    site = serve(graph({"/": ["/a", "/b"], "/b": forbidden}))
    site.routes |= dict.fromkeys(forbidden, Answer(status=403))
    result = crawl(site.url)
    assert [record["status"] for record in result.records].count(403) == 200
    assert len(site.paths()) < 230
    assert "Backing off" not in (result.folder / "crawl.log").read_text()


def test_a_host_that_is_down_at_the_start_loses_nothing(serve, crawl):
    late, site = dead(serve, "127.0.0.69"), serve(tree(3))
    late.routes = tree(4)
    running = crawl.start(f"{site.url} {late.url}")
    wait_for_backoff(running)
    late.start()
    assert [record["status"] for record in running.finish().records] == [200] * 7


def test_a_block_in_a_chain_of_pages_does_not_end_the_crawl(serve, crawl):
    pages = graph({"/": ["/1"], "/1": ["/2"], "/2": ["/3"]})
    site = serve(pages)
    site.routes["/1"] = in_turn(pages["/1"], Answer(status=403), pages["/1"])
    site.routes["/2"] = in_turn(Answer(status=403), pages["/2"])
    assert statuses(crawl(site.url)) == dict.fromkeys(pages, 200)
