"""Slips that must not cost the user data, or pass for success."""

import csv

import pytest

from tests.sites import Answer, page, tree

SPIDER = """
from crawlproj.spiders.site import SiteSpider

class Mine(SiteSpider):
    name = "mine"

    def parse_page(self, response):
        yield {}
"""


def spider(folder, item):
    (folder / "mine.py").write_text(SPIDER.format(item))
    return folder / "mine.py"


def test_a_site_that_is_down_leaves_an_earlier_feed_alone(serve, crawl, tmp_path):
    (tmp_path / "out.csv").write_text("yesterday")
    crawl(serve().url, "-O", "out.csv", code=1)
    assert (tmp_path / "out.csv").read_text() == "yesterday"


def test_a_csv_feed_has_the_keys_of_all_items(serve, crawl, tmp_path):
    mine = spider(tmp_path, '{"home" if response.url.endswith("/") else "other": 1}')
    result = crawl(serve(tree(2)).url, "-O", "out.csv", spider=mine)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [["home", "other"], ["1", ""], ["", "1"]]
    assert "out.csv" in result.stderr


def test_a_spider_that_raises_on_every_page_fails_and_can_be_mended(serve, crawl, tmp_path):
    site = serve(tree(3))
    broken = crawl(site.url, spider=spider(tmp_path, "1 / 0"), code=1)
    assert "ZeroDivisionError: division by zero (mine.py, line 8)" in broken.stderr
    assert len(crawl(site.url, spider=spider(tmp_path, '{"mended": True}')).items) == 3


def test_seeds_that_are_given_apart_are_all_crawled(serve, crawl):
    site = serve({"/a": page("a"), "/b": page("b")})
    result = crawl(f"{site.url}a", "-a", f"seed={site.url}b", content=".nothing")
    assert result.by_path.keys() == {"/a", "/b"}
    assert "-a content=.nothing found no text" in result.stderr
    again = crawl(f"{site.url}a {site.url}b", "-s", "scope=path", content=".nothing")
    assert "Nothing was left to fetch" in again.stderr
    assert "Did you mean -a scope=?" in again.stderr


def test_a_page_that_failed_once_is_not_new_afterwards(serve, crawl):
    site = serve(tree(3))
    good = site.routes["/1"]
    crawl(site.url, JOBDIR="first")
    site.routes["/1"] = Answer(status=500)
    crawl(site.url, JOBDIR="second", since="first", RETRY_TIMES=0)
    site.routes["/1"] = good
    assert crawl(site.url, since="second").by_path["/1"]["change"] == "same"


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["-a", "header.Authorization=***"], "put your secret back"),
        (["-a", "proxy=http://***@127.0.0.1:1"], "put your secret back"),
        (["-a", "deny=a", "-a", "deny=b"], "given twice"),
        (["-a", "header.Authorization: Bearer SECRET=="], "header.NAME=VALUE"),
        (["-a", "cookies=id=SECRET"], "header.Cookie"),
        (["-a", "extract=md"], "Did you mean markdown?"),
        (["-a", "seeds=in.json", "-O", "in.json"], "also an input"),
        (["-o", "in.json"], "invalid json"),
        (["-O", "out.ods"], ".csv"),
        (["--max-pages", "2"], "Did you mean -s CLOSESPIDER_PAGECOUNT=?"),
        (["--proxy=http://ann:SECRET@127.0.0.1:1"], "Did you mean -a proxy=?"),
        (["--verbose"], "no option --verbose. See --help."),
    ],
)
def test_a_slip_is_refused_in_one_line(serve, crawl, tmp_path, words, advice):
    site = serve(tree(1))
    (tmp_path / "in.json").write_text(site.url)
    (line,) = crawl(site.url, *words, code=2).stderr.splitlines()
    assert advice in line
    assert "SECRET" not in line
    assert not site.log
    assert (tmp_path / "in.json").read_text() == site.url


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("start_urls = ('http://127.0.0.1:1/')", "must be a list"),
        ("def __init__(self): pass", "must call super().__init__"),
    ],
)
def test_slips_in_a_spider_are_named(crawl, tmp_path, body, advice):
    (tmp_path / "mine.py").write_text(f"{SPIDER.format(None)}\n    {body}\n")
    assert advice in crawl(spider=tmp_path / "mine.py", code=2).stderr


@pytest.mark.parametrize("limit", ["CLOSESPIDER_PAGECOUNT", "max_per_host"])
def test_a_report_on_part_of_a_site_does_not_pass_for_the_whole(serve, crawl, limit):
    crawl(serve({"/": page("home", "/gone", "/lost")}).url, **{limit: 1})
    assert "2 links went unchecked" in crawl.command("report", "job").stdout


def test_slips_on_the_command_line_are_named(serve, crawl):
    site = serve(tree(1))
    assert "quotes" in crawl(site.url, "-a", "css.x=main", "p", code=2).stderr
    assert "~nobody-here" in crawl(seeds="~nobody-here", code=2).stderr
    assert site.paths() == []


def test_feed_columns_are_trimmed_and_an_unknown_one_is_named(serve, crawl, tmp_path):
    site = serve(tree(1))
    result = crawl(site.url, "-O", "out.csv", FEED_EXPORT_FIELDS="url, status, titel")
    assert "no record has the field titel. Did you mean title?" in result.stderr
    assert f"{site.url},200," in (tmp_path / "out.csv").read_text()
    assert ".csv" in crawl.command("export", "job", "csv", "out.xlsx", code=2).stderr
