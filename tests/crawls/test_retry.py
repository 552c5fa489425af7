"""`-a retry=yes`."""

import pytest

from tests.crawling import read_lines
from tests.crawls.spider_files import spider_file
from tests.postgres import PostgresServer
from tests.sites import Answer, page, tree

SPIDER = """
class Price(scrapy.Item):
    page = scrapy.Field()
    amount = scrapy.Field(serializer=lambda amount: f"{amount:.2f}")

class Mine(SiteSpider):
    name = "mine"

    def parse_page(self, response):
        yield Price(page=path(response), amount=decimal.Decimal(len(path(response))))
        yield {"title": response.css("title::text").get().upper()}
"""


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    if request.param == "sqlite":
        yield {}
    else:
        with PostgresServer() as server:
            yield {"store": server.url}


def test_only_failures_are_asked_for_and_their_records_and_items_replaced(
    serve, crawl, tmp_path, store
):
    # The callback raises on /3, after its first item.
    site = serve(tree(12) | {"/1": Answer("Gone", 404), "/3": "<p>No title", "/4": None})
    words = {"spider": spider_file(crawl, SPIDER), **store}
    assert len(crawl(site.url, "-o", "out.jsonl", **words).records) == 7

    site.routes |= tree(12) | {"/4": None}
    site.log.clear()
    result = crawl(site.url, "-o", "out.jsonl", retry="yes", **words)
    found_now = [f"/{number}" for number in range(6, 11)]
    assert sorted(site.paths()) == sorted(["/1", "/3", "/4", *found_now])
    assert "Asking again for 3 failed URLs." in result.stderr
    assert "11 pages, 0 redirects, 1 failed, 22 items" in result.stderr

    good = [path for path, record in result.by_path.items() if record["status"] == 200]
    assert sorted(good) == sorted(tree(12).keys() - {"/4"})
    assert read_lines(tmp_path / "out.jsonl") == [
        item
        for path in good
        for item in ({"page": path, "amount": f"{len(path)}.00"}, {"title": path})
    ]


def test_without_a_jobdir_it_takes_the_newest_crawl_of_the_same_command(serve, crawl, tmp_path):
    site = serve({"/": page("Home", "/late")})
    assert "no earlier crawl" in crawl(site.url, JOBDIR=None, retry="yes", code=2).stderr
    crawl(site.url, "-o", "out.jsonl", JOBDIR=None)
    site.routes["/late"] = page("Late")
    crawl(site.url, "-o", "out.jsonl", JOBDIR=None, retry="yes")
    (job,) = (tmp_path / "crawls").iterdir()
    records = read_lines(job / "pages.jsonl")
    assert [record["title"] for record in records] == ["Home", "Late"]
    assert read_lines(tmp_path / "out.jsonl") == records
    assert "Late" in crawl.command("page", job, f"{site.url}late").stdout
