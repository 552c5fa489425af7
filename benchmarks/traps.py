"""What trap detection loses on finite sites, and what it wastes on endless ones."""

from contextlib import ExitStack

from benchmarks.table import Table, figure
from tests.crawling import Crawler
from tests.crawls.endless_sites import TRAPS, serve_trap
from tests.crawls.lookalike_sites import REAL_SITES, calendar_with_events
from tests.sites import Site


def _crawl(bench, sites):
    """Each site is a host of its own, so one crawl tries them all."""
    seeds = " ".join(site.url for site in sites.values())
    with ExitStack() as servers:
        for site in sites.values():
            servers.callback(site.stop)
        servers.callback((crawler := Crawler(bench.new_folder())).close)
        crawler.start(seeds, extract="none").finish(timeout=600)


def finite_sites(bench):
    """Pages lost on finite sites that look like traps."""
    table = Table("Finite sites", "Kind", "Shape", "Pages", "Lost", "Other requests")
    for kind, shapes in list(REAL_SITES.items())[: bench.size(None, 1)]:
        sites = {name: Site(routes) for name, routes in shapes().items()}
        _crawl(bench, sites)
        for name, site in sites.items():
            found = site.routes.keys() & site.paths()
            lost = figure(len(site.routes) - len(found), most=0)
            table.row(kind, name, len(site.routes), lost, len(site.paths()) - len(found))
    calendars = {f"one in {n} days": calendar_with_events(n, 20) for n in (7, 90)}
    sites = {name: serve_trap(Site, answer) for name, (answer, _) in calendars.items()}
    _crawl(bench, sites)
    for name, (_, events) in calendars.items():
        paths = sites[name].paths()
        lost = len(events - set(paths))
        other = len(paths) - len(events) + lost
        table.row("events of an endless calendar", name, len(events), figure(lost, most=0), other)


def traps(bench):
    """Requests spent on endless sites before the crawl ends by itself."""
    table = Table("Traps", "Kind", "Shape", "Requests")
    for kind, shapes in list(TRAPS.items())[-bench.size(0, 1) :]:
        sites = {name: serve_trap(Site, answer) for name, answer in shapes().items()}
        _crawl(bench, sites)
        for name, site in sites.items():
            table.row(kind, name, figure(len(site.paths()), most=5000))
