"""`-o`, `-O` and FEEDS."""

import csv
import json
import socket
from xml.etree import ElementTree

import pytest

from tests.crawling import read_lines
from tests.crawls.spider_files import spider_file
from tests.sites import graph, page, redirect, tree


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_format_holds_the_whole_crawl_once_after_a_resume(serve, crawl, tmp_path):
    site = serve(tree(9))
    (tmp_path / "added.jsonl").write_text('{"mine": 1}\n')
    feeds = "-o added.jsonl -o out/all.json -o all.csv -o all.xml".split()
    for limit in (4, 0, 0):
        records = crawl(site.url, *feeds, CLOSESPIDER_PAGECOUNT=limit).records
        urls = [record["url"] for record in records]
        assert len(urls) == (limit or 9)
        assert read_lines(tmp_path / "added.jsonl") == [{"mine": 1}, *records]
        assert json.loads((tmp_path / "out/all.json").read_text()) == records
        assert [row["url"] for row in read_csv(tmp_path / "all.csv")] == urls
        assert [
            item.findtext("url") for item in ElementTree.parse(tmp_path / "all.xml").getroot()
        ] == urls


def test_capital_o_overwrites_and_small_o_adds_another_job(serve, crawl, tmp_path):
    site, feed = serve(tree(3)), tmp_path / "out.jsonl"
    feed.write_text('{"mine": 1}\n')
    first = crawl(site.url, "-O", feed).records
    assert read_lines(feed) == first
    second = crawl(site.url, "-o", feed, JOBDIR="second").records
    assert read_lines(feed) == first + second


def test_a_feed_may_go_to_standard_output(serve, crawl):
    result = crawl(serve(tree(3)).url, "-o", "-:jsonl")
    assert [json.loads(line) for line in result.stdout.splitlines()] == result.records


def test_the_feeds_setting_takes_fields_batches_and_parameters(serve, crawl, tmp_path):
    options = {"format": "jsonl", "fields": ["status", "url"], "batch_item_count": 2}
    result = crawl(serve(tree(5)).url, FEEDS=json.dumps({"%(name)s-%(batch_id)d.jsonl": options}))
    batches = [read_lines(tmp_path / f"site-{n}.jsonl") for n in (1, 2, 3)]
    assert [len(batch) for batch in batches] == [2, 2, 1]
    expected = [{"status": 200, "url": record["url"]} for record in result.records]
    assert [item for batch in batches for item in batch] == expected


def test_with_match_a_feed_gets_only_matching_good_pages(serve, crawl, tmp_path):
    site = serve(graph({"/": ["/list", "/post/gone", "/post/moved"], "/list": ["/post/1"]}))
    site.routes |= {"/post/gone": None, "/post/moved": redirect("/post/1")}
    records = crawl(site.url, "-O", "out.jsonl", match="/post/").by_path
    assert read_lines(tmp_path / "out.jsonl") == [records["/post/1"]]
    assert records["/post/1"]["content"]
    assert (records["/list"]["status"], records["/list"]["content"]) == (200, None)


def test_csv_defuses_formulas_and_other_formats_do_not(serve, crawl, tmp_path):
    formulas, plain = ["=1+1", "+A1", "-A1", "@SUM(A1)"], ["a = b", 'Grüße, "Welt"']
    titles = formulas + plain
    site = serve({f"/{n}": page(title) for n, title in enumerate(titles)})
    seeds = " ".join(site.origin + path for path in site.routes)
    crawl(seeds, "-O", "out.csv", "-O", "out.jsonl")
    cells = {row["title"] for row in read_csv(tmp_path / "out.csv")}
    assert cells == {*(f"'{formula}" for formula in formulas), *plain}
    assert {item["title"] for item in read_lines(tmp_path / "out.jsonl")} == set(titles)
    assert "Grüße" in (tmp_path / "out.jsonl").read_text()


@pytest.mark.parametrize(
    ("feed", "code"),
    [("file/out.csv", 1), ("folder.csv", 1), ("job/pages.jsonl", 2), ("out.doc", 2)],
)
def test_a_feed_that_cannot_be_written_stops_the_run_at_once(serve, crawl, tmp_path, feed, code):
    site = serve(tree(2))
    (tmp_path / "file").touch()
    (tmp_path / "folder.csv").mkdir()
    result = crawl(site.url, "-o", feed, code=code)
    assert feed.rpartition(".")[2] in result.stdout + result.stderr
    assert site.log == []


def test_a_feed_that_fails_at_the_end_gives_code_1_and_the_next_run_writes_it(
    serve, crawl, tmp_path
):
    site, feed = serve(), tmp_path / "out.jsonl"
    site.routes["/"] = lambda asked: feed.mkdir() or page("home")
    assert "Error" in crawl(site.url, "-O", feed, code=1).stderr
    feed.rmdir()
    assert crawl(site.url, "-O", feed).records == read_lines(feed)
    assert site.paths() == ["/"]


def test_a_feed_moves_with_its_job(serve, crawl, tmp_path):
    site = serve(tree(6))
    crawl(site.url, "-o", "job/all.csv", "-o", "job/all.json", CLOSESPIDER_PAGECOUNT=3)
    (tmp_path / "job").rename(moved := tmp_path / "moved")
    records = crawl(site.url, "-o", "moved/all.csv", "-o", "moved/all.json", JOBDIR="moved").records
    assert [row["url"] for row in read_csv(moved / "all.csv")] == [r["url"] for r in records]
    assert json.loads((moved / "all.json").read_text()) == records
    assert len(records) == 6


def test_an_item_keeps_its_class_and_serializers_over_a_resume(serve, crawl, tmp_path):
    source = """
    @dataclasses.dataclass
    class Visit:
        day: datetime.date = dataclasses.field(metadata={"serializer": lambda day: day.year})

    class Mine(SiteSpider):
        name = "mine"
        custom_settings = {"FEEDS": {"visits.csv": {"item_classes": [Visit]}, "all.jsonl": {}}}

        def parse_page(self, response):
            yield {"page": path(response)}
            yield Visit(datetime.date(2027, 1, 2))
    """
    site, spider = serve(tree(4)), spider_file(crawl, source)
    for limit in (2, 0):
        crawl(site.url, spider=spider, CLOSESPIDER_PAGECOUNT=limit)
    assert read_csv(tmp_path / "visits.csv") == [{"day": "2027"}] * 4
    assert len(read_lines(tmp_path / "all.jsonl")) == 8


def test_a_remote_feeds_password_is_never_shown(serve, crawl):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        feed = f"ftp://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/out.csv"
        result = crawl(serve(tree(2)).url, "-o", feed, code=1)
    shown = result.stderr + (result.folder / "crawl.log").read_text()
    assert "me:***@127.0.0.1" in shown
    assert "hunter2" not in shown
