"""Memory, speed and disk use with millions of URLs queued."""

import shutil
import sqlite3
from contextlib import closing

from benchmarks.measure import Failed
from benchmarks.sites import generated
from benchmarks.table import RUN_COLUMNS, Table, figure, run_cells
from benchmarks.web import Web, path_of
from crawlproj.store.folder import JobFolder
from crawlproj.store.job_row import load_job, save_job
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import QUEUED
from crawlproj.store.urls import halves
from crawlproj.urls import fingerprint, origin_of

_PAGES_PER_HOST = 10**6
_QUEUED_PER_HOST = 100
_FOUND_TOGETHER = 10


def _job_state(folder, store=None):
    with closing(JobReader(folder / "job", store=store)) as reader:
        return reader.job


def known_urls(folder, store=None):
    return _job_state(folder, store).urls


def _bytes_per_url(folder):
    state = folder / "job" / "state"
    return sum(file.stat().st_size for file in state.iterdir()) / known_urls(folder)


def _million(bench, orders):
    wanted, far_links = bench.size(1_000_000, 20_000), 200
    web = Web(hosts=bench.size(1000, 20), pages=_PAGES_PER_HOST, far_links=far_links)
    table = Table(
        f"A crawl of {web.hosts:,} hosts until {wanted:,} URLs are queued",
        *("Order", "Queued", *RUN_COLUMNS, "Disk bytes per URL"),
    )
    with generated(bench, web) as site:
        for order in orders:
            folder, pages = bench.new_folder(), wanted // far_links * 102 // 100
            run = bench.crawl(site, folder=folder, order=order, CLOSESPIDER_PAGECOUNT=pages)
            queued = _job_state(folder)["queued"]
            if queued < wanted:
                raise Failed(f"order={order} queued only {queued:,} URLs")
            table.row(order, queued, *run_cells(run, 200), _bytes_per_url(folder))
            shutil.rmtree(folder)


def million(bench):
    """Memory with a million URLs queued, for bfs, dfs and bigsite. One run each."""
    _million(bench, ("bfs", "dfs", "bigsite"))


def million_scored(bench):
    """The same for backlinks, opic and pagerank."""
    _million(bench, ("backlinks", "opic", "pagerank"))


def _more_rows(columns, seeds, last_id):
    """Rows like the seeds' own, for pages that nothing links to, found a few at a time."""
    at = {name: place for place, name in enumerate(columns)}
    id_at, key_at, tail_at, url_at = (at[name] for name in ("id", "key", "tail", "url"))
    shared = {"depth": 1, "rank": 1.0, "state": QUEUED, "worker": None, "extra": None}
    for first in range(_PAGES_PER_HOST, _PAGES_PER_HOST + _QUEUED_PER_HOST, _FOUND_TOGETHER):
        paths = [path_of(page) for page in range(first, first + _FOUND_TOGETHER)]
        for seed in seeds:
            row, origin = list(seed), origin_of(seed[url_at])
            for name, value in {**shared, "referer": seed[id_at]}.items():
                row[at[name]] = value
            for path in paths:
                row[id_at] = last_id = last_id + 1
                row[url_at] = url = origin + path
                row[key_at], row[tail_at] = halves(fingerprint(url))
                yield row


def _fill_queue(folder):
    """Loads URLs straight into a job's store, in a fraction of the time a crawl would take."""
    last_id = known_urls(folder)
    with closing(sqlite3.connect(folder / "job" / "state" / "store.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        indexes = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = 'urls'"
        indexes = db.execute(indexes).fetchall()
        cursor = db.execute("SELECT * FROM urls WHERE depth = 0")
        columns, seeds = [column[0] for column in cursor.description], cursor.fetchall()
        for name, _ in indexes:
            db.execute(f"DROP INDEX {name}")
        insert = f"INSERT INTO urls VALUES ({', '.join('?' * len(columns))})"
        added = db.executemany(insert, _more_rows(columns, seeds, last_id)).rowcount
        for _, statement in indexes:
            db.execute(statement)
        db.execute("UPDATE hosts SET waiting = waiting + ?", [_QUEUED_PER_HOST])
        db.commit()
    with closing(JobFolder.existing(folder / "job").connect()) as db, db.writing():
        job = load_job(db)
        job.urls += added
        job.count("queued", added)
        save_job(db, job)


def _resume_with_queue(bench, hosts, pages):
    folder = bench.new_folder()
    with generated(bench, Web(hosts=hosts, pages=_PAGES_PER_HOST, far_links=10)) as site:
        bench.crawl(site, folder=folder, CLOSESPIDER_PAGECOUNT=1)
        _fill_queue(folder)
        queued = _job_state(folder)["queued"]
        run = bench.crawl(site, folder=folder, CLOSESPIDER_PAGECOUNT=1 + pages)
    if len(run.pages) != pages:
        raise Failed(f"the crawl reached {len(run.pages):,} of {pages:,} pages")
    return queued, run


def ten_million(bench):
    """Resuming with ten million URLs queued on 100,000 hosts, against a small job. One run."""
    # The large crawl ends before it reaches the depth of the URLs that it finds, so they stay in
    # the backlog. A crawl that gets there pays for queuing them then.
    few, many, pages = bench.size((300, 100_000, 20_000), (10, 500, 500))
    table = Table(
        "Resuming a job whose queue was loaded in bulk, so its indexes are tightly packed",
        *("Hosts", "Queued", *RUN_COLUMNS, "Of the small job", "First request"),
        *("Requests per page", "Disk bytes per URL"),
    )
    queued, small = _resume_with_queue(bench, few, pages)
    start = figure(small.first_request, " s")
    table.row(few, queued, *run_cells(small), "", start, len(small.log) / pages)
    queued, large = _resume_with_queue(bench, many, pages)
    table.row(
        *(many, queued, *run_cells(large, 300)),
        figure(large.rate / small.rate, "%", least=0.8),
        figure(large.first_request, " s", most=5),
        len(large.log) / pages,
        _bytes_per_url(large.folder),
    )
