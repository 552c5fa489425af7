"""The export formats `markdown` and `html`: a folder with a file for each page."""

import re
from collections.abc import Callable
from typing import Literal

from crawlproj.console import counted
from crawlproj.content.media import Kind, media_type
from crawlproj.errors import FetchError, InputError
from crawlproj.exports.page_folder import INDEX, page_folder
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.reports.bodies import HOW_TO_KEEP, keeps_bodies, text_of
from crawlproj.reports.jobs import Record
from crawlproj.store.reader import JobReader

_BASE = re.compile("<[Bb][Aa][Ss][Ee]")


def export_markdown(task: ExportTask) -> Exported:
    markdown = content_reader(task.reader, "markdown")
    return _export(task, ".md", lambda record: _as_file(markdown(record)))


def export_html(task: ExportTask) -> Exported:
    return _export(task, ".html", _html(task.reader))


def _export(task: ExportTask, suffix: str, convert: Callable[[Record], bytes | None]) -> Exported:
    done = Exported("page", index=INDEX)
    with page_folder(task.folder(), suffix) as folder:
        for record in filter(task.wants, task.reader.records()):
            if (data := convert(record)) is not None:
                folder.add(record, data)
                done.written += 1
            elif is_html(record):
                done.left_out += 1
    if done.left_out:
        done.notes.append(f"Left out {counted(done.left_out, 'page')} that could not be read.")
    return done


def is_html(record: Record) -> bool:
    """Whatever its header said, a page that was read as HTML has links. So has a sitemap."""
    kind = media_type(record.get("content_type") or "")[1]
    if kind is Kind.UNKNOWN or (kind is Kind.XML and record.get("title")):
        return record.get("links") is not None
    return kind is Kind.HTML


def base_of(html: str, url: str, codec: str = "utf-8") -> str:
    """What the page's links resolve against."""
    if not _BASE.search(html):
        return url
    from crawlproj.content.page import read_page

    return read_page(html.encode()).base_url(url, codec)


def _html(reader: JobReader) -> Callable[[Record], bytes | None]:
    if not keeps_bodies(reader):
        raise InputError(f"this crawl keeps no HTML. Crawl with {HOW_TO_KEEP}.")

    def convert(record: Record) -> bytes | None:
        text = text_of(reader, record) if is_html(record) else None
        if text is None:
            return None
        # The mark overrules the charset that the page itself names.
        is_plain = record.get("encoding") == "utf-8" or text.isascii()
        return text.encode("utf-8" if is_plain else "utf-8-sig")

    return convert


def content_reader(
    reader: JobReader, form: Literal["text", "markdown"]
) -> Callable[[Record], str | None]:
    """Gives a record's text or Markdown: its content, or else what its stored body converts to."""
    arguments = reader.job.identity
    if arguments.get("extract") == form:
        return lambda record: record.get("content")
    if not keeps_bodies(reader):
        raise InputError("this crawl keeps no Markdown. Crawl with -a extract=markdown.")
    from crawlproj.content.document import Document
    from crawlproj.content.extraction import Extractor

    content, drop = arguments.get("content"), arguments.get("drop")
    extractor = Extractor(format=form, content=content, drop=drop)

    def convert(record: Record) -> str | None:
        # The archive has a rendered page only as it was before its scripts ran.
        if not is_html(record) or (record.get("rendered") and arguments.get("extract") != "html"):
            return record.get("content")
        if (html := text_of(reader, record)) is None:
            return None
        try:
            return extractor.extract(Document(html, base_of(html, record["url"])))
        except FetchError:
            return None

    return convert


def _as_file(text: str | None) -> bytes | None:
    return None if text is None else text.removesuffix("\n").encode() + b"\n"
