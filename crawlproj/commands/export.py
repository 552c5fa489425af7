"""`scrapy export`: a crawl's records as one file, or its pages as a file each."""

from argparse import ArgumentParser, Namespace

from crawlproj.reports.command import JobCommand


class Command(JobCommand):
    """Writes a job's records or pages in another form."""

    operands = ("DIR", "FORMAT", "DEST")

    def short_desc(self) -> str:
        return "Export a crawl as one file of records, or as a folder of pages"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--items", action="store_true", help="export the spider's own items, as jsonl or csv"
        )
        parser.add_argument(
            "--force", action="store_true", help="replace a jsonl or csv DEST whatever it holds"
        )

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.exports.export import export

        export(*args, items=opts.items, force=opts.force, as_json=opts.json)
        return 0
