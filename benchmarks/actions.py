"""Each thing that a user does, on a small site and on a large one.

A crawl of the large site takes a minute, so the later actions read the jobs of the earlier ones.
"""

import json
import shutil
import sys
from contextlib import ExitStack

from benchmarks.bench import CRAWLERS, FULL_SPEED, SCRAPY
from benchmarks.measure import Failed
from benchmarks.sites import generated
from benchmarks.table import Table
from benchmarks.web import Web

_OURS = (sys.executable, "-m", "crawlproj")
_SETTINGS = {name: value for name, value in FULL_SPEED.items() if name.isupper()}
_LIBRARY = """
import json, sys, crawlproj
seed, settings = sys.argv[1], json.loads(sys.argv[2])
records = crawlproj.crawl(seed, settings=settings, extract="none", css={"price": ".price"})
print(sum(bool(record["price"]) for record in records))
"""
_FEEDS = ("jsonl", "json", "csv", "xml", "parquet", "xlsx")
_EXPORTS = {
    "corpus": ("jsonl", "csv", "parquet", "xlsx", "markdown", "corpus"),
    "mirror": ("html", "mirror", "wacz"),
}
"""By the job that they read."""


class _User:
    """Works on one site, in one folder, and checks that each action has covered every page."""

    def __init__(self, bench, site):
        self._bench, self._site, self._folder = bench, site, bench.new_folder()
        self._seed = site.seeds[0]

    def actions(self):
        """Yields the name and the run of each. A job is named after the command that made it."""
        yield from self._crawls()
        yield from self._readings()
        for job, forms in _EXPORTS.items():
            for form in forms:
                run = self._run(*_OURS, "export", job, form, f"out.{form}", "--json")
                self._expect(form, json.loads(self._output())["written"])
                yield f"export {form}", run
        # Without a feed, this is what a resume costs.
        again = (*_OURS, self._seed, "-a", "extract=markdown", "-a", "documents=yes")
        yield "a finished crawl again", self._run(*again, *_options("corpus"))
        for form in _FEEDS:
            run = self._run(*again, *_options("corpus"), "-O", f"out.{form}")
            yield f"the same with -O out.{form}", run

    def _crawls(self):
        settings = json.dumps(_SETTINGS | {"JOBDIR": "library"})
        run = self._run(sys.executable, "-c", _LIBRARY, self._seed, settings)
        self._expect("the library", int(self._output()))
        yield "the library, with a field", run
        spider = ("runspider", CRAWLERS / "plain.py", "-a", f"seed={self._seed}", "-L", "WARNING")
        addon = ("-s", 'ADDONS={"crawlproj.Addon": 0}', *_options("addon"))
        yield (
            "the add-on",
            self._crawl(*SCRAPY, *spider, *addon, env={"SCRAPY_SETTINGS_MODULE": ""}),
        )
        for name, command, *more in (
            ("corpus", "corpus", "out.folder"),
            ("mirror", "mirror", "out.folder"),
            ("audit", "audit"),
            # The corpus shows what it costs to find the main text, so these are spared that.
            ("watch -a content=main, first run", "watch", "-a", "content=main"),
            ("watch -a content=main, second run", "watch", "-a", "content=main"),
        ):
            yield name, self._crawl(*_OURS, command, self._seed, *more, *_options(command))

    def _readings(self):
        old, new = sorted(path.parent for path in self._folder.glob("watch/**/pages.jsonl"))
        for name, *words in (
            ("status", "status", "corpus"),
            ("page", "page", "corpus", self._seed),
            ("page --body", "page", "mirror", self._seed, "--body"),
            ("report --html", "report", "audit", "--html", "out.html"),
            ("diff", "diff", new, old),
        ):
            yield name, self._run(*_OURS, *words)

    def _run(self, *words, **options):
        for path in self._folder.glob("out.*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return self._bench.run(self._site, words, self._folder, **options)

    def _crawl(self, *words, **options):
        run = self._run(*words, **options)
        self._expect(words[3], len(run.pages))
        return run

    def _output(self):
        return (self._folder / "output.txt").read_text()

    def _expect(self, name, pages):
        if pages < self._site.size:
            raise Failed(f"{name} has {pages:,} of {self._site.size:,} pages")


def _options(job):
    settings = _SETTINGS | {"JOBDIR": job}
    return [word for name, value in settings.items() for word in ("-s", f"{name}={value}")]


def features(bench):
    """Each feature through each interface, on 100 and on 100,000 pages. It ignores --repeat."""
    sizes = bench.size((100, 100_000), (10, 100))
    columns = [f"{size:,}: {unit}" for size in sizes for unit in ("s", "peak MB", "ms a page")]
    table = Table("Whole commands, by the number of pages", "Action", *columns)
    with ExitStack() as stack:
        webs = (Web(pages=size, far_links=5) for size in sizes)
        users = [_User(bench, stack.enter_context(generated(bench, web))) for web in webs]
        for (name, small), (_, large) in zip(*(user.actions() for user in users), strict=True):
            table.row(name, *_cells(small, sizes[0]), *_cells(large, sizes[1]))


def _cells(run, pages):
    return run.wall, run.megabytes, run.wall / pages * 1000
