"""Who holds a host, and what the next holder is told."""

import pytest

from benchmarks.replay import Web, plan_for, seed_link
from crawlproj.model import RobotsFile
from crawlproj.store import setup
from crawlproj.store.database import LeaseLost
from crawlproj.store.leases import LEASE_SECONDS
from crawlproj.store.schema import JobState
from tests.webs import least_gap

HOME = "http://a.test/"
PAGES = [f"{HOME}{n}" for n in range(300)]


def site(size=3):
    return Web([HOME], {HOME: PAGES[:size]})


def next_request(crawl, *workers):
    """Seconds until there is one."""
    began, count = crawl.now, len(crawl.requests)
    crawl.run(*workers, until=lambda: len(crawl.requests) > count)
    return crawl.requests[count][0] - began


def slot_of(worker):
    (slot,) = worker.frontier.timetable.slots.values()
    return slot


def test_a_host_with_a_delay_has_one_holder_at_a_time(replay):
    crawl = replay(site(10), plan_for(connections=8, delay=0.5), latency=lambda url: 0.7)
    assert len(crawl.run(*map(crawl.join, range(3)))) == 11
    assert least_gap(crawl.requests) >= 0.5


def test_a_silent_worker_loses_its_host_and_its_late_commit_is_refused(replay):
    crawl = replay(site(), plan_for(delay=1))
    frozen, other = crawl.join(0), crawl.join(1)
    crawl.step([frozen])
    assert LEASE_SECONDS < next_request(crawl, other) < 30
    frozen.land()
    with pytest.raises(LeaseLost):
        frozen.commit()
    crawl.run(other)
    assert [record["url"] for record in crawl.records()] == [HOME, *PAGES[:3]]


def test_a_slow_download_does_not_cost_a_worker_its_lease(replay):
    crawl = replay(site(0), plan_for(), latency=lambda url: LEASE_SECONDS + 3)
    assert crawl.run(crawl.join(0), crawl.join(1)) == [HOME]


def test_an_outage_of_the_database_costs_no_worker_its_lease(replay):
    crawl = replay(site(0), plan_for())
    busy, idle = crawl.join(0), crawl.join(1)
    crawl.step([busy])
    crawl.now += 10 * LEASE_SECONDS
    assert crawl.run(idle, busy) == [HOME]


def hand_over(crawl, worker, how):
    if how == "leaves":
        worker.commit(leaving=True)
    elif how == "is resumed":
        crawl.open(crawl.plan)
    return crawl.join(1 if how in ("leaves", "dies") else 0)


every_hand_over = pytest.mark.parametrize("how", ["leaves", "dies", "is restarted", "is resumed"])


@every_hand_over
def test_the_delay_is_kept_over_a_hand_over(replay, how):
    crawl = replay(site(), plan_for(delay=20))
    worker = crawl.join()
    crawl.step([worker])
    assert 19.9 <= next_request(crawl, hand_over(crawl, worker, how)) < 40


@every_hand_over
def test_a_pause_and_the_slower_pace_after_it_are_kept_over_a_hand_over(replay, how):
    crawl = replay(site(), plan_for(delay=0.5))
    worker = crawl.join()
    crawl.step([worker])
    worker.frontier.pause(slot_of(worker), 20, crawl.now)
    worker.commit()
    successor = hand_over(crawl, worker, how)
    assert 20 <= next_request(crawl, successor) < 21
    crawl.run(successor)
    assert least_gap(crawl.requests) >= 1


@every_hand_over
def test_a_crawl_delay_and_its_robots_file_are_kept_over_a_hand_over(replay, how):
    crawl = replay(site(1), plan_for())
    worker = crawl.join()
    crawl.step([worker])
    worker.land()
    file = RobotsFile("http://a.test", b"User-agent: *\nCrawl-delay: 4\nDisallow: /x", crawl.now)
    worker.frontier.robots.add(file)
    worker.frontier.outgoing.robots.append(file)
    slot_of(worker).pace.ask_for(4, crawl.now)
    worker.commit()
    successor = hand_over(crawl, worker, how)
    crawl.run(successor)
    assert least_gap(crawl.requests) >= 4
    assert not successor.frontier.robots.get("http://a.test", crawl.now).allows("/x")


def sharing(replay):
    crawl = replay(site(300), plan_for(connections=8), latency=lambda url: 0.2)
    workers = crawl.join(0), crawl.join(1)
    crawl.run(*workers, until=lambda: all(worker.flying for worker in workers))
    return crawl, workers


def test_a_host_without_a_delay_is_shared_and_so_are_its_connections(replay):
    crawl, workers = sharing(replay)
    for _ in range(10):
        crawl.step(workers)
        assert [len(worker.flying) for worker in workers] == [4, 4]


def test_a_pause_that_one_worker_is_asked_for_stops_those_that_share_the_host(replay):
    crawl, (first, second) = sharing(replay)
    first.frontier.pause(slot_of(first), 3, crawl.now)
    assert next_request(crawl, first, second) >= 3
    del crawl.requests[:-1]
    crawl.run(first, second, until=lambda: len(crawl.requests) > 10)
    assert least_gap(crawl.requests) >= 0.25


def test_the_holder_hears_of_a_longer_pause_that_another_worker_was_asked_for(replay):
    crawl, (first, second) = sharing(replay)
    first.frontier.pause(slot_of(first), 1, crawl.now)
    first.commit()
    second.frontier.pause(slot_of(second), 10, crawl.now)
    second.commit()
    assert next_request(crawl, first, second) >= 10


def test_a_host_that_was_shared_is_not_when_the_next_run_has_a_delay(replay):
    crawl, _ = sharing(replay)
    crawl.open(plan_for(connections=8, delay=1))
    crawl.requests.clear()
    crawl.run(crawl.join(0), crawl.join(1), until=lambda: len(crawl.requests) > 3)
    assert least_gap(crawl.requests) >= 1


@pytest.mark.parametrize("replay", ["postgres"], indirect=True)
def test_a_machine_that_joins_during_long_seeding_loses_no_seed(replay, monkeypatch):
    crawl = replay(Web([], {}), plan_for())
    monkeypatch.setattr(setup, "_SEEDS_AT_ONCE", 10)
    transaction, batches = setup.transaction, []

    def slowly(db, plan):
        if db is crawl.db:
            batches.append(crawl.now)
            crawl.now += LEASE_SECONDS / 3
            if len(batches) == 6:
                setup.open_crawl(crawl.connect(), plan, owner="newcomer", fresh=JobState())
        return transaction(db, plan)

    monkeypatch.setattr(setup, "transaction", slowly)
    setup.add_seeds(crawl.db, crawl.plan, map(seed_link, PAGES[:100]), "many")
    assert crawl.job["queued"] == 100
