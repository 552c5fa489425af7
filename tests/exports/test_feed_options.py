"""Feeds written from a list of items, with no crawl."""

import asyncio
import csv
import gzip
import io
import json
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.statscollectors import MemoryStatsCollector

from crawlproj.errors import InputError, OutputError
from crawlproj.exporters.spreadsheet import SpreadsheetExporter
from crawlproj.exporters.xml_feed import XmlExporter
from crawlproj.exports import feed_file
from crawlproj.exports.feeds import Feeds
from crawlproj.store.folder import JobFolder
from tests.crawling import read_lines

GZIP = {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Scrapy asks the reactor, and these tests have only an event loop.
    monkeypatch.setattr("scrapy.extensions.feedexport.is_asyncio_available", lambda: True)


@pytest.fixture
def run(tmp_path):
    """One run of a job that has these items by its end. Returns the Crawler."""

    def run(uri, items, *, job="job", listen=None, settings=None, **options):
        crawler = Crawler(Spider, {"FEEDS": {uri: options}, **(settings or {})})
        crawler.stats = MemoryStatsCollector(crawler)
        for signal, receiver in (listen or {}).items():
            crawler.signals.connect(receiver, signal)
        folder = JobFolder(tmp_path / job)
        folder.lock()
        try:
            feeds = Feeds(crawler, Spider.from_crawler(crawler, "shop"))
            feeds.check(folder, [])
            folder.save_label()
            feeds._items = lambda *_: iter(items)
            asyncio.run(feeds.write(SimpleNamespace(folder=folder), None))
        finally:
            folder.unlock()
        return crawler

    return run


def numbered(name, count):
    return [{"name": f"{name}{number}"} for number in range(count)]


def read_csv(path, encoding="utf-8-sig", **dialect):
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode(encoding)), **dialect))


READERS = {
    "out.jsonl": ({}, read_lines),
    "out.csv": ({}, read_csv),
    "wide.csv": (
        {"encoding": "utf-16", "item_export_kwargs": {"delimiter": ";"}},
        lambda path: read_csv(path, "utf-16", delimiter=";"),
    ),
    "out.gz": (
        {"format": "jsonl", **GZIP},
        lambda path: list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines())),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_jobs_that_share_a_file_and_resume_in_turn_double_nothing(run, tmp_path, name):
    options, read = READERS[name]
    expected = {}
    for job, count in [("a", 2), ("b", 3), ("a", 5), ("c", 0), ("b", 4), ("c", 1), ("a", 5)]:
        expected[job] = numbered(job, count)
        run(name, expected[job], job=job, **options)
        names = sorted(item["name"] for item in read(tmp_path / name))
        assert names == [item["name"] for items in expected.values() for item in items]
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", "c", name}


def test_a_feed_is_known_under_another_name_and_through_a_link(run, tmp_path):
    run("old.jsonl", numbered("a", 2))
    (tmp_path / "old.jsonl").rename(feed := tmp_path / "new.jsonl")
    feed.chmod(0o640)
    (tmp_path / "link.jsonl").symlink_to(feed)
    run("link.jsonl", numbered("a", 3))
    assert read_lines(feed) == numbered("a", 3)
    assert feed.stat().st_mode & 0o777 == 0o640


def test_an_edited_feed_is_refused_and_an_emptied_one_is_not(run, tmp_path):
    feed = tmp_path / "out.jsonl"
    run(feed.name, numbered("a", 3))
    feed.write_text(edited := feed.read_text().replace("a1", "A1"))
    with pytest.raises(InputError, match="has been edited"):
        run(feed.name, numbered("a", 4))
    assert feed.read_text() == edited
    feed.write_text("")
    run(feed.name, numbered("a", 4))
    assert read_lines(feed) == numbered("a", 4)


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("earlier", [0, 2])
def test_a_crash_around_the_rename_doubles_nothing(run, tmp_path, monkeypatch, renamed, earlier):
    feed, move = tmp_path / "out.jsonl", feed_file.shutil.move
    feed.write_text('{"mine": 1}')
    if earlier:
        run(feed.name, numbered("a", earlier))

    def crash(*paths):
        if renamed:
            move(*paths)
        raise OSError("the power is out")

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="power is out"):
        patch.setattr(feed_file.shutil, "move", crash)
        run(feed.name, numbered("a", 3))
    assert len(read_lines(feed)) == 1 + (3 if renamed else earlier)
    run(feed.name, numbered("a", 4))
    assert read_lines(feed) == [{"mine": 1}, *numbered("a", 4)]


