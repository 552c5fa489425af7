"""Claims, commits, limits and depths."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.replay import Web, plan_for
from crawlproj.frontier.orders import ORDERS
from crawlproj.store import job_row
from crawlproj.store.database import LeaseLost
from crawlproj.store.leases import LEASE_SECONDS
from crawlproj.store.schema import BACKLOG, CLAIMED, DONE, QUEUED
from crawlproj.urls import host_of
from tests.webs import least_gap, random_web, shortest_depths


def urls(*names, host="a.test"):
    return [f"http://{host}/{name}" for name in names]


def web_of(links):
    return Web(
        urls(next(iter(links))), {urls(page)[0]: urls(*found) for page, found in links.items()}
    )


def granted(worker):
    return [ticket.url for ticket in worker.commit().tickets]


def recorded(crawl):
    return sorted(record["url"] for record in crawl.records())


def check_counters(crawl):
    """The running totals equal a count of the rows."""
    job, rows = crawl.job, crawl.db.run("SELECT host, state, reason FROM urls")
    names = {BACKLOG: "queued", QUEUED: "queued", CLAIMED: "claimed", DONE: "done"}
    counted = Counter(names.get(state, f"skipped:{reason}") for _, state, reason in rows)
    kept = {name for name in job.counts if name in names.values() or name.startswith("skipped:")}
    assert counted == Counter({name: job[name] for name in kept})
    assert [(job.urls,)] == crawl.db.run("SELECT max(id) FROM urls")
    assert job["pages"] + job["redirects"] == job["done"] == job.visits == len(crawl.records())
    by_host = Counter((host, state) for host, state, _ in rows)
    for host, waiting, claimed in crawl.db.run("SELECT name, waiting, claimed FROM hosts"):
        assert (waiting, claimed) == (by_host[host, QUEUED], by_host[host, CLAIMED])
    queued = crawl.db.run("SELECT host, id FROM urls WHERE state = ? ORDER BY rank, id", QUEUED)
    heads = crawl.db.run("SELECT name, first FROM hosts WHERE first IS NOT NULL")
    assert dict(heads) == dict(reversed(queued))


def test_a_url_is_granted_to_one_worker(replay):
    seeds = [f"http://site{n}.test/" for n in range(3)]
    crawl = replay(Web(seeds, {}), plan_for(connections=1))
    workers = [crawl.join(number) for number in range(4)]
    assert [granted(worker) for worker in workers] == [[seed] for seed in seeds] + [[]]
    assert [granted(worker) for worker in workers] == [[]] * 4
    check_counters(crawl)


def test_the_first_worker_leaves_a_share_for_one_that_has_yet_to_join(replay):
    seeds = [f"http://site{n}.test/" for n in range(20)]
    crawl = replay(Web(seeds, {}), replace(plan_for(connections=4), workers=2))
    assert [granted(crawl.join(number)) for number in range(2)] == [seeds[:10], seeds[10:]]


def test_a_ticket_names_where_its_url_was_first_found(replay):
    crawl = replay(web_of({"A": "BC", "B": "D", "C": "D"}), plan_for())
    worker = crawl.join()
    crawl.run(worker, until=lambda: len(crawl.requests) == 4)
    ((_, start),) = worker.flying
    assert (start.ticket.url, start.ticket.referer, start.ticket.depth) == (*urls("D", "B"), 2)


def test_a_ticket_that_is_given_back_keeps_its_attempts(replay):
    crawl = replay(web_of({"A": ""}), plan_for())
    worker = crawl.join()
    worker.commit()
    start = worker.frontier.next(crawl.now)
    start.ticket.attempts = 2
    worker.frontier.timetable.end_permit(start.permit)
    worker.frontier.set_aside(start.host, crawl.now)
    worker.frontier.give_back(start.host, start.ticket)
    assert [(t.url, t.attempts) for t in worker.commit().tickets] == [(*urls("A"), 2)]


def test_the_crawl_is_not_drained_while_another_worker_has_a_ticket(replay):
    crawl = replay(web_of({"A": "B"}), plan_for())
    busy, idle = crawl.join(0), crawl.join(1)
    busy.commit()
    assert not idle.commit().drained
    assert crawl.run(busy, idle) == urls("A", "B")


def test_a_commit_that_fails_leaves_nothing(replay, monkeypatch):
    crawl = replay(web_of({"A": "BC", "B": "D"}), plan_for("opic"))
    worker = crawl.join()
    crawl.run(worker, until=lambda: len(crawl.requests) == 2)
    before = crawl.db.run("SELECT * FROM urls ORDER BY id"), crawl.job.counts
    worker.land()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(job_row, "save_job", lambda db, job: 1 / 0)
        worker.commit()
    assert (crawl.db.run("SELECT * FROM urls ORDER BY id"), crawl.job.counts) == before
    assert recorded(crawl) == urls("A")
    crawl.run()
    assert recorded(crawl) == urls(*"ABCD")
    assert len((crawl.folder / "pages.jsonl").read_bytes().splitlines()) == 4


def test_a_shorter_way_found_late_is_passed_on_through_stored_links(replay):
    web = web_of({"A": "BS", "B": "C", "C": "D", "D": "E", "E": "F", "F": "G", "S": "D"})
    crawl = replay(web, plan_for("dfs", depth=4))
    assert crawl.run() == urls(*"ABCDESF")
    depths = dict(crawl.db.run("SELECT url, depth FROM urls"))
    assert [depths[url] for url in urls(*"DEFG")] == [2, 3, 4, 5]
    assert crawl.job["skipped:depth"] == 1


def test_a_page_that_gets_shallower_while_it_is_fetched_passes_that_on(replay):
    web = web_of({"A": "BS", "B": "C", "C": "D", "D": "E", "S": "D"})
    slow = dict(zip(urls("S", "D"), (0.5, 1.0), strict=True))
    crawl = replay(web, plan_for(connections=4, depth=3), latency=lambda url: slow.get(url, 0.01))
    crawl.run()
    assert {r["url"][-1]: r["depth"] for r in crawl.records()} == dict(
        zip("ABSCDE", (0, 1, 1, 2, 2, 3), strict=True)
    )


def crawl_with_limits(replay, **limits):
    web = random_web(1, size=200, hosts=4, seeds=4, redirects=0)
    crawl = replay(web, plan_for(connections=4, **limits))
    return crawl, crawl.run(*map(crawl.join, range(3)))


def test_workers_together_request_no_more_than_the_page_limit(replay):
    crawl, requested = crawl_with_limits(replay, pages=37)
    assert len(requested) == len(set(recorded(crawl))) == 37


def test_workers_together_keep_to_max_per_host(replay):
    crawl, requested = crawl_with_limits(replay, per_host=7)
    assert list(Counter(map(host_of, requested)).values()) == [7] * 4
    assert crawl.job["skipped:max_per_host"] > 0 == crawl.job["queued"]


def test_workers_together_keep_to_max_per_level(replay):
    crawl, requested = crawl_with_limits(replay, per_level=5)
    levels = Counter(record["depth"] for record in crawl.records())
    assert len(requested) == levels.total()
    assert levels[1] == levels[2] == max(levels.values()) == 5


@pytest.mark.parametrize("limit", ["pages", "depth", "per_host", "per_level"])
def test_a_lifted_limit_lets_the_rest_go_and_repeats_nothing(replay, limit):
    crawl, requested = crawl_with_limits(replay, **{limit: 2})
    everything = sorted(shortest_depths(crawl.web))
    assert len(requested) < len(everything)
    crawl.open(plan_for(connections=4))
    assert sorted(crawl.run()) == everything
    check_counters(crawl)


@pytest.mark.parametrize("delay", [0, 0.3])
@pytest.mark.parametrize("order", ORDERS)
def test_workers_that_come_die_and_freeze_at_random_lose_and_double_nothing(replay, order, delay):
    chance = random.Random(f"{order} {delay}")
    web = random_web(chance.random(), size=160, hosts=3, seeds=3)
    plan = plan_for(order, connections=4, at_once=3, delay=delay, depth=4)
    crawl = replay(web, plan, latency=lambda url: chance.choice([0.01, 0.1, 0.6]))
    workers = {number: crawl.join(number) for number in range(3)}
    for _ in range(8):
        number, fate = chance.randrange(3), chance.choice(["leaves", "dies", "freezes"])
        if fate == "leaves":
            workers[number].commit(leaving=True)
        elif fate == "freezes":
            others = [worker for worker in workers.values() if worker is not workers[number]]
            for _ in range(4):
                crawl.step(others)
                crawl.now += LEASE_SECONDS / 3
            crawl.step(others)
            workers[number].land()
            with pytest.raises(LeaseLost):
                workers[number].commit()
        workers[number] = crawl.join(number)
        for _ in range(4):
            crawl.step(list(workers.values()))
        check_counters(crawl)
    crawl.run(*workers.values())
    assert recorded(crawl) == sorted(url for url, d in shortest_depths(web).items() if d <= 4)
    assert least_gap(crawl.requests) >= delay - 1e-9
    check_counters(crawl)


def test_each_fetched_page_is_one_backlink_however_often_it_was_requested(replay):
    web = random_web(2, size=200, hosts=2, seeds=2, redirects=0)
    crawl = replay(web, plan_for("backlinks", connections=4, pages=40))
    for _ in range(4):
        worker = crawl.join()
        for _ in range(3):
            crawl.step([worker])
        worker.land()
    crawl.run()
    assert len(crawl.requests) > 40
    backlinks = Counter(target for page in recorded(crawl) for target in web.links[page])
    waiting = dict(crawl.db.run("SELECT url, -rank FROM urls WHERE state = ?", QUEUED))
    assert max(waiting.values()) > 1
    assert waiting == {url: backlinks[url] for url in waiting}


def test_the_number_of_statements_does_not_grow_with_the_links(replay, monkeypatch):
    def statements(links):
        crawl = replay(web_of({"A": [str(n) for n in range(links)]}), plan_for("opic"))
        worker, calls, kind = crawl.join(), [], type(crawl.db)
        name = "ask" if kind.has_named_locks else "run"
        run = getattr(kind, name)
        crawl.step([worker])
        worker.land()
        with monkeypatch.context() as patch:
            patch.setattr(kind, name, lambda *a, **k: calls.append(a) or run(*a, **k))
            worker.commit()
        assert crawl.job.urls == links + 1
        return len(calls)

    # The records may be copied to the folder in either commit.
    assert statements(3000) <= statements(3) + 5
