"""`scrapy status`: how far a crawl has come."""

from crawlproj.commands.jobs import Status
from crawlproj.reports.scrapy_command import ScrapyJobCommand


class Command(Status, ScrapyJobCommand):
    """The same under Scrapy's command line."""
