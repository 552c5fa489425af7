"""Scrapy item exporters: rows as CSV, XML, a workbook or Parquet."""
