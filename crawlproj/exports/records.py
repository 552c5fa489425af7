"""The export formats that write a crawl's records, or its items, to one file."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO

import orjson

from crawlproj.errors import InputError
from crawlproj.exports.spreadsheet import SpreadsheetExporter
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.items import RECORD_KEYS
from crawlproj.store.files import ITEMS, PAGES


def export_jsonl(task: ExportTask) -> Exported:
    done = Exported("item" if task.items else "record")
    with _destination(task, b'{"url":"http') as file:
        for line in _lines(task):
            file.write(line)
            done.written += 1
    return done


def export_csv(task: ExportTask) -> Exported:
    done = Exported("item" if task.items else "record")
    with _destination(task, BOM_UTF8 + ",".join(RECORD_KEYS[:6]).encode()) as file:
        columns = dict.fromkeys(() if task.items else RECORD_KEYS)
        for line in _lines(task):
            columns.update(dict.fromkeys(orjson.loads(line)))
        if not file.seekable():
            file.write(BOM_UTF8)
        exporter = SpreadsheetExporter(file, fields_to_export=list(columns))
        exporter.start_exporting()
        try:
            for line in _lines(task):
                exporter.export_item(orjson.loads(line))
                done.written += 1
        finally:
            exporter.finish_exporting()
    return done


def _destination(task: ExportTask, opening: bytes) -> AbstractContextManager[IO[bytes]]:
    if task.dest.lower().endswith((".xls", ".xlsx", ".ods")):
        raise InputError(
            f"{task.dest} would not open. Export csv to a .csv file, which Excel reads."
        )
    if task.items and not task.reader.job["items"]:
        raise InputError("this crawl has no items. Without --items you get its page records.")
    return task.file(None if task.items else opening)


def _lines(task: ExportTask) -> Iterator[bytes]:
    lines = task.reader.lines(ITEMS if task.items else PAGES)
    if task.items or "match" not in task.reader.job.identity:
        return lines
    return (line for line in lines if task.wants(orjson.loads(line)))
