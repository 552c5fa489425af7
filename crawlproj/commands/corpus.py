"""`scrapy corpus`: crawls a site, and exports it as a corpus."""

import argparse
from pathlib import Path

from crawlproj import command_line
from crawlproj.errors import InputError


class Command(command_line.ExportingCommand):
    """Crawls a site, and exports it as a corpus."""

    def short_desc(self) -> str:
        return "Crawl a site, and write its content as Markdown files and llms.txt"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--force",
            action="store_true",
            help="replace an llms.txt in DEST, and remove every file of an earlier export",
        )

    def prepare(self, dest: Path, opts: argparse.Namespace) -> dict[str, str]:
        from crawlproj.exports.corpus import check_destination

        if opts.spargs.get("extract", "").lower() == "none":
            raise InputError("-a extract=none would leave a corpus without text.")
        check_destination(dest, force=opts.force)
        return {"extract": "markdown", "documents": "yes"}
