"""A host's health, on a fake clock: whom each bad answer is blamed on."""

import random
from collections import deque
from math import inf

import pytest

from crawlproj.frontier.health import GRACE, NETWORK, RUN, Answer, Fault, Health, Verdict
from crawlproj.model import HostInfo, HostState

OK, NO_ANSWER = Answer(200), Answer()
PATIENCE = 600
CONDITIONS = [Answer(403), Answer(404), Answer(502), NO_ANSWER, Answer(302, "http://a/away?to=1")]


class Crawl:
    """One connection to one host. `site(url, now)` answers, and each request takes a second."""

    def __init__(self, site, urls, *, retries=2):
        self.info = HostInfo("a", "a", HostState())
        self.health, self.site, self.retries = Health(self.info), site, retries
        self.queue, self.tries = deque(urls), dict.fromkeys(urls, 0)
        self.now, self.asked, self.records = 0.0, [], {}

    def ask(self, url):
        self.now += 1
        self.asked.append(url)
        answer = self.site(url, self.now)
        if answer.status and url != NETWORK:
            self.health.answered(url)
        return answer

    def run(self):
        while (self.queue or self.health.held) and self.now < 5000:
            if self.queue:
                wait_until = self.info.retry_at or 0
                self.now = max(self.now, self.now if wait_until == inf else wait_until)
                self.info.retry_at = None
                self.fetch(self.queue.popleft())
            while run := self.health.due_check(is_idle=not self.queue):
                self.check(run)
        return self

    def fetch(self, url):
        sent_at, answer = self.now, self.ask(url)
        if answer == OK:
            self.records[url] = answer
            self.health.served(url, sent_at, repeatable=True)
            return
        may_retry = answer.signature == "failed"
        fault = Fault(url, answer, "trouble", sent_at, self.now, repeatable=not self.tries[url])
        fault.needs_proof = may_retry and self.tries[url] == self.retries - 1

        def decide(verdict):
            self.tries[url] = 0 if verdict is Verdict.OUTAGE else self.tries[url] + 1
            has_retry = may_retry and self.tries[url] <= self.retries
            if verdict is not Verdict.DEAD and (
                has_retry or verdict in (Verdict.OUTAGE, Verdict.PASSED)
            ):
                self.queue.append(url)
            else:
                self.records[url] = answer

        fault.on_verdict = decide
        self.health.hold(fault)

    def check(self, run):
        steps = self.health.check(run, self.now, PATIENCE, reached=True)
        try:
            url = next(steps)
            while True:
                url = steps.send(self.ask(url))
        except StopIteration as end:
            self.health.conclude(run, end.value, self.now, PATIENCE)


def pages(count):
    return [f"http://a/{number}" for number in range(count)]


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("seconds", [RUN, RUN + 1, 10, 300])
def test_a_condition_that_passes_costs_no_page(condition, seconds):
    crawl = Crawl(lambda url, now: condition if 10 < now <= 10 + seconds else OK, pages(40)).run()
    assert crawl.records == dict.fromkeys(pages(40), OK)
    assert len(crawl.asked) < 40 + 40


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_cached_home_page_does_not_hide_it(condition):
    def site(url, now):
        return condition if 10 < now < 60 and url != "http://a/0" else OK

    assert Crawl(site, pages(40)).run().records == dict.fromkeys(pages(40), OK)


def test_a_condition_may_change_between_statuses():
    def site(url, now):
        return Answer((403, 404, 502)[int(now) % 3]) if 10 < now < 60 else OK

    assert Crawl(site, pages(40)).run().records == dict.fromkeys(pages(40), OK)


def test_the_page_that_all_others_redirect_to_is_no_probe():
    urls = [*pages(9), "http://a/away?to=7", "http://a/away?to=8", *pages(40)[9:]]

    def site(url, now):
        return Answer(302, "http://a/away?to=1") if 9 < now < 60 and "away" not in url else OK

    assert Crawl(site, urls).run().records == dict.fromkeys(urls, OK)


def test_redirects_that_put_each_pages_path_after_one_place_are_alike():
    def site(url, now):
        path = url.removeprefix("http://a")
        return Answer(302, f"http://a/away{path}", path=path) if 10 < now < 40 else OK

    assert Crawl(site, pages(40)).run().records == dict.fromkeys(pages(40), OK)
    moved = [Answer(301, f"https://a{path}", path=path).signature for path in ("/1", "/2")]
    assert moved[0] != moved[1]


def test_a_lone_404_is_asked_for_once_and_nothing_else_again():
    broken = {"http://a/3", "http://a/7", "http://a/9"}
    crawl = Crawl(lambda url, now: Answer(404) if url in broken else OK, pages(10)).run()
    assert crawl.asked == pages(10)
    assert {url for url, answer in crawl.records.items() if answer != OK} == broken


def test_an_area_that_is_really_forbidden_costs_few_requests_and_no_wait():
    forbidden = set(pages(1000)[5:])
    crawl = Crawl(lambda url, now: Answer(403) if url in forbidden else OK, pages(1000)).run()
    assert len(crawl.records) == 1000
    assert crawl.now == len(crawl.asked) < 1060


def test_a_burst_at_the_end_of_a_forbidden_area_costs_no_page():
    def site(url, now):
        return Answer(403) if url in pages(20)[5:] or 26 <= now < 50 else OK

    crawl = Crawl(site, pages(60)).run()
    assert all(crawl.records[url] == OK for url in pages(60)[20:])


def test_probes_that_are_gone_for_good_do_not_hold_the_host_for_ever():
    def site(url, now):
        return Answer(404) if now > 5 and url != "http://a/0" else OK

    crawl = Crawl(site, pages(20)).run()
    assert len(crawl.records) == 20
    assert crawl.now < 200


def test_a_redirect_that_only_sets_a_cookie_is_no_outage():
    cookie = []

    def site(url, now):
        if url == "http://a/check":
            cookie.append(now)
            return Answer(302, crawl.asked[-2])
        return OK if now < 6 or cookie else Answer(302, "http://a/check")

    crawl = Crawl(site, pages(20))
    assert crawl.run().records == dict.fromkeys(pages(20), OK)
    assert crawl.info.down_since is None


def test_a_host_that_comes_up_within_its_grace_loses_nothing():
    crawl = Crawl(lambda url, now: OK if now > GRACE - 2 else NO_ANSWER, pages(5)).run()
    assert crawl.records == dict.fromkeys(pages(5), OK)


@pytest.mark.parametrize("network", [OK, NO_ANSWER])
def test_a_host_that_never_answers_is_dead_only_if_others_answer(network):
    crawl = Crawl(lambda url, now: network if url == NETWORK else NO_ANSWER, pages(1)).run()
    assert bool(crawl.records) == (network == OK)
    assert crawl.now > GRACE


@pytest.mark.parametrize("seed", range(60))
def test_every_url_gets_one_verdict_and_only_broken_ones_a_bad_record(seed):
    chance = random.Random(seed)
    urls = pages(80)
    broken = {url: chance.choice([Answer(410), Answer(500)]) for url in chance.sample(urls[5:], 6)}
    condition, begins = chance.choice(CONDITIONS), chance.randrange(6, 60)
    ends = begins + chance.randrange(RUN, 100)

    def site(url, now):
        return condition if begins <= now < ends else broken.get(url, OK)

    records = Crawl(site, urls).run().records
    assert records.keys() == set(urls)
    assert {url for url, answer in records.items() if answer != OK} == broken.keys()
