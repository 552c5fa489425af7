"""The export format `corpus`: a Markdown file for each distinct piece of content, and llms.txt."""

import os
import pickle
import re
import tempfile
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import orjson
from xxhash import xxh3_128_digest

from crawlproj.console import counted
from crawlproj.content.similarity import PageText
from crawlproj.errors import InputError
from crawlproj.exports.corpus_selection import Candidate, Reason, Selection, facts_digest
from crawlproj.exports.llms_txt import LlmsTxt
from crawlproj.exports.page_folder import INDEX, PAGE_KEYS, PageFolder, earlier_entries, page_folder
from crawlproj.exports.pages import content_reader, is_html
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.reports.bodies import keeps_bodies
from crawlproj.reports.destination import replacing
from crawlproj.reports.jobs import Record, is_good
from crawlproj.store.files import writing_to
from crawlproj.store.reader import JobReader
from crawlproj.urls import fingerprint

LLMS, LLMS_FULL = "llms.txt", "llms-full.txt"
_INDEX_KEYS = (*PAGE_KEYS, "left_out")
_FRONT_MATTER = ("url", "title", "description", "lang", "author", "published", "fetched_at")
_PROSE_TYPES = ("text/plain", "text/markdown", "text/x-markdown")
# JSON's strings are YAML's too, but for these characters.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PHRASES = {
    Reason.NOINDEX: "marked noindex",
    Reason.CANONICAL: "with another page as canonical",
    Reason.PRINT_VIEW: "for printing",
    Reason.DUPLICATE: "identical to another",
    Reason.NEAR_DUPLICATE: "nearly identical",
    Reason.NO_TEXT: "without text",
    Reason.FAILED: "failed",
}


def check_destination(root: Path, *, force: bool) -> None:
    """Refuses a folder in which a corpus would replace something else."""
    with writing_to(root):
        earlier_entries(root, _INDEX_KEYS)
    for path in (root / LLMS, root / LLMS_FULL):
        if path.is_symlink():
            raise InputError(f"{path} is a symbolic link. Choose another folder.")
        if path.exists() and not (root / INDEX).exists() and not force:
            raise InputError(f"{path} exists. Choose another folder, or replace it with --force.")


def export_corpus(task: ExportTask) -> Exported:
    root, done = task.folder(), Exported("page", index=INDEX)
    convert = _content_reader(task.reader, done)
    check_destination(root, force=task.force)
    # The scratch file is beside the corpus, since /tmp may be held in memory.
    with page_folder(root, ".md", _INDEX_KEYS) as folder, tempfile.TemporaryFile(dir=root) as file:
        corpus = _Corpus(folder, file)
        corpus.read(task, convert)
        corpus.write(root)
        removed, kept = folder.remove_earlier(lambda url: task.force or url in corpus.settled)
    done.written, done.left_out = corpus.written, corpus.left_out.total()
    if done.left_out:
        reasons = (f"{n:,} {_PHRASES[reason]}" for reason, n in corpus.left_out.most_common())
        done.notes.insert(0, f"Left out {done.left_out:,}: {', '.join(reasons)}.")
    if removed:
        done.notes.append(f"Removed {counted(removed, 'file')} of an earlier export.")
    if kept:
        done.notes.append(
            f"Kept {counted(kept, 'file')} of an earlier export, whose pages this crawl did not"
            f" get. They are not in {LLMS}, and --force removes them."
        )
    return done


def _content_reader(reader: JobReader, done: Exported) -> Callable[[Record], str | None]:
    if reader.job.identity.get("extract") == "text" and not keeps_bodies(reader):
        done.notes.append("The crawl kept plain text. For Markdown, use -a extract=markdown.")
        return lambda record: record.get("content")
    return content_reader(reader, "markdown")


