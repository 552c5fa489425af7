"""Each thing that a user does, small and at 100 times the size. None may grow faster than that."""

import json

from benchmarks.bench import SCRAPY
from benchmarks.measure import Failed
from benchmarks.sites import generated
from benchmarks.table import Table, figure
from benchmarks.web import Web
from crawlproj.frontier.orders import ORDERS

_GROWTH = 100
_HOSTS = 4
_FEEDS = ("jsonl", "json", "csv", "xml")
_EXPORTS = ("jsonl", "csv", "markdown", "html")


def _web(pages):
    return Web(hosts=_HOSTS, pages=pages // _HOSTS, far_links=20)


def _at_both_sizes(bench, caption, timings, targets=None):
    """`timings(site)` yields each action's name and seconds. `targets` bound the small one's."""
    small, large = bench.size((100, 100 * _GROWTH), (8, 80))
    seconds = {}
    for pages in small, large:
        with generated(bench, _web(pages)) as site:
            seconds[pages] = dict(timings(site))
    columns = (f"{small:,} pages", f"{large:,} pages", "Growth", "ms per added page")
    table = Table(caption, "Action", *columns)
    for name, short in seconds[small].items():
        long = seconds[large][name]
        table.row(
            name,
            figure(short, " s", most=(targets or {}).get(name)),
            figure(long, " s"),
            figure(long / short, "×", most=large / small),
            max(0, long - short) / (large - small) * 1000,
        )


def _crawl_times(bench, site, variants):
    return ((name, run.wall) for name, run in bench.compare(site, variants).items())


def growth(bench):
    """Crawls with text, Markdown, fields, WARC, since and a subclass, at two sizes."""

    def timings(site):
        earlier = bench.crawl(site, extract="text", folder=bench.new_folder()).folder / "job"
        variants = {
            "extract=none": {},
            "extract=text": {"extract": "text"},
            "extract=markdown": {"extract": "markdown"},
            "fields": {"css.price": ".price", "xpath.heading": "//h1"},
            "warc=yes": {"warc": "yes"},
            "recrawl": {"extract": "text", "since": earlier},
        }
        return _crawl_times(bench, site, variants)

    _at_both_sizes(bench, "Whole crawls", timings)


def growth_subclass(bench):
    """A subclass with the stock LinkExtractor, at two sizes."""
    variants = {"the plain spider": {}, "stock LinkExtractor": {"spider": "own_rules.py"}}
    _at_both_sizes(bench, "Whole crawls", lambda site: _crawl_times(bench, site, variants))


def growth_orders(bench):
    """Each order, at two sizes."""
    variants = {f"order={order}": {"order": order} for order in ORDERS}
    _at_both_sizes(bench, "Whole crawls", lambda site: _crawl_times(bench, site, variants))


def _command(bench, site, *words):
    return bench.median(lambda: bench.run(site, [*SCRAPY, *words]))


def commands(bench):
    """Start-up, resume, each feed format, status, page, report and export, at two sizes."""

    def timings(site):
        folder = bench.new_folder()
        job = folder / "job"

        def crawl(*words, **named):
            return bench.crawl(site, *words, folder=folder, extract="markdown", warc="yes", **named)

        # Defaults as a new user has them, but for the delay.
        first = bench.median(lambda: bench.crawl(site, extract=None, CLOSESPIDER_PAGECOUNT=1))
        yield "start-up to first request", first.first_request
        crawl(CLOSESPIDER_PAGECOUNT=site.size // 2)
        yield "resume to first request", crawl().first_request
        records = (job / "pages.jsonl").read_bytes().splitlines()
        if len(records) != site.size:
            raise Failed(f"the job has {len(records):,} records for {site.size:,} pages")
        for feed in _FEEDS:
            write = ("-O", f"out.{feed}")
            yield f"-O out.{feed}, job finished", bench.median(lambda w=write: crawl(*w)).wall
        last = json.loads(records[-1])["url"]
        lines = {
            "status": ("status", job),
            "page": ("page", job, last),
            "page --body": ("page", job, last, "--body"),
            "report": ("report", job),
            "report --html": ("report", job, "--html", "report.html"),
            **{f"export {kind}": ("export", job, kind, "out") for kind in _EXPORTS},
        }
        for name, words in lines.items():
            yield name, _command(bench, site, *words).wall

    _at_both_sizes(bench, "On a job", timings, {"start-up to first request": 0.7})


def large_report(bench):
    """The HTML report of 100,000 pages."""
    with generated(bench, _web(bench.size(100_000, 200))) as site:
        crawl = bench.crawl(site, folder=bench.new_folder(), workers=2)
        page = crawl.folder / "report.html"
        run = _command(bench, site, "report", crawl.folder / "job", "--html", page)
    table = Table("scrapy report --html", "Pages", "Wall", "Peak MB", "File MB")
    wall = figure(run.wall, " s", most=10)
    table.row(len(crawl.pages), wall, run.megabytes, page.stat().st_size / 1e6)
