import io
import os
import zipfile
from datetime import date

import openpyxl
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.escape import unescape

from crawlproj.exporters import parquet_file, workbook
from crawlproj.exporters.parquet import ParquetItemExporter
from crawlproj.exporters.xlsx import XlsxItemExporter
from crawlproj.items import RECORD_KEYS
from tests.commands.untidy import HOSTILE


def export(kind, items, file=None, **options):
    exporter = kind(file or io.BytesIO(), **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    return exporter


def sheets(file):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(file)}


def test_text_stays_text_in_a_workbook():
    texts = ["=1+1", "{=A1}", "@x", "-5", "007", "1e3", "3/4", "TRUE", " a ", "http://h/", "#N/A"]
    texts += ["<r><t>rich</t></r>", "a\x00b\x1b", "_x0041_", "]]>&"]
    file = export(XlsxItemExporter, [{"=name": text} for text in texts]).file
    cells = [cell for (cell,) in openpyxl.load_workbook(file).active]
    assert [unescape(cell.value) for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_other_values_in_a_workbook():
    item = {"n": 4, "x": 0.5, "yes": True, "no": None, "id": 10**17 + 1, "nan": float("nan")}
    items = [item, {"list": ["a", "b"], "object": {"a": [1]}, "day": date(2026, 5, 1)}]
    assert sheets(export(XlsxItemExporter, items).file)["Rows"] == [
        (*item, "list", "object", "day"),
        (4, 0.5, True, None, "100000000000000001", "nan", None, None, None),
        (*[None] * 6, "a\nb", '{"a":[1]}', "2026-05-01"),
    ]


@pytest.mark.parametrize("text", ["abc" * 30_000, "a😀" * 11_000], ids=["ascii", "astral"])
def test_a_long_text_is_continued_and_that_is_said(text):
    exporter = export(XlsxItemExporter, [{"a": "x" * 32_767}, {"a": "short", "b": text}])
    book = sheets(exporter.file)
    assert book["Rows"][1][0] == "x" * 32_767
    start, remark = book["Rows"][2][1].split("… ")
    assert "Overflow" in remark
    assert {row[:3] for row in book["Overflow"][1:]} == {("Rows", 3, "b")}
    assert start + "".join(row[3] for row in book["Overflow"][1:]) == text
    assert [note[:20] for note in exporter.notes] == ["1 cell did not fit i"]


def test_rows_and_columns_beyond_a_sheet_are_kept_and_that_is_said(monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    monkeypatch.setattr(workbook, "MOST_COLUMNS", 1)
    exporter = export(XlsxItemExporter, [{"a": 1}, {"a": 2}, {"a": 3, "b": "more"}])
    assert sheets(exporter.file) == {
        "Rows": [("a",), (1,), (2,)],
        "Rows 2": [("a",), (3,)],
        "Overflow": [("sheet", "row", "column", "text"), ("Rows 2", 2, "b", "more")],
    }
    assert "on 2 sheets" in exporter.notes[0]
    assert len(exporter.notes) == 2


def test_parquet_columns_have_types_that_hold_every_row():
    columns = {
        "flag": [None, True, False],
        "count": [None, None, 2**60],
        "price": [1, None, 2.5],
        "tags": [[], None, ["a", "b"]],
        "mixed": [1, "n/a", ["a"]],
        "object": [{"a": 1}, None, [1]],
        "huge": [0.5, 2**60 + 1, None],
    }
    items = [{k: v[n] for k, v in columns.items() if v[n] is not None} for n in range(3)]
    assert pq.read_table(export(ParquetItemExporter, items).file).to_pydict() == columns | {
        "mixed": ["1", "n/a", '["a"]'],
        "object": ['{"a":1}', None, "[1]"],
        "huge": ["0.5", str(2**60 + 1), None],
    }


def test_row_groups_are_bounded_by_the_largest_rows(monkeypatch):
    monkeypatch.setattr(parquet_file, "_GROUP_BYTES", 10_000)
    items = [{"a": "x" * size} for size in [1] * 20 + [2_600] * 20]
    file = pq.ParquetFile(export(ParquetItemExporter, items).file)
    assert file.num_row_groups == 10
    assert file.read().to_pylist() == items


def test_chosen_columns_and_no_rows():
    options = {"fields_to_export": {"b": "B", "a": "A"}}
    file = export(XlsxItemExporter, [{"a": 1, "c": 3}], **options).file
    assert sheets(file) == {"Rows": [("B", "A"), (None, 1)]}
    assert pq.read_table(export(ParquetItemExporter, [], **options).file).column_names == ["B", "A"]
    assert pq.read_table(export(ParquetItemExporter, []).file).num_rows == 0
    assert sheets(export(XlsxItemExporter, []).file) == {"Rows": []}


def test_a_pipe_takes_either():
    for kind, opening in (
        (XlsxItemExporter, zipfile.ZipFile),
        (ParquetItemExporter, pq.read_table),
    ):
        ours, theirs = os.pipe()
        with os.fdopen(ours, "rb") as source:
            with os.fdopen(theirs, "wb") as pipe:
                export(kind, [{"a": 1}], pipe)
            assert opening(io.BytesIO(source.read()))


def test_a_crawl_is_exported_as_either(untidy, tmp_path):
    untidy.run("export", "parquet", tmp_path / "all.parquet")
    assert pq.read_table(tmp_path / "all.parquet").drop_columns("warc").to_pylist() == [
        {key: value for key, value in record.items() if key != "warc"}
        for record in untidy.records.values()
    ]
    untidy.run("export", "xlsx", tmp_path / "all.xlsx")
    header, *rows = sheets(tmp_path / "all.xlsx")["Rows"]
    assert (header, len(rows)) == (RECORD_KEYS, len(untidy.records))
    assert HOSTILE in [unescape(row[header.index("title")] or "") for row in rows]
    assert "--force" in untidy.run("export", "xlsx", tmp_path / "all.xlsx", code=2).stderr
    assert "xlsx to .xlsx" in untidy.run("export", "csv", tmp_path / "new.xlsx", code=2).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"all.parquet", "all.xlsx"}
