"""Failures are taken back and queued again, with the files and tables left in step."""

import random
from contextlib import closing
from dataclasses import replace

import orjson
import pytest

from benchmarks.replay import Web, plan_for
from crawlproj.model import Skip
from crawlproj.store import files, setup
from crawlproj.store.files import ITEMS, PAGES, Files
from crawlproj.store.folder import JobFolder
from crawlproj.store.items import with_typed_forms
from crawlproj.store.reader import JobReader

HOME = "http://a.test/"
LEAVES = [f"{HOME}{number}" for number in range(30)]


class Crash(BaseException):
    pass


def finished(replay, broken):
    crawl = replay(
        Web([HOME], {HOME: LEAVES}, broken=set(broken), has_items=True), plan_for(connections=4)
    )
    crawl.run()
    crawl.records()
    crawl.requests.clear()
    return crawl


def retry(crawl):
    crawl.open(crawl.plan)
    return setup.retry_failures(crawl.db, crawl.plan, crawl.folder)


def assert_whole(crawl):
    records = crawl.records()
    assert sorted(record["url"] for record in records) == sorted([HOME, *LEAVES])
    assert {record["url"] for record in records if record["status"] == 500} == crawl.web.broken
    job, data = crawl.job, (crawl.folder / PAGES).read_bytes()
    assert (job["failed"], job["pages"] + job["failed"]) == (len(crawl.web.broken), len(records))
    visits = crawl.db.run("SELECT number, start, length FROM visits ORDER BY number")
    assert [number for number, _, _ in visits] == list(range(1, job.visits + 1))
    assert [orjson.loads(data[start : start + length]) for _, start, length in visits] == records
    assert len(data) == job.lengths[PAGES]
    lines = (crawl.folder / ITEMS).read_bytes().splitlines(keepends=True)
    items = [(orjson.loads(line), typed) for line, typed in with_typed_forms(crawl.db, lines)]
    assert items == [([r["url"], r["status"]], f"{r['url']} {r['status']}") for r in records]
    assert job["items"] == len(items)
    assert crawl.db.run("SELECT fetched FROM hosts") == [(len(records),)]
    assert not list(crawl.folder.glob(f"state/{PAGES}*"))


@pytest.mark.parametrize("seed", range(3))
def test_each_retry_asks_for_what_still_fails(replay, seed):
    chance = random.Random(seed)
    crawl = finished(replay, chance.sample(LEAVES, 24))
    for left in (9, 2, 0, 0):
        failed = sorted(crawl.web.broken)
        crawl.web.broken = set(chance.sample(failed, left))
        assert retry(crawl) == len(failed)
        assert sorted(crawl.run()) == failed
        crawl.requests.clear()
        assert_whole(crawl)


def test_a_failure_that_the_rules_now_forbid_keeps_its_record_for_a_later_retry(replay):
    crawl = finished(replay, LEAVES[::3])
    plan, denied = crawl.plan, set(LEAVES[::6])
    crawl.plan = replace(plan, judge=lambda url, *_: Skip.DENY if url in denied else None)
    for crawl.web.broken in (denied, set()):
        assert retry(crawl) == 5
        crawl.run()
        assert_whole(crawl)
        crawl.plan = plan


@pytest.mark.parametrize("committed", [False, True])
def test_a_crash_around_the_commit_loses_and_doubles_nothing(replay, monkeypatch, committed):
    crawl = finished(replay, LEAVES[::3])
    requeue = setup.requeue_failures

    def crash(*_):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Files, "recover", crash)
        if not committed:
            patch.setattr(setup, "requeue_failures", lambda *given: crash(requeue(*given)))
        setup.retry_failures(crawl.db, crawl.plan, crawl.folder)
    crawl.open(crawl.plan)
    assert sorted(crawl.run()) == (sorted(LEAVES[::3]) if committed else [])
    assert_whole(crawl)


@pytest.fixture
def read(monkeypatch):
    def read(crawl):
        folder = JobFolder(crawl.folder)
        (crawl.folder / files.STATE).mkdir(exist_ok=True)
        folder.save_label()
        monkeypatch.setattr(JobFolder, "connect", lambda *_, **__: crawl.connect())
        return closing(JobReader(crawl.folder))

    return read


def test_a_reader_keeps_its_records_until_its_next_snapshot(replay, read):
    crawl = finished(replay, LEAVES[:5])
    before = crawl.records()
    with read(crawl) as reader:
        crawl.web.broken.clear()
        retry(crawl)
        crawl.run()
        after = crawl.records()
        assert list(reader.records()) == before
        with reader.snapshot():
            assert list(reader.records()) == after != before


def test_a_reader_finds_the_records_that_a_crash_left_out_of_place(replay, read, monkeypatch):
    crawl = finished(replay, LEAVES[:5])
    good = [record for record in crawl.records() if record["status"] == 200]
    monkeypatch.setattr(Files, "recover", lambda *_: None)
    retry(crawl)
    with read(crawl) as reader:
        assert list(reader.records()) == good


@pytest.mark.parametrize("replay", ["postgres"], indirect=True)
def test_another_machines_copy_follows(replay, tmp_path):
    crawl = finished(replay, LEAVES[:5])
    other = Files(tmp_path, crawl.connect())
    other.copy_records()
    crawl.web.broken.clear()
    retry(crawl)
    crawl.run()
    crawl.records()
    other.copy_records()
    assert (tmp_path / PAGES).read_bytes() == (crawl.folder / PAGES).read_bytes()
