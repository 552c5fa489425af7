"""Makes a job's report, and writes it in the forms that were asked for."""

import gc
from argparse import Namespace
from collections.abc import Callable
from typing import IO, NamedTuple

from crawlproj.console import Console
from crawlproj.errors import InputError
from crawlproj.reports import csv_report, html_report, junit_report, terminal
from crawlproj.reports.audit import Audit
from crawlproj.reports.destination import check_destination, replacing
from crawlproj.reports.jobs import opened
from crawlproj.reports.json_report import as_json
from crawlproj.reports.output import print_json, print_lines
from crawlproj.reports.policy import Policy


class _File(NamedTuple):
    name: str
    opening: bytes
    write: Callable[[Audit, IO[bytes]], None]


class Report:
    """A report as the command line asks for it. Bad options are refused before any work."""

    def __init__(self, opts: Namespace) -> None:
        self._as_json, self._force = opts.json, opts.force
        policy = self._policy = Policy(opts.fail_on, opts.ignore, opts.baseline)
        files = (
            _File(opts.html, html_report.OPENING, html_report.write_html),
            _File(opts.csv, csv_report.OPENING, csv_report.write_csv),
            _File(
                opts.junit,
                junit_report.OPENING,
                lambda audit, file: junit_report.write_junit(audit, policy, file),
            ),
        )
        self._files = [file for file in files if file.name is not None]
        self._names = [file.name for file in self._files]
        if len(set(self._names)) < len(self._names):
            raise InputError("--html, --csv and --junit each need a file of their own.")
        for file in self._files:
            check_destination(file.name, file.opening, force=self._force)

    def show(self, folder: str, *, quiet: bool = False) -> int:
        """Returns the exit code. With `quiet`, the terminal gets only the verdict."""
        # Millions of objects are made here, and no cycle among them.
        gc.disable()
        with opened(folder) as reader:
            audit = Audit(reader)
        self._policy.apply(audit)
        for name, opening, write in self._files:
            with replacing(name, opening, force=self._force) as file:
                write(audit, file)
        is_piped = "-" in self._names
        wrote = " and ".join("the report" if name == "-" else name for name in self._names)
        if self._as_json and not is_piped:
            print_json(as_json(audit))
        elif quiet or is_piped:
            Console().print(
                " ".join([terminal.verdict(audit), *audit.unchecked, f"Wrote {wrote}."])
            )
        else:
            print_lines([*terminal.lines(audit), *[f"Wrote {wrote}."] * bool(wrote)])
        return int(any(map(self._policy.fails, audit.findings)))
