"""`-o`, `-O` and FEEDS: Scrapy's feed exports, made from the committed records as a run ends.

Each run writes the whole crawl, so a feed is whole after any number of resumes.
"""

import os
import re
import shutil
import warnings
from pathlib import Path
from typing import IO, Any

import orjson
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured, ScrapyDeprecationWarning
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage
from xxhash import xxh3_64

from crawlproj.config.arguments import suggestion
from crawlproj.console import counted
from crawlproj.errors import InputError, OutputError
from crawlproj.exports.spreadsheet import LONGEST_CELL, SpreadsheetExporter
from crawlproj.store.files import ITEMS, PAGES, writing_to
from crawlproj.store.folder import LOG, JobFolder
from crawlproj.store.reader import JobReader

_BLOCK = 1 << 20


class ResumableFile(FileFeedStorage):
    """Takes what the job wrote earlier out of the file, and leaves all else in it."""

    folder: JobFolder

    def open(self, spider: Spider) -> IO[bytes]:
        path, ledger = Path(self.path).absolute(), self.folder.label.feeds
        earlier = ledger.get(str(path))
        if earlier and self.write_mode == "xb":
            self.write_mode = "wb"
        start = 0
        if self.write_mode == "ab" and path.is_file():
            if earlier:
                _remove(path, **earlier)
            start = path.stat().st_size
        ledger[str(path)] = {"start": start, "end": None, "digest": None}
        self.folder.save_label()
        return super().open(spider)

    def store(self, file: IO[bytes]) -> None:
        super().store(file)
        path = Path(self.path).absolute()
        if path.is_file():
            entry = self.folder.label.feeds[str(path)]
            entry["end"] = path.stat().st_size
            entry["digest"] = _digest(path, entry["start"], entry["end"])
            self.folder.save_label()


def _remove(path: Path, start: int, end: int | None, digest: str | None) -> None:
    """Without an `end`, the run was killed while it wrote."""
    size = path.stat().st_size
    if size < start or (end is not None and _digest(path, start, end) != digest):
        return
    if end is None or end == size:
        os.truncate(path, start)
        return
    draft = path.with_name(f"{path.name}.new")
    shutil.copy(path, draft)
    with path.open("rb") as source, draft.open("r+b") as target:
        source.seek(end)
        target.seek(start)
        shutil.copyfileobj(source, target)
        target.truncate()
    draft.replace(path)


def _digest(path: Path, start: int, end: int) -> str:
    digest = xxh3_64()
    with path.open("rb") as file:
        file.seek(start)
        for offset in range(start, end, _BLOCK):
            digest.update(file.read(min(_BLOCK, end - offset)))
    return digest.hexdigest()


class Feeds:
    def __init__(self, crawler: Crawler, spider: Spider) -> None:
        self._crawler, self._spider = crawler, spider
        self._storage: Any = type("JobFile", (ResumableFile,), {})
        settings = crawler.settings
        settings["FEED_STORAGES_BASE"].update({"": self._storage, "file": self._storage})
        settings["FEED_EXPORTERS_BASE"]["csv"] = SpreadsheetExporter
        try:
            with warnings.catch_warnings():
                # It is about a default that our range of Scrapy versions does not change.
                warnings.filterwarnings("ignore", ".*FEED_MODE", ScrapyDeprecationWarning)
                self._exporter = FeedExporter(crawler)
        except NotConfigured, ValueError:
            raise InputError(
                "a feed has an unknown format, storage or mode. Add -L ERROR to see which."
            ) from None

    def check(self, folder: JobFolder, inputs: list[Path | None]) -> None:
        """Refuse now what could not be written at the end."""
        self._storage.folder = folder
        self._exporter.open_spider(self._spider)
        if len(self._exporter.slots) < len(self._exporter.feeds):
            raise InputError("a feed's name has a %(parameter)s that the spider does not have.")
        for slot in self._exporter.slots:
            if isinstance(fields := slot.feed_options["fields"], list):
                slot.feed_options["fields"] = [name.strip() for name in fields]
            if isinstance(slot.storage, ResumableFile):
                path = Path(slot.storage.path).absolute()
                if path.resolve() in [given.resolve() for given in inputs if given]:
                    raise InputError(f"the feed {path} is also an input of the crawl.")
                _check_file(path, slot.storage.write_mode, slot.format, folder)

    def files(self) -> list[str]:
        slots = self._exporter.slots
        return [slot.uri for slot in slots if isinstance(slot.storage, ResumableFile) and slot.file]

    async def write(self, reader: JobReader, match: re.Pattern[str] | None) -> list[str]:
        """Returns what the user should know of them."""
        exporter, has_items = self._exporter, bool(reader.job["items"])
        tables = [s for s in exporter.slots if s.format == "csv" and not s.feed_options["fields"]]
        if has_items and tables:
            # Scrapy would take the first item's keys for the columns, and drop all others.
            columns = {key: None for line in reader.lines(ITEMS) for key in orjson.loads(line)}
            for slot in tables:
                if not slot.feed_options.get("item_processor"):
                    slot.feed_options["fields"] = list(columns)
        keys: set[str] = set()
        with writing_to("a feed"):
            for line in reader.lines(ITEMS if has_items else PAGES):
                item = orjson.loads(line)
                keys.update(item)
                if has_items or match is None or _is_wanted(item, match):
                    await exporter.item_scraped(item, self._spider)
            await exporter.close_spider(self._spider)
        if any(name.startswith("feedexport/failed") for name in self._crawler.stats.get_stats()):
            raise OutputError(f"cannot write a feed; {reader.folder.path / LOG} says why")
        empty = [
            f"{slot.uri}: no record has the field {name}.{suggestion(name, keys)}"
            for slot in exporter.slots
            for name in slot.feed_options["fields"] or ()
            if name not in keys and not slot.feed_options.get("item_processor")
        ]
        return empty + [
            f"{slot.uri}: cut {counted(cut, 'cell')} at {LONGEST_CELL:,} characters, the most that"
            " a spreadsheet takes. The job folder has them whole."
            for slot in exporter.slots
            if (cut := getattr(slot.exporter, "cells_cut", 0))
        ]


def _is_wanted(record: dict[str, Any], match: re.Pattern[str]) -> bool:
    return 200 <= (record["status"] or 0) < 300 and bool(match.search(record["url"]))


def _check_file(path: Path, mode: str, form: str, folder: JobFolder) -> None:
    if path.resolve() in [(folder.path / name).resolve() for name in (PAGES, ITEMS, LOG)]:
        raise InputError(f"the feed {path} is one of the job folder's own files.")
    existed = path.exists()
    if existed and mode == "xb" and str(path) not in folder.label.feeds:
        raise OutputError(f"the feed {path} exists, and its mode is create")
    is_foreign = path.is_file() and path.stat().st_size and str(path) not in folder.label.feeds
    if is_foreign and mode == "ab" and form in ("json", "xml"):
        raise InputError(f"appending to {path} would leave invalid {form}. Use -O, or .jsonl.")
    if not path.is_fifo():
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("ab").close()
            if not existed:
                path.unlink()