def test_appended_rows_follow_the_files_columns_and_add_their_own(run, tmp_path):
    feed = tmp_path / "out.csv"
    feed.write_bytes(b"price,name\n3,Tea")
    for _ in range(2):
        run(feed.name, [{"name": "Jam", "price": 4}, {"name": "Oil", "size": "1 l"}])
        assert feed.read_text() == "price,name,size\n3,Tea\n4,Jam,\n,Oil,1 l\n"
    with pytest.raises(OutputError, match="none of this crawl's columns"):
        run(feed.name, [{"colour": "red"}], job="other")


@pytest.mark.parametrize("parameter", ["%(batch_id)d", "%(batch_time)s", "%(time)s-%(batch_id)d"])
def test_each_run_writes_the_same_batches_and_leaves_none_over(run, tmp_path, parameter):
    for count in (3, 7, 4):
        run(f"out/{parameter}.json", numbered("a", count), batch_item_count=2)
        batches = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/*"))]
        assert [item for batch in batches for item in batch] == numbered("a", count)


def test_full_batches_do_not_stay_open(run):
    closed = []

    def items():
        for number in range(50):
            assert number - len(closed) < 5
            yield {"number": number}

    listen = {signals.feed_slot_closed: lambda slot: closed.append(slot)}
    run("%(batch_id)d.jsonl", items(), batch_item_count=1, listen=listen)
    assert len(closed) == 50


def test_the_mode_create_spares_a_strangers_file_but_not_the_jobs_own(run, tmp_path):
    for count in (1, 2):
        run("out.jsonl", numbered("a", count), mode="create")
    with pytest.raises(OutputError, match="exists"):
        run("out.jsonl", numbered("b", 1), mode="create", job="other")
    assert read_lines(tmp_path / "out.jsonl") == numbered("a", 2)


class EveryOther:
    def __init__(self, options):
        self._seen = 0

    def accepts(self, item):
        self._seen += 1
        return self._seen % 2


def test_filters_processors_renamed_fields_and_uri_params_work_together(run, tmp_path):
    run(
        "%(name)s-%(season)s.csv",
        numbered("a", 3),
        item_filter=EveryOther,
        item_processor=lambda item: [item, {"name": item["name"].upper()}],
        fields={"name": "Name"},
        uri_params=lambda values, spider: values | {"season": "spring"},
    )
    assert [row["Name"] for row in read_csv(tmp_path / "shop-spring.csv")] == "a0 A0 a2 A2".split()


@pytest.mark.parametrize("store_empty", [True, False])
def test_store_empty(run, tmp_path, store_empty):
    run("out.json", [], store_empty=store_empty)
    written = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert written == ([[]] if store_empty else [])


def test_signals_and_stats_are_scrapys(run, tmp_path):
    heard = []
    listen = {
        signals.feed_slots_initialized: lambda slots: heard.append(len(slots)),
        signals.feed_slot_closed: lambda slot: heard.append(read_lines(slot.uri)),
        signals.feed_exporter_closed: lambda: heard.append("closed"),
    }
    stats = run("out.jsonl", numbered("a", 2), listen=listen).stats
    assert heard == [1, numbered("a", 2), "closed"]
    assert stats.get_value("feedexport/success_count/FileFeedStorage") == 1
    assert stats.get_value("feedexport/item_count/FileFeedStorage") == 2


class Bucket:
    supported_modes = frozenset({"append", "create", "overwrite"})
    content = None

    def __init__(self, uri, feed_options):
        self._mode = feed_options["mode"]

    def open(self, spider):
        return io.BytesIO()

    def store(self, file):
        if self._mode == "create" and Bucket.content:
            raise FileExistsError
        Bucket.content = file.getvalue()


def test_a_remote_feed_that_the_job_created_is_replaced_on_a_resume(run, monkeypatch):
    monkeypatch.setattr(Bucket, "content", None)
    options = {"mode": "create", "settings": {"FEED_STORAGES": {"bucket": Bucket}}}
    for count in (1, 3):
        run("bucket://shop/out.jsonl", numbered("a", count), **options)
    with pytest.raises(OutputError):
        run("bucket://shop/out.jsonl", numbered("b", 1), job="other", **options)
    assert list(map(json.loads, Bucket.content.splitlines())) == numbered("a", 3)


@pytest.mark.parametrize(
    ("uri", "options", "named"),
    [
        ("out.doc", {}, "doc"),
        ("gopher://127.0.0.1/out.csv", {}, "gopher"),
        ("ftp://me:hunter2@127.0.0.1/out.csv", {"mode": "append"}, "append"),
        ("ftp://me:hunter2@127.0.0.1/out.csv", {"batch_item_count": 2}, "batch_id"),
        ("ftp://127.0.0.1/out.csv", {"settings": {"FEED_TEMPDIR": "gone"}}, "FEED_TEMPDIR"),
        ("%(colour)s.csv", {}, "colour"),
        ("out.csv", {"mode": "add"}, "add"),
        ("out.csv", {"encoding": "utf-9"}, "utf-9"),
        ("out.csv", {"item_filter": "nowhere.Filter"}, "nowhere"),
        ("out.csv", {"postprocessing": ["nowhere.Plugin"]}, "nowhere"),
        ("out.xml", {"item_export_kwargs": {"root": "a"}}, "root"),
    ],
)
def test_what_cannot_work_is_refused_by_name(run, uri, options, named):
    with pytest.raises(InputError, match=named) as refusal:
        run(uri, [], **options)
    assert "hunter2" not in str(refusal.value)


def test_an_exporter_that_fails_as_it_finishes_fails_the_run_and_spares_the_old_feed(run, tmp_path):
    run("out.csv", [{"name": "Tea"}], encoding="ascii")
    with pytest.raises(OutputError):
        run("out.csv", [{"name": "Thé"}], encoding="ascii")
    assert read_csv(tmp_path / "out.csv") == [{"name": "Tea"}]


def exported(exporter, items, **options):
    file = io.BytesIO()
    exporter = exporter(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    return file.getvalue()


TRICKY = st.text('=+-@;,\t\r\n" a', max_size=6)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.dictionaries(TRICKY, TRICKY | st.lists(TRICKY), min_size=1), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_separator_is_read(item, delimiter):
    text = exported(SpreadsheetExporter, [item], delimiter=delimiter).decode("utf-8-sig")
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not [cell for cell in row if cell.startswith(tuple("=+-@"))]


def test_csv_leaves_numbers_and_long_text_whole():
    item = {"price": -4.5, "change": "-3%", "text": "word " * 10_000}
    text = exported(SpreadsheetExporter, [item]).decode("utf-8-sig")
    assert text.splitlines()[1] == f"-4.5,-3%,{item['text']}"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_xml_is_well_formed_for_any_key_and_text(key, text):
    root = ElementTree.fromstring(exported(XmlExporter, [{key: f"a{text}", "more": {key: [text]}}]))
    assert root[0][0].text.startswith("a")


def test_xml_keeps_a_key_that_is_no_name():
    root = ElementTree.fromstring(exported(XmlExporter, [{"og:title": "a\x08", "größe": 1}]))
    assert root.findtext("item/field[@name='og:title']") == "a\ufffd"
    assert root.findtext("item/größe") == "1"
