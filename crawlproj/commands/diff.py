"""`scrapy diff`: what has changed between two crawls."""

from argparse import ArgumentParser, Namespace

from crawlproj.reports.command import JobCommand


class Command(JobCommand):
    """Shows how one crawl differs from another."""

    operands = ("DIR", "[OLD]")

    def short_desc(self) -> str:
        return "Show the pages that are new, gone or changed, and how they differ"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--html", metavar="FILE", help="write a side-by-side page")
        parser.add_argument("--force", action="store_true", help="replace FILE whatever it holds")

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.diff import show_diff

        show_diff(*args, html=opts.html, force=opts.force, as_json=opts.json)
        return 0
