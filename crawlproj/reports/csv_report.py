"""The findings as CSV for a spreadsheet, with a row for each place to mend."""

from collections.abc import Iterator
from typing import IO

from crawlproj.exporters import csv_file
from crawlproj.exporters.rows import Row
from crawlproj.reports.audit import Audit

_COLUMNS = ("check", "severity", "url", "line", "text", "target", "detail", "new", "fix")
OPENING = ",".join(_COLUMNS).encode("utf-8-sig")


def write_csv(audit: Audit, file: IO[bytes]) -> None:
    csv_file.write_csv(file, list(_COLUMNS), _rows(audit))


def _rows(audit: Audit) -> Iterator[Row]:
    for finding in audit.findings:
        check = finding.check
        for fault in finding.faults:
            row = (
                *(check.name, check.severity, audit.pages[fault.page].url, fault.line or ""),
                *(fault.text, fault.target, fault.detail),
                *("no" if fault.page in finding.known else "yes", check.fix),
            )
            yield dict(zip(_COLUMNS, row, strict=True))
