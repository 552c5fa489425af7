"""The wall clock jumps, and leases, delays and pauses keep their lengths."""

from itertools import pairwise

import pytest

from benchmarks.replay import Web, plan_for
from crawlproj.store import clock
from crawlproj.store.leases import LEASE_SECONDS

HOME = "http://a.test/"
SITE = Web([HOME], {HOME: [f"{HOME}{number}" for number in range(4)]})

either_way = pytest.mark.parametrize("jump", [-3600, -0.5, 0.5, 3600])


def gaps(crawl):
    return [later - earlier for (earlier, _), (later, _) in pairwise(crawl.requests)]


@either_way
def test_a_jump_costs_no_worker_its_lease_and_changes_no_delay(replay, jump):
    crawl = replay(SITE, plan_for(delay=1))
    workers = crawl.join(0), crawl.join(1)
    crawl.run(*workers, until=lambda: len(crawl.requests) == 2)
    crawl.wall_error += jump
    assert len(crawl.run(*workers)) == 5
    assert gaps(crawl) == pytest.approx([1.1] * 4, abs=0.101)


@either_way
def test_a_dead_worker_is_replaced_on_time(replay, jump):
    crawl = replay(SITE, plan_for(delay=1))
    dead, other = crawl.join(0), crawl.join(1)
    crawl.step([dead])
    crawl.wall_error += jump
    crawl.run(other)
    assert LEASE_SECONDS + 1 <= gaps(crawl)[0] < LEASE_SECONDS + 1.4


def stopped_for(replay, seconds):
    """A crawl with a delay of 20 s, which stopped just after its first request."""
    crawl = replay(SITE, plan_for(delay=20))
    worker = crawl.join()
    crawl.step([worker])
    worker.land()
    worker.commit(leaving=True)
    crawl.now += seconds
    return crawl


def first_gap_after_resume(crawl):
    crawl.open(crawl.plan)
    crawl.run(until=lambda: len(crawl.requests) == 2)
    return gaps(crawl)[0]


@either_way
def test_a_jump_between_runs_changes_no_delay(replay, jump):
    crawl = stopped_for(replay, 8)
    crawl.wall_error += jump
    assert first_gap_after_resume(crawl) == pytest.approx(20.1, abs=0.101)


@pytest.mark.parametrize(("jump", "gap"), [(0, 20), (-3600, 28)])
def test_after_a_reboot_the_wall_clock_counts_unless_it_went_back(replay, monkeypatch, jump, gap):
    crawl = stopped_for(replay, 8)
    crawl.wall_error += jump
    monkeypatch.setattr(clock, "_boot", lambda: "another")
    assert first_gap_after_resume(crawl) == pytest.approx(gap + 0.1, abs=0.101)
