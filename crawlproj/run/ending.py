"""How a run ended: its summary, hints and exit code."""

import re
import shlex
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproj.config.seeds import HIDDEN, without_login
from crawlproj.console import counted, spell_duration
from crawlproj.errors import Error, exit_code_for
from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from crawlproj.run.hints import hints
from crawlproj.run.job import public_address
from crawlproj.run.team import COMMAND
from crawlproj.store import queries
from crawlproj.store.files import ITEMS, PAGES
from crawlproj.store.folder import AT_LIMIT, FINISHED, LOG, UNREACHED
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import SKIPPED

if TYPE_CHECKING:
    from crawlproj.run.crawl import Crawl

_NAMED = 3
_LIMITS = (Skip.DEPTH, Skip.MAX_PER_HOST, Skip.MAX_PER_LEVEL, Skip.TRAP)
_SECRET_VALUE = re.compile(r"^((?:-a)?header\.[^=]*=).*", re.DOTALL)


def program() -> str:
    return "crawlproj" if Path(sys.argv[0]).name == "crawlproj" else "scrapy"


def how_to_resume(arguments: list[str]) -> str:
    """The command as it was typed, less its secrets."""

    def public(argument: str) -> str:
        name, equals, value = argument.partition("=")
        if name.endswith("store"):
            return f"{name}={public_address(value)}"
        words = (without_login(word) for word in re.split(r"([\s,]+)(?=\w+://)", value))
        return _SECRET_VALUE.sub(rf"\1{HIDDEN}", name + equals + "".join(words))

    command = shlex.join([program(), *map(public, arguments)])
    secrets = f", with your secrets for {HIDDEN}" if HIDDEN in command else ""
    return f"To go on from here{secrets}: {command}"


class Ending:
    def __init__(self, crawl: Crawl, reason: str, seconds: float) -> None:
        self._crawl, self._reason, self._seconds = crawl, reason, seconds
        self.notes: list[str] = []
        self.feeds: list[str] = []
        self.label = ""
        self._summary: list[str] = []
        self._code = 0

    def exit_code(self) -> int:
        failure = self._crawl.failure
        if failure:
            return exit_code_for(failure)
        return 128 + self._crawl.interrupted if self._crawl.interrupted else self._code

    def lines(self) -> list[str]:
        crawl, lines = self._crawl, [*self._summary, *self.notes]
        if crawl.failure:
            lines.append(f"Error: {str(crawl.failure) or type(crawl.failure).__name__}")
        command = crawl.crawler.settings.getlist(COMMAND)
        if command and (crawl.failure or self.exit_code() > 2):
            lines.append(how_to_resume(command))
        return lines

    def describe(self, reader: JobReader) -> None:
        crawl, job = self._crawl, reader.job
        at_limit = job.pages_left(crawl.config.page_limit) <= 0 and bool(job["queued"])
        ran_out = self._reason == "finished" and not crawl.failure
        verb, remarks = "Stopped after", []
        if ran_out and not job["reached"]:
            self._code, self.label = 1, UNREACHED
            self._summary = ["No seed could be crawled.", *self._seed_failures(reader)]
            return
        if ran_out and job["queued"] and not at_limit:
            self._code, verb = 3, "Incomplete after"
            remarks.append(f"{counted(job['queued'], 'URL')} still waiting for:")
            remarks += _waiting_hosts(reader)
        elif ran_out:
            verb = "Reached the page limit in" if at_limit else "Finished in"
            is_cut = at_limit or any(job[f"skipped:{skip}"] for skip in _LIMITS)
            self.label = AT_LIMIT if is_cut else FINISHED
            if job.visits == crawl.visits_before:
                remarks.append(
                    "Nothing was left to fetch: a URL with a record, failed or not, is final."
                    " To crawl again, use a new JOBDIR."
                )
        elif not (crawl.failure or crawl.interrupted):
            remarks.append(f"The spider was closed: {self._reason}.")
            self._code = int(not job["reached"] or "error" in self._reason)
        skipped = [
            f"{job[f'skipped:{skip}']:,} {words}"
            for skip, (words, _) in SKIPS.items()
            if job[f"skipped:{skip}"]
        ]
        own = (PAGES, ITEMS) if job["items"] else (PAGES,)
        files = " and ".join([*(str(crawl.folder.path / name) for name in own), *self.feeds])
        self._summary = [
            f"{verb} {spell_duration(self._seconds)}: {counted(job['pages'], 'page')},"
            f" {counted(job['redirects'], 'redirect')}, {job['failed']:,} failed"
            + (f", {counted(job['items'], 'item')}." if job["items"] else ".")
            + (f" Skipped {', '.join(skipped)}." if skipped else ""),
            *self._findings(reader),
            *remarks,
            *(f"Hint: {hint}" for hint in (hints(crawl, reader) if ran_out else ())),
            f"Wrote {files}. Next: {program()} report {shlex.quote(str(crawl.folder.path))}",
        ]

    def _findings(self, reader: JobReader) -> list[str]:
        job, crawl, lines = reader.job, self._crawl, []
        if crawl.earlier:
            kinds = ("new", "changed", "same", "gone")
            changes = ", ".join(f"{job[f'change:{kind}']:,} {kind}" for kind in kinds)
            lines.append(f"Since {crawl.options.since}: {changes}.")
        if names := crawl.reader.field_names:
            found = (f"{name} on {counted(job[f'field:{name}'], 'page')}" for name in names)
            lines.append(f"Found {', '.join(found)}.")
        if job[f"skipped:{Skip.TRAP}"]:
            traps = reader.traps()
            lines += [f"Cut as a trap: {name} ({counted(n, 'URL')} left)" for name, n in traps[:10]]
            more = f"{len(traps) - 10:,} more patterns were cut. " if len(traps) > 10 else ""
            lines.append(f"{more}If those are real pages, run the same command with -a traps=no.")
        return lines

    def _seed_failures(self, reader: JobReader) -> list[str]:
        lines = _waiting_hosts(reader)
        for url, state, reason, start, length in queries.settled_seeds(reader.db):
            if state == SKIPPED and reason == Skip.SCOPE:
                again = (
                    f"{program()} crawl {self._crawl.spider.name} -a {shlex.quote(f'seed={url}')}"
                )
                lines.append(f"  The seed redirects to another site. To crawl that: {again}")
            elif state == SKIPPED:
                lines.append(f"  {url}: {SKIPS[reason][1]}")
            elif (record := reader.record_at(start, length))["error"] == Error.TOO_MANY_REDIRECTS:
                lines.append(f"  {url}: it redirects in a loop, or too often")
            elif record["error"]:
                lines.append(f"  {url}: {record['error']} ({LOG} has the cause)")
            elif not record["location"]:
                login = " (it may need a login)" if record["status"] in (401, 403) else ""
                lines.append(f"  {url}: HTTP {record['status']}{login}")
        return lines[:10] or ["  It redirects in a loop."]


def _waiting_hosts(reader: JobReader) -> list[str]:
    troubles = queries.waiting_hosts(reader.db)
    return [f"  {name}: {trouble}" for name, trouble in islice(troubles.items(), _NAMED)]
