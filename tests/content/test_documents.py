import asyncio
import sys
from contextlib import closing
from pathlib import PurePosixPath

import pytest

from crawlproj.documents import formats
from crawlproj.documents.convert import read_document
from crawlproj.documents.converter import Converter
from crawlproj.errors import CrawlFailed, FetchError
from tests.documents import LOCK, SCAN, archive, docx, lines, pdf, pptx, xlsx

TEXT = ["The harbour was dredged in May, and the", "ferry has run on time ever since then."]
REPORT = lines("Annual report", size=24, top=740) + lines(*TEXT)


def test_a_pdf_gives_its_text_and_metadata():
    info = "/Title(The year)/Author(Ann Lee)/CreationDate(D:20260501120000Z)"
    assert read_document(pdf(REPORT, info=info), "markdown") == {
        "title": "The year",
        "author": "Ann Lee",
        "description": None,
        "published": "2026-05-01",
        "content": f"# Annual report\n\n{' '.join(TEXT)}",
    }
    assert read_document(pdf(REPORT), "text")["content"] == f"Annual report\n\n{' '.join(TEXT)}"


@pytest.mark.parametrize("title", ["", " ", "untitled", "Microsoft Word - draft3", "report.dvi"])
def test_the_first_heading_stands_in_for_a_title_that_is_none(title):
    assert read_document(pdf(REPORT, info=f"/Title({title})"), "text")["title"] == "Annual report"


@pytest.mark.parametrize(
    "pages",
    [
        [SCAN, SCAN, lines(*TEXT), SCAN],
        [SCAN + lines(*TEXT, invisible=True)],
        [SCAN + lines(*TEXT)],
    ],
    ids=["among scans", "laid over a scan", "on a picture"],
)
def test_scans_do_not_cost_a_pdf_its_text(pages):
    content = read_document(pdf(*pages), "text")["content"]
    assert content.split() == " ".join(TEXT).split()


def test_only_the_scanned_pages_of_a_pdf_are_plain():
    scanned = SCAN + lines("Stamp") + lines(*TEXT, top=600, invisible=True)
    content = read_document(pdf(REPORT, scanned), "markdown")["content"]
    assert content == f"# Annual report\n\n{' '.join(TEXT)}\n\nStamp\n{'\n'.join(TEXT)}"


def test_plain_text_keeps_the_numbers_of_lines():
    texts = ["1. Scope", "4. Terms", "[1]: Lee"]
    content = read_document(pdf(SCAN + lines(*texts, invisible=True)), "text")["content"]
    assert content.splitlines() == texts


def test_office_files():
    word = read_document(docx("2 * 3 * 4", "a &lt;b&gt; _c_", title="Sums"), "text")
    assert (word["title"], word["author"]) == ("Sums", "Ann Lee")
    assert word["content"] == "2 * 3 * 4\n\na <b> _c_"
    slides = read_document(pptx("Plans"), "text")
    assert (slides["title"], slides["content"]) == ("Plans", "Plans")
    book = xlsx(("Tea", "Jam"), (3.5, "two\nlines"))
    assert read_document(book, "text")["content"] == "Tea\tJam\n3.5\ttwo lines"
    assert "| Tea | Jam |" in read_document(book, "markdown")["content"]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (pdf(REPORT, trailer=LOCK), "encrypted"),
        (pdf(SCAN), "no_text"),
        (pdf(REPORT)[:60], "document"),
        (docx("<a>" * 5000 + "</a>" * 5000), "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(data, error):
    with pytest.raises(FetchError) as raised:
        read_document(data, "text")
    assert raised.value.kind == error


def test_other_files_are_no_documents():
    assert read_document(archive({"a.txt": "a"}), "text") is None


def outcomes(converter, *documents):
    async def read(data):
        try:
            return (await converter.read(data))["content"]
        except FetchError as error:
            return f"{error.kind}: {error}"

    return [asyncio.run(read(data)) for data in documents]


LONG = docx(*["A paragraph."] * 300_000)


def test_the_time_limit_ends_a_document():
    with closing(Converter("text", seconds=0.001)) as converter:
        assert outcomes(converter, LONG) == ["too_large: reading it took over 0.001 s"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_the_memory_limit_ends_one_document_only():
    with closing(Converter("text", memory=100 << 20)) as converter:
        said = outcomes(converter, LONG, docx("Next"))
    assert said == ["too_large: reading it took over 100 MiB", "Next"]


def test_a_reader_that_was_killed_is_replaced():
    with closing(Converter("text")) as converter:
        assert outcomes(converter, docx("One")) == ["One"]
        (child,) = converter._children.values()
        child.kill()
        assert outcomes(converter, docx("Two"), docx("Three")) == ["Two", "Three"]


def test_a_reader_that_cannot_start_is_not_the_documents_fault(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with closing(Converter("text")) as converter, pytest.raises(CrawlFailed):
        outcomes(converter, docx("One"))


@pytest.mark.parametrize(
    ("media_type", "name", "expected"),
    [
        ("application/pdf", "get", True),
        ("application/octet-stream", "A.DOCX", True),
        ("", "a.pdf", True),
        ("application/octet-stream", "a.bin", False),
        ("application/vnd.ms-excel", "a.csv", False),
        ("text/html", "File:A.pdf", False),
    ],
)
def test_what_claims_to_be_a_document(media_type, name, expected):
    assert formats.is_declared_document(media_type, PurePosixPath(name)) is expected


def test_file_names():
    assert formats.file_name("http://h/a/Price%20list.pdf?v=2", "").stem == "Price list"
    given = "attachment; filename*=UTF-8''%C3%85r.pdf"
    assert formats.file_name("http://h/get?id=1", given).name == "År.pdf"