class _Corpus:
    """Reads a crawl once, keeping its texts in a scratch file, and then writes those that stay."""

    def __init__(self, folder: PageFolder, scratch: IO[bytes]) -> None:
        self._folder, self._scratch = folder, scratch
        self._offsets = array("q", [0])
        """Where each page starts in the scratch file, and the last one ends."""
        self._pages: list[Candidate] = []
        self._redirects: dict[bytes, str] = {}
        self.settled: set[str] = set()
        """The URLs of which the crawl has the site's answer, and not just a passing failure."""
        self.written = 0
        self.left_out = Counter[Reason]()

    def read(self, task: ExportTask, convert: Callable[[Record], str | None]) -> None:
        for record in task.reader.records():
            url = record["url"]
            if record["location"]:
                self._redirects[fingerprint(url)] = record["location"]
            elif is_good(record) and not task.wants(record):
                continue
            # A page whose scripts or callback failed may still have its text.
            elif not is_good(record) or (record["error"] and not record["content"]):
                self._leave_out(record, Reason.FAILED)
                if record["status"] not in (404, 410):
                    continue
            elif record["noindex"]:
                self._leave_out(record, Reason.NOINDEX)
            elif _is_prose(record) and (content := (convert(record) or "").strip("\n")).strip():
                self._keep(record, content)
            else:
                self._leave_out(record, Reason.NO_TEXT)
            self.settled.add(url)

    def _keep(self, record: Record, content: str) -> None:
        text = _text(record, content)
        self._pages.append(
            Candidate(
                record["url"],
                record["depth"],
                record["canonical"],
                record["referer"],
                str(record["lang"] or "").partition("-")[0],
                place=len(self._pages),
                content_digest=xxh3_128_digest(content.encode()),
                facts_digest=facts_digest(text),
            )
        )
        about = {key: record.get(key) for key in _FRONT_MATTER}
        size = self._scratch.write(pickle.dumps((about, content, text.facts)))
        self._offsets.append(self._offsets[-1] + size)

    def _load(self, page: Candidate) -> tuple[Record, str, list[str]]:
        # A buffered read would fetch many times the page after each seek.
        start, end = self._offsets[page.place : page.place + 2]
        about, content, facts = pickle.loads(os.pread(self._scratch.fileno(), end - start, start))
        return about, content, facts

    def _leave_out(self, record: Record, reason: Reason, original: str | None = None) -> None:
        self._folder.mention(record | {"left_out": reason, "duplicate_of": original})
        self.left_out[reason] += 1

    def write(self, root: Path) -> None:
        self._scratch.flush()
        selection = Selection(self._pages, self._redirects, lambda page: _text(*self._load(page)))
        selection.leave_out_copies()
        del selection
        listing = LlmsTxt()
        with replacing(str(root / LLMS_FULL), None, force=True) as full:
            for page in sorted(self._pages, key=lambda page: page.url):
                about, content, _ = self._load(page)
                record = about | {"depth": page.depth}
                if page.left_out:
                    self._leave_out(record, page.left_out, page.original.url)
                    continue
                data = "\n".join([*_front_matter(about), "", content, ""]).encode()
                listing.add(record, self._folder.add(record, data))
                full.write(b"\n" + data if self.written else data)
                self.written += 1
        with replacing(str(root / LLMS), None, force=True) as file:
            file.writelines(f"{line}\n".encode() for line in listing.lines())


def _is_prose(record: Record) -> bool:
    """Scripts, style sheets, feeds and data have `content` too, but are not for reading."""
    is_document = record["encoding"] is None and record["content"] is not None
    return is_html(record) or is_document or record["content_type"] in _PROSE_TYPES


def _text(record: Record, content: str, facts: list[str] | None = None) -> PageText:
    return PageText(str(record["title"] or ""), content, facts)


def _front_matter(about: dict[str, Any]) -> Iterator[str]:
    yield "---"
    for key, value in about.items():
        if value:
            quoted = orjson.dumps(value).decode()
            yield f"{key}: {_UNSAFE_IN_YAML.sub(lambda c: f'\\u{ord(c[0]):04x}', quoted)}"
    yield "---"
