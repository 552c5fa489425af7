"""`scrapy mirror`: crawls a site, and exports a copy of it that opens from disk."""

import argparse
from contextlib import suppress
from pathlib import Path

from crawlproj import command_line
from crawlproj.config.arguments import parse_arguments
from crawlproj.errors import InputError


class Command(command_line.ExportingCommand):
    """Crawls a site, and exports a copy that opens from disk."""

    def short_desc(self) -> str:
        return "Crawl a site, and write a copy of it that opens from disk"

    def prepare(self, dest: Path, opts: argparse.Namespace) -> dict[str, str]:
        from crawlproj.browser.chromium import check_installed
        from crawlproj.exports.mirror import check_destination

        check_destination(dest)
        defaults = {"warc": "yes", "assets": "all", "extract": "none"}
        if opts.spargs.keys() & {"content", "drop"}:
            raise InputError("a mirror holds whole pages, so it takes no -a content or -a drop.")
        arguments = parse_arguments(defaults | opts.spargs)
        if not arguments.warc:
            raise InputError("a mirror is made from the archive, so it takes no -a warc=no.")
        if arguments.render == "never":
            # Without a browser, the crawl's summary says which pages were empty.
            with suppress(InputError):
                check_installed()
                defaults["render"] = "auto"
        return defaults
