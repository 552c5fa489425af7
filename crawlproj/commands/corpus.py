"""`scrapy corpus`: crawls a site, and exports it as a corpus."""

import argparse

from crawlproj.command_line import CrawlingCommand, refuse
from crawlproj.config.arguments import user_path
from crawlproj.console import Console
from crawlproj.errors import InputError, OutputError

_INCOMPLETE = 3
"""The exit code of a crawl in which some URLs still wait for a host."""


class Command(CrawlingCommand):
    def syntax(self) -> str:
        return "[options] URL DEST"

    def short_desc(self) -> str:
        return "Crawl a site, and write its content as Markdown files and llms.txt"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--force",
            action="store_true",
            help="replace an llms.txt in DEST, and remove every file of an earlier export",
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlproj.exports.corpus import check_destination
        from crawlproj.exports.export import export

        if len(args) != 2 or args[1] in ("", "-") or "://" in args[1]:
            refuse("expected corpus URL DEST, where DEST is a folder. See --help.")
        if opts.spargs.get("extract", "").lower() == "none":
            refuse("-a extract=none would leave a corpus without text.")
        url, dest = args
        opts.spargs["seed"] = f"{url} {opts.spargs.get('seed', '')}"
        try:
            # A crawl may take hours, so a wrong DEST is refused before it.
            check_destination(user_path(dest), force=opts.force)
            finished = self.crawl_site(opts, extract="markdown", documents="yes")
            self.exitcode = finished.exit_code
            if finished.folder and self.exitcode in (0, _INCOMPLETE):
                job = str(finished.folder)
                export(job, "corpus", dest, items=False, force=opts.force, as_json=False)
        except InputError as error:
            refuse(str(error))
        except OutputError as error:
            Console().print(f"Error: {error}")
            self.exitcode = 1
