"""Many hosts with a delay: as fast as the delay allows, and never faster."""

from collections import defaultdict
from functools import partial
from itertools import pairwise

from benchmarks.relay import far_away
from benchmarks.sites import generated
from benchmarks.table import RUN_COLUMNS, Table, figure, run_cells
from benchmarks.web import Web, address_of
from tests.postgres import PostgresServer

DELAY = 0.25
# The server notes a request when its loop gets to it, which may be this much late.
_NOISE = 0.01
_SETTINGS = {
    "DOWNLOAD_DELAY": DELAY,
    "DOWNLOAD_DELAY_JITTER": 0,
    "CONCURRENT_REQUESTS": None,
    "CONCURRENT_REQUESTS_PER_DOMAIN": None,
}


def polite(bench):
    """60 hosts with a 0.25 s delay: the rate and the least gap, by the server's log."""
    hosts, pages = bench.size((60, 40), (6, 6))
    table = Table(
        f"{hosts} hosts of {pages} pages, {DELAY} s delay, 50 ms latency",
        *("Hosts", *RUN_COLUMNS, "Of the allowed rate", "Least gap"),
    )
    for name, slow in ("all alike", 0), ("the others, beside one that takes 0.5 s", 0.5):
        web = Web(hosts=hosts, pages=pages, latency=0.05, first_host_latency=slow)
        with generated(bench, web) as site:
            run = bench.compare(site, {name: _SETTINGS})[name]
        table.row(name, *run_cells(run), *_pace(run, pages, 0.95, slow and address_of(0)))


def polite_cluster(bench):
    """The same crawl with PostgreSQL 10 ms away: one worker, and eight."""
    hosts, pages = bench.size((60, 40), (6, 6))
    table = Table(
        f"{hosts} hosts of {pages} pages, {DELAY} s delay, 50 ms latency, PostgreSQL 10 ms away",
        *("Links to other hosts", "Workers", *RUN_COLUMNS, "Of the allowed rate", "Least gap"),
    )
    with PostgresServer(durable=True) as server, far_away(server.port, 0.01) as port:
        store = server.url.replace(f":{server.port}/", f":{port}/")
        for far_links in (0, 5):
            web = Web(hosts=hosts, pages=pages, latency=0.05, far_links=far_links)
            with generated(bench, web) as site:
                runs = bench.compare(site, {n: partial(_job, server, store, n) for n in (1, 8)})
            for workers, run in runs.items():
                table.row(far_links, workers, *run_cells(run), *_pace(run, pages, 0.9))


def _job(server, store, workers):
    return _SETTINGS | {"store": store, "job": server.new_job(), "workers": workers}


def _pace(run, pages, target, slow_host=None):
    """The share of the allowed rate, from the first request to the last, and the least gap."""
    times = defaultdict(list)
    for served in run.log:
        times[served.path.partition("/")[0]].append(served.time)
    gap = min(later - earlier for host in times.values() for earlier, later in pairwise(host))
    times.pop(slow_host, None)
    span = max(map(max, times.values())) - min(map(min, times.values()))
    # With robots.txt, a host has as many gaps as pages.
    share = figure(pages * DELAY / span, "%", least=target)
    return share, figure(gap * 1000, " ms", least=(DELAY - _NOISE) * 1000)
