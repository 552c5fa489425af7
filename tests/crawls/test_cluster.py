"""-a store=postgresql://. Each command with a job folder of its own stands for a machine."""

import json
import os
import signal
import threading
import time

import psycopg
import pytest

from benchmarks.cluster_soak import soak
from tests.crawling import read_lines, wait_until
from tests.postgres import PostgresServer, free_port
from tests.sites import Answer, tree
from tests.teams import children, sender, senders, signed_spider


@pytest.fixture(scope="module")
def server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def machine(crawl, server, tmp_path):
    shared = {"spider": signed_spider(tmp_path), "store": server.url, "job": server.new_job()}
    return lambda name, seed, *words, **own: crawl.start(seed, *words, JOBDIR=name, **shared | own)


def heard(running, words):
    """Reads the console up to a line with these words."""
    line = b""
    while words.encode() not in line:
        byte = os.read(running.process.stderr.fileno(), 1)
        assert byte, line
        line += byte
    assert b"Traceback" not in line


def shared_by(count, site):
    """Keeps the site slow until that many workers have asked it for something."""
    site.latency = 0.7
    wait_until(lambda: len(senders(site)) >= count)
    site.latency = 0.005


def test_machines_share_a_host_and_each_folder_serves_the_whole_crawl(
    serve, crawl, machine, server, tmp_path
):
    routes = tree(500)
    routes["/499"] += '<a href="/missing">link</a>'
    site = serve(routes, latency=0.7)
    running = [machine(name, site.url, "-O", f"{name}.jsonl", warc="yes") for name in "ab"]
    shared_by(2, site)
    first, second = results = [each.finish() for each in running]
    assert sorted(set(site.paths())) == sorted(first.by_path) == sorted([*routes, "/missing"])
    # If the 404 is a worker's last answer, a good page is asked for again as a probe.
    assert len(site.paths()) - len(first.records) in (0, 1)
    assert first.records == second.records
    assert first.records == read_lines(tmp_path / "a.jsonl") == read_lines(tmp_path / "b.jsonl")
    for result in results:
        assert "500 pages, 0 redirects, 1 failed" in result.stderr
        files = [path for path in result.folder.rglob("*") if path.is_file()]
        assert not any(server.password.encode() in path.read_bytes() for path in files)
        assert server.password not in result.stderr
    archives = [{f"warc/{p.name}" for p in result.folder.glob("warc/*")} for result in results]
    assert all(archives) and not archives[0] & archives[1]
    assert archives[0] | archives[1] == {record["warc"]["file"] for record in first.records}


def test_a_machine_that_has_left_still_serves_the_whole_crawl(serve, crawl, machine, server):
    routes = tree(300)
    routes["/299"] += '<a href="/missing">link</a>'
    site = serve(routes, latency=0.7)
    leaves, stays = machine("a", site.url), machine("b", site.url)
    wait_until(lambda: len(senders(site)) == 2)
    leaves.process.send_signal(signal.SIGINT)
    left = leaves.finish(130)
    assert server.password not in left.stderr and len(left.records) < 300
    site.latency = 0
    records = stays.finish().records
    assert len(site.paths()) == len(records) == 301

    def command(*words, code=0):
        return crawl.command(*words, code=code, env={"PGPASSWORD": server.password}).stdout

    status = json.loads(command("status", "a", "--json"))
    assert status == json.loads(command("status", "b", "--json")) | {
        key: value for key, value in status.items() if isinstance(value, str)
    }
    assert (status["failed"], status["queued"]) == (1, 0)
    assert f"{site.url}59" in command("page", "a", f"{site.url}299")
    assert f"{site.url}missing" in command("report", "a", code=1)
    command("export", "a", "jsonl", "all.jsonl")
    assert read_lines(crawl.cwd / "all.jsonl") == records
    (line,) = crawl.command("status", "a", code=2).stderr.splitlines()
    assert "password" in line


def test_limits_are_exact_and_a_new_machine_can_go_on(serve, machine):
    site = serve(tree(400), latency=0.7)
    running = [machine(name, site.url, order="opic", CLOSESPIDER_PAGECOUNT=203) for name in "ab"]
    shared_by(2, site)
    assert [len(each.finish().by_path) for each in running] == [203, 203]
    assert len(site.paths()) == 203
    refusal = machine("c", site.url, order="opic", scope="any").finish(2)
    assert "scope=host" in refusal.stderr
    result = machine("d", site.url, order="opic").finish()
    assert sorted(site.paths()) == sorted(result.by_path) == sorted(tree(400))


def test_machines_share_a_crawl_through_pgbouncer_and_leave_its_sessions_clean(
    serve, crawl, machine, server
):
    sites = [serve(tree(120), address=f"127.0.0.{n}", latency=0.7) for n in (2, 3)]
    seeds = " ".join(site.url for site in sites)
    with server.pooled(2) as url:
        running = [machine(name, seeds, store=url, order="opic") for name in "abc"]
        for site in sites:
            shared_by(2, site)
        first, *others = [each.finish().records for each in running]
        status = crawl.command("status", "a", "--json", env={"PGPASSWORD": server.password})
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as other_user:
            changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name ~ 'scan|path'"
            assert not any(other_user.execute(changed).fetchall() for _ in range(4))
    assert others == [first, first] and json.loads(status.stdout)["fetched"] == len(first) == 240
    assert [sorted(site.paths()) for site in sites] == [sorted(tree(120))] * 2
    assert "out of reach" not in "".join(path.read_text() for path in crawl.cwd.glob("*/crawl.log"))


