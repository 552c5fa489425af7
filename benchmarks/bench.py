"""What every benchmark does: run crawlers on a site, in turns, and check what they reached."""

import shutil
import sys
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from benchmarks.measure import Failed, measure

SCRAPY = (sys.executable, "-m", "scrapy")
CRAWLERS = Path(__file__).parent / "crawlers"
CONNECTIONS = 32
FULL_SPEED = {
    "extract": "none",
    "workers": 1,
    "JOBDIR": "job",
    "DOWNLOAD_DELAY": 0,
    "CONCURRENT_REQUESTS": CONNECTIONS,
    "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
}


def pages_in(log):
    paths = (
        unquote(served.path.partition("?")[0]) for served in log if served.status in (200, 304)
    )
    files = (f"{path}index.html" if path.endswith("/") else path for path in paths)
    return frozenset(file for file in files if file.endswith(".html"))


def median_run(runs):
    return sorted(runs, key=lambda run: run.wall)[len(runs) // 2]


def expect_pages(name, run, pages):
    if run.pages != pages:
        odd = min(run.pages ^ pages)
        raise Failed(f"{name} reached {len(run.pages):,} pages, not the same {len(pages):,}: {odd}")


@dataclass
class Bench:
    scratch: Path
    quick: bool = False
    repeat: int = 1
    _numbers: count = field(default_factory=count)

    def size(self, full, quick):
        return quick if self.quick else full

    def new_folder(self):
        folder = self.scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def run(self, site, words, folder=None, env=None, **options):
        """Any crawler's command. Without a `folder` to keep, what it wrote is deleted."""
        site.take_log()
        run = measure(words, folder or self.new_folder(), env=site.env | (env or {}), **options)
        run.log = site.take_log()
        run.pages = pages_in(run.log)
        if folder is None:
            shutil.rmtree(run.folder)
        return run

    def crawl(self, site, *words, folder=None, spider=None, **named):
        """Ours. Lower-case names are -a, upper-case are -s, and None leaves a name out."""
        line = ["runspider", CRAWLERS / spider] if spider else ["crawl", "site"]
        named = FULL_SPEED | site.arguments | named
        for name, value in named.items():
            if value is not None:
                line += ["-s" if name.isupper() else "-a", f"{name}={value}"]
        run = self.run(site, [*SCRAPY, *line, *words], folder)
        is_whole = folder is None and "CLOSESPIDER_PAGECOUNT" not in named
        if is_whole and site.size not in (None, len(run.pages)):
            raise Failed(f"the crawl reached {len(run.pages):,} of {site.size:,} pages")
        return run

    def median(self, run_once):
        return median_run([run_once() for _ in range(self.repeat)])

    def compare(self, site, variants):
        """The median run for each of {name: arguments}. All must reach the same pages."""
        runs = {name: [] for name in variants}
        first = None
        for _ in range(self.repeat):
            for name, arguments in variants.items():
                run = self.crawl(site, **(arguments() if callable(arguments) else arguments))
                first = first or run
                expect_pages(name, run, first.pages)
                runs[name].append(run)
        return {name: median_run(repeats) for name, repeats in runs.items()}
