"""The `crawlproj` command: `scrapy` with this project's settings, from any folder."""

import os
import sys

from crawlproj import __version__


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"crawlproj {__version__}")
        return
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlproj.settings")
    try:
        from scrapy.cmdline import execute

        execute()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
