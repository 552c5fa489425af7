"""One large real site, at full speed: against stock Scrapy, and what each option costs."""

from benchmarks.bench import CONNECTIONS, CRAWLERS, SCRAPY, expect_pages
from benchmarks.sites import jdk_docs
from benchmarks.table import RUN_COLUMNS, Table, figure, run_cells
from crawlproj.frontier.orders import ORDERS

_STOCK_SETTINGS = (
    "ROBOTSTXT_OBEY=1",
    "DOWNLOAD_DELAY=0",
    f"CONCURRENT_REQUESTS={CONNECTIONS}",
    f"CONCURRENT_REQUESTS_PER_DOMAIN={CONNECTIONS}",
    "LOG_LEVEL=INFO",
    "TELNETCONSOLE_ENABLED=0",
    "REMOTE_CONTROL_ENABLED=0",
)


def stock(bench):
    """The JDK docs against a stock CrawlSpider, which is too slow to be repeated."""
    # The arguments, the least ratio, and the most memory.
    variants = {
        "extract=none": ({}, 25, 200),
        "extract=text": ({"extract": "text"}, 8, None),
        "extract=markdown": ({"extract": "markdown"}, 4, None),
        "extract=text, workers=2": ({"extract": "text", "workers": 2}, 15, None),
    }
    with jdk_docs(bench) as site:
        runs = bench.compare(site, {name: variant[0] for name, variant in variants.items()})
        words = [
            "runspider",
            CRAWLERS / "stock.py",
            "-a",
            f"seed={site.seeds[0]}",
            "-O",
            "out.jsonl",
        ]
        words += [word for setting in _STOCK_SETTINGS for word in ("-s", setting)]
        alone = {"SCRAPY_SETTINGS_MODULE": ""}
        baseline = bench.run(site, [*SCRAPY, *words], env=alone)
        addon = bench.run(site, [*SCRAPY, *words, "-s", 'ADDONS={"crawlproj.Addon": 0}'], env=alone)
    expect_pages("the add-on", addon, baseline.pages)
    expect_pages("stock Scrapy", baseline, runs["extract=none"].pages)
    table = Table("JDK docs, against stock Scrapy", "Crawler", *RUN_COLUMNS, "Against stock")
    table.row("Stock CrawlSpider", *run_cells(baseline))
    ratio = figure(addon.rate / baseline.rate, "×", least=2)
    table.row("The same spider with the add-on", *run_cells(addon), ratio)
    for name, (_, least, megabytes) in variants.items():
        ratio = figure(runs[name].rate / baseline.rate, "×", least=least)
        table.row(name, *run_cells(runs[name], megabytes), ratio)


def jdk(bench):
    """The JDK docs with extract=none and nothing to compare: a quick check while tuning."""
    with jdk_docs(bench) as site:
        run = bench.median(lambda: bench.crawl(site))
    Table("JDK docs", "Arguments", *RUN_COLUMNS).row("extract=none", *run_cells(run, 200))


def options(bench):
    """What trap detection and WARC files cost on the JDK docs."""
    variants = {
        "traps=no": {"traps": "no"},
        "extract=none": {},
        "extract=none, warc=yes": {"warc": "yes"},
        "extract=text": {"extract": "text"},
        "extract=text, warc=yes": {"extract": "text", "warc": "yes"},
    }
    # What each is compared with, and the least share of that speed.
    bases = {
        "extract=none": ("traps=no", 0.9),
        "extract=none, warc=yes": ("extract=none", 0.75),
        "extract=text, warc=yes": ("extract=text", 0.75),
    }
    with jdk_docs(bench) as site:
        runs = bench.compare(site, variants)
    table = Table("JDK docs, by option", "Arguments", *RUN_COLUMNS, "Speed kept", "Of")
    for name, run in runs.items():
        base, least = bases.get(name, ("", None))
        kept = base and figure(run.rate / runs[base].rate, "%", least=least)
        table.row(name, *run_cells(run), kept, base)


def order_speed(bench):
    """Each order against bfs on the JDK docs."""
    with jdk_docs(bench) as site:
        runs = bench.compare(site, {order: {"order": order} for order in ORDERS})
    table = Table("JDK docs, by order", "Order", *RUN_COLUMNS, "Of bfs")
    for order, run in runs.items():
        share = figure(run.rate / runs["bfs"].rate, "%", least=0.7) if order != "bfs" else ""
        table.row(order, *run_cells(run), share)


def recrawl(bench):
    """The time and bytes of crawling the unchanged JDK docs again, with text."""
    with jdk_docs(bench) as site:
        first = bench.median(lambda: bench.crawl(site, extract="text", folder=bench.new_folder()))
        again = bench.median(lambda: bench.crawl(site, extract="text", since=first.folder / "job"))
    expect_pages("the recrawl", again, first.pages)
    sent, resent = (sum(served.bytes_sent for served in run.log) / 1e6 for run in (first, again))
    table = Table("JDK docs, unchanged", "Crawl", *RUN_COLUMNS, "MB sent", "Bytes", "Speed")
    table.row("first", *run_cells(first), sent)
    ratios = figure(resent / sent, "%", most=0.05), figure(again.rate / first.rate, "×", least=3)
    table.row("with since", *run_cells(again), resent, *ratios)
