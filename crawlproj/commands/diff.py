"""`scrapy diff`: what has changed between two crawls."""

from crawlproj.commands.jobs import Diff
from crawlproj.reports.scrapy_command import ScrapyJobCommand


class Command(Diff, ScrapyJobCommand):
    """The same under Scrapy's command line."""
