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
from crawlproj.store.schema import JobState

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


def test_a_worker_that_freezes_between_statements_is_cut_off(connect, monkeypatch):
    monkeypatch.setattr(module, "STALL_SECONDS", 0.3)
    frozen = connect()
    monkeypatch.undo()
    with pytest.raises(StoreUnavailable), frozen.writing():
        frozen.create_namespace()
        frozen.run("CREATE TABLE job (state TEXT)")
        with (other := connect()).writing():
            assert not other.has_tables()


def test_a_worker_that_freezes_within_a_statement_is_cut_off(connect, monkeypatch):
    frozen, other = connect(), connect()
    monkeypatch.setattr(module, "STALL_SECONDS", 0.3)
    # In a pipeline the server waits for the statement's end, and does not count as idle.
    with pytest.raises(StoreUnavailable), frozen.writing(), frozen._connection.pipeline():
        frozen._connection.execute("SELECT 1").fetchall()
        began = time.monotonic()
        with other.writing():
            assert time.monotonic() - began >= 0.25


def test_a_worker_that_waits_long_for_the_lock_gets_it(connect):
    holder, waiter = connect(), connect()
    waiter.run("SET lock_timeout = '20ms'")

    def write():
        with waiter.writing():
            return waiter.has_tables()

    with ThreadPoolExecutor(1) as thread:
        with holder.writing():
            waiting = thread.submit(write)
            time.sleep(0.2)
            holder.create_namespace()
            holder.run("CREATE TABLE job (state TEXT)")
        assert waiting.result()


def test_a_worker_that_freezes_while_it_waits_for_the_lock_sees_an_outage(connect, monkeypatch):
    holder, waiter = connect(), connect()
    waiter.run("SET lock_timeout = '20ms'")
    waiter.run("SET idle_in_transaction_session_timeout = '100ms'")
    execute = waiter._connection.execute

    def freezing(*arguments, **options):
        try:
            return execute(*arguments, **options)
        finally:
            time.sleep(0.4)

    monkeypatch.setattr(waiter._connection, "execute", freezing)
    with holder.writing(), pytest.raises(StoreUnavailable), waiter.writing():
        pass


def test_crawls_in_one_database_share_neither_lock_nor_tables(connect):
    first, second = connect(job="My.crawl-1"), connect(job="my.crawl-1")
    with first.writing():
        first.create_namespace()
        first.run("CREATE TABLE job (state TEXT)")
        with second.writing():
            pass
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
    clock = Clock(db, JobState())
    assert today + 59 < clock.shared(in_a_minute) < today + 120
    assert clock.local(clock.shared(in_a_minute)) >= in_a_minute - 1e-6
