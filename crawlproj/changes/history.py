"""What the runs so far have shown of each page's rate of change. It travels in the job folder."""

from dataclasses import dataclass, field
from functools import partial
from typing import IO

import orjson

from crawlproj.changes.copies import Copies, Fate
from crawlproj.changes.revisit import Honesty, PageHistory
from crawlproj.errors import InputError
from crawlproj.store.database import Database
from crawlproj.store.files import STATE
from crawlproj.store.results import notes_with, results
from crawlproj.urls import fingerprint, host_of

HISTORY = f"{STATE}/history.jsonl"


def lastmods(db: Database) -> dict[bytes, tuple[str, str]]:
    """The host and `lastmod` of each page in the sitemaps that the job has read."""
    return {
        fingerprint(url): (host_of(url), lastmod)
        for listed in notes_with(db, "lastmod")
        for url, lastmod in listed.items()
    }


@dataclass
class History:
    """The pages that a next run may choose from, and how honest each host's sitemap has been."""

    runs: int = 0
    pages: dict[bytes, PageHistory] = field(default_factory=dict)
    sitemaps: dict[str, Honesty] = field(default_factory=dict)

    @classmethod
    def of(cls, copies: Copies) -> History:
        """A first crawl, or one that has not ended, has no file, so its history is worked out."""
        path = copies.reader.folder.path / HISTORY
        if not path.exists():
            return (cls.of(copies.older) if copies.older else cls()).after(copies)
        try:
            with path.open("rb") as file:
                runs, sitemaps = orjson.loads(next(file))
                pages = {
                    bytes.fromhex(key): PageHistory(**page) for key, page in map(orjson.loads, file)
                }
            return cls(runs, pages, {host: Honesty(**said) for host, said in sitemaps.items()})
        except ValueError, StopIteration:
            raise InputError(f"{path} is not as the crawl left it") from None

    def write(self, file: IO[bytes]) -> None:
        line = partial(orjson.dumps, default=bytes.hex, option=orjson.OPT_APPEND_NEWLINE)
        file.write(line((self.runs, self.sitemaps)))
        file.writelines(map(line, self.pages.items()))

    def after(self, copies: Copies) -> History:
        """The history with one more run. This one is used up."""
        reader, run, pages = copies.reader, self.runs + 1, {}
        said, asked = lastmods(reader.db), {}
        for visit in results(reader.db, reader.job):
            notes = orjson.loads(visit.notes or "{}")
            if "carried" not in notes:
                asked[visit.fingerprint] = "changed" in notes
        round_length = len(self.pages) / max(len(asked), 1)
        for honesty in self.sitemaps.values():
            honesty.fade()
        for known in copies.pages():
            # The next run is not likely to come to these, and their turns would be wasted.
            if known.fate is Fate.SKIPPED or (known.fate is Fate.UNREACHED and known.status >= 300):
                continue
            page = pages[known.fingerprint] = self.pages.get(known.fingerprint) or PageHistory(
                run, run
            )
            if known.fate is Fate.FAILED:
                page.asked = run
            elif known.fingerprint in asked:
                host, lastmod = said.get(known.fingerprint, ("", None))
                if lastmod and page.lastmod and lastmod != page.lastmod:
                    self.sitemaps.setdefault(host, Honesty()).observe(asked[known.fingerprint])
                page.lastmod = lastmod
                page.observe(run, asked[known.fingerprint], round_length)
        return History(run, pages, self.sitemaps)

    def announced(self, said: dict[bytes, tuple[str, str]]) -> set[bytes]:
        """The pages to which a trusted sitemap gives another `lastmod` than at their last visit."""
        return {
            key
            for key, (host, lastmod) in said.items()
            if key in self.pages
            and self.pages[key].lastmod not in (None, lastmod)
            and self.sitemaps.get(host, Honesty()).is_trusted
        }
