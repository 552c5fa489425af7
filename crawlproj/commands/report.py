"""`scrapy report`: an audit of the crawled site."""

from argparse import ArgumentParser, Namespace

from crawlproj.reports.command import JobCommand


class Command(JobCommand):
    def short_desc(self) -> str:
        return "Report a crawl's broken links, redirects, duplicates and more"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--html", metavar="FILE", help="write the report as one HTML file")
        parser.add_argument("--force", action="store_true", help="replace FILE whatever it holds")

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.report import show_report

        audit = show_report(args[0], html=opts.html, force=opts.force, as_json=opts.json)
        return 1 if audit.broken else 0
