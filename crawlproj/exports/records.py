"""The export formats that write a crawl's records, or its items, to one file."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import orjson

from crawlproj.console import counted
from crawlproj.errors import InputError
from crawlproj.exporters.parquet import ParquetItemExporter
from crawlproj.exporters.rows import TableExporter
from crawlproj.exporters.spreadsheet import SpreadsheetExporter
from crawlproj.exporters.xlsx import XlsxItemExporter
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.items import RECORD_KEYS
from crawlproj.store.files import ITEMS, PAGES


def export_jsonl(task: ExportTask) -> Exported:
    done = _summary(task)
    with _destination(task, b'{"url":"http') as file:
        for line in _lines(task):
            file.write(line)
            done.written += 1
    return done


def export_csv(task: ExportTask) -> Exported:
    with _destination(task, BOM_UTF8 + ",".join(RECORD_KEYS[:6]).encode()) as file:
        if not file.seekable():
            file.write(BOM_UTF8)
        return _export_table(task, SpreadsheetExporter, file)


def export_xlsx(task: ExportTask) -> Exported:
    with _destination(task, None) as file:
        return _export_table(task, XlsxItemExporter, file)


def export_parquet(task: ExportTask) -> Exported:
    with _destination(task, None) as file:
        return _export_table(task, ParquetItemExporter, file)


def _export_table(
    task: ExportTask, kind: type[SpreadsheetExporter | TableExporter], file: IO[bytes]
) -> Exported:
    columns = dict.fromkeys(() if task.items else RECORD_KEYS)
    for line in _lines(task):
        columns.update(dict.fromkeys(orjson.loads(line)))
    done, exporter = _summary(task), kind(file, fields_to_export=list(columns))
    exporter.start_exporting()
    try:
        for line in _lines(task):
            exporter.export_item(orjson.loads(line))
            done.written += 1
    finally:
        exporter.finish_exporting()
    done.notes += exporter.notes if isinstance(exporter, TableExporter) else ()
    return done


def _summary(task: ExportTask) -> Exported:
    done = Exported("item" if task.items else "record")
    if not task.items and (count := task.reader.job["items"]):
        done.notes.append(f"The crawl also has {counted(count, 'item')}, which --items exports.")
    return done


def _destination(task: ExportTask, opening: bytes | None) -> AbstractContextManager[IO[bytes]]:
    suffix = Path(task.dest).suffix.lower()
    if suffix in (".xls", ".xlsx", ".ods") and (task.format, suffix) != ("xlsx", ".xlsx"):
        raise InputError(
            f"{task.dest} would not open. Export csv to a .csv file, or xlsx to .xlsx."
        )
    if task.items and not task.reader.job["items"]:
        raise InputError("this crawl has no items. Without --items you get its page records.")
    return task.file(None if task.items else opening)


def _lines(task: ExportTask) -> Iterator[bytes]:
    lines = task.reader.lines(ITEMS if task.items else PAGES)
    if task.items or "match" not in task.reader.job.identity:
        return lines
    return (line for line in lines if task.wants(orjson.loads(line)))
