"""`scrapy page`: what became of one URL."""

from argparse import ArgumentParser, Namespace

from crawlproj.errors import InputError
from crawlproj.reports.command import JobCommand


class Command(JobCommand):
    """Shows a URL's record, or why it has none."""

    operands = ("DIR", "URL")

    def short_desc(self) -> str:
        return "Show a URL's record and the pages that link to it, or why it was not fetched"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--body", action="store_true", help="print the stored body instead")

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.page import show_body, show_page

        if opts.body and opts.json:
            raise InputError("--body and --json do not go together.")
        if opts.body:
            show_body(*args)
        else:
            show_page(*args, as_json=opts.json)
        return 0
