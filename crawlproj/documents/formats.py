"""Which links and responses may be documents."""

import re
from email.message import Message
from pathlib import PurePosixPath
from urllib.parse import unquote

from crawlproj.urls import path_of

EXTENSIONS = frozenset(
    "pdf doc docx docm rtf odt ppt pptx pptm pps ppsx odp xls xlsx xlsm xlsb ods".split()
)
_DOCUMENT_TYPE = re.compile(
    r"application/(?:(?:x-)?pdf|msword|vnd\.ms-(?:word|excel|powerpoint).*"
    r"|vnd\.openxmlformats-officedocument\.\w+ml\..*"
    r"|vnd\.oasis\.opendocument\.(?:text|spreadsheet|presentation))|(?:application|text)/rtf"
)
# What servers send for any file that they know nothing about. An Office file is a zip archive.
_VAGUE_TYPE = re.compile(r"octet-stream|download|binary|/(?:x-)?zip")
_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")


def may_be_document(media_type: str) -> bool:
    """Whether a body of this type is worth downloading, to find out."""
    return bool(_DOCUMENT_TYPE.fullmatch(media_type) or _VAGUE_TYPE.search(media_type))


def is_declared_document(media_type: str, name: PurePosixPath) -> bool:
    """Such a file gets an error if it cannot be read, which any other download does not."""
    if _DOCUMENT_TYPE.fullmatch(media_type):
        # Servers on Windows give CSV files the type of Excel's.
        return name.suffix.lower() != ".csv"
    is_vague = not media_type or _VAGUE_TYPE.search(media_type)
    return bool(is_vague) and name.suffix[1:].lower() in EXTENSIONS


def has_signature(body: bytes) -> bool:
    """Whether it begins as a document does, whatever its type says."""
    return body.startswith(_SIGNATURES)


def file_name(url: str, disposition: str) -> PurePosixPath:
    """The name under which a browser would save it."""
    headers = Message()
    headers["Content-Disposition"] = disposition
    return PurePosixPath(headers.get_filename() or unquote(path_of(url).partition("?")[0]))
