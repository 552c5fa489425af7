"""Rows as CSV, XML, a workbook or Parquet.

The writers of the formats do not import Scrapy. Its item exporters are thin layers on them.
"""
