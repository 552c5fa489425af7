"""`scrapy page`: what became of one URL."""

from crawlproj.commands.jobs import Page
from crawlproj.reports.scrapy_command import ScrapyJobCommand


class Command(Page, ScrapyJobCommand):
    """The same under Scrapy's command line."""
