"""The export formats that write a crawl's records, or its items, to one file."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import orjson

from crawlproj.console import counted
from crawlproj.errors import InputError
from crawlproj.exporters.csv_file import write_csv
from crawlproj.exporters.parquet_file import write_parquet
from crawlproj.exporters.rows import Row, WriteTable
from crawlproj.exporters.workbook import write_workbook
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
    return _export_table(task, write_csv, BOM_UTF8 + ",".join(RECORD_KEYS[:6]).encode())


def export_xlsx(task: ExportTask) -> Exported:
    return _export_table(task, write_workbook, None)


def export_parquet(task: ExportTask) -> Exported:
    return _export_table(task, write_parquet, None)


@dataclass
class _Rows:
    """Each iteration reads the job's file anew."""

    task: ExportTask

    def __iter__(self) -> Iterator[Row]:
        return map(orjson.loads, _lines(self.task))


def _export_table(task: ExportTask, write: WriteTable, opening: bytes | None) -> Exported:
    done, rows = _summary(task), _Rows(task)
    with _destination(task, opening) as file:
        columns = dict.fromkeys(() if task.items else RECORD_KEYS)
        for row in rows:
            columns.update(row)
            done.written += 1
        done.notes += write(file, list(columns), rows)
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
