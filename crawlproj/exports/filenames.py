"""File names for URLs, which are valid and distinct on Linux, macOS and Windows alike."""

import re
import unicodedata
from functools import cache, lru_cache
from mimetypes import MimeTypes
from urllib.parse import unquote

from xxhash import xxh32_hexdigest

_UNSAFE = re.compile(r'[\s/\\:*?"<>|]|^[.-]|\.$')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_PAGE_SUFFIX = re.compile(r"(?<=.)\.(?:x?html?|md)$", re.IGNORECASE)
_FILE_SUFFIXES = (".md", ".html", ".jsonl")
_EXTENSION = re.compile(r"(?<=[^/.])\.[A-Za-z0-9]{1,12}$")
# A browser would show such a file as a page, or a server would run it.
_ACTIVE = re.compile(r"\.(?:[sxp]?html?|svg|php\d?|aspx?|jsp|cgi)", re.IGNORECASE)
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream")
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


def file_place(url: str, media_type: str) -> tuple[tuple[str, ...], str, str]:
    """The same for a file that is no page, with the suffix by which a server will know its type."""
    address, mark, query = url.partition("?")
    found = _EXTENSION.search(address)
    suffix = found[0] if found else ""
    fitting = _suffixes(media_type)
    if media_type in _VAGUE_TYPES or not fitting:
        fits = bool(suffix) and not _ACTIVE.fullmatch(suffix)
    else:
        fits = suffix.lower() in fitting
    if fits:
        return *place_of(address.removesuffix(suffix) + mark + query), suffix
    return *place_of(url), fitting[0] if fitting else ".bin"


@cache
def _suffixes(media_type: str) -> list[str]:
    """From Python's own table, so that names are the same on every machine."""
    if media_type.endswith(("javascript", "ecmascript")):
        return [".js", ".mjs"]
    if media_type.endswith(("/xml", "+xml")) and not media_type.startswith("image/"):
        return [".xml", ".xsl", ".rss", ".atom"]
    return MimeTypes().guess_all_extensions(media_type, strict=False)


def folded(name: str) -> str:
    """The same for names that some file system would take for one."""
    return unicodedata.normalize("NFD", name).casefold()


def digest(text: str) -> str:
    return xxh32_hexdigest(text.encode())


@lru_cache(maxsize=1024)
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
