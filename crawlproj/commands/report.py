"""`scrapy report`: an audit of the crawled site."""

from crawlproj.commands.jobs import Report
from crawlproj.reports.scrapy_command import ScrapyJobCommand


class Command(Report, ScrapyJobCommand):
    """The same under Scrapy's command line."""
