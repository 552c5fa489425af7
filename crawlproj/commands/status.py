"""`scrapy status`: how far a crawl has come."""

from argparse import ArgumentParser, Namespace

from crawlproj.reports.command import JobCommand


class Command(JobCommand):
    """Counts what was fetched, queued and skipped."""

    def short_desc(self) -> str:
        return "Count a crawl's fetched, failed, queued and skipped URLs"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--max-age", metavar="AGE", help="count pages older than 90m, 12h, 7d... as expired"
        )

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.status import show_status

        show_status(args[0], max_age=opts.max_age, as_json=opts.json)
        return 0
