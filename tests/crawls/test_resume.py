"""Limits, going on with a job, and the folders that are refused."""

import json
import sqlite3
import threading
from collections import Counter
from contextlib import closing

import pytest

from tests.crawling import read_lines, wait_until
from tests.sites import graph, page, redirect, tree


@pytest.mark.parametrize(
    ("limit", "steps", "reason"),
    [
        ("CLOSESPIDER_PAGECOUNT", {7: 7, 20: 20}, None),
        ("DEPTH_LIMIT", {1: 6, 2: 31}, "depth"),
        ("max_per_host", {7: 7, 20: 20}, "max_per_host"),
        ("max_per_level", {2: 5, 4: 13}, "max_per_level"),
    ],
)
def test_a_raised_limit_goes_on_and_fetches_nothing_again(serve, crawl, limit, steps, reason):
    site = serve(tree(60))
    for value, records in steps.items():
        result = crawl(site.url, "-o", "feed.jsonl", **{limit: value})
        assert set(result.skipped.values()) == ({reason} if reason else set())
        if limit == "max_per_level":
            levels = Counter(record["depth"] for record in result.records)
            assert levels[1] == levels[2] == max(levels.values()) == value
        else:
            assert len(result.records) == records
        assert sorted(site.paths()) == sorted(result.by_path)
    result = crawl(site.url, "-o", "feed.jsonl")
    assert sorted(site.paths()) == sorted(result.by_path) == sorted(site.routes)
    assert read_lines(crawl.cwd / "feed.jsonl") == result.records
    assert result.skipped == {}


def test_max_per_host_is_for_each_host_and_leaves_out_redirects(serve, crawl):
    moved = {"/": page("/", "/old"), "/old": redirect("/new"), "/new": page("/new", "/1")}
    sites = [serve(tree(40) | moved), serve(tree(40)), serve(tree(3))]
    result = crawl(" ".join(site.url for site in sites), max_per_host=5)
    assert [len(site.paths()) for site in sites] == [6, 5, 3]
    assert "by max_per_host" in result.stderr


def test_max_per_level_is_over_all_hosts(serve, crawl):
    sites = [serve(tree(31)) for _ in range(2)]
    result = crawl(" ".join(site.url for site in sites), max_per_level=3)
    assert Counter(record["depth"] for record in result.records) == {0: 2, 1: 3, 2: 3}
    assert sum(len(site.paths()) for site in sites) == 8


def test_the_same_or_a_lower_limit_asks_for_nothing(serve, crawl):
    site = serve(tree(40))
    records = crawl(site.url, CLOSESPIDER_PAGECOUNT=10).records
    site.log.clear()
    for limits in ({"CLOSESPIDER_PAGECOUNT": 10}, {"max_per_host": 4}):
        result = crawl(site.url, **limits)
        assert result.records == records
        assert "Resuming" in result.stderr
    assert site.log == []


def test_a_moved_folder_goes_on(serve, crawl):
    site = serve(tree(20))
    crawl(site.url, DEPTH_LIMIT=1, warc="yes").folder.rename(crawl.cwd / "elsewhere")
    result = crawl(site.url, JOBDIR="elsewhere", warc="yes")
    assert sorted(result.by_path) == sorted(site.paths()) == sorted(site.routes)


def test_without_jobdir_only_an_unfinished_crawl_is_resumed(serve, crawl):
    site = serve(tree(20))
    crawl(site.url, JOBDIR=None, CLOSESPIDER_PAGECOUNT=5)
    assert "Resuming" in crawl(site.url, JOBDIR=None).stderr
    assert sorted(site.paths()) == sorted(site.routes)
    assert "Resuming" not in crawl(site.url, JOBDIR=None).stderr
    files = crawl.cwd.glob("crawls/*/pages.jsonl")
    assert [len(read_lines(file)) for file in files] == [20, 20]


def test_a_second_crawl_in_the_folder_is_refused_and_harms_nothing(serve, crawl):
    free = threading.Event()
    site = serve(graph({"/": ["/slow"]}) | {"/slow": lambda _: free.wait(60) and page("/slow")})
    first = crawl.start(site.url, DOWNLOAD_TIMEOUT=90)
    wait_until(lambda: "/slow" in site.paths())
    second = crawl(site.url, code=2)
    free.set()
    assert "another crawl is running" in second.stderr
    assert sorted(first.finish().by_path) == site.paths() == ["/", "/slow"]


def test_another_crawl_or_a_damaged_folder_is_refused(serve, crawl):
    site = serve(tree(20))
    folder = crawl(site.url, DEPTH_LIMIT=1).folder
    pages, label = folder / "pages.jsonl", folder / "state" / "job.json"
    written, labelled = pages.read_bytes(), label.read_text()
    site.log.clear()

    def refusal(seed=site.url, **arguments):
        (line,) = crawl(seed, code=2, **arguments).stderr.splitlines()
        assert site.log == []
        return line

    assert f"seed={site.url}" in refusal(f"{site.url}1")
    assert "scope=host" in refusal(scope="path")

    label.write_text(json.dumps(json.loads(labelled) | {"format": 99, "new field": 1}))
    assert "newer" in refusal()
    label.write_text(labelled)

    pages.write_bytes(written[:100])
    assert "shorter" in refusal()
    pages.write_bytes(written + b'{"torn')

    assert sorted(crawl(site.url).by_path) == sorted(site.routes)
    assert pages.read_bytes().startswith(written)
    site.log.clear()

    with closing(sqlite3.connect(folder / "state" / "store.sqlite")) as store, store:
        store.execute("UPDATE job SET state = json_set(state, '$.format', 99)")
    assert "newer" in refusal()


def test_a_folder_with_records_of_unknown_origin_is_left_alone(serve, crawl):
    (crawl.cwd / "job").mkdir()
    (crawl.cwd / "job" / "pages.jsonl").write_text('{"mine": 1}\n')
    result = crawl(serve(tree(2)).url, code=2)
    assert "JOBDIR" in result.stderr
    assert result.records == [{"mine": 1}]
