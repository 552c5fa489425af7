"""-a workers=N on one machine."""

import os
import signal
import threading
import time
from collections import Counter

import pytest

from benchmarks.cluster_soak import soak
from tests.crawling import read_lines, wait_until
from tests.sites import Answer, graph, redirect, tree
from tests.teams import children, is_alive, is_stopped, sender, senders, signed_spider


@pytest.fixture
def team(crawl, tmp_path):
    spider = signed_spider(tmp_path)
    return lambda seed, *words, **named: crawl.start(seed, *words, spider=spider, **named)


def slow_until_shared(serve, routes, workers, **options):
    """A site that cannot be finished before all the workers have started."""
    site = serve(**options)

    def answer(asked):
        wait = 0.005 if len(senders(site)) >= workers else 0.7
        return Answer(routes[asked.path], wait=wait) if asked.path in routes else None

    site.fallback = answer
    return site


def test_one_host_is_shared_with_one_console_and_one_output(serve, team, tmp_path):
    routes = tree(600)
    site = slow_until_shared(serve, routes, 3)
    result = team(site.url, "-O", "feed.jsonl", workers=3, warc="yes").finish()
    assert len(senders(site)) == 3
    assert not any(map(is_alive, senders(site)))
    assert sorted(site.paths()) == sorted(result.by_path) == sorted(routes)
    assert len(site.log) == len(routes) + 1
    assert read_lines(tmp_path / "feed.jsonl") == result.records
    assert [line.split()[0] for line in result.stderr.splitlines() if "600 pages" in line] == [
        "Finished"
    ]
    assert result.stderr.count("Crawling") == 1
    archives = {record["warc"]["file"] for record in result.records}
    assert len(archives) == 3 and all((result.folder / name).exists() for name in archives)


def test_forked_workers_take_their_share(serve, crawl):
    routes, site = tree(600), serve()

    def archives():
        return list((crawl.cwd / "job").rglob("*.warc.gz"))

    def answer(asked):
        wait = 0.005 if len(archives()) >= 3 else 0.7
        return Answer(routes[asked.path], wait=wait) if asked.path in routes else None

    site.fallback = answer
    result = crawl(site.url, workers=3, warc="yes")
    assert sorted(site.paths()) == sorted(result.by_path) == sorted(routes)
    assert len({record["warc"]["file"] for record in result.records}) == 3


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="one core gets one process")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_spare_process_ends_with_the_command(serve, crawl, number):
    site = serve(tree(2000), latency=0.5)
    running = crawl.start(site.url)
    wait_until(site.paths)
    (spare,) = children(running.process.pid)
    running.process.send_signal(number)
    running.finish(None)
    wait_until(lambda: not is_alive(spare))


def test_a_crawl_with_a_delay_is_one_process(serve, crawl):
    site = serve(tree(2000))
    running = crawl.start(site.url, DOWNLOAD_DELAY=0.1)
    wait_until(site.paths)
    assert children(running.process.pid) == []


def test_the_page_and_depth_limits_stay_exact(serve, team):
    site = slow_until_shared(serve, tree(1000), 3)
    result = team(site.url, workers=3, DEPTH_LIMIT=4, CLOSESPIDER_PAGECOUNT=401).finish()
    assert len(senders(site)) == 3
    assert len(site.paths()) == len(result.by_path) == 401
    result = team(site.url, workers=2, DEPTH_LIMIT=4).finish()
    assert sorted(site.paths()) == sorted(result.by_path) == sorted(tree(781))


