"""What only a database server can do to a worker."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psycopg
import pytest

from benchmarks.replay import Replay, Web, plan_for
from crawlproj.errors import OutputError
from crawlproj.store import postgres as module
from crawlproj.store.database import StoreUnavailable
from crawlproj.store.leases import Clock
from crawlproj.store.postgres import Postgres
from crawlproj.store.schema import JobState, create_tables

HOME = "http://a.test/"


@pytest.fixture
def connect(postgres):
    opened, job = [], postgres.new_job()

    def open_one(url=postgres.url, job=job):
        opened.append(Postgres(url, job))
        return opened[-1]

    yield open_one
    for db in opened:
        db.close()


def unique_keys_without_host(db):
    keys = db.run(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indisunique"
        " AND indrelid IN ('urls'::regclass, 'visits'::regclass, 'families'::regclass)"
    )
    assert len(keys) == 5
    return [key for (key,) in keys if not key.endswith(", host)")]


def test_a_worker_that_freezes_between_statements_is_cut_off(connect, monkeypatch):
    monkeypatch.setattr(module, "STALL_SECONDS", 0.3)
    frozen = connect()
    monkeypatch.undo()
    with pytest.raises(StoreUnavailable), frozen.writing():
        frozen.create_namespace()
        frozen.run("CREATE TABLE job (state TEXT)")
        with (other := connect()).writing():
            assert not other.has_tables()


@pytest.mark.parametrize("names", [None, {"a.test"}])
def test_a_worker_that_freezes_within_a_round_trip_is_cut_off(connect, monkeypatch, names):
    frozen = connect()
    with frozen.writing():
        create_tables(frozen)
    monkeypatch.setattr(module, "STALL_SECONDS", 0.3)
    other = connect()
    with pytest.raises(StoreUnavailable), frozen.writing(names):
        frozen.run("SELECT 1")
        # The server now waits for the pipeline's end, and does not count as idle.
        frozen._connection.execute("SELECT 1").fetchall()
        began = time.monotonic()
        with other.writing(names):
            other.run("SELECT 1")
            assert time.monotonic() - began >= 0.3


def test_a_worker_that_is_slow_but_not_silent_keeps_its_lock(connect, monkeypatch):
    holder = connect()
    monkeypatch.setattr(module, "STALL_SECONDS", 1)
    waiter = connect()

    def write():
        with waiter.writing():
            return waiter.has_tables()

    with ThreadPoolExecutor(1) as thread:
        with holder.writing():
            holder.create_namespace()
            waiting = thread.submit(write)
            holder.run("SELECT pg_sleep(1.5)")
            holder.run("CREATE TABLE job (state TEXT)")
        assert waiting.result()


def test_a_statement_that_fails_at_the_commit_undoes_the_others(connect):
    db = connect()
    with db.writing():
        create_tables(db)
    for _ in range(3):
        with pytest.raises(OutputError, match="duplicate key"), db.writing():
            for number in (1, 2, 1, 3):
                db.run("INSERT INTO locks VALUES (?)", number)
        assert db.run("SELECT * FROM locks") == []


def test_the_large_tables_could_be_sharded_by_host(connect):
    """Citus needs a table's distribution column in each of its unique keys."""
    db = connect()
    with db.writing():
        create_tables(db)
    assert unique_keys_without_host(db) == []


def test_crawls_in_one_database_share_neither_lock_nor_tables(connect):
    first, second = connect(job="My.crawl-1"), connect(job="my.crawl-1")
    with first.writing():
        first.create_namespace()
        first.run("CREATE TABLE job (state TEXT)")
        with second.writing():
            second.run("SELECT 1")
    assert first.has_tables() and not second.has_tables()


@pytest.mark.parametrize("crash", [False, True])
def test_a_restart_is_an_outage_and_loses_no_commit(postgres, connect, tmp_path, crash):
    web = Web([HOME], {HOME: [HOME + "1", HOME + "2"]})
    crawl = Replay(web, plan_for(), tmp_path, connect=connect)
    worker = crawl.join()
    crawl.run(worker, until=lambda: len(crawl.requests) == 2)
    postgres.stop(crash=crash)
    try:
        for attempt in (worker.commit, connect, crawl.db.has_tables):
            with pytest.raises(StoreUnavailable):
                attempt()
    finally:
        postgres.start()
    crawl.db = crawl.connect()
    assert crawl.run() == [HOME, HOME + "1", HOME + "1", HOME + "2"]
    assert len(crawl.records()) == 3


def test_a_refusal_that_would_come_again_is_not_an_outage(postgres, connect):
    db = connect(f"{postgres.url}?options=-c%20default_transaction_read_only%3Don")
    with pytest.raises(OutputError, match="read-only"), db.writing():
        db.create_namespace()


def test_a_database_without_an_encoding_works(postgres, tmp_path):
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0")
    connect = partial(Postgres, postgres.url.removesuffix("postgres") + "plain", "crawl")
    with closing(Replay(Web([HOME], {}), plan_for(), tmp_path, connect=connect)) as crawl:
        assert crawl.run() == [HOME]


def test_lease_times_do_not_depend_on_this_machines_date(connect, monkeypatch):
    db, today = connect(), time.time()
    monkeypatch.setattr(time, "time", lambda: today - 86_400)
    in_a_minute = time.monotonic() + 60
    clock = Clock(db, JobState)
    assert today + 59 < clock.shared(in_a_minute) < today + 120
    assert Clock(db, JobState).local(clock.shared(in_a_minute)) >= in_a_minute - 1e-6
    assert clock.local(clock.shared(in_a_minute)) == in_a_minute
