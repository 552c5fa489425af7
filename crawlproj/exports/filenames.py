"""File names for URLs, which are valid and distinct on Linux, macOS and Windows alike."""

import re
import unicodedata
from urllib.parse import unquote

from xxhash import xxh32_hexdigest

_UNSAFE = re.compile(r'[\s/\\:*?"<>|]|^[.-]|\.$')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_PAGE_SUFFIX = re.compile(r"(?<=.)\.(?:x?html?|md)$", re.IGNORECASE)
_FILE_SUFFIXES = (".md", ".html", ".jsonl")
_LONGEST_NAME = 100
_LONGEST_FOLDERS = 300


def place_of(url: str) -> tuple[tuple[str, ...], str]:
    """The folders and the stem that mirror the URL. Different URLs may get the same."""
    address, mark, query = url.partition("?")
    *parts, last = address.split("/")[2:]
    folders: list[str] = []
    room = _LONGEST_FOLDERS
    for name in map(_safe, filter(None, parts)):
        room -= len(name.encode()) + 1
        if room < 0:
            break
        # No folder is named as a file could be.
        folders.append(f"{name}_" if folded(name).endswith(_FILE_SUFFIXES) else name)
    stem = _PAGE_SUFFIX.sub("", last) or "index"
    return tuple(folders), _safe(f"{stem}_{query}" if mark else stem)


def folded(name: str) -> str:
    """The same for names that some file system would take for one."""
    return unicodedata.normalize("NFD", name).casefold()


def digest(text: str) -> str:
    return xxh32_hexdigest(text.encode())


def _safe(part: str) -> str:
    text = unicodedata.normalize("NFC", unquote(part))
    if not text.isprintable():
        text = "".join(character if character.isprintable() else "_" for character in text)
    text = _UNSAFE.sub("_", text)
    if _DEVICE.match(text):
        text = f"_{text}"
    if len(data := text.encode()) > _LONGEST_NAME:
        text = f"{data[: _LONGEST_NAME - 9].decode(errors='ignore')}-{digest(part)}"
    return text
