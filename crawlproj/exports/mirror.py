"""The export format `mirror`: a copy of the site that opens from disk or from any static server."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from crawlproj.console import counted
from crawlproj.content.assets import SVG, reader_for
from crawlproj.content.charset import choose_encoding, decode, query_codec
from crawlproj.content.markup import as_html
from crawlproj.content.offline import offline_markup, offline_page
from crawlproj.content.references import substitute
from crawlproj.content.sprites import Icons, Sprite
from crawlproj.errors import FetchError, InputError
from crawlproj.exports.filenames import file_place, place_of
from crawlproj.exports.loaded import loaded_files
from crawlproj.exports.mirror_links import MirrorLinks
from crawlproj.exports.page_folder import INDEX, PageFolder, earlier_entries, page_folder
from crawlproj.exports.pages import base_of, is_html
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from crawlproj.reports.bodies import body_of, dom_of, location_fragment
from crawlproj.reports.jobs import Record, is_good
from crawlproj.store import queries
from crawlproj.store.files import writing_to
from crawlproj.store.reader import JobReader
from crawlproj.urls import fingerprint, resolve

_INDEX_KEYS = ("url", "file", "title", "hash", "missing", "referer")
_START_PAGE = (
    '<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0; url={0}">'
    '<title>{1}</title><a href="{0}">{1}</a>\n'
)
_NOT_ASKED = "not asked for"


def check_destination(root: Path) -> None:
    with writing_to(root):
        earlier_entries(root, _INDEX_KEYS)


def export_mirror(task: ExportTask) -> Exported:
    root, identity = task.folder(), task.reader.job.identity
    if "warc" not in identity:
        raise InputError("this crawl keeps no files. Crawl with -a warc=yes -a assets=all.")
    with page_folder(root, ".html", _INDEX_KEYS) as folder:
        mirror = _Mirror(task.reader, folder)
        mirror.name_files()
        done = mirror.write_files()
        if start := mirror.write_start_page():
            done.notes.insert(0, f"Open {root / start}.")
        done.left_out, gaps = mirror.list_missing()
        done.notes += gaps
    if "assets" not in identity:
        done.notes.append("Crawl with -a assets=all to have all images, styles and scripts.")
    return done


class _Mirror:
    """One export. Every file gets its name before any is written, as each links to others."""

    def __init__(self, reader: JobReader, folder: PageFolder) -> None:
        self._reader, self._folder = reader, folder
        self._links = MirrorLinks()
        self._names: dict[int, str] = {}
        """By the number of the record that the file is written from."""
        self._drawings: dict[str | None, Record] = {}
        self._sprite = lru_cache(maxsize=16)(self._read_sprite)
        # With assets=yes, whatever the pages name has a record.
        self._loaded = [] if "assets" in reader.job.identity else list(loaded_files(reader))
        self._first_url = ""
        self._unchanged = self._left_from_before = 0

    def _records(self) -> Iterator[Record]:
        return chain(self._reader.records(), self._loaded)

    def name_files(self) -> None:
        earlier = self._folder.earlier_files()
        earlier.pop("", None)  # The start page has no URL.
        twins: dict[object, str] = {}
        for number, record in enumerate(self._records()):
            url = record["url"]
            if "depth" not in record and self._links.knows(url):
                continue  # The browser has loaded what has a record too.
            self._first_url = self._first_url or url
            if record["location"]:
                fragment = location_fragment(self._reader, record)
                self._links.add_redirect(url, record["location"], fragment)
                earlier.pop(url, None)
            elif is_good(record) and record["warc"] and record["size"] is not None:
                if is_html(record):
                    place = (*place_of(url.replace("#", "?", 1)), ".html")
                else:
                    place = file_place(url, record["content_type"] or "")
                # /docs/ and /docs/index.html are usually one page, which needs one file.
                twin = (place, record["content_hash"] or url)
                if twin not in twins or url in earlier:
                    twins[twin] = self._names[number] = self._folder.reserve(record, *place)
                self._links.add_file(url, twins[twin])
                earlier.pop(url, None)
                if record["content_type"] == SVG:
                    self._drawings[twins[twin]] = record
        # What has failed or gone since the last export is still in the copy.
        for url, name in earlier.items():
            self._links.add_file(url, name)
        self._left_from_before = len(earlier)

    def write_files(self) -> Exported:
        done, edited = Exported("file", index=INDEX), 0
        for number, record in enumerate(self._records()):
            if name := self._names.get(number):
                is_written = self._folder.write(name, self._content(record, name))
                done.written += is_written
                edited += not is_written
        for count, sentence in (
            (edited, "Did not replace {} that you have changed."),
            (self._left_from_before, "Kept {} that only an earlier crawl has fetched."),
            (self._unchanged, "Left the links as they were in {} too intricate to read."),
        ):
            done.notes += [sentence.format(counted(count, "file"))] if count else []
        return done

    def write_start_page(self) -> str | None:
        """One at the top, which leads to the first seed's page."""
        seed = self._reader.job.identity.get("seed", "")
        target = self._links.file_of(seed if resolve(seed) else self._first_url) or next(
            iter(self._names.values()), None
        )
        if target is None:
            return None
        name = self._folder.reserve({"url": ""}, (), "index", ".html")
        self._folder.write(name, _START_PAGE.format(quote(target), escape(target)).encode())
        return name

    def list_missing(self) -> tuple[int, list[str]]:
        """Puts each in the index. Returns how many there are, and a line for each cause."""
        causes: Counter[tuple[bool, str]] = Counter()
        examples: dict[tuple[bool, str], str] = {}
        for url, (is_asset, referer) in self._links.missing.items():
            why = self._why_missing(url)
            if is_asset or why not in (_NOT_ASKED, f"skipped {SKIPS[Skip.SCOPE][0]}"):
                self._folder.mention({"url": url, "missing": why, "referer": referer})
                causes[is_asset, why] += 1
                examples.setdefault((is_asset, why), url)
        lines = [
            f"  {counted(count, 'asset' if cause[0] else 'link')}: {cause[1]}"
            f" ({'such as ' * (count > 1)}{examples[cause]})"
            for cause, count in sorted(causes.items(), key=lambda pair: (-pair[0][0], -pair[1]))
        ]
        head = "Not in the copy, and listed in the index:" if lines else "Nothing is missing."
        return causes.total(), [head, *lines]

    def _why_missing(self, url: str) -> str:
        known = queries.url_by_fingerprint(self._reader.db, fingerprint(url))
        if known is None:
            return _NOT_ASKED
        if known.reason:
            return f"skipped {SKIPS[known.reason][0]}"
        if known.start is None or known.length is None:
            return "still queued"
        record = self._reader.record_at(known.start, known.length)
        if record["error"]:
            return f"failed, {record['error']}"
        return "not downloaded" if is_good(record) else f"HTTP {record['status']}"

    def _content(self, record: Record, name: str) -> bytes:
        body, encoding = body_of(self._reader, record) or (b"", None)
        url, media = record["url"], record["content_type"] or ""
        read = reader_for(media)
        if not (read or media == SVG or is_html(record)):
            return body
        encoding = encoding or choose_encoding(body, "")
        text = decode(body, encoding)
        try:
            if is_html(record):
                return self._page(record, name, text, encoding).encode()
            replace = self._links.replacer(url, name, url, "utf-8")
            changed = (
                substitute(text, read(text), replace) if read else offline_markup(text, replace)
            )
        except FetchError:
            self._unchanged += 1
            return body
        if encoding == "utf-8" or changed.isascii():
            return body if changed == text and encoding == "utf-8" else changed.encode()
        # The mark overrules the charset that the file itself names.
        return changed.encode("utf-8-sig")

    def _page(self, record: Record, name: str, html: str, encoding: str) -> str:
        url = record["url"]
        codec, dom = query_codec(encoding), dom_of(self._reader, record)
        if dom is not None:
            html = dom
        elif record["content_type"] != "text/html":
            html = as_html(html)
        base = base_of(html, url.partition("#")[0], codec)

        def sprite_at(address: str) -> Sprite | None:
            file = self._links.file_of(resolve(address, base, codec) or url)
            return self._sprite(file) if file in self._drawings else None

        replace = self._links.replacer(url, name, base, codec)
        # Without its server, an application would draw an error over what it drew before.
        return offline_page(html, replace, Icons(sprite_at), keep_scripts=dom is None)

    def _read_sprite(self, file: str | None) -> Sprite:
        body, _ = body_of(self._reader, self._drawings[file]) or (b"", None)
        return Sprite(decode(body, choose_encoding(body, "")))
