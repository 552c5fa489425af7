"""`scrapy crawl`, with the crawler's exit codes and its handling of Ctrl-C."""

import argparse

from scrapy.commands import crawl

from crawlproj.launch import check_early_settings, is_site_spider, run_site_spider, unknown_spider


class Command(crawl.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.settings is not None
        check_early_settings(self.settings, opts.set, opts.loglevel)
        super().process_options(args, opts)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process
        loader = self.crawler_process.spider_loader
        if len(args) != 1:
            super().run(args, opts)
        elif args[0] not in loader.list():
            self.exitcode = unknown_spider(args[0], loader.list())
        elif is_site_spider(spider := loader.load(args[0])):
            self.exitcode = run_site_spider(self.crawler_process, spider, "crawl", opts.spargs)
        else:
            super().run(args, opts)
