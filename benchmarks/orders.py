"""How much of a site's PageRank each order holds after a share of its pages.

    python -m benchmarks.orders [--share 0.3] [--plot docs/orders.png]
    python -m benchmarks.orders --site FOLDER FIRST_PAGE [--site ...]

The link graphs of three manuals come from real crawls. Each graph is then replayed through the
real frontier and store with one connection. Last, the JDK's manual is really crawled in each
order with eight connections, three times. With --site, only the given sites are replayed.
"""

import argparse
import random
import tempfile
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from statistics import median

import networkx

from benchmarks.replay import Replay, Web, plan_for
from crawlproj.frontier.orders import ORDERS, Order
from crawlproj.store.urls import halves
from crawlproj.urls import fingerprint, host_of, identity, resolve
from tests.crawling import Crawler
from tests.needs import DEBIAN_DOCS, PUBLIC_DATA, ROOT
from tests.nginx import nginx

MANUALS = {
    "JDK": DEBIAN_DOCS["openjdk-17-doc"],
    "PostgreSQL": DEBIAN_DOCS["postgresql-doc-15"],
    "Python": DEBIAN_DOCS["python3.11-doc"],
}
MARK = 0.1
"""The share of the pages at which the table is read."""
CONTROLS = {"all-knowing": "black", "random": "grey"}


class Scored(Order):
    """A control: it knows a score for each URL, but fetches only what it has seen a link to."""

    by_depth = additive = False

    def __init__(self, scores):
        self._ranks = {halves(fingerprint(url))[0]: -score for url, score in scores.items()}

    def first_rank(self, depth, *, seed):
        return -1.0

    def pass_on(self, source, effects):
        effects.update((key, self._ranks[key]) for key in source.targets)


def web_from(seed, links):
    """What the seed leads to, with one spelling for each page."""
    spelling = {identity(url): url for url in links}
    graph = networkx.DiGraph()
    for url, targets in links.items():
        known = (spelling.get(identity(target)) for target in targets)
        graph.add_edges_from((spelling[identity(url)], target) for target in known if target)
    reached = networkx.descendants(graph, seed) | {seed}
    return Web([seed], {url: list(graph[url]) for url in graph if url in reached})


def crawled(site, name, folder, start="index.html", **options):
    """The records of a real crawl, with `name` for the server's address."""
    with nginx(site, log=False) as server, closing(Crawler(folder)) as crawl:
        job = tempfile.mkdtemp(dir=folder)
        result = crawl(server.url + start, extract="none", JOBDIR=job, **options)

    def renamed(url):
        return url.replace(server.origin, f"http://{name.lower()}.test")

    return {renamed(r["url"]): [*map(renamed, r["links"] or ())] for r in result.records}


def manual(site, name, folder, start="index.html"):
    links = crawled(site, name, folder, start)
    return web_from(next(iter(links)), links)


def hollins():
    def rows(name):
        lines = (PUBLIC_DATA / "graph" / f"hollins-{name}.tsv").read_text().splitlines()
        return [line.split("\t") for line in lines]

    urls = {number: resolve(url) for number, url in rows("nodes")}
    links = {url: [] for url in urls.values() if url}
    for source, target in rows("edges"):
        if urls[source] and urls[target]:
            links[urls[source]].append(urls[target])
    return web_from(urls["1"], links)


def together(webs):
    links = {url: targets for web in webs for url, targets in web.links.items()}
    return Web([seed for web in webs for seed in web.seeds], links)


def final_pagerank(web):
    """A page's links to itself, mostly to its own sections, do not count."""
    graph = networkx.DiGraph(web.links)
    graph.remove_edges_from(list(networkx.selfloop_edges(graph)))
    return networkx.pagerank(graph, tol=1e-10, max_iter=500)


