"""Other crawlers on the same sites, in the same run."""

from benchmarks import downloads
from benchmarks.bench import median_run
from benchmarks.measure import Failed, Unavailable
from benchmarks.sites import folder_site, generated, jdk_docs
from benchmarks.table import RUN_COLUMNS, Table, figure, run_cells
from benchmarks.web import Web
from tests.needs import debian_docs

PEERS = {"spider-rs": downloads.spider_rs, "Crawlee": downloads.crawlee, "wget2": downloads.wget2}
_OURS = {
    "crawlproj": {},
    "crawlproj, workers=2": {"workers": 2},
    "crawlproj by default, with text": {"extract": None, "workers": None},
}
_TARGETS = {"spider-rs": (2, 1, None), "wget2": (0.5, None, None)}
"""The least ratios: of two workers, of the default command, and of one worker for its CPU time."""


def _run_peer(bench, site, name, timeout):
    peer = PEERS[name]()
    return bench.run(site, peer.command(site), env=peer.env, codes=peer.codes, timeout=timeout)


def _run_on_all(bench, site, name, pages, timeout):
    run = _run_peer(bench, site, name, timeout)
    if not pages <= run.pages:
        raise Failed(f"reached {len(run.pages & pages):,} of {len(pages):,} pages")
    return run


def _race(bench, site, caption, peers, *, targets=_TARGETS, timeout=300, **arguments):
    runs = bench.compare(site, {name: own | arguments for name, own in _OURS.items()})
    against = ("workers=2 against it", "The default against it", "One worker, by CPU time")
    table = Table(caption, "Crawler", *RUN_COLUMNS, "Pages per CPU s", *against)
    for name, run in runs.items():
        table.row(name, *run_cells(run), len(run.pages) / run.cpu)
    one, two, default = runs.values()
    for name in peers:
        try:
            run = median_run(
                [_run_on_all(bench, site, name, two.pages, timeout) for _ in range(bench.repeat)]
            )
        except (Unavailable, Failed) as reason:
            table.row(name, f"not timed: {' '.join(str(reason).split())[-200:]}")
            continue
        per_cpu = len(run.pages) / run.cpu
        ratios = two.rate / run.rate, default.rate / run.rate, len(one.pages) / one.cpu / per_cpu
        pairs = zip(ratios, targets.get(name, (None,) * 3), strict=True)
        table.row(name, *run_cells(run), per_cpu, *(figure(r, "×", least=t) for r, t in pairs))


def peers(bench):
    """spider-rs and wget2 on the JDK docs."""
    with jdk_docs(bench) as site:
        _race(bench, site, "JDK docs", ["spider-rs", "wget2"])


def small_manuals(bench):
    """spider-rs and wget2 on two manuals so small that start-up counts."""
    for package in ("postgresql-doc-15", "python3.11-doc"):
        with folder_site(debian_docs(package)) as site:
            _race(bench, site, package, ["spider-rs", "wget2"])


def crawlee(bench):
    """Crawlee for Python on the JDK docs."""
    with jdk_docs(bench) as site:
        _race(bench, site, "JDK docs", ["Crawlee"])


def rust_docs(bench):
    """spider-rs and wget2 on Rust's docs, a large site that nothing was tuned on."""
    folder = downloads.rust_docs() / bench.size("", "nomicon")
    # The site has pages that only forward by a meta refresh, which spider-rs does not follow.
    with folder_site(folder) as site:
        reached = _run_peer(bench, site, "spider-rs", 300).pages
    common = bench.new_folder()
    for page in reached:
        link = common / page.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():  # Doubled slashes give one file several paths.
            link.symlink_to(folder / page.lstrip("/"))
    with folder_site(common) as site:
        caption = f"Rust's docs, cut to the {len(reached):,} pages that spider-rs finds there"
        _race(bench, site, caption, ["spider-rs", "wget2"])


def real_web(bench):
    """TLS, gzip, 250 KB pages, 100 ms latency and 2,000 hosts, beside the peers."""
    hosts = bench.size(2000, 30)
    web = Web(hosts=hosts, pages=2, page_bytes=250_000, latency=0.1, tls=True, gzip=True)
    caption = f"{hosts:,} hosts of 2 pages of 250 KB, with TLS, gzip and 100 ms latency"
    with generated(bench, web) as site:
        caption += ". Connections: 256 a worker, 256 sites for spider-rs, 32 for Crawlee and wget2"
        targets = {"spider-rs": (None, None, 2.5)}
        _race(bench, site, caption, PEERS, targets=targets, timeout=60, CONCURRENT_REQUESTS=256)
