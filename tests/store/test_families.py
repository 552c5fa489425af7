"""Traps and their look-alikes, through the real detector and store but with no network."""

from itertools import count

import pytest

from benchmarks.replay import Web, Worker, plan_for
from crawlproj.content.page import read_page
from crawlproj.content.suspects import Suspects
from crawlproj.items import RECORD_KEYS
from crawlproj.model import Outcome
from crawlproj.urls import LinkResolver, path_of
from tests.crawls import endless_sites, lookalike_sites
from tests.crawls.endless_sites import days, link
from tests.sites import tree

_CAUGHT = 6000
HOME = "http://a.org/"


class Reader(Worker):
    """Gets its pages from `answer`, a function from a path to markup or None."""

    def __init__(self, replay, answer, number=0):
        super().__init__(replay, number)
        self._answer, self._suspects = answer, Suspects(self._offers)

    def _outcome(self, ticket):
        assert len(self._replay.requests) < _CAUGHT, "the crawl is caught"
        html, depth = self._answer(path_of(ticket.url)), ticket.depth + 1
        links = LinkResolver().resolve_all(read_page((html or "").encode()).links, ticket.url)
        said = {"url": ticket.url, "status": 200 if html else 404, "links": links}
        record = dict.fromkeys(RECORD_KEYS) | said
        if ticket.route.trap_test:
            return Outcome(ticket, evidence=self._suspects.read_test(ticket, record, lambda: html))
        offered = self._offers.offer(self._offers.news(links, depth), depth)
        outcome = Outcome(ticket, record=record, links=offered, tallies=["reached"])
        if html:
            self._suspects.judge(outcome, offered, links, lambda: html)
        return outcome


@pytest.fixture
def start(replay, monkeypatch):
    """The allowances are a tenth of the real ones, so that small sites use them up."""
    monkeypatch.setattr("crawlproj.frontier.traps._CREDIT", 50)
    monkeypatch.setattr("crawlproj.content.suspects._LINKS_PER_REPEAT", 200)
    return lambda **plan: replay(Web([HOME], {}), plan_for(connections=8, **plan))


def recorded(crawl):
    return sorted(path_of(record["url"]) for record in crawl.records())


def beside(routes, answer, entrance):
    """A finite site whose home page also leads to a trap."""
    routes = routes | {"/": routes["/"] + link(entrance)}
    return lambda path: answer(path) if path.startswith(entrance[:6]) else routes.get(path)


def test_alike_pages_beside_a_trap_are_all_fetched_by_changing_workers(start):
    routes = lookalike_sites.catalogues(300)["identical pages, page by page"]
    answer, crawl = beside(routes, days(), "/events?date=2027-01-04"), start()
    for kill_at in (100, 250):
        crawl.run(Reader(crawl, answer), until=lambda most=kill_at: len(crawl.requests) > most)
        crawl.open(crawl.plan)
    crawl.run(Reader(crawl, answer), Reader(crawl, answer, 1))
    paths = recorded(crawl)
    assert [path for path in paths if not path.startswith("/events")] == sorted(routes)
    assert len(paths) == len(set(paths))
    assert (crawl.job["skipped:suspect"], crawl.job["skipped:trap"]) == (0, 2)


def test_what_one_worker_learns_of_noise_holds_for_the_next(start, monkeypatch):
    visits, crawl = count(1000), start()
    answer = days(footer=lambda: f"<p>Guest {next(visits)}</p>")
    crawl.run(Reader(crawl, answer), until=lambda: len(crawl.requests) > 70)
    crawl.open(crawl.plan)
    monkeypatch.setattr("crawlproj.content.suspects._LINKS_PER_REPEAT", 10**6)
    crawl.run(Reader(crawl, answer))
    assert crawl.job["skipped:trap"]


def test_a_page_limit_is_spent_on_real_pages(start):
    routes, crawl = tree(200, fan_out=1), start(pages=240)
    crawl.run(Reader(crawl, beside(routes, days(), "/events?date=2027-01-04")))
    assert routes.keys() <= set(recorded(crawl))
    assert crawl.job["queued"]
    assert not crawl.job["skipped:trap"]


def test_a_real_page_frees_a_link_that_was_cut(start):
    crawl, menu = start(), endless_sites.growing_paths()["a menu"]
    crawl.run(Reader(crawl, menu))
    ((cut,),) = crawl.db.run("SELECT min(url) FROM urls WHERE reason = 'trap'")
    assert cut not in crawl.run(Reader(crawl, menu))
    crawl.open(crawl.plan)
    worker = Reader(crawl, {"/map": lookalike_sites.story("map") + link(cut)}.get)
    worker.frontier.outgoing.roots += worker._offers.offer([f"{HOME}map"], 0)
    assert cut in crawl.run(worker)