def curves(web, share, folder):
    """For each order, the PageRank held after each page."""
    ranks, chance = final_pagerank(web), random.Random(0)
    controls = Scored(ranks), Scored({url: chance.random() for url in sorted(ranks)})
    held = {}
    for name, order in (ORDERS | dict(zip(CONTROLS, controls, strict=True))).items():
        plan = plan_for(order, pages=round(share * len(ranks)))
        with closing(Replay(web, plan, Path(tempfile.mkdtemp(dir=folder)))) as replay:
            held[name] = list(accumulate(ranks[url] for url in replay.run()))
    return held


def really_held(web, folder):
    ranks = {identity(url): rank for url, rank in final_pagerank(web).items()}
    options = {"CLOSESPIDER_PAGECOUNT": mark(web), "CONCURRENT_REQUESTS_PER_DOMAIN": 8}

    def held(order):
        fetched = crawled(MANUALS["JDK"], "JDK", folder, order=order, **options)
        return sum(ranks[identity(url)] for url in fetched)

    # Which page answers first decides many ties.
    return {order: median(held(order) for _ in range(3)) for order in ORDERS}


def mark(web):
    return round(MARK * len(web.links))


def plot(webs, results, path):
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(12, 7), layout="constrained")
    *panels, corner = figure.subplots(2, 3, sharey=True).flat
    for panel, (title, web) in zip(panels, webs.items(), strict=True):
        size = len(web.links)
        for name, held in results[title].items():
            dashes = "--" if name in CONTROLS else ":" if name == "bigsite" else "-"
            shares = [(n + 1) / size for n in range(len(held))]
            panel.plot(shares, held, dashes, color=CONTROLS.get(name), label=name, linewidth=1.6)
        panel.set(title=f"{title}, {size:,} pages", xlim=0, ylim=(0, 0.9))
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.grid(alpha=0.3)
    corner.axis("off")
    corner.legend(*panels[0].get_legend_handles_labels(), loc="center", fontsize="large")
    figure.supxlabel("Share of the pages fetched")
    figure.supylabel("Share of the final PageRank held")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--share", type=float, default=0.3, help="of the pages, to replay")
    parser.add_argument("--plot", type=Path, default=ROOT / "docs" / "orders.png")
    parser.add_argument("--site", nargs=2, action="append", metavar=("FOLDER", "FIRST_PAGE"))
    given = parser.parse_args()
    if not MARK <= given.share <= 1:
        parser.error(f"--share must be between {MARK} and 1")
    columns = [*ORDERS, *CONTROLS]

    def show(title, web, held):
        figures = (f"{held[name]:.3f}" if name in held else "" for name in columns)
        hosts = len(set(map(host_of, web.links)))
        print(
            "|", " | ".join([title, f"{len(web.links):,}", str(hosts), *figures]), "|", flush=True
        )

    print(f"PageRank held after {MARK:.0%} of the pages\n")
    print("| Graph | Pages | Hosts |", " | ".join(columns), "|")
    print("|---" * (3 + len(columns)) + "|")
    with tempfile.TemporaryDirectory() as name:
        folder, results = Path(name), {}
        if given.site:
            webs = {
                f"{site}/{start}": manual(Path(site).resolve(), "site", folder, start)
                for site, start in given.site
            }
        else:
            webs = {name: manual(site, name, folder) for name, site in MANUALS.items()}
            webs["hollins.edu"] = hollins()
            webs["All four"] = together(list(webs.values()))
        for title, web in webs.items():
            results[title] = curves(web, given.share, folder)
            show(title, web, {name: held[mark(web) - 1] for name, held in results[title].items()})
        if given.site:
            return
        real = really_held(webs["JDK"], folder)
    show("JDK, real crawl", webs["JDK"], real)
    best, ceiling = max(real, key=real.get), results["JDK"]["all-knowing"][mark(webs["JDK"]) - 1]
    print(f"\nIn the real crawl, {best} holds {real[best] / ceiling:.0%} of what all-knowing does.")
    plot(webs, results, given.plot)


if __name__ == "__main__":
    main()
