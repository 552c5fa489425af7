"""The `crawlproj` command: `scrapy` with our commands, in any folder or Scrapy project."""

import gc
import os
import re
import sys
import textwrap
from itertools import takewhile

from crawlproj.version import __version__

_USAGE = """Crawls a site politely, and writes a line of JSON for each page.

  crawlproj URL [-a NAME=VALUE] [-s SETTING=VALUE] [-O FILE]

Text       crawlproj https://example.org/ -a extract=markdown
Fields     crawlproj https://example.org/ -a css.price=.price -O prices.csv
Login      crawlproj https://example.org/ -a login=https://example.org/login \\
               -a login.user=ann -a login.password=...
Corpus     crawlproj corpus https://example.org/ corpus
Audit      crawlproj audit https://example.org/
Watch      crawlproj watch https://example.org/
Mirror     crawlproj mirror https://example.org/ copy
Archive    crawlproj https://example.org/ -a warc=yes -a assets=all
Python     crawlproj runspider prices.py -O prices.csv

The same command goes on with a crawl that was stopped. On its job folder:

  crawlproj status DIR                Count what was fetched, queued and skipped
  crawlproj page DIR URL              Show a URL's record, or why it has none
  crawlproj report DIR                Find broken links and duplicates
  crawlproj diff DIR [OLD]            Show what has changed
  crawlproj export DIR FORMAT DEST    Write its records or pages in another form

{arguments}

Add -h to a command for its options. Scrapy's other commands work too."""
_CRAWLING = ("crawl", "runspider", "corpus", "audit", "watch", "mirror")
_LOOKS_LIKE_A_URL = re.compile(r"[^-\s][^\s]*[.:/]|localhost$")
_TAKE_A_VALUE = ("-a", "-s", "-o", "-O", "-L")


def main() -> None:
    words = sys.argv[1:]
    if words == ["--version"]:
        print(f"crawlproj {__version__}")
    elif words in ([], ["-h"], ["--help"], ["help"]):
        from crawlproj.config.arguments import ARGUMENT_FORMS

        listed = textwrap.fill(f"Arguments: {', '.join(ARGUMENT_FORMS)}.", 88)
        print(_USAGE.format(arguments=listed))
    else:
        # Loading makes many objects and next to no garbage.
        gc.set_threshold(200_000)
        try:
            from crawlproj.commands.jobs import run_directly

            if (code := run_directly(words)) is not None:
                sys.exit(code)
            _execute(words)
        except KeyboardInterrupt:
            sys.exit(130)


def _spelled_out(words: list[str]) -> list[str]:
    """The words for Scrapy. With no command they mean a crawl, and options may precede its URLs."""
    if words[0] == "help":
        return [*words[1:], "--help"]
    start = 0
    while start < len(words) and words[start] in _TAKE_A_VALUE:
        start += 2
    seeds = list(takewhile(_LOOKS_LIKE_A_URL.match, words[start:]))
    options = words[:start] + words[start + len(seeds) :]
    if seeds:
        return ["crawl", "site", "-a", f"seed={' '.join(seeds)}", *options]
    return ["crawl", "site", *options] if start >= len(words) else words


def _execute(words: list[str]) -> None:
    from scrapy.cmdline import execute
    from scrapy.utils.conf import closest_scrapy_cfg
    from scrapy.utils.project import get_project_settings

    from crawlproj.engine.internals import load_only_command

    sys.argv[1:] = _spelled_out(words)
    if not closest_scrapy_cfg():
        os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlproj.settings")
    settings = get_project_settings()
    settings.set("COMMANDS_MODULE", "crawlproj.commands", "cmdline")
    if (name := sys.argv[1]) in _CRAWLING:
        load_only_command(name, f"crawlproj.commands.{name}")
    execute(settings=settings)


if __name__ == "__main__":
    main()
