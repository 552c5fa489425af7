"""`scrapy audit`: crawls a site or a folder afresh, and prints its report."""

import os
import shutil
import tempfile
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from crawlproj.command_line import CrawlingCommand
from crawlproj.config.arguments import user_path
from crawlproj.errors import InputError
from crawlproj.net.static_site import StaticSite
from crawlproj.reports.command import add_report_options
from crawlproj.reports.scrapy_command import ScrapyJobCommand
from crawlproj.store.folder import JOB_PARTS, JobFolder
from crawlproj.worker.invocation import BRIEF

_ARGUMENTS = {"sitemap": "yes", "assets": "yes", "external": "yes", "extract": "none"}
_INCOMPLETE = 3
_MOST_WORKERS = 4
_PAGES_PER_WORKER = 250
_MARK = "state/audit"
"""In a job folder that this command has made, and may therefore replace."""


class Command(CrawlingCommand, ScrapyJobCommand):
    """Crawls a site or a folder, and reports its faults."""

    requires_crawler_process = True
    operands = ("URL|FOLDER",)

    def short_desc(self) -> str:
        return "Check a site's links and pages, at a URL or in a folder of built files"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_report_options(parser)
        parser.add_argument("--base-url", metavar="URL", help="where FOLDER will be published")

    def inspect(self, args: list[str], opts: Namespace) -> int:
        from crawlproj.reports.report import Report

        assert self.crawler_process
        settings, report = self.crawler_process.settings, Report(opts)
        arguments = _ARGUMENTS | {"audit": "yes"} | _site(args[0], opts)
        with tempfile.TemporaryDirectory(prefix="crawlproj-audit-") as scratch:
            job = user_path(settings["JOBDIR"] or scratch)
            _clear(job)
            settings.setdict({"JOBDIR": str(job), BRIEF: True}, "cmdline")
            finished = self.crawl_site(opts, **arguments)
            if finished.exit_code not in (0, _INCOMPLETE):
                return finished.exit_code if finished.exit_code > 128 else 2
            # A part of the site that could not be read must not pass for sound.
            return report.show(str(job)) or (2 if finished.exit_code else 0)


def _site(target: str, opts: Namespace) -> dict[str, str]:
    """The arguments that name the site."""
    if "store" in opts.spargs:
        raise InputError("-a store is for a crawl that goes on. Use crawl site -a audit=yes.")
    if "://" not in target and (user_path(target).exists() or target.startswith((".", "/", "~"))):
        base_url = {"base_url": opts.base_url} if opts.base_url else {}
        # Files are finite, however alike they are.
        return {"folder": target, "traps": "no", "workers": str(_workers(target)), **base_url}
    if not ("." in target or ":" in target or target.startswith("localhost")):
        raise InputError(f"{target} is not a folder. For a host of that name, add https://.")
    if opts.base_url:
        raise InputError("--base-url is for a folder.")
    opts.spargs["seed"] = f"{target} {opts.spargs.get('seed', '')}"
    return {}


def _workers(folder: str) -> int:
    """Reading files is all computation, so a large folder is worth the start of more processes."""
    most = min(_MOST_WORKERS, os.process_cpu_count() or 1)
    pages = sum(1 for _ in islice(StaticSite(user_path(folder)).pages(), most * _PAGES_PER_WORKER))
    return max(1, pages // _PAGES_PER_WORKER)


def _clear(path: Path) -> None:
    """Leave the job folder empty of any earlier audit. Other files in it stay."""
    folder = JobFolder(path)
    if folder.label.crawl and not (path / _MARK).exists():
        raise InputError(f"{path} holds a crawl that is no audit. Use another JOBDIR.")
    folder.lock()
    for part in (path / name for name in JOB_PARTS) if (path / _MARK).exists() else ():
        shutil.rmtree(part) if part.is_dir() else part.unlink(missing_ok=True)
    (path / _MARK).parent.mkdir(exist_ok=True)
    (path / _MARK).touch()
    folder.unlock()
