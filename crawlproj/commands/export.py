"""`scrapy export`: a crawl's records as one file, or its pages as a file each."""

from crawlproj.commands.jobs import Export
from crawlproj.reports.scrapy_command import ScrapyJobCommand


class Command(Export, ScrapyJobCommand):
    """The same under Scrapy's command line."""