def test_delays_and_pauses_are_kept_as_hosts_change_hands(serve, team):
    plain, strict, busy = sites = [serve(tree(12), address=f"127.0.0.{n}") for n in (2, 3, 4)]
    strict.routes["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.8\n"
    answers = [Answer(status=429, headers={"Retry-After": 3}), busy.routes["/3"]]
    busy.routes["/3"] = lambda asked: answers.pop(0)
    seeds = " ".join(site.url for site in sites)
    result = team(seeds, workers=3, DOWNLOAD_DELAY=0.5, DOWNLOAD_DELAY_JITTER=0).finish()
    assert len(senders(*sites)) > 1
    assert Counter(record["status"] for record in result.records) == {200: 36}
    assert min(plain.gaps()) > 0.4 and min(busy.gaps()) > 0.4 and min(strict.gaps()) > 0.7
    assert busy.gaps()[[asked.path for asked in busy.log].index("/3")] >= 3
    assert result.stderr.count("asks for 0.8 s") == 1


def test_a_crashed_worker_is_started_again(serve, team):
    site = slow_until_shared(serve, tree(600), 3)
    running = team(site.url, workers=2)
    wait_until(lambda: len(senders(site)) == 2)
    os.kill(*children(running.process.pid), signal.SIGKILL)
    result = running.finish()
    assert result.stderr.count("Worker 1 has died") == 1
    assert len(senders(site)) == 3
    assert sorted(result.by_path) == sorted(tree(600))


def test_the_urls_of_a_frozen_worker_go_to_the_others(serve, team):
    site = slow_until_shared(serve, tree(400), 3)
    running = team(site.url, workers=2)
    wait_until(lambda: len(senders(site)) == 2)
    (frozen,) = children(running.process.pid)
    os.kill(frozen, signal.SIGSTOP)
    frozen_at = time.monotonic()
    site.routes |= tree(400)
    result = running.finish()
    again = [path for path, count in Counter(site.paths()).items() if count > 1]
    assert again
    assert min(a.time for a in site.log if a.path in again and sender(a) != frozen) < frozen_at + 30
    assert sorted(result.by_path) == sorted(tree(400))
    assert not is_alive(frozen)


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_to_the_command_ends_every_worker(serve, team, number, code):
    site = slow_until_shared(serve, tree(500), 4)
    running = team(site.url, workers=3, popen={"process_group": 0})
    wait_until(lambda: len(senders(site)) == 3)
    # As a terminal does it.
    os.killpg(running.process.pid, number)
    result = running.finish(code)
    wait_until(lambda: not any(map(is_alive, senders(site))), 10)
    assert result.stderr.count("To go on from here") == (code > 0)
    assert len(result.records) < 500
    result = team(site.url, workers=2).finish()
    assert sorted(result.by_path) == sorted(tree(500))
    if code > 0:
        assert len(site.paths()) == 500


def test_suspending_the_command_suspends_every_worker(serve, team):
    site = slow_until_shared(serve, tree(500), 3)
    running = team(site.url, workers=2, popen={"process_group": 0})
    wait_until(lambda: len(senders(site)) == 2)
    os.killpg(running.process.pid, signal.SIGTSTP)
    wait_until(lambda: all(map(is_stopped, senders(site))), 10)
    site.routes |= tree(500)
    os.killpg(running.process.pid, signal.SIGCONT)
    result = running.finish()
    assert sorted(result.by_path) == sorted(tree(500))
    assert "has died" not in result.stderr


def test_a_mistake_or_a_dead_seed_is_said_once(serve, crawl):
    site = serve()
    assert crawl(site.url, workers=3, code=1).stderr.count("No seed could be crawled") == 1
    (crawl.cwd / "taken").write_text("")
    result = crawl(site.url, workers=3, JOBDIR="taken", code=None)
    assert result.code and len(result.stderr.splitlines()) == 1


def test_a_worker_that_cannot_start_fails_the_crawl(serve, crawl, tmp_path):
    spider = signed_spider(tmp_path)
    spider.write_text(
        spider.read_text() + 'if "CRAWLPROJ_WORKER" in os.environ:\n    os._exit(7)\n'
    )
    site = serve(tree(2000), latency=0.5)
    assert "worker 1 keeps crashing" in crawl(site.url, spider=spider, workers=2, code=1).stderr


def test_robots_files_that_redirect_to_each_others_hosts_do_not_deadlock(serve, team):
    first, second = sites = [serve(graph({"/": ["/1"]}), address=f"127.0.0.{n}") for n in (2, 3)]
    both_asked = threading.Event()

    def redirect_to(other):
        def answer(asked):
            if other.log:
                both_asked.set()
            both_asked.wait(25)
            return redirect(f"{other.url}rules.txt")

        return answer

    first.routes["/robots.txt"], second.routes["/robots.txt"] = map(redirect_to, (second, first))
    running = team(
        f"{first.url} {second.url}", workers=2, CONCURRENT_REQUESTS=1, DOWNLOAD_DELAY=0.1
    )
    assert [record["status"] for record in running.finish().records] == [200] * 4
    assert len(senders(*sites)) == 2


def test_a_short_soak(tmp_path):
    verdict = soak(tmp_path, None, seconds=8, freezes=[1], pause=(0.3, 0.9))
    assert len(verdict.mishaps) == 3
    assert verdict.differences == 0
    assert verdict.margin > -0.15
