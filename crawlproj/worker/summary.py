"""How a run ended: its summary, hints and exit code."""

import shlex
from itertools import islice

from crawlproj.console import counted, spell_duration
from crawlproj.errors import CrawlFailed, Error, exit_code_for
from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from crawlproj.store import queries
from crawlproj.store.files import ITEMS, PAGES
from crawlproj.store.folder import AT_LIMIT, FINISHED, LOG, UNREACHED
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import SKIPPED
from crawlproj.worker.control import Control
from crawlproj.worker.hints import Subject, hints
from crawlproj.worker.invocation import program

_NAMED = 3
_LIMITS = (Skip.DEPTH, Skip.MAX_PER_HOST, Skip.MAX_PER_LEVEL, Skip.TRAP)


class Summary:
    """The last lines of a run, and its exit code."""

    def __init__(
        self, subject: Subject, control: Control, reason: str, seconds: float, visits_before: int
    ) -> None:
        self._subject, self._control = subject, control
        self._reason, self._seconds, self._visits_before = reason, seconds, visits_before
        self.notes: list[str] = []
        self.feeds: list[str] = []
        self.label = ""
        self.has_output = True
        """False if the feeds would only get page records in place of the items that are missing."""
        self._summary: list[str] = []
        self._code = 0
        self._broken: CrawlFailed | None = None

    def exit_code(self) -> int:
        control = self._control
        if failure := control.failure or self._broken:
            return exit_code_for(failure)
        return 128 + control.interrupted if control.interrupted else self._code

    def lines(self) -> list[str]:
        lines = [*self._summary, *self.notes]
        if failure := self._control.failure or self._broken:
            lines.append(f"Error: {str(failure) or type(failure).__name__}")
        if self._subject.resume_line and (self._control.failure or self.exit_code() > 2):
            lines.append(self._subject.resume_line)
        return lines

    def check_callbacks(self, reader: JobReader) -> None:
        """A callback that has raised on every page that it got fails the run."""
        job = reader.job
        for key, count in job.counts.items():
            kind, _, name = key.partition(":")
            if kind == "raised" and name and not job[f"ran:{name}"]:
                pages = counted(count, "page")
                self._broken = CrawlFailed(f"{name} failed on all its {pages}; see {LOG}.")
                self.has_output = bool(job["items"])

    def describe(self, reader: JobReader) -> None:
        subject, control, job = self._subject, self._control, reader.job
        at_limit = job.pages_left(subject.page_limit) <= 0 and bool(job["queued"])
        ran_out = self._reason == "finished" and not control.failure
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
            if job.visits == self._visits_before:
                remarks.append(
                    "Nothing was left to fetch. To crawl again, use a new JOBDIR."
                    + (" To ask again for the failures, add -a retry=yes." if job["failed"] else "")
                )
        elif not (control.failure or control.interrupted):
            remarks.append(f"The spider was closed: {self._reason}.")
            self._code = int(not job["reached"] or "error" in self._reason)
        skipped = [
            f"{job[f'skipped:{skip}']:,} {words}"
            for skip, (words, _) in SKIPS.items()
            if job[f"skipped:{skip}"] and not (skip == Skip.SCOPE and job["outside"])
        ]
        own = (PAGES, ITEMS) if job["items"] else (PAGES,)
        files = " and ".join([*(str(control.folder.path / name) for name in own), *self.feeds])
        self._summary = [
            f"{verb} {spell_duration(self._seconds)}: {counted(job['pages'], 'page')},"
            f" {counted(job['redirects'], 'redirect')}, {job['failed']:,} failed"
            + (f", {counted(job['items'], 'item')}." if job["items"] else ".")
            + (f" Checked {counted(job['outside'], 'outside link')}." if job["outside"] else "")
            + (f" Skipped {', '.join(skipped)}." if skipped else ""),
            *self._findings(reader),
            *remarks,
        ]
        if not subject.is_brief:
            self._summary += [
                *(f"Hint: {hint}" for hint in (hints(subject, reader) if ran_out else ())),
                f"Wrote {files}. Next: {program()} report {shlex.quote(str(control.folder.path))}",
            ]

    def _findings(self, reader: JobReader) -> list[str]:
        job, subject, lines = reader.job, self._subject, []
        if self._control.folder.label.since:
            kinds = ("new", "changed", "same", "gone")
            changes = ", ".join(f"{job[f'change:{kind}']:,} {kind}" for kind in kinds)
            since = (
                "the last crawl" if subject.arguments.since == "last" else subject.arguments.since
            )
            lines.append(f"Since {since}: {changes}.")
        if names := subject.field_names:
            where, unit = ("in", "row") if subject.arguments.each else ("on", "page")
            found = (f"{name} {where} {counted(job[f'field:{name}'], unit)}" for name in names)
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
                again = f"{program()} crawl {self._subject.spider} -a {shlex.quote(f'seed={url}')}"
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
