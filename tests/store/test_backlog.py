"""A backlog changes where URLs wait, and nothing else. Here a queue of five is long."""

import random

import pytest

from benchmarks.replay import Replay, Web, plan_for
from crawlproj.store.schema import BACKLOG
from tests.store.test_store import check_counters, recorded, urls
from tests.webs import least_gap, random_web, shortest_depths


@pytest.fixture
def replay(tmp_path_factory, monkeypatch, request):
    """On SQLite only."""
    monkeypatch.setattr("crawlproj.store.urls._LONG_QUEUE", 5)
    monkeypatch.setattr("crawlproj.store.backlog._AT_ONCE", 3)

    def start(web, plan, **options):
        crawl = Replay(web, plan, tmp_path_factory.mktemp("replay"), **options)
        request.addfinalizer(crawl.close)
        return crawl

    return start


def backlog(crawl):
    return [url for (url,) in crawl.db.run("SELECT url FROM urls WHERE state = ?", BACKLOG)]


def run_until_backlog(crawl, *workers):
    crawl.run(*workers, until=lambda: len(backlog(crawl)) > 3)
    assert len(backlog(crawl)) > 3


@pytest.mark.parametrize("number", range(4))
def test_the_order_stays_exact(replay, monkeypatch, number):
    web = random_web(number, size=120, hosts=4, seeds=3)
    crawl = replay(web, plan_for())
    worker = crawl.join()
    run_until_backlog(crawl, worker)
    check_counters(crawl)
    fetched = crawl.run(worker)
    monkeypatch.setattr("crawlproj.store.urls._LONG_QUEUE", 1000)
    assert fetched == replay(web, plan_for()).run()


@pytest.mark.parametrize("number", range(3))
def test_depths_and_delays_hold_through_a_crash(replay, number):
    web, chance = random_web(number, size=300, hosts=30, seeds=8), random.Random(number)
    plan = plan_for(connections=2, at_once=1, delay=0.0625, depth=4)
    crawl = replay(web, plan, latency=lambda url: chance.choice([0.01, 0.02, 0.5]))
    run_until_backlog(crawl, crawl.join(0), crawl.join(1))
    crawl.open(plan)
    crawl.run(crawl.join(0), crawl.join(1))
    depths = shortest_depths(web)
    assert recorded(crawl) == sorted(url for url in depths if depths[url] <= 4)
    assert least_gap(crawl.requests) >= 0.0625
    check_counters(crawl)


def test_a_level_waits_until_the_crawl_reaches_it(replay):
    seeds, found = urls(*"ABCDEFG"), urls(*"HIJKLMN", host="b.test")
    crawl = replay(Web(seeds, {seeds[0]: found}), plan_for())
    worker = crawl.join()
    crawl.run(worker, until=lambda: len(crawl.requests) == len(seeds))
    assert backlog(crawl) == found
    assert crawl.db.run("SELECT name FROM hosts") == [("a.test",)]
    # A worker that asks for no tickets must not take the empty queues for the end.
    worker.land()
    worker.frontier.stopping = True
    assert not worker.commit().drained
    assert crawl.job["done"] == len(seeds)
    assert crawl.run(crawl.join(1)) == seeds + found


def test_a_slow_host_does_not_hold_up_the_hosts_in_the_backlog(replay):
    (other,) = urls("A", host="b.test")
    crawl = replay(Web([*urls(*range(30)), other], {}), plan_for(connections=4, delay=10))
    assert other in backlog(crawl)
    assert crawl.run(until=lambda: len(crawl.requests) == 2)[1] == other


def test_new_limits_reach_the_backlog(replay):
    seeds, found = urls(*"ABCDEFG"), urls(*"HIJKLMN")
    crawl = replay(Web(seeds[:1], {seeds[0]: seeds[1:], seeds[1]: found}), plan_for())
    run_until_backlog(crawl)
    crawl.open(plan_for(depth=1))
    assert set(crawl.run()) == set(seeds)
    assert crawl.job["skipped:depth"] == len(found)
    check_counters(crawl)
