import json
import signal

import openpyxl
import pyarrow.parquet as pq

from tests.crawling import read_lines, wait_until
from tests.sites import page

COLUMNS = {"each": ".product", "css.name": "a", "css.size": "b", "css.link": "a::url(href)"}


def shelf(number, *links, size="4"):
    return f"""{page(number, *links)}<footer>
        <p class=product><a href="//other.example/{number}">=Tea {number}</a><b>{size}</b>
        <p class=product><a>Oil {number}</a></footer>"""


def test_rows_are_items_and_go_to_every_feed(serve, crawl, tmp_path):
    site = serve({"/": page("Home", "/1", "/gone"), "/1": shelf(1)})
    result = crawl(site.url, "-O", "rows.xlsx", "-O", "rows.parquet", **COLUMNS)
    rows = [
        {"url": f"{site.url}1", "name": "=Tea 1", "size": "4", "link": "http://other.example/1"},
        {"url": f"{site.url}1", "name": "Oil 1", "size": None, "link": None},
    ]
    assert result.items == pq.read_table(tmp_path / "rows.parquet").to_pylist() == rows
    header, *cells = openpyxl.load_workbook(tmp_path / "rows.xlsx").active.values
    assert [dict(zip(header, row, strict=True)) for row in cells] == rows
    assert "Found name in 2 rows, size in 1 row, link in 1 row." in result.stderr
    assert "name" not in result.by_path["/1"]
    assert result.by_path["/1"]["size"] == len(shelf(1))


def test_a_killed_crawl_neither_loses_nor_doubles_a_row(serve, crawl, tmp_path):
    site = serve({f"/{n}": shelf(n, f"/{n + 1}") for n in range(30)})
    running = crawl.start(f"{site.url}0", "-o", "rows.jsonl", DOWNLOAD_DELAY=0.1, **COLUMNS)
    wait_until(lambda: len(site.paths()) >= 6)
    running.process.send_signal(signal.SIGKILL)
    running.finish(None)
    crawl(f"{site.url}0", "-o", "rows.jsonl", **COLUMNS)
    names = [row["name"] for row in read_lines(tmp_path / "rows.jsonl")]
    assert names == [f"{kind} {n}" for n in range(30) for kind in ("=Tea", "Oil")]


def test_a_recrawl_has_the_rows_of_unchanged_pages_and_compares_rows(serve, crawl):
    site = serve({"/": shelf(0, "/1"), "/1": shelf(1)})
    crawl(site.url, JOBDIR="monday", **COLUMNS)
    site.routes["/1"] = shelf(1, size="5")
    result = crawl(site.url, since="monday", max_age="1d", **COLUMNS)
    assert [row["size"] for row in result.items] == ["4", None, "5", None]
    assert [record["change"] for record in result.records] == ["same", "changed"]


def test_no_match_gives_a_hint_and_an_empty_feed(serve, crawl, tmp_path):
    result = crawl(serve({"/": page("Home")}).url, "-O", "rows.json", **COLUMNS)
    assert "each=.product matched nothing" in result.stderr
    assert json.loads((tmp_path / "rows.json").read_text()) == []


def test_schema_fields_and_a_long_cell_in_a_feed_of_records(serve, crawl, tmp_path):
    data = {"@graph": [{"@type": "Product", "offers": {"price": 4.5}}]}
    html = f"<script type=application/ld+json>{json.dumps(data)}</script><p>{'word ' * 8000}"
    result = crawl(
        serve({"/": html}).url, "-O", "all.xlsx", **{"schema.price": "Product.offers.price"}
    )
    assert result.by_path["/"]["price"] == "4.5"
    assert "1 cell did not fit" in result.stderr
    assert openpyxl.load_workbook(tmp_path / "all.xlsx").sheetnames == ["Rows", "Overflow"]
