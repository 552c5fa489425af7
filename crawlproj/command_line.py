"""What `crawl` and `runspider` check on the command line before Scrapy reads it."""

import argparse
import logging
import os
import sys
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import orjson
from scrapy import Spider
from scrapy.commands import BaseRunSpiderCommand
from scrapy.exceptions import UsageError
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.python import global_object_name

from crawlproj.config.arguments import (
    ARGUMENT_FORMS,
    instead_of_option,
    parse_arguments,
    user_path,
)
from crawlproj.console import Console
from crawlproj.errors import InputError, OutputError
from crawlproj.launch import Finished, launch
from crawlproj.settings import TABLE_EXPORTERS
from crawlproj.spiders.site import SiteSpider
from crawlproj.worker.invocation import HANDOVER, TYPED, program
from crawlproj.worker.processes import fork_spares

_OWN = (SETTINGS_PRIORITIES["command"], SETTINGS_PRIORITIES["cmdline"])
_INCOMPLETE = 3
"""The exit code of a crawl in which some URLs still wait for a host."""


def refuse(mistake: str) -> NoReturn:
    Console().print(f"Error: {mistake}")
    sys.exit(2)


class CheckedCommand(BaseRunSpiderCommand):
    """A command that takes -a, -s and -o, and says in one line what is wrong with them."""

    def long_desc(self) -> str:
        return (
            f"{self.short_desc()}. The spider `site` takes these as -a NAME=VALUE:"
            f" {', '.join(ARGUMENT_FORMS)}."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        # Outside a project, `scrapy` does not have the command that its usage line would name.
        parser.usage = parser.usage and parser.usage.replace("scrapy", program(), 1)

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.settings is not None
        for option in (
            word.partition("=")[0] for word in args if word.startswith("-") and word != "-"
        ):
            refuse(f"there is no option {option}. {instead_of_option(option)}")
        opts.loglevel = opts.loglevel and opts.loglevel.upper()
        _check_settings(self.settings, opts.set, opts.loglevel)
        opts.spargs = _each_once(opts.spargs)
        # Scrapy checks the format of -o before any add-on has run.
        self.settings["FEED_EXPORTERS_BASE"].update(TABLE_EXPORTERS)
        try:
            super().process_options(args, opts)
        except UsageError as error:
            if str(error).startswith("Unrecognized output format"):
                unknown = str(error).partition(". ")[0]
                known = ".jsonl, .json, .csv, .xlsx, .parquet or .xml"
                refuse(f"{unknown}. Use a {known} file, or FILE:FORMAT.")
            refuse(f"{error}.")
        if order := os.environ.pop(HANDOVER, None):
            given = orjson.loads(order)
            opts.spargs = given["arguments"]
            self.settings.setdict(given["settings"] | {HANDOVER: order}, "cmdline")
        # Another spider may mean something else by `workers`.
        if args == ["site"] or isinstance(self, CrawlingCommand):
            # A wrong value is reported with the others.
            with suppress(InputError, ValueError):
                fork_spares(_likely_helpers(opts.spargs, self.settings))

    def launch(self, spider: type[Spider], arguments: dict[str, str]) -> Finished:
        assert self.crawler_process
        # Scrapy has taken the command's name out of the arguments.
        name = type(self).__module__.rpartition(".")[2]
        self.crawler_process.settings.set(TYPED, [name, *sys.argv[1:]], "cmdline")
        return launch(self.crawler_process, spider, arguments)


class CrawlingCommand(CheckedCommand):
    """A command that crawls with the spider `site`, and then works on the job folder."""

    def crawl_site(self, opts: argparse.Namespace, **defaults: str) -> Finished:
        """`defaults` are arguments that the user's own -a overrule. Once for each process."""
        assert self.crawler_process
        settings, arguments = self.crawler_process.settings, defaults | opts.spargs
        # The other workers only crawl, and do not run this command.
        given = settings.copy_to_dict().items()
        own = {name: value for name, value in given if settings.getpriority(name) in _OWN}
        order = {"arguments": arguments, "settings": own}
        settings.set(HANDOVER, orjson.dumps(order, default=_path_of).decode(), "cmdline")
        return self.launch(SiteSpider, arguments)


class ExportingCommand(CrawlingCommand):
    """A command `NAME URL DEST` that crawls, and then exports the job in the format NAME."""

    def syntax(self) -> str:
        return "[options] URL DEST"

    @abstractmethod
    def prepare(self, dest: Path, opts: argparse.Namespace) -> dict[str, str]:
        """The crawl's default arguments. It may take hours, so a wrong DEST is refused here."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlproj.exports.export import export

        name = type(self).__module__.rpartition(".")[2]
        if len(args) != 2 or args[1] in ("", "-") or "://" in args[1]:
            refuse(f"expected {name} URL DEST, where DEST is a folder. See --help.")
        url, dest = args
        opts.spargs["seed"] = f"{url} {opts.spargs.get('seed', '')}"
        try:
            finished = self.crawl_site(opts, **self.prepare(user_path(dest), opts))
            self.exitcode = finished.exit_code
            if finished.folder and self.exitcode in (0, _INCOMPLETE):
                force = getattr(opts, "force", False)
                export(str(finished.folder), name, dest, items=False, force=force, as_json=False)
        except InputError as error:
            refuse(str(error))
        except OutputError as error:
            Console().print(f"Error: {error}")
            self.exitcode = 1


def _likely_helpers(arguments: dict[str, str], settings: BaseSettings) -> int:
    """How many more workers the crawl may soon want. With a delay, the CPU is seldom the limit."""
    if "workers" in arguments:
        return parse_arguments({"workers": arguments["workers"]}).workers - 1
    return int((os.process_cpu_count() or 1) > 1 and not settings.getfloat("DOWNLOAD_DELAY"))


def _path_of(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else global_object_name(value)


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
