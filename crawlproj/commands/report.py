"""`scrapy report`: an audit of the crawled site."""

from argparse import ArgumentParser, Namespace

from crawlproj.reports.command import JobCommand, add_report_options


class Command(JobCommand):
    """Reports the faults that a crawl has found."""

    def short_desc(self) -> str:
        return "Report a crawl's broken links, page checks, redirects and more"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_report_options(parser)

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.report import Report

        return Report(opts).show(args[0], quiet=opts.html is not None)
