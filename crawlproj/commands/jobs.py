"""The commands that only read a job folder.

They need nothing of Scrapy's, which takes longer to import than most of them take to run. So
`crawlproj` runs them directly, and the module of each one's name makes it a `scrapy` command too.
"""

from argparse import ArgumentError, ArgumentParser, Namespace

from crawlproj.errors import InputError
from crawlproj.reports.command import JobCommand, add_report_options


class Status(JobCommand):
    """Counts what was fetched, queued and skipped."""

    def short_desc(self) -> str:
        return "Count a crawl's fetched, failed, queued and skipped URLs"

    def add_own_options(self, parser: ArgumentParser) -> None:
        super().add_own_options(parser)
        parser.add_argument(
            "--max-age", metavar="AGE", help="count pages older than 90m, 12h, 7d... as expired"
        )

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.status import show_status

        show_status(args[0], max_age=opts.max_age, as_json=opts.json)
        return 0


class Page(JobCommand):
    """Shows a URL's record, or why it has none."""

    operands = ("DIR", "URL")

    def short_desc(self) -> str:
        return "Show a URL's record and the pages that link to it, or why it was not fetched"

    def add_own_options(self, parser: ArgumentParser) -> None:
        super().add_own_options(parser)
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


class Report(JobCommand):
    """Reports the faults that a crawl has found."""

    def short_desc(self) -> str:
        return "Report a crawl's broken links, page checks, redirects and more"

    def add_own_options(self, parser: ArgumentParser) -> None:
        super().add_own_options(parser)
        add_report_options(parser)

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports import report

        return report.Report(opts).show(args[0], quiet=opts.html is not None)


class Diff(JobCommand):
    """Shows how one crawl differs from another."""

    operands = ("DIR", "[OLD]")

    def short_desc(self) -> str:
        return "Show the pages that are new, gone or changed, and how they differ"

    def add_own_options(self, parser: ArgumentParser) -> None:
        super().add_own_options(parser)
        parser.add_argument("--html", metavar="FILE", help="write a side-by-side page")
        parser.add_argument("--force", action="store_true", help="replace FILE whatever it holds")

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.diff import show_diff

        show_diff(*args, html=opts.html, force=opts.force, as_json=opts.json)
        return 0


class Export(JobCommand):
    """Writes a job's records or pages in another form."""

    operands = ("DIR", "FORMAT", "DEST")

    def short_desc(self) -> str:
        return "Export a crawl as one file of records, or as a folder of pages"

    def add_own_options(self, parser: ArgumentParser) -> None:
        super().add_own_options(parser)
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


_COMMANDS: dict[str, type[JobCommand]] = {
    "status": Status,
    "page": Page,
    "report": Report,
    "diff": Diff,
    "export": Export,
}


def run_directly(words: list[str]) -> int | None:
    """The exit code. None leaves the line to Scrapy: another command, its options, or help."""
    if words[0] not in _COMMANDS:
        return None
    command = _COMMANDS[words[0]]()
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    command.add_own_options(parser)
    try:
        opts, args = parser.parse_known_args(words[1:])
    except ArgumentError:
        return None
    if any(word.startswith("-") and word != "-" for word in args):
        return None
    return command.execute(words[0], args, opts)
