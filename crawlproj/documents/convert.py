"""A document's text and metadata. The parsers are native code, so only `child.py` calls this."""

import re
from contextlib import closing, suppress
from datetime import date
from io import BytesIO
from typing import Literal
from xml.etree import ElementTree
from zipfile import ZipFile

import anydoc
import pdf_inspector
import pypdfium2
import turbohtml
from markdown_it import MarkdownIt
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from crawlproj.content.text import to_text
from crawlproj.errors import Error, FetchError

type Metadata = dict[str, str | None]
"""By the record's keys."""

_PDF_ENTRIES = {
    "Title": "title",
    "Author": "author",
    "Subject": "description",
    "CreationDate": "published",
}
_LEAST_KEPT = 0.8
"""The share of a PDF page's letters that its Markdown must have. It drops a running head."""
_METADATA_PARTS = ("docProps/core.xml", "meta.xml")
_METADATA_TAGS = {
    "title": "title",
    "creator": "author",
    "description": "description",
    "language": "lang",
    "created": "published",
    "creation-date": "published",
}
# What programs put in a file whose author gave it no title.
_NO_TITLE = re.compile(
    r"untitled.{0,10}|\(?anonymous\)?|word document|powerpoint presentation"
    r"|microsoft \w+ - .*|.*\.(?:docx?|pptx?|xlsx?|pdf|dvi|indd|qxd)",
    re.IGNORECASE,
)
_FIRST_HEADING = re.compile(r"\*\*[^*\n]++\*\*(?!.)|(?:.*+\n){0,4}?(#++ .+)")
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)")
_STYLING = re.compile(r'</?u>|<a id="[^"]*+"></a>')
_INLINE_HTML = re.compile(r"</?su[bp]>|(<br>)")
# A list would be numbered anew, and the other rules would swallow some of a PDF's plain lines.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(
    ["list", "reference", "lheading", "hr", "code"]
)


def read_document(data: bytes, form: Literal["text", "markdown"]) -> Metadata | None:
    """Its `content` and what it says of itself, or None if it is in no known format."""
    kind = anydoc.format_from_bytes(data)
    try:
        markdown, about = _read_pdf(data) if kind == "pdf" else _read_office(data)
    except anydoc.UnsupportedError:
        return None
    except anydoc.ResourceLimitError as error:
        raise FetchError(Error.TOO_LARGE, str(error)) from None
    except anydoc.EncryptedError as error:
        raise FetchError(Error.ENCRYPTED, str(error)) from None
    except anydoc.ConvertError as error:
        raise FetchError(Error.DOCUMENT, str(error)) from None
    markdown = _STYLING.sub("", markdown).strip("\n")
    about = {key: " ".join((value or "").split()) or None for key, value in about.items()}
    if _NO_TITLE.fullmatch(about.get("title") or "untitled"):
        # A workbook's headings are the names of its sheets.
        heading = None if kind in ("xlsx", "ods") else _FIRST_HEADING.match(markdown)
        about["title"] = _plain(heading[1] or heading[0]) if heading else None
    about["published"] = _date(about.get("published") or "")
    return about | {"content": markdown if form == "markdown" else _plain(markdown)}


def _read_pdf(data: bytes) -> tuple[str, Metadata]:
    """Not by anydoc, which refuses a whole PDF for one page that it takes for a scan.

    pdf-inspector finds headings and tables, but passes over pages that it doubts, and the
    invisible text that OCR programs lay over a scan. PDFium gives those as plain text.
    """
    try:
        with pypdfium2.PdfDocument(data) as pdf:
            info = pdf.get_metadata_dict()
            pages = [_page_text(page) for page in pdf]
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY)
        raise FetchError(Error.ENCRYPTED if is_locked else Error.DOCUMENT, str(error)) from None
    with suppress(ValueError, IndexError):
        for page in pdf_inspector.extract_pages_markdown_bytes(data).pages:
            if _letters(page.markdown) >= _LEAST_KEPT * _letters(pages[page.page]):
                pages[page.page] = page.markdown.strip()
    if not any(pages):
        raise FetchError(Error.NO_TEXT, "the PDF holds no text; its pages may be scans")
    about = {key: info.get(name) for name, key in _PDF_ENTRIES.items()}
    return "\n\n".join(filter(None, pages)), about


def _page_text(page: pypdfium2.PdfPage) -> str:
    with closing(page):
        text: str = page.get_textpage().get_text_bounded()
    # PDFium marks a hyphen at the end of a line with \x02.
    return "\n".join(text.replace("\x02", "").splitlines()).strip()


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def _read_office(data: bytes) -> tuple[str, Metadata]:
    # With any other value, anydoc would send what it cannot read to a hosted service.
    markdown = anydoc.to_markdown_bytes(data, ocr="reject")
    about: Metadata = {}
    # The old formats are no zip archives, and damaged metadata must not cost the text.
    with suppress(Exception), ZipFile(BytesIO(data)) as package:
        for part in set(_METADATA_PARTS).intersection(package.namelist()):
            for element in ElementTree.fromstring(package.read(part)).iter():
                if key := _METADATA_TAGS.get(element.tag.rpartition("}")[2]):
                    about[key] = element.text
    return markdown, about


def _plain(markdown: str) -> str:
    """As the text of a page is written."""
    html = _MARKDOWN.render(_INLINE_HTML.sub(lambda tag: " " if tag[1] else "", markdown))
    body = turbohtml.parse(html).select_one("body")
    assert body is not None
    for header in body.select("thead"):
        if not header.text.strip():  # Markdown cannot have a table without one.
            header.extract()
    return to_text(body)


def _date(text: str) -> str | None:
    with suppress(ValueError):
        if found := _DATE.search(text):
            return date(*map(int, found.groups())).isoformat()
    return None
