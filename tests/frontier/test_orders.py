"""Each order, through the real frontier and store, against a plain reading of its definition."""

import random
from collections import Counter

import networkx
import numpy as np
import pytest

from benchmarks.replay import Replay, Web, plan_for
from crawlproj.frontier import pagerank
from crawlproj.frontier.orders import ORDERS
from crawlproj.store.schema import DONE
from crawlproj.urls import host_of
from tests.webs import least_gap, random_web, shortest_depths

every_order = pytest.mark.parametrize("order", ORDERS)
SITE = "http://site.test/"


@pytest.fixture
def replay(tmp_path_factory):
    made = []

    def start(web, plan, **options):
        made.append(Replay(web, plan, tmp_path_factory.mktemp("replay"), **options))
        return made[-1]

    yield start
    for each in made:
        each.close()


def credited(web, url):
    return [web.redirects[url]] if url in web.redirects else web.links.get(url, [])


def followed(web, url):
    return credited(web, url) + web.nofollow.get(url, [])


def ranks_by_networkx(web, known, fetched):
    """What an unfetched page does not pass back goes to "jump", which has no links."""
    graph = networkx.DiGraph((url, target) for url in fetched for target in credited(web, url))
    graph.add_nodes_from(known)
    unfetched, back = set(known) - set(fetched), {}
    for url in fetched:
        leads_on = [bool(graph[target]) for target in graph[url] if target not in unfetched]
        back[url] = 0.85 * (sum(leads_on) + 1) / (len(leads_on) + 1)
    for url in unfetched:
        referrers = [each for each in graph.predecessors(url) if each in back]
        shares = {each: back[each] / len(referrers) for each in referrers}
        shares["jump"] = 1 - sum(shares.values())
        graph.add_weighted_edges_from((url, *each) for each in shares.items())
    jumps = {url: 0.85 / len(known) + 0.15 * (url in web.seeds) / len(web.seeds) for url in known}
    return networkx.pagerank(graph, alpha=0.85, personalization=jumps, tol=1e-14, max_iter=1000)


