"""What `crawl` and `runspider` check on the command line before Scrapy reads it."""

import argparse
import logging
import sys
from contextlib import suppress
from typing import NoReturn

from scrapy.commands import BaseRunSpiderCommand
from scrapy.exceptions import UsageError
from scrapy.settings import BaseSettings

from crawlproj.config.arguments import ARGUMENTS, parse_arguments
from crawlproj.console import Console
from crawlproj.errors import InputError
from crawlproj.launch import Finished, run_site_spider
from crawlproj.run.processes import fork_early
from crawlproj.spiders.site import SiteSpider


def refuse(mistake: str) -> NoReturn:
    Console().print(f"Error: {mistake}")
    sys.exit(2)


class CheckedCommand(BaseRunSpiderCommand):
    def long_desc(self) -> str:
        return (
            f"{self.short_desc()}. The spider `site` takes these as -a NAME=VALUE:"
            f" {', '.join(ARGUMENTS)}, css.NAME, xpath.NAME and header.NAME."
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.settings is not None
        opts.loglevel = opts.loglevel and opts.loglevel.upper()
        _check_settings(self.settings, opts.set, opts.loglevel)
        opts.spargs = _each_once(opts.spargs)
        try:
            super().process_options(args, opts)
        except UsageError as error:
            if str(error).startswith("Unrecognized output format"):
                unknown = str(error).partition(". ")[0]
                refuse(f"{unknown}. Use a .jsonl, .json, .csv or .xml file, or FILE:FORMAT.")
            refuse(f"{error}.")
        # A spider of the user's may hold something that does not survive a fork.
        if "workers" in opts.spargs and args == ["site"]:
            # The first process reports a wrong value.
            with suppress(InputError):
                fork_early(parse_arguments({"workers": opts.spargs["workers"]}).workers)


class CrawlingCommand(CheckedCommand):
    """A command that crawls with the spider `site`, and then works on the job folder."""

    def crawl_site(self, opts: argparse.Namespace, **defaults: str) -> Finished:
        """`defaults` are arguments that the user's own -a overrule. Once for each process."""
        assert self.crawler_process and self.settings
        arguments = defaults | opts.spargs
        return run_site_spider(self.crawler_process, SiteSpider, self.command_name, arguments)

    @property
    def command_name(self) -> str:
        return type(self).__module__.rpartition(".")[2]


def _check_settings(settings: BaseSettings, given: list[str], level: str | None) -> None:
    """Those that Scrapy trips over before it builds a spider."""
    trial = settings.copy()
    for name, _, value in (word.partition("=") for word in given):
        try:
            trial.set(name, value, "cmdline")
        except ValueError, TypeError:
            refuse(f"{name}: its value is not a JSON object.")
    level = level or trial["LOG_LEVEL"]
    if isinstance(level, str) and level not in logging.getLevelNamesMapping():
        refuse(f"LOG_LEVEL: {level!r} is not DEBUG, INFO, WARNING, ERROR or CRITICAL.")


def _each_once(arguments: list[str]) -> list[str]:
    """Scrapy keeps only an argument's last value, which would drop a seed or a `deny` unseen."""
    by_name: dict[str, str] = {}
    for argument in arguments:
        name, _, value = argument.partition("=")
        earlier = by_name.setdefault(name, argument)
        if earlier != argument and name == "seed":
            by_name[name] = f"{earlier} {value}"
        elif earlier != argument:
            join = " Join the patterns with |." if name in ("allow", "deny", "match") else ""
            refuse(f"-a {name} is given twice.{join}")
    return list(by_name.values())
