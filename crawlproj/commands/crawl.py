"""`scrapy crawl`, with the crawler's exit codes and its handling of Ctrl-C."""

import argparse

from scrapy.commands import crawl

from crawlproj import command_line
from crawlproj.config.arguments import suggestion
from crawlproj.config.seeds import without_login
from crawlproj.launch import has_addon
from crawlproj.spiders.site import SiteSpider

_HOW = "To crawl a URL: crawl site -a seed=URL"


class Command(command_line.CheckedCommand, crawl.Command):
    """Runs a spider of the project by name."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process
        loader = self.crawler_process.spider_loader
        if len(args) > 1 and opts.spargs:
            stray = without_login(args[1])
            command_line.refuse(f"{stray} is no option. Put quotes around a value with spaces.")
        if len(args) != 1:
            command_line.refuse(f"crawl takes one spider's name, and options. {_HOW}")
        if args[0] not in (*loader.list(), SiteSpider.name):
            instead = suggestion(args[0], loader.list()) or f" {_HOW}"
            command_line.refuse(f"there is no spider {without_login(args[0])}.{instead}")
        spider = loader.load(args[0]) if args[0] in loader.list() else SiteSpider
        if has_addon(self.crawler_process, spider):
            self.exitcode = self.launch(spider, opts.spargs).exit_code
        else:
            super().run(args, opts)