def test_the_hosts_of_a_killed_and_a_frozen_machine_are_taken_over(serve, machine):
    sites = [serve(tree(6), address=f"127.0.0.{n}") for n in (2, 3)]
    seeds, stopped = " ".join(site.url for site in sites), threading.Event()
    options = {"DOWNLOAD_DELAY": 0.3, "CONCURRENT_REQUESTS": 1}
    for site in sites:
        site.routes["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.5\n"
        body = site.routes["/1"]
        site.routes["/1"] = lambda asked, body=body: (stopped.wait(60), body)[-1]
    killed, frozen = machine("a", seeds, **options), machine("b", seeds, **options)
    wait_until(lambda: all("/1" in site.paths() for site in sites))
    killed.process.kill()
    frozen.process.send_signal(signal.SIGSTOP)
    stopped_at = time.monotonic()
    stopped.set()
    heir = machine("c", seeds, **options)
    wait_until(lambda: all(site.paths().count("/1") == 2 for site in sites))
    assert time.monotonic() < stopped_at + 30
    assert {sender(site.log[-1]) for site in sites} == {heir.process.pid}
    # It wakes with an answer for /1 in hand.
    frozen.process.send_signal(signal.SIGCONT)
    records = heir.finish().records
    assert frozen.finish().records == records
    assert sorted(r["url"] for r in records) == sorted(s.origin + p for s in sites for p in tree(6))
    assert min(gap for site in sites for gap in site.gaps()) > 0.4


def test_a_pause_outlives_the_machine_that_was_asked_for_it(serve, machine):
    site = serve(tree(3))
    answers = [Answer(status=429, headers={"Retry-After": 10}), site.routes["/1"]]
    site.routes["/1"] = lambda asked: answers.pop(0)
    first = machine("a", site.url, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    heard(first, "asks for a pause")
    first.process.terminate()
    first.finish(143)
    assert len(machine("b", site.url).finish().by_path) == 3
    assert site.gaps()[2] >= 10


@pytest.mark.parametrize("crash", [False, True])
def test_workers_wait_for_a_restart_and_say_so(serve, machine, server, crash):
    site = serve(tree(300), latency=0.7)
    running = machine("a", site.url, workers=2)
    wait_until(lambda: len(senders(site)) == 2)
    server.stop(crash=crash)
    try:
        heard(running, "The store is out of reach")
    finally:
        server.start()
    site.latency = 0
    result = running.finish()
    assert result.stderr.count("The store is back") == 1
    assert "out of reach" not in result.stderr
    assert server.password not in result.stderr + (result.folder / "crawl.log").read_text()
    assert sorted(result.by_path) == sorted(tree(300))


def test_a_worker_restarted_during_an_outage_waits_too(serve, machine, server):
    site = serve(tree(300), latency=0.7)
    running = machine("a", site.url, workers=2)
    wait_until(lambda: len(senders(site)) == 2)
    log = running.folder / "crawl.log"
    server.stop()
    try:
        opened = log.read_text().count("Spider opened")
        os.kill(*children(running.process.pid), signal.SIGKILL)
        wait_until(lambda: log.read_text().count("Spider opened") > opened)
        time.sleep(0.5)
    finally:
        server.start()
    site.latency = 0
    assert sorted(running.finish().by_path) == sorted(tree(300))


def test_a_store_that_stays_away_fails_the_run_and_the_next_goes_on(serve, machine, server):
    site = serve(tree(100), latency=0.3)
    running = machine("a", site.url, OUTAGE_PATIENCE=1)
    wait_until(lambda: len(site.log) > 10)
    server.stop()
    try:
        result = running.finish(1)
    finally:
        server.start()
    assert "To go on from here" in result.stderr and server.password not in result.stderr
    site.latency = 0
    assert sorted(machine("a", site.url).finish().by_path) == sorted(tree(100))


@pytest.mark.parametrize("mistake", ["password", "port", "database", "escape"])
def test_a_wrong_address_is_one_line_without_the_password(serve, machine, server, mistake):
    right, wrong, clue = {
        "password": (server.password, f"{server.password}x", "password authentication failed"),
        "port": (f":{server.port}/", f":{free_port()}/", "refused"),
        "database": (f"{server.port}/postgres", f"{server.port}/nowhere", "does not exist"),
        "escape": (server.password, f"{server.password}%zz", "must look like"),
    }[mistake]
    site = serve(tree(1))
    result = machine("a", site.url, store=server.url.replace(right, wrong), workers=2).finish(2)
    (line,) = result.stderr.splitlines()
    assert clue in line and server.password not in line
    assert not site.log


def test_downloads_go_on_while_the_database_keeps_a_commit_waiting(serve, machine, server):
    site, job = serve(tree(400, fan_out=400), latency=0.3), server.new_job()
    running = machine("a", site.url, job=job)
    wait_until(lambda: len(site.log) > 3)
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
    with psycopg.connect(server.url) as admin:
        admin.execute(f"LOCK TABLE crawlproj_{job}.job")
        wait_until(lambda: admin.execute(waiting).fetchall())
        before = len(site.log)
        wait_until(lambda: len(site.log) >= before + 16)
    site.latency = 0
    assert len(running.finish().by_path) == len(site.paths()) == 400


def test_a_short_soak(server, tmp_path):
    verdict = soak(tmp_path, server, seconds=10, freezes=[1], pause=(0.3, 0.9))
    assert len(verdict.mishaps) == 4
    assert verdict.differences == 0
    assert verdict.margin > -0.15
