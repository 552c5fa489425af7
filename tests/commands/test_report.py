import json

import networkx
import pytest

from crawlproj.reports.audit import Audit
from crawlproj.reports.jobs import opened
from tests.sites import Answer, graph, page, redirect


@pytest.fixture(scope="module")
def report(untidy):
    return untidy.json("report", code=1)


def test_broken_links_come_with_every_page_that_links_to_them(untidy, report):
    found = {
        untidy.paths([link["url"]])[0]: (link["problem"], untidy.paths(link["linked_from"]))
        for link in report["broken_links"]
    }
    assert found == {
        "/missing": ("404 Not Found", ["/", "/a", "/b?x=1&y=2", "/quiet"]),
        "/gone": ("410 Gone", ["/", "/b?x=1&y=2"]),
        "/stale": ("404 Not Found", ["/sitemap.xml"]),
        "/loop1": ("Redirect loop", ["/"]),
        "/cut": ("Cut off", ["/"]),
    }
    assert untidy.paths(report["broken_links"][1]["redirected_from"]) == ["/lost"]


def test_redirect_chains_and_loops(untidy, report):
    def short(url):
        return url.removeprefix(untidy.site.origin)

    chains = [
        ([short(hop["url"]) for hop in r["chain"]], short(r["target"]), r["status"], r["loop"])
        for r in report["redirects"]
    ]
    assert chains[:2] == [
        (["/loop1", "/loop2"], "/loop1", None, True),
        (["/old", "/older"], "/new", 200, False),
    ]
    assert sorted(chains[2:]) == [
        (["/away"], "http://elsewhere.invalid/away", None, False),
        (["/lost"], "/gone", 410, False),
        (["/tracked?utm_source=mail"], "/tracked", 200, False),
    ]
    assert [r["hops"] for r in report["redirects"]] == [2, 2, 1, 1, 1]


def test_duplicates_orphans_and_rankings(untidy, report):
    (titles,), (content,) = report["duplicate_titles"], report["duplicate_content"]
    assert (titles["title"], untidy.paths(titles["urls"])) == ("Same", ["/same1", "/same2"])
    assert untidy.paths(content["urls"]) == ["/twin1", "/twin2"]
    assert untidy.paths(report["orphans"]) == ["/orphan"]
    times = sorted((record["elapsed"] for record in untidy.records.values()), reverse=True)
    assert [entry["elapsed"] for entry in report["slowest"]] == times
    assert (report["central"][0]["url"], report["central"][0]["inlinks"]) == (untidy.url("/a"), 6)
    assert (report["changes"], report["traps"]) == (None, [])


def test_the_terminal_has_the_same_findings(untidy):
    said = untidy.run("report", code=1).stdout.replace(untidy.site.origin, "")
    for words in (
        "404 Not Found  /missing\n    linked from /\n",
        "linked from /quiet\n",
        "linked from /b?x=1&y=2 (through /lost)\n",
        "/old\n    301 -> /older\n    302 -> /new (200 OK)\n",
        "2 pages: Same\n",
        "Sitemap orphans (1)\n  /orphan\n",
        "5 broken links.",
    ):
        assert words in said


def test_ranks_are_pagerank_and_a_sound_site_exits_0(serve, crawl):
    links = {"/": ["/a", "/b", "/c"], "/a": ["/b"], "/b": ["/", "/d"], "/c": ["/b", "/a"]}
    site = serve(graph(links) | {"/big": page("big") * 99})
    site.routes["/a"] += '<a rel="nofollow" href="/big">'
    crawl(site.url, DOWNLOAD_MAXSIZE=5000)
    report = json.loads(crawl.command("report", "job", "--json").stdout)
    assert report["broken_links"] == []
    assert [(r["url"], r["error"]) for r in report["unread"]] == [(f"{site.url}big", "too_large")]
    expected = networkx.DiGraph(links)
    expected.add_node("/big")
    walk = networkx.google_matrix(expected)
    for _ in range(10):
        walk = walk @ walk
    ranks = {site.origin + path: 6 * rank for path, rank in zip(expected, walk[0], strict=True)}
    del ranks[f"{site.url}big"]
    assert {p["url"]: p["rank"] for p in report["central"]} == pytest.approx(ranks, abs=1e-3)


def test_changes_and_traps(serve, crawl):
    site = serve(graph({"/": ["/edited", "/removed", "/kept"]}))
    crawl(site.url, JOBDIR="before")
    site.routes |= {"/edited": page("edited anew", "/added"), "/removed": Answer(status=404)}
    site.routes["/added"] = page("added", "/cal?day=1")

    def calendar(asked):
        day = asked.path.partition("day=")[2]
        return f'<p>No events</p><a href="/cal?day={day}0">a</a><a href="/cal?day={day}1">b</a>'

    site.fallback = lambda asked: calendar(asked) if "day=" in asked.path else None
    skipped = crawl(site.url, since="before").skipped
    report = json.loads(crawl.command("report", "job", "--json", code=1).stdout)
    changes = report["changes"]
    assert (changes["changed"], changes["gone"]) == ([f"{site.url}edited"], [f"{site.url}removed"])
    assert (changes["new"][0], changes["same"]) == (f"{site.url}added", 2)
    assert report["traps"] == [{"pattern": f"{site.host}/cal?*", "skipped": len(skipped)}]
    said = crawl.command("page", "job", next(iter(skipped))).stdout
    assert f"traps=no). Its pattern is {site.host}/cal?*" in said


def test_chains_that_share_a_long_tail_are_listed_in_part(serve, crawl):
    tail = {f"/t{n}": redirect(f"/t{n + 1}") for n in range(60)}
    heads = {f"/h{n}": redirect("/t0") for n in range(3)}
    circle = {"/into": redirect("/x"), "/x": redirect("/y"), "/y": redirect("/x")}
    site = serve({"/": page("home", *tail, *heads, "/into"), **tail, **heads, **circle})
    with opened(crawl(site.url).folder) as reader:
        audit = Audit(reader)
    loop, *chains = audit.chains
    assert (loop.loop, loop.hops, loop.target) == (True, 3, f"{site.url}x")
    assert [(len(c.nodes), c.hops, c.target) for c in chains] == [(25, 61, f"{site.url}t60")] * 3
    assert [audit.graph.linking(node).tolist() for node in audit.verdicts.broken] == [[0], [0]]


def test_it_says_what_nofollow_and_robots_txt_left_unchecked(untidy, report):
    said = untidy.run("report", code=1).stdout
    nofollow, robots, *_ = report["unchecked"]
    assert nofollow.startswith("1 link went unchecked: only pages that say nofollow")
    assert robots == "1 link went unchecked: robots.txt forbids them."
    assert all(sentence in said for sentence in report["unchecked"])
