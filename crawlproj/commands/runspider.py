"""`scrapy runspider`, which runs a SiteSpider in a file as `crawl` would."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from scrapy.commands import runspider
from scrapy.utils.spider import iter_spider_classes

from crawlproj.launch import check_early_settings, is_site_spider, run_site_spider


class Command(runspider.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.settings is not None
        check_early_settings(self.settings, opts.set, opts.loglevel)
        super().process_options(args, opts)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process
        spiders = []
        if len(args) == 1 and (path := Path(args[0]).absolute()).suffix == ".py" and path.is_file():
            sys.path.insert(0, str(path.parent))
            spiders = list(iter_spider_classes(import_module(path.stem)))
        if spiders and is_site_spider(spiders[-1]):
            process = self.crawler_process
            self.exitcode = run_site_spider(process, spiders[-1], "runspider", opts.spargs)
        else:
            super().run(args, opts)