class Reference:
    """Looks at every waiting URL before each fetch."""

    def __init__(self, web, order):
        self.web, self.order = web, order
        self.known, self.fetched = list(web.seeds), []
        self.credit = Counter(web.seeds)
        self.ranked, self.ranked_at = set(), 0

    def crawl(self):
        while waiting := [url for url in self.known if url not in self.fetched]:
            scores = getattr(self, self.order, self.by_credit)(waiting)
            best = max(scores)
            tie = 1e-7 * best if self.order == "pagerank" else 0
            self.fetch(next(u for u, s in zip(waiting, scores, strict=True) if s >= best - tie))
        return self.fetched

    def depths(self):
        def seen(table):
            return {url: table[url] for url in self.fetched if url in table}

        web = self.web
        return shortest_depths(
            Web(web.seeds, seen(web.links), seen(web.redirects), seen(web.nofollow))
        )

    def bfs(self, waiting):
        depths = self.depths()
        return [-depths[url] for url in waiting]

    def bigsite(self, waiting):
        depths, sizes = self.depths(), Counter(map(host_of, waiting))
        # Between hosts of one size, the one whose next URL was found first.
        heads = {}
        for url in sorted(waiting, key=depths.get):
            heads.setdefault(host_of(url), url)
        return [sizes[host_of(url)] * (url in heads.values()) for url in waiting]

    def dfs(self, waiting):
        links = (link for url in reversed(self.fetched) for link in followed(self.web, url))
        first = next((link for link in links if link in waiting), None)
        return [int(url == first) for url in waiting]

    def by_credit(self, waiting):
        return [self.credit[url] for url in waiting]

    def fetch(self, url):
        self.fetched.append(url)
        self.known += [link for link in followed(self.web, url) if link not in self.known]
        targets, own = credited(self.web, url), self.credit[url]
        for target in set(targets) - self.ranked:
            shares = {"opic": own / len(targets), "pagerank": 0.85 * own / len(targets)}
            self.credit[target] += own if url in self.web.redirects else shares.get(self.order, 1)
        count = len(self.fetched)
        if self.order == "pagerank" and count - self.ranked_at >= max(1, count // 10):
            self.credit = Counter(ranks_by_networkx(self.web, self.known, self.fetched))
            self.ranked, self.ranked_at = set(self.known), count


@every_order
@pytest.mark.parametrize(("hosts", "seeds"), [(1, 1), (4, 3)])
def test_one_connection_gives_the_exact_order(replay, order, hosts, seeds):
    for number in range(6):
        web = random_web(number, size=90 if number < 2 else 30, hosts=hosts, seeds=seeds)
        assert replay(web, plan_for(order)).run() == Reference(web, order).crawl(), number


def test_the_random_graphs_tell_the_orders_apart():
    web = random_web(0, size=90, hosts=4, seeds=3)
    assert len({tuple(Reference(web, order).crawl()) for order in ORDERS}) == len(ORDERS)


@every_order
def test_one_connection_to_the_only_host_is_as_exact(replay, order):
    web = random_web(7)
    plan = plan_for(order, connections=64, at_once=1, delay=0.2)
    assert replay(web, plan).run() == Reference(web, order).crawl()


@every_order
def test_crashes_change_neither_the_order_nor_any_score(replay, order):
    web, chance = random_web(11, size=60, hosts=3, seeds=2), random.Random(1)
    crawl = replay(web, plan_for(order))
    while True:
        worker = crawl.join()
        for _ in range(chance.randint(3, 9)):
            crawl.step([worker])
        if worker.drained:
            break
        worker.land()
        if chance.random() < 0.3:
            worker.commit(leaving=True)
        crawl.open(crawl.plan)
    fetched = [record["url"] for record in crawl.records()]
    assert fetched == Reference(web, order).crawl()
    assert len(crawl.requests) > len(fetched)


@every_order
def test_the_depth_limit_is_exact_whatever_the_timing(replay, order):
    for number in range(4):
        web, chance = random_web(number, size=150, hosts=3), random.Random(number)
        plan = plan_for(order, connections=4, at_once=2, depth=3)
        crawl = replay(web, plan, latency=lambda url, c=chance: c.choice([0.01, 0.02, 0.5]))
        depths = shortest_depths(web)
        assert max(depths.values()) > 3
        assert sorted(crawl.run()) == sorted(url for url in depths if depths[url] <= 3)


@every_order
def test_the_page_limit_and_the_delay_hold(replay, order):
    web = random_web(3, size=120, hosts=5, seeds=3)
    crawl = replay(web, plan_for(order, connections=8, at_once=2, delay=0.5, pages=33))
    assert len([url for url in crawl.run() if url not in web.redirects]) == 33
    assert least_gap(crawl.requests) >= 0.5


def named(links):
    return {SITE + page: [SITE + target for target in targets] for page, targets in links.items()}


def names(urls):
    return "".join(url.removeprefix(SITE) for url in urls)


@pytest.mark.parametrize("order", ["backlinks", "opic", "pagerank"])
def test_a_late_link_lifts_a_url_that_is_already_queued(replay, order):
    web = Web([SITE + "A"], named({"A": "BCDE", "B": "E"}))
    assert names(replay(web, plan_for(order)).run()) == "ABECD"


@pytest.mark.parametrize("size", [1, 2, 50, 2000])
def test_pagerank_has_the_values_of_networkx(size):
    graph = networkx.gnm_random_graph(size, size * 2, seed=size, directed=True)
    graph.add_edge(0, 0)
    ranks = np.ones(size)
    degrees = np.array([graph.out_degree(node) for node in range(size)], np.int32)
    targets = np.array([target for node in range(size) for target in graph[node]], np.int32)
    for _ in pagerank.iterate(ranks, np.arange(size, dtype=np.int32), degrees, targets, 1e-12):
        pass
    expected = networkx.pagerank(graph, alpha=0.85, tol=1e-14, max_iter=1000)
    assert ranks == pytest.approx([expected[node] for node in range(size)], rel=1e-7)


@pytest.mark.parametrize(("size", "pages", "error"), [(90, 25, 1e-6), (3000, 600, 0.05)])
def test_stored_scores_are_in_proportion_to_pagerank(replay, size, pages, error):
    web = random_web(5, size=size)
    crawl = replay(web, plan_for("pagerank", connections=1 if size < 100 else 4))
    crawl.run(until=lambda: pages <= crawl.job.visits == crawl.job.ranked_visits)
    rows = crawl.db.run("SELECT url, rank, state FROM urls")
    fetched = [url for url, _, state in rows if state == DONE]
    expected = ranks_by_networkx(web, [url for url, _, _ in rows], fetched)
    ratios = [-rank / expected[url] for url, rank, state in rows if state != DONE]
    assert len(ratios) > 10
    assert max(ratios) == pytest.approx(min(ratios), rel=error)


def test_a_seed_that_nothing_links_to_does_not_wait_for_another_site(replay):
    web, lone = random_web(5, size=90), "http://lone.test/"
    web.seeds.append(lone)
    assert replay(web, plan_for("pagerank")).run().index(lone) < len(web.links) / 3


def test_rankings_get_rarer_as_the_crawl_grows():
    fetched = rankings = 0
    while fetched < 1_000_000:
        fetched += pagerank.pages_between_rankings(fetched, 3 * fetched)
        rankings += 1
    assert 100 < rankings < 300
