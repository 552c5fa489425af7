"""`-o`, `-O` and FEEDS: Scrapy's feed exports, made from the committed records as a run ends.

Each run writes the whole crawl, so a feed is whole after any number of resumes.
"""

import asyncio
import codecs
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import orjson
from itemadapter import ItemAdapter
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured, ScrapyDeprecationWarning
from scrapy.extensions import feedexport
from scrapy.extensions.feedexport import (
    BlockingFeedStorage,
    FeedExporter,
    FeedSlot,
    StdoutFeedStorage,
)
from scrapy.utils.misc import build_from_crawler, load_object
from xxhash import xxh3_64_hexdigest

from crawlproj.config.arguments import suggestion
from crawlproj.errors import InputError, OutputError
from crawlproj.exporters.spreadsheet import SpreadsheetExporter
from crawlproj.exporters.table import TableExporter
from crawlproj.exporters.typed_items import ItemRestorer
from crawlproj.exporters.xml_feed import XmlExporter
from crawlproj.exports.feed_file import FileFeedStorage
from crawlproj.exports.feed_ledger import FeedLedger, Section
from crawlproj.items import PageRecord
from crawlproj.store.files import ITEMS, PAGES
from crawlproj.store.folder import LOG, JobFolder
from crawlproj.store.items import with_typed_forms
from crawlproj.store.reader import JobReader

logger = logging.getLogger(__name__)

_LOGIN = re.compile(r"(?<=://)\S*@")


