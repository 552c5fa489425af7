"""Exports a crawl: its records as JSON Lines or CSV, or its pages as Markdown or HTML files."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import orjson

from crawlproj.config.arguments import one_of, user_path
from crawlproj.console import Console, counted
from crawlproj.content.media import Kind, media_type
from crawlproj.errors import FetchError, InputError
from crawlproj.exports.page_folder import INDEX, page_folder
from crawlproj.exports.spreadsheet import LONGEST_CELL, SpreadsheetExporter
from crawlproj.items import RECORD_KEYS
from crawlproj.reports.bodies import HOW_TO_KEEP, keeps_bodies, text_of
from crawlproj.reports.destination import replacing
from crawlproj.reports.jobs import Record, is_good, opened, state_of
from crawlproj.reports.output import path_name, print_json
from crawlproj.store.files import ITEMS, PAGES
from crawlproj.store.reader import JobReader

_OPENINGS = {"jsonl": b'{"url":"http', "csv": BOM_UTF8 + ",".join(RECORD_KEYS[:6]).encode()}
_SUFFIXES = {"markdown": ".md", "html": ".html"}


@dataclass
class _Done:
    written: int = 0
    left_out: int = 0
    notes: list[str] = field(default_factory=list)


def export(folder: str, form: str, dest: str, *, items: bool, force: bool, as_json: bool) -> None:
    try:
        form = one_of(*_OPENINGS, *_SUFFIXES)(form)
    except InputError as error:
        raise InputError(f"FORMAT: {error}") from None
    if form in _SUFFIXES and (items or dest in ("", "-")):
        raise InputError(f"{form} is exported as a folder of pages, so it takes no --items or -.")
    if dest.lower().endswith((".xls", ".xlsx", ".ods")):
        raise InputError(f"{dest} would not open. Export csv to a .csv file, which Excel reads.")
    if dest == "-" and as_json:
        raise InputError("--json and the DEST - would share standard output.")
    with opened(folder, records_only=True) as reader:
        is_running = state_of(reader) == "running"
        if form in _SUFFIXES:
            done = _export_pages(reader, form, user_path(dest))
        else:
            done = _export_records(reader, form, dest, items=items, force=force)
    if as_json:
        counts = {"written": done.written, "left_out": done.left_out}
        print_json({"format": form, "dest": path_name(dest), **counts})
        return
    noun = "page" if form in _SUFFIXES else "item" if items else "record"
    where = "standard output" if dest == "-" else dest
    index = f", with an index in {Path(dest) / INDEX}" if form in _SUFFIXES else ""
    running = ["The crawl is still running."] if is_running else []
    for line in (f"Wrote {counted(done.written, noun)} to {where}{index}.", *done.notes, *running):
        Console().print(line)


def _wanted(reader: JobReader) -> Callable[[Record], bool]:
    pattern = re.compile(reader.job.identity.get("match", ""))
    return lambda record: is_good(record) and bool(pattern.search(record["url"]))


def _export_records(reader: JobReader, form: str, dest: str, *, items: bool, force: bool) -> _Done:
    if items and not reader.job["items"]:
        raise InputError("this crawl has no items. Without --items you get its page records.")
    wanted = _wanted(reader) if "match" in reader.job.identity and not items else None

    def lines() -> Iterator[bytes]:
        every = reader.lines(ITEMS if items else PAGES)
        return (line for line in every if wanted is None or wanted(orjson.loads(line)))

    done = _Done()
    with replacing(dest, None if items else _OPENINGS[form], force=force) as file:
        if form == "csv":
            columns = dict.fromkeys(() if items else RECORD_KEYS)
            for line in lines():
                columns.update(dict.fromkeys(orjson.loads(line)))
            _write_csv(file, list(columns), lines(), done)
        else:
            for line in lines():
                file.write(line)
                done.written += 1
    return done


def _write_csv(file: IO[bytes], columns: list[str], lines: Iterator[bytes], done: _Done) -> None:
    if not file.seekable():
        file.write(BOM_UTF8)
    exporter = SpreadsheetExporter(file, fields_to_export=columns)
    exporter.start_exporting()
    try:
        for line in lines:
            exporter.export_item(orjson.loads(line))
            done.written += 1
    finally:
        exporter.finish_exporting()
    if exporter.cells_cut:
        done.notes.append(
            f"Cut {counted(exporter.cells_cut, 'cell')} to the {LONGEST_CELL:,} characters that a"
            " spreadsheet can hold. jsonl has them whole."
        )


def _export_pages(reader: JobReader, form: str, root: Path) -> _Done:
    convert = _markdown(reader) if form == "markdown" else _html(reader)
    wanted, done = _wanted(reader), _Done()
    with page_folder(root, _SUFFIXES[form]) as folder:
        for record in filter(wanted, reader.records()):
            if (data := convert(record)) is not None:
                folder.add(record, data)
                done.written += 1
            elif _is_html(record):
                done.left_out += 1
    if done.left_out:
        done.notes.append(f"Left out {counted(done.left_out, 'page')} that could not be read.")
    return done


def _is_html(record: Record) -> bool:
    """Whatever its header said, a page that was read as HTML has links. So has a sitemap."""
    kind = media_type(record.get("content_type") or "")[1]
    if kind is Kind.UNKNOWN or (kind is Kind.XML and record.get("title")):
        return record.get("links") is not None
    return kind is Kind.HTML


def _html(reader: JobReader) -> Callable[[Record], bytes | None]:
    if not keeps_bodies(reader):
        raise InputError(f"this crawl keeps no HTML. Crawl with {HOW_TO_KEEP}.")

    def convert(record: Record) -> bytes | None:
        text = text_of(reader, record) if _is_html(record) else None
        if text is None:
            return None
        # The mark overrules the charset that the page itself names.
        is_plain = record.get("encoding") == "utf-8" or text.isascii()
        return text.encode("utf-8" if is_plain else "utf-8-sig")

    return convert


def _markdown(reader: JobReader) -> Callable[[Record], bytes | None]:
    arguments = reader.job.identity
    if arguments.get("extract") == "markdown":
        return lambda record: _as_file(record.get("content"))
    if not keeps_bodies(reader):
        raise InputError("this crawl keeps no Markdown. Crawl with -a extract=markdown.")
    from crawlproj.content.document import Document
    from crawlproj.content.extraction import Extractor
    from crawlproj.content.page import read_page

    content, drop = arguments.get("content"), arguments.get("drop")
    extractor = Extractor(format="markdown", content=content, drop=drop)

    def convert(record: Record) -> bytes | None:
        # The archive has a rendered page only as it was before its scripts ran.
        if not _is_html(record) or (record.get("rendered") and arguments.get("extract") != "html"):
            return _as_file(record.get("content"))
        if (html := text_of(reader, record)) is None:
            return None
        try:
            base = read_page(html.encode()).base_url(record["url"])
            return _as_file(extractor.extract(Document(html, base)))
        except FetchError:
            return None

    return convert


def _as_file(text: str | None) -> bytes | None:
    return None if text is None else text.removesuffix("\n").encode() + b"\n"
