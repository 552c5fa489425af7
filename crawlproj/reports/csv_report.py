"""The findings as CSV for a spreadsheet, with a row for each place to mend."""

from typing import IO

from crawlproj.exporters.spreadsheet import SpreadsheetExporter
from crawlproj.reports.audit import Audit

_COLUMNS = ("check", "severity", "url", "line", "text", "target", "detail", "new", "fix")
OPENING = ",".join(_COLUMNS).encode("utf-8-sig")


def write_csv(audit: Audit, file: IO[bytes]) -> None:
    # Written here, since the exporter gives no header where there is no row.
    file.write(OPENING + b"\r\n")
    exporter = SpreadsheetExporter(
        file, fields_to_export=list(_COLUMNS), include_headers_line=False
    )
    for finding in audit.findings:
        check = finding.check
        for fault in finding.faults:
            row = (
                *(check.name, check.severity, audit.pages[fault.page].url, fault.line or ""),
                *(fault.text, fault.target, fault.detail),
                *("no" if fault.page in finding.known else "yes", check.fix),
            )
            exporter.export_item(dict(zip(_COLUMNS, row, strict=True)))
    exporter.finish_exporting()
