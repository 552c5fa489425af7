"""`scrapy runspider`, which runs a spider in a file as `crawl` would."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from scrapy.commands import runspider
from scrapy.utils.spider import iter_spider_classes

from crawlproj import command_line
from crawlproj.launch import has_addon


class Command(command_line.CheckedCommand, runspider.Command):
    """Runs the spider in a file."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process
        spiders = []
        if len(args) == 1 and (path := Path(args[0]).absolute()).suffix == ".py" and path.is_file():
            sys.path.insert(0, str(path.parent))
            try:
                spiders = list(iter_spider_classes(import_module(path.stem)))
            except SyntaxError as error:
                command_line.refuse(f"{error.filename}, line {error.lineno}: {error.msg}")
        if spiders and has_addon(self.crawler_process, spiders[-1]):
            self.exitcode = self.launch(spiders[-1], opts.spargs).exit_code
        else:
            super().run(args, opts)
