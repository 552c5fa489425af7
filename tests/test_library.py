"""`crawlproj.crawl`, `acrawl` and `Job`, called in this very process."""

import asyncio
import re
import threading
import time

import pytest

import crawlproj
from tests.crawling import wait_until
from tests.crawls.stagecraft import robots
from tests.sites import graph, page, tree

QUICK = {"DOWNLOAD_DELAY": 0}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")


def test_records_come_while_the_crawl_runs_and_no_folder_is_left(serve, tmp_path):
    site, go_on = serve(tree(8)), threading.Event()
    site.routes["/7"] = lambda asked: go_on.wait(60) and page("/7")
    names = []
    for record in crawlproj.crawl(site.url, css={"name": "title"}, settings=QUICK):
        names.append(record["name"])
        go_on.set()
    assert sorted(names) == sorted(site.routes)
    assert not list(tmp_path.iterdir())


def test_both_can_be_called_again_and_inside_a_running_loop(serve):
    site = serve(tree(4))

    async def both():
        first = [record async for record in crawlproj.acrawl(site.url, settings=QUICK)]
        return first, list(crawlproj.crawl(site.url, extract="markdown", settings=QUICK))

    first, second = asyncio.run(both())
    assert len(first) == len(second) == 4


def test_leaving_the_loop_stops_the_crawl_and_a_jobdir_goes_on(serve):
    site = serve(tree(300), latency=0.05)
    settings = QUICK | {"JOBDIR": "job"}
    for _ in crawlproj.crawl(site.url, settings=settings):
        break
    asked = len(site.log)
    time.sleep(0.3)
    assert len(site.log) == asked < 300
    site.latency = 0
    assert len({record["url"] for record in crawlproj.crawl(site.url, settings=settings)}) == 300


def test_leaving_an_async_loop_stops_it_too(serve):
    site = serve(tree(300), latency=0.05)

    async def first():
        async for _ in crawlproj.acrawl(site.url, settings=QUICK | {"JOBDIR": "job"}):
            break
        deadline = time.monotonic() + 30
        while crawlproj.Job("job").state == "running" and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    asyncio.run(first())
    wait_until(lambda: crawlproj.Job("job").state == "stopped")


def test_mistakes_and_dead_seeds_raise(serve):
    site = serve({})
    with pytest.raises(crawlproj.InputError, match="Did you mean markdown"):
        crawlproj.crawl(site.url, extract="markdwn")
    with pytest.raises(crawlproj.InputError, match="DOWNLOAD_DELAY"):
        list(crawlproj.crawl(site.url, settings={"DOWNLOAD_DELAY": "soon"}))
    assert not site.log
    with pytest.raises(crawlproj.CrawlFailed, match="HTTP 404"):
        list(crawlproj.crawl(site.url, settings=QUICK))


def test_a_long_list_of_seeds_is_taken(serve):
    site = serve(fallback=page("any"))
    seeds = [f"{site.url}{number}/{'x' * 2000}" for number in range(100)]
    records = crawlproj.crawl(seeds, extract="none", settings=QUICK)
    assert sorted(record["url"] for record in records) == sorted(seeds)


def test_a_job_folder_can_be_read(serve):
    site = serve(graph({"/": ["/a", "/secret"]}) | robots("Disallow: /secret"))
    records = list(crawlproj.crawl(site.url, workers=2, settings=QUICK | {"JOBDIR": "job"}))
    job = crawlproj.Job("job")
    assert list(job.records()) == records
    assert (job.state, job.counts["pages"], list(job.items())) == ("finished", 2, [])
    assert job.record(f"{site.url}a?utm_source=x#top")["title"] == "/a"
    assert job.record(f"{site.url}secret") is None
    assert [skip[:2] for skip in job.skipped()] == [(f"{site.url}secret", "robots")]
    with pytest.raises(crawlproj.InputError, match="not a job folder"):
        crawlproj.Job("elsewhere")


def test_python_values_mean_what_they_say_or_are_refused(serve):
    site = serve(graph({"/": ["/OIL", "/tea"]}))
    records = crawlproj.crawl({site.url}, deny=re.compile("oil", re.IGNORECASE), settings=QUICK)
    assert [record["title"] for record in records] == ["/", "/tea"]
    with pytest.raises(crawlproj.InputError, match="deny takes one value"):
        crawlproj.crawl(site.url, deny=["oil", "tea"])
