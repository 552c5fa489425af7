"""The `crawlproj` command: `scrapy` with this project's settings, from any folder."""

import os
import sys

from crawlproj import __version__

_USAGE = """Crawls a site politely and writes a line of JSON for each page.

  crawlproj crawl site -a seed=URL    Crawl, or go on with a crawl that was stopped
  crawlproj runspider FILE            The same with your own subclass of SiteSpider
  crawlproj status DIR                Count what was fetched, queued and skipped
  crawlproj page DIR URL              Show a URL's record, or why it has none
  crawlproj report DIR                Find broken links, duplicates and changes
  crawlproj export DIR FORMAT DEST    Write jsonl, csv, markdown or html

Add -h to a command for its options. Scrapy's other commands work too."""


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"crawlproj {__version__}")
        return
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        print(_USAGE)
        return
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlproj.settings")
    try:
        from scrapy.cmdline import execute

        execute()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
