"""Several workers, and the store on PostgreSQL."""

from benchmarks.measure import Failed, cpu_so_far
from benchmarks.scale import known_urls
from benchmarks.sites import generated, jdk_docs
from benchmarks.table import RUN_COLUMNS, Table, figure, run_cells
from benchmarks.web import Web
from tests.postgres import PostgresServer

_STAGES = 5


def _sites(bench):
    yield "JDK docs", jdk_docs(bench)
    web = Web(hosts=bench.size(500, 10), pages=40, far_links=10)
    yield f"{web.hosts} hosts", generated(bench, web)


def _in(server, **arguments):
    """Each repeat needs a crawl of its own in the store."""
    return lambda: {"store": server.url, "job": server.new_job(), **arguments}


def workers(bench):
    """workers=2 against one, with text, on the JDK docs and on many hosts."""
    table = Table("Workers, with extract=text", "Site", "Workers", *RUN_COLUMNS, "Against one")
    for name, serving in _sites(bench):
        with serving as site:
            runs = bench.compare(site, {n: {"workers": n, "extract": "text"} for n in (1, 2)})
        table.row(name, 1, *run_cells(runs[1]))
        table.row(name, 2, *run_cells(runs[2]), figure(runs[2].rate / runs[1].rate, "×", least=1.6))


def postgres(bench):
    """One worker on PostgreSQL against SQLite."""
    with PostgresServer(durable=True) as server:
        columns = ("Site", "Store", *RUN_COLUMNS, "Of SQLite", "Server CPU per page")
        table = Table("Stores, with one worker", *columns)
        for name, serving in _sites(bench):
            cpu = cpu_so_far(server.pid)
            with serving as site:
                local, shared = bench.compare(
                    site, {"SQLite": {}, "PostgreSQL": _in(server)}
                ).values()
            table.row(name, "SQLite", *run_cells(local))
            share = figure(shared.rate / local.rate, "%", least=0.7)
            cpu = (cpu_so_far(server.pid) - cpu) / len(shared.pages) / bench.repeat
            cost = figure(cpu * 1000, " ms", most=0.5)
            table.row(name, "PostgreSQL", *run_cells(shared), share, cost)


def latency(bench):
    """Four workers against one on PostgreSQL, where latency is the limit."""
    web = Web(hosts=bench.size(160, 8), pages=bench.size(30, 10), far_links=5, latency=0.2)
    with PostgresServer(durable=True) as server, generated(bench, web) as site:
        variants = {n: _in(server, workers=n, CONCURRENT_REQUESTS=16) for n in (1, 4)}
        one, four = bench.compare(site, variants).values()
    table = Table(
        f"{web.hosts} hosts, 200 ms latency, 16 connections a worker, PostgreSQL",
        *("Workers", *RUN_COLUMNS, "Against one", "Without start-up"),
    )
    table.row(1, *run_cells(one))
    ratios = four.rate / one.rate, four.steady_rate / one.steady_rate
    table.row(4, *run_cells(four), figure(ratios[0], "×", least=3.5), figure(ratios[1], "×"))


def postgres_opic(bench):
    """order=opic on PostgreSQL until a million URLs are known: sag, cost and size. One run."""
    import psycopg

    pages = bench.size(40_000, 500)
    web = Web(hosts=bench.size(1000, 10), pages=10**6, far_links=20, popular_links=10)
    with (
        PostgresServer(durable=True) as server,
        psycopg.connect(server.url, autocommit=True) as db,
        generated(bench, web) as site,
    ):

        def ask(query):
            return db.execute(query).fetchone()[0]

        pid = server.pid
        size_query = "SELECT pg_database_size(current_database())"
        cpu, size, folder = cpu_so_far(pid), ask(size_query), bench.new_folder()
        run = bench.crawl(
            site, folder=folder, order="opic", store=server.url, CLOSESPIDER_PAGECOUNT=pages
        )
        cpu, size = cpu_so_far(pid) - cpu, ask(size_query) - size
        records = ask("SELECT pg_total_relation_size('crawlproj_crawl.chunks')")
        urls = known_urls(folder, server.url)
    if len(run.pages) != pages:
        raise Failed(f"the crawl reached {len(run.pages):,} of {pages:,} pages")
    times = [served.time for served in run.log if not served.path.endswith("/robots.txt")]
    step = (len(times) - 1) // _STAGES
    rates = [step / (times[(n + 1) * step] - times[n * step]) for n in range(_STAGES)]
    table = Table(f"order=opic on PostgreSQL, to {urls:,} URLs", "Figure", "Value")
    table.row("Pages", pages)
    table.row("Pages/s in each fifth of the crawl", ", ".join(map(figure, rates)))
    # The first fifth also pays for robots.txt and new connections.
    table.row("Last fifth against the second", figure(rates[-1] / rates[1], "%", least=0.9))
    table.row("Server CPU per page", figure(cpu / pages * 1000, " ms", most=0.5))
    table.row("Worker CPU per page", figure(run.cpu / pages * 1000, " ms"))
    table.row("Worker's peak memory", figure(run.megabytes, " MB"))
    table.row("Database bytes per URL, without records", (size - records) / urls)
    table.row("Database bytes per record", records / pages)
