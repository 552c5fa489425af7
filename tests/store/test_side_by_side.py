"""Workers on PostgreSQL commit at the same time, and the crawl is as if they had taken turns."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest

from benchmarks.replay import Web, plan_for
from crawlproj.model import StoredCookie
from crawlproj.store.files import ITEMS
from crawlproj.store.items import with_typed_forms
from crawlproj.store.schema import QUEUED
from crawlproj.urls import fingerprint, host_of
from tests.store.test_store import check_counters, recorded
from tests.webs import least_gap, random_web, shortest_depths

pytestmark = pytest.mark.parametrize("replay", ["postgres"], indirect=True)


def two_busy_workers(replay):
    """Each has a finished page of its own host to commit."""
    homes = ["http://a.test/", "http://b.test/"]
    web = Web(homes, {home: [f"{home}{n}" for n in range(9)] for home in homes})
    crawl = replay(web, plan_for())
    workers = crawl.join(0), crawl.join(1)
    crawl.step(workers)
    for worker in workers:
        worker.land()
        worker.store._copied_at = float("inf")
    return crawl, workers


def test_a_commit_waits_only_for_the_hosts_that_it_changes(replay):
    crawl, (first, second) = two_busy_workers(replay)
    with ThreadPoolExecutor(2) as threads, crawl.db.writing({"a.test"}):
        crawl.db.run("SELECT 1")
        waiting = threads.submit(first.commit)
        assert threads.submit(second.commit).result(20).tickets
        time.sleep(0.2)
        assert not waiting.done()
    assert waiting.result().tickets
    assert [record["url"] for record in crawl.records()] == ["http://b.test/", "http://a.test/"]
    check_counters(crawl)


def test_a_commit_takes_two_round_trips_and_so_does_a_claim(replay, monkeypatch):
    crawl, (worker, _) = two_busy_workers(replay)
    db, trips = worker.store._db, []
    send = db._send
    # The made-up clock would save the round trip that reads the real one.
    monkeypatch.setattr(db, "now", lambda: (type(db).now(db), crawl.now)[1])
    monkeypatch.setattr(db, "_send", lambda: (trips.append(db._queue[-1].sql == b"COMMIT"), send()))
    assert worker.commit().tickets
    assert trips == [False, True, False, True]


def race(crawl, count=4):
    """In each step, all the workers make their exchanges at once."""
    workers = [crawl.join(number) for number in range(count)]
    with ThreadPoolExecutor(count) as threads:
        for _ in range(3000):
            for worker in workers:
                worker.land()
            if all(grant.drained for grant in list(threads.map(lambda w: w.commit(), workers))):
                return
            for worker in workers:
                worker.start()
            crawl.now += 0.1
    raise AssertionError("the crawl is stuck")


@pytest.mark.parametrize(("order", "delay"), [("bfs", 0), ("bfs", 0.3), ("opic", 0), ("dfs", 0.3)])
def test_racing_workers_lose_and_double_nothing(replay, order, delay):
    web = random_web(order, size=400, hosts=12, seeds=6)
    web.has_items = True
    crawl = replay(web, plan_for(order, connections=4, at_once=2, delay=delay, depth=4))
    race(crawl)
    expected = sorted(url for url, depth in shortest_depths(web).items() if depth <= 4)
    assert recorded(crawl) == sorted(url for _, url in crawl.requests) == expected
    assert least_gap(crawl.requests) >= delay - 1e-9
    check_counters(crawl)

    lines = (crawl.folder / "pages.jsonl").read_bytes().splitlines(keepends=True)
    visits = "SELECT number, start, url FROM visits v JOIN urls u ON u.id = v.id ORDER BY number"
    starts, urls = accumulate(map(len, lines), initial=0), [r["url"] for r in crawl.records()]
    assert crawl.db.run(visits) == list(zip(range(1, len(lines) + 1), starts, urls, strict=False))
    with (crawl.folder / ITEMS).open("rb") as items:
        typed = [form.split()[0] for _, form in with_typed_forms(crawl.db, items)]
    assert typed == urls


def test_racing_workers_count_each_backlink_once(replay):
    web = random_web(5, size=400, hosts=12, seeds=6, redirects=0)
    crawl = replay(web, plan_for("backlinks", connections=4, at_once=2, pages=101))
    race(crawl)
    assert len(crawl.requests) == 101
    backlinks = Counter(target for page in recorded(crawl) for target in web.links[page])
    backlinks.update(web.seeds)
    waiting = dict(crawl.db.run("SELECT url, -rank FROM urls WHERE state = ?", QUEUED))
    assert waiting == {url: backlinks[url] for url in waiting}
    check_counters(crawl)


def test_racing_workers_keep_the_limit_of_a_site_with_and_without_www(replay):
    homes = [f"http://{www}site{n}.test/" for n in range(3) for www in ("", "www.")]
    web = Web(homes, {home: [f"{home}{n}" for n in range(40)] for home in homes})
    crawl = replay(web, plan_for(connections=4, per_host=25))
    race(crawl)
    sites = Counter(host_of(url).removeprefix("www.") for _, url in crawl.requests)
    assert list(sites.values()) == [25] * 3
    check_counters(crawl)


def test_of_pages_with_one_text_on_several_hosts_one_is_the_original(replay):
    homes = [f"http://mirror{n}.test/" for n in range(4)]
    web = Web(homes, {home: [f"{home}{n}" for n in range(20)] for home in homes})
    web.content_hash = lambda url: fingerprint(f"http://any.test/{url.split('/')[3]}").hex()
    crawl = replay(web, plan_for())
    race(crawl)
    originals = {}
    for record in crawl.records():
        assert record["duplicate_of"] == originals.get(record["content_hash"])
        originals.setdefault(record["content_hash"], record["url"])
    assert len(originals) == 21


def test_each_worker_hears_of_every_cookie_of_the_others_and_not_of_its_own(replay):
    homes = [f"http://site{n}.test/" for n in range(4)]
    crawl = replay(Web(homes, {}), plan_for())
    workers = [crawl.join(number) for number in range(4)]
    crawl.step(workers)

    def set_cookies(number):
        worker, heard = workers[number], []
        for turn in range(20):
            batch = worker.frontier.take_batch(crawl.now)
            batch.cookies = [StoredCookie(f"{number} {turn}", "value")]
            heard += worker.store.exchange(batch).cookies
            time.sleep(random.Random(turn * 4 + number).random() / 200)
        return heard

    with ThreadPoolExecutor(4) as threads:
        early = list(threads.map(set_cookies, range(4)))
    for number, worker in enumerate(workers):
        keys = sorted(key for key, _ in early[number] + worker.commit().cookies)
        assert keys == sorted(f"{n} {turn}" for n in range(4) if n != number for turn in range(20))
