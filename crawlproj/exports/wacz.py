"""The export format `wacz`: the WARC files, their index and a list of pages in one ZIP file.

It follows WACZ 1.1.1. Everything is streamed, and the index is sorted on disk.
"""

import gzip
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from itertools import batched
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import orjson

from crawlproj.console import counted
from crawlproj.errors import FetchError, InputError
from crawlproj.exports.cdxj import index_lines
from crawlproj.exports.pages import content_reader, is_html
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.items import timestamp
from crawlproj.reports.bodies import archived_at, text_of, warc_path
from crawlproj.reports.jobs import Record
from crawlproj.store.files import WARC
from crawlproj.store.reader import JobReader
from crawlproj.store.warc import read_records
from crawlproj.urls import route_of
from crawlproj.version import __version__

_INDEX = "index.cdx.gz"
_LINES_IN_BLOCK = 1000
_CHUNK = 1 << 20
_OPENING = b"PK\3\4\x2d\0\0\0\0\0\0\0\x21\0"
"""How a ZIP file starts whose first member is like ours: ZIP64, not compressed, and undated."""


def export_wacz(task: ExportTask) -> Exported:
    reader, done = task.reader, Exported("page")
    if task.items:
        raise InputError("wacz holds pages, so it takes no --items.")
    # Bytes past these lengths belong to no record yet.
    warcs = {
        warc_path(reader, name): length
        for name, length in sorted(reader.job.lengths.items())
        if name.startswith(f"{WARC}/")
    }
    if not warcs:
        raise InputError("this crawl has archived nothing. Crawl with -a warc=yes -a assets=all.")
    with task.file(_OPENING) as file, ZipFile(file, "w") as archive:
        package = _Package(archive)
        for path, length in warcs.items():
            package.add(f"archive/{path.name}", _chunks(path, length))
        blocks = [b'!meta 0 {"format": "cdxj-gzip-1.0", "filename": "%b"}\n' % _INDEX.encode()]
        package.add(f"indexes/{_INDEX}", _compressed(_sorted_index(warcs), blocks))
        package.add("indexes/index.idx", blocks)
        package.add("pages/pages.jsonl", _pages(task, done))
        package.describe(Path(task.dest).stem)
    done.notes.append(f"It holds {counted(len(warcs), 'WARC file')}.")
    if not reader.job.identity.keys() & {"assets", "render"}:
        done.notes.append("Crawl with -a assets=all to have images, styles and scripts.")
    return done


class _Package:
    """A ZIP file that ends with the size and hash of each member."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._resources: list[dict[str, Any]] = []

    def add(self, path: str, chunks: Iterable[bytes]) -> str:
        """Returns the member's hash."""
        info = ZipInfo(path)
        # Readers fetch ranges of these straight from the ZIP file.
        info.compress_type = ZIP_STORED if path.endswith(".gz") else ZIP_DEFLATED
        info.compress_level = 1
        info.external_attr = 0o644 << 16
        digest = sha256()
        with self._archive.open(info, "w", force_zip64=True) as member:
            for chunk in chunks:
                digest.update(chunk)
                member.write(chunk)
        resource = {"name": Path(path).name, "path": path, "bytes": info.file_size}
        self._resources.append(resource | {"hash": f"sha256:{digest.hexdigest()}"})
        return f"sha256:{digest.hexdigest()}"

    def describe(self, title: str) -> None:
        description = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": title,
            "created": timestamp(int(time.time())),
            "software": f"crawlproj {__version__}",
            "resources": self._resources,
        }
        name = "datapackage.json"
        digest = self.add(name, [orjson.dumps(description, option=orjson.OPT_INDENT_2)])
        self.add("datapackage-digest.json", [orjson.dumps({"path": name, "hash": digest})])


def _chunks(path: Path, length: int) -> Iterator[bytes]:
    if not path.is_file() or path.stat().st_size < length:
        raise InputError(f"{path} is missing, or shorter than the crawl left it")
    with path.open("rb") as file:
        for start in range(0, length, _CHUNK):
            yield file.read(min(_CHUNK, length - start))


def _sorted_index(warcs: dict[Path, int]) -> Iterator[bytes]:
    # A database without a name is a temporary file.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (line BLOB)")
        for path, length in warcs.items():
            lines = index_lines(read_records(path, length), path.name)
            db.executemany("INSERT INTO lines VALUES (?)", zip(lines))
        yield from (line for (line,) in db.execute("SELECT line FROM lines ORDER BY line"))


def _compressed(lines: Iterable[bytes], blocks: list[bytes]) -> Iterator[bytes]:
    """Gzip members that can be read singly. `blocks` gets each one's first key and place."""
    offset = 0
    for batch in batched(lines, _LINES_IN_BLOCK, strict=False):
        member = gzip.compress(b"".join(batch))
        digest = f"sha256:{sha256(member).hexdigest()}"
        place = orjson.dumps({"offset": offset, "length": len(member), "digest": digest})
        blocks.append(b" ".join([*batch[0].split(b" ", 2)[:2], place]) + b"\n")
        offset += len(member)
        yield member


def _pages(task: ExportTask, done: Exported) -> Iterator[bytes]:
    head = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages", "hasText": True}
    yield orjson.dumps(head) + b"\n"
    search_text = _search_text(task.reader)
    for record in filter(task.wants, task.reader.records()):
        if record["warc"] and is_html(record):
            done.written += 1
            # Unlike the record, the archive has any secret in the URL hidden.
            archived = archived_at(task.reader, record["warc"]).fields
            url = archived["WARC-Target-URI"] + route_of(record["url"])
            # A field of the user's may have put a list there.
            title = record["title"] if isinstance(record["title"], str) else url
            page = {"id": str(done.written), "url": url, "ts": f"{archived['WARC-Date'][:19]}Z"}
            yield orjson.dumps(page | {"title": title, "text": search_text(record) or ""}) + b"\n"


def _search_text(reader: JobReader) -> Callable[[Record], str | None]:
    """A replay tool only searches this text, so finding its main part is not worth the time."""
    arguments = reader.job.identity
    if arguments.get("extract") == "text" or arguments.keys() & {"content", "drop"}:
        return content_reader(reader, "text")
    from crawlproj.content.document import Document

    def whole_text(record: Record) -> str | None:
        try:
            tree = Document(text_of(reader, record) or "", record["url"]).tree
        except FetchError:
            return None
        return " ".join(tree.to_text().split())

    return whole_text
