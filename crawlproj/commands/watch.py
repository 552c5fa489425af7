"""`scrapy watch`: crawls a site, and reports what has changed since the last run."""

import argparse
import signal
import sys

from crawlproj.command_line import CrawlingCommand, refuse
from crawlproj.config.arguments import duration, parse_arguments, user_path
from crawlproj.config.seeds import without_login
from crawlproj.console import Console
from crawlproj.errors import InputError, OutputError
from crawlproj.worker.job import CRAWLS

_NOT_FOR_A_WATCH = {
    "since": "a watch compares each run with its last",
    "store": "a watch keeps each run in a folder of its own",
}


class Command(CrawlingCommand):
    """Crawls a site again, and prints what has changed."""

    def syntax(self) -> str:
        return "[options] URL"

    def short_desc(self) -> str:
        return "Crawl a site, and show what has changed since the last run"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--every", metavar="TIME", help="keep running, as in 30m, 6h or 1d")
        parser.add_argument("--keep", metavar="N", help="delete all but the last N runs")
        parser.add_argument("--feed", metavar="FILE", help="keep an Atom feed of the changes")
        parser.add_argument(
            "--run", metavar="COMMAND", help="give the changes to a shell command, as JSON on stdin"
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            self._check(args, opts)
            self.exitcode = _repeat(opts.every) if opts.every else self._once(opts)
        except InputError as error:
            refuse(str(error))
        except (OutputError, OSError) as error:
            Console().print(f"Error: {error}")
            self.exitcode = 1
        except KeyboardInterrupt:
            self.exitcode = 128 + signal.SIGINT

    def _check(self, args: list[str], opts: argparse.Namespace) -> None:
        if seeds := " ".join([*args, opts.spargs.get("seed", "")]).strip():
            opts.spargs["seed"] = seeds
        elif "seeds" not in opts.spargs:
            raise InputError("expected watch URL. See --help.")
        for name, reason in _NOT_FOR_A_WATCH.items():
            if name in opts.spargs:
                raise InputError(f"-a {name} cannot be used here: {reason}.")
        if opts.keep is not None and not (opts.keep.isdecimal() and int(opts.keep[:18])):
            raise InputError(f"--keep: {opts.keep!r} is not a whole number of 1 or more.")
        try:
            if opts.every is not None and not duration(opts.every):
                raise InputError("it must be longer than no time.")
        except InputError as error:
            raise InputError(f"--every: {error}") from None
        parse_arguments(opts.spargs | {"since": "last"})

    def _once(self, opts: argparse.Namespace) -> int:
        from crawlproj.watching.feed import Feed
        from crawlproj.watching.folder import WatchFolder, default_folder, digest_of
        from crawlproj.watching.run import Watch

        assert self.crawler_process
        settings, digest = self.crawler_process.settings, digest_of(opts.spargs)
        site = without_login((opts.spargs.get("seed") or opts.spargs["seeds"]).split()[0], "")
        jobdir = settings["JOBDIR"]
        folder = WatchFolder(
            user_path(jobdir) if jobdir else default_folder(CRAWLS, site, digest), digest
        )

        def crawl() -> int:
            settings.set("JOBDIR", str(folder.this_run), "cmdline")
            # With `since`, a baseline too takes the notes that make the next comparison exact.
            return self.crawl_site(opts, since=str(folder.last_run or "last")).exit_code

        feed = None if opts.feed is None else Feed(opts.feed, site)
        return Watch(site, folder, feed, opts.run, opts.keep and int(opts.keep)).run(crawl)


def _repeat(every: str) -> int:
    from crawlproj.watching.schedule import repeat

    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--every")
    # Scrapy has taken the command's name out of the arguments.
    _, others = parser.parse_known_args(sys.argv[1:])
    return repeat([sys.executable, "-m", "crawlproj", "watch", *others], duration(every))
