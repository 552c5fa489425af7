"""What every export format is given, and what it hands back."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from crawlproj.config.arguments import user_path
from crawlproj.errors import InputError
from crawlproj.reports.destination import replacing
from crawlproj.reports.jobs import Record, is_good
from crawlproj.store.reader import JobReader


@dataclass(frozen=True)
class ExportTask:
    """One run of `scrapy export`: the open job, and the words of the command line."""

    reader: JobReader
    format: str
    dest: str
    items: bool = False
    force: bool = False

    def folder(self) -> Path:
        """DEST, for a format that writes a folder."""
        if self.items or self.dest in ("", "-"):
            raise InputError(
                f"{self.format} is exported as a folder of pages, so it takes no --items or -."
            )
        return user_path(self.dest)

    def file(self, opening: bytes | None) -> AbstractContextManager[IO[bytes]]:
        """DEST, for a format that writes one file. One that begins with `opening` is replaced."""
        return replacing(self.dest, opening, force=self.force)

    def wants(self, record: Record) -> bool:
        """Whether it is a 2xx page, and matches the crawl's `-a match=` if there was one."""
        return is_good(record) and bool(self._match.search(record["url"]))

    @cached_property
    def _match(self) -> re.Pattern[str]:
        return re.compile(self.reader.job.identity.get("match", ""))


@dataclass
class Exported:
    """What an export wrote, for its summary."""

    noun: str
    """What `written` and `left_out` count, in the singular."""
    written: int = 0
    left_out: int = 0
    index: str | None = None
    """The file in DEST that lists the others."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user."""