class Feeds:
    """Checks a crawl's feeds when it starts, and runs Scrapy's feed exporter when it ends."""

    def __init__(self, crawler: Crawler, spider: Spider, *, of_items: bool = True) -> None:
        """Without `of_items`, the feeds get the page records if there are no items."""
        self._crawler, self._spider, self._of_items = crawler, spider, of_items
        self._restorer = ItemRestorer()
        self._stored: list[FeedSlot] = []
        settings = crawler.settings
        settings["FEED_STORAGES_BASE"].update({"": FileFeedStorage, "file": FileFeedStorage})
        settings["FEED_EXPORTERS_BASE"].update({"csv": SpreadsheetExporter, "xml": XmlExporter})
        with _refusing(), warnings.catch_warnings():
            # It is about a default that our range of Scrapy versions does not change.
            warnings.filterwarnings("ignore", ".*FEED_MODE", ScrapyDeprecationWarning)
            self._exporter = FeedExporter(crawler)

    def check(self, folder: JobFolder, inputs: list[Path | None]) -> None:
        """Refuse now what could not be written at the end."""
        self._ledger = FeedLedger(folder)
        with _refusing():
            for uri, options in self._exporter.feeds.items():
                self._adapt(uri, options)
            self._exporter.open_spider(self._spider)
            for slot in self._exporter.slots:
                self._try_options(slot)
        own = {(folder.path / name).resolve() for name in (PAGES, ITEMS, LOG)}
        taken = dict.fromkeys(own, "one of the job folder's own files")
        taken |= {given.resolve(): "also an input of the crawl" for given in inputs if given}
        for slot in self._exporter.slots:
            if isinstance(storage := slot.storage, FileFeedStorage):
                if storage.target in taken:
                    raise InputError(f"the feed {storage.target} is {taken[storage.target]}.")
                taken[storage.target] = "named twice"
                storage.check()
            elif slot.feed_options["mode"] == "append" and not isinstance(
                storage, StdoutFeedStorage
            ):
                raise InputError(
                    f"the feed {_public(slot.uri)} cannot have the mode append: a resumed crawl"
                    " would repeat its records there. Use overwrite or create."
                )

    def _adapt(self, uri: str, options: dict[str, Any]) -> None:
        """Makes each run of the job write to the same places."""
        name = options["job_feed"] = xxh3_64_hexdigest(_public(uri).encode())
        options["job_ledger"] = self._ledger
        if isinstance(options["fields"], list):
            options["fields"] = [field.strip() for field in options["fields"]]
        if options["mode"] == "create" and self._ledger.has_written(name):
            options["mode"] = "overwrite"
        theirs = load_object(options["uri_params"]) if options["uri_params"] else None

        def uri_params(values: dict[str, Any], spider: Spider) -> dict[str, Any]:
            time = self._ledger.time.replace(microsecond=0)
            batch_time = time + timedelta(microseconds=values["batch_id"])
            values["time"] = time.isoformat().replace(":", "-")
            values["batch_time"] = batch_time.isoformat().replace(":", "-")
            return (theirs and theirs(values, spider)) or values

        options["uri_params"] = uri_params

    def _try_options(self, slot: FeedSlot) -> None:
        """Scrapy meets a fault in these only when it writes, which for us is after the crawl."""
        options = slot.feed_options
        codecs.lookup(options["encoding"] or "utf-8")
        for plugin in options.get("postprocessing", ()):
            load_object(plugin)
        if given := options["item_export_kwargs"]:
            exporter = self._exporter.exporters[slot.format]
            build_from_crawler(exporter, self._crawler, BytesIO(), **given)
        folder = self._crawler.settings["FEED_TEMPDIR"]
        if isinstance(slot.storage, BlockingFeedStorage) and folder and not Path(folder).is_dir():
            raise ValueError(f"FEED_TEMPDIR {folder} is not a folder")

    def files(self) -> list[str]:
        """The local files that were written. Batches go by their pattern."""
        local = (slot for slot in self._stored if isinstance(slot.storage, FileFeedStorage))
        names = (s.uri_template if s.feed_options["batch_item_count"] else s.uri for s in local)
        return list(dict.fromkeys(names))

    async def write(self, reader: JobReader, match: re.Pattern[str] | None) -> list[str]:
        """Returns what the user should know of them."""
        self._crawler.signals.connect(self._closed, signals.feed_slot_closed)
        slots: set[FeedSlot] = set()
        try:
            keys = await self._export(self._items(reader, match), slots)
            self._check_stored(slots, reader.folder)
            self._update_ledger()
        except OutputError:
            raise
        except Exception as error:
            logger.exception("A feed could not be written")
            raise OutputError(f"cannot write a feed: {error}") from error
        finally:
            for slot in slots:
                if isinstance(slot.storage, FileFeedStorage):
                    slot.storage.discard()
        notes = [
            f"{_public(slot.uri)}: {note}"
            for slot in self._stored
            if isinstance(slot.exporter, TableExporter)
            for note in slot.exporter.notes
        ]
        notes += [
            f"The feeds got the items of {name} as plain values: that class cannot be found."
            for name in sorted(self._restorer.unknown)
        ]
        return notes + [
            f"{_public(uri)}: no record has the field {name}.{suggestion(name, keys)}"
            for uri, options in self._exporter.feeds.items()
            for name in options["fields"] or ()
            if keys and name not in keys and not options.get("item_processor")
        ]

    def _items(self, reader: JobReader, match: re.Pattern[str] | None) -> Iterator[Any]:
        if reader.job["items"] or self._of_items:
            forms = with_typed_forms(reader.db, reader.lines(ITEMS))
            load = self._restorer.load
            return (load(typed) if typed else orjson.loads(line) for line, typed in forms)
        records = map(PageRecord, reader.records())
        return (record for record in records if match is None or _is_wanted(record, match))

    async def _export(self, items: Iterator[Any], slots: set[FeedSlot]) -> set[str]:
        """Adds every slot that is used to `slots`, and returns the keys of the items."""
        exporter, keys = self._exporter, set[str]()
        slots.update(exporter.slots)
        send = self._crawler.signals.send_catch_log_async
        await send(signals.feed_slots_initialized, slots=exporter.slots)
        for item in items:
            keys.update(ItemAdapter(item).field_names())
            await exporter.item_scraped(item, self._spider)
            if not slots.issuperset(exporter.slots):
                slots.update(exporter.slots)
                # Lets the full batch be closed, or all of them would stay open until the end.
                await asyncio.sleep(0)
        await exporter.close_spider(self._spider)
        return keys

    def _closed(self, slot: FeedSlot) -> None:
        self._stored.append(slot)

    def _check_stored(self, slots: set[FeedSlot], folder: JobFolder) -> None:
        """Scrapy only logs that a feed could not be finished or stored."""
        for slot in slots:
            if isinstance(slot.storage, FileFeedStorage) and slot.storage.failure:
                raise OutputError(str(slot.storage.failure))
        due = {slot for slot in slots if slot.itemcount or (slot.store_empty and slot.batch_id < 2)}
        stats = self._crawler.stats.get_stats()
        if due - {*self._stored} or any(key.startswith("feedexport/failed") for key in stats):
            raise OutputError(f"cannot write a feed; {folder.path / LOG} says why")

    def _update_ledger(self) -> None:
        """Notes the feeds that are not local files, and takes back batches that are left over."""
        written = set()
        for slot in self._stored:
            if isinstance(slot.storage, FileFeedStorage):
                written.add(str(slot.storage.target))
            elif not self._ledger.has_written(name := slot.feed_options["job_feed"]):
                self._ledger.add(Section(name))
        folders = {Path(path).parent for path in written}
        feeds = {options["job_feed"]: options for options in self._exporter.feeds.values()}
        for section in self._ledger.sections():
            path, options = Path(section.path), feeds.get(section.feed)
            is_batch = options and options["batch_item_count"] and path.parent in folders
            if options and is_batch and section.path not in written and path.is_file():
                FileFeedStorage(section.path, feed_options=options).withdraw()


@contextmanager
def _refusing() -> Iterator[None]:
    """Turns what Scrapy logs or raises about a feed's settings into a one-line refusal."""
    errors = BufferingHandler(capacity=1000)
    errors.setLevel(logging.ERROR)
    feedexport.logger.addHandler(errors)
    try:
        yield
        if errors.buffer:
            raise NotConfigured
    except Exception as error:
        reason = errors.buffer[0].getMessage() if errors.buffer else str(error) or repr(error)
        raise InputError(f"cannot use a feed: {_public(reason)}") from None
    finally:
        feedexport.logger.removeHandler(errors)


def _public(text: str) -> str:
    return _LOGIN.sub("", text)


def _is_wanted(record: dict[str, Any], match: re.Pattern[str]) -> bool:
    return 200 <= (record["status"] or 0) < 300 and bool(match.search(record["url"]))
