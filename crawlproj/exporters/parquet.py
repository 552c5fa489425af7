"""The feed format `parquet`."""

from crawlproj.exporters.parquet_file import write_parquet
from crawlproj.exporters.table import TableExporter


class ParquetItemExporter(TableExporter):
    """Writes items as a Parquet file. A column of objects, or of mixed values, becomes text."""

    write_table = write_parquet
