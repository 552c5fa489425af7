"""The feed format `xlsx`."""

from crawlproj.exporters.table import TableExporter
from crawlproj.exporters.workbook import write_workbook


class XlsxItemExporter(TableExporter):
    """Writes items as a workbook. What does not fit goes on further sheets, and into `notes`."""

    write_table = write_workbook
