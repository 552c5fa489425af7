"""What robots.txt, robots meta tags and X-Robots-Tag allow."""

import pytest

from tests.crawls.stagecraft import (
    by_scheme,
    certificate,
    robots,
    speak_tls_too,
    started_with,
    statuses,
    text,
    times,
)
from tests.sites import Answer, Raw, graph, in_turn, page, redirect, tree

PAGES = graph({"/": ["/open", "/secret"]})
NO_SECRET = robots("Disallow: /secret")["/robots.txt"]


def test_the_group_for_our_name_and_its_longest_match_decide(serve, crawl):
    allowed, forbidden = ["/a/open", "/b.php?x", "/c"], ["/a/shut", "/b.php", "/c?sort=1"]
    rules = "Disallow: /a/\nAllow: /a/open\nDisallow: /*.php$\nDisallow: /*?sort="
    site = serve(graph({"/": allowed + forbidden}))
    site.routes |= robots("Disallow: /", "", "User-agent: CrawlProj", rules)
    result = crawl(site.url)
    assert [asked.path for asked in site.log][:2] == ["/robots.txt", "/"]
    assert len(times(site, "/robots.txt")) == 1
    assert sorted(site.paths()) == sorted(result.by_path) == ["/", *allowed]
    assert result.skipped == {site.origin + path: "robots" for path in forbidden}
    assert "3 by robots.txt" in result.stderr


def test_the_user_agent_is_sent_and_picks_the_group(serve, crawl):
    site = serve(PAGES | robots("Allow: /", "", "User-agent: examplebot", "Disallow: /secret"))
    crawl(site.url, USER_AGENT="examplebot/2.0 (contact)")
    assert site.paths() == ["/", "/open"]
    assert {asked.headers["User-Agent"] for asked in site.log} == {"examplebot/2.0 (contact)"}


def test_a_forbidden_seed_fails_unless_robots_txt_is_turned_off(serve, crawl):
    site = serve(PAGES | robots("Disallow: /", "Crawl-delay: 200"))
    assert "robots.txt forbids" in crawl(site.url, code=1).stderr
    assert site.paths() == []
    result = crawl(site.url, ROBOTSTXT_OBEY=False, JOBDIR="other")
    assert set(result.by_path) == set(PAGES)
    assert "robots.txt ignored" in result.stderr


def test_each_scheme_and_port_has_rules_of_its_own(serve, crawl, tmp_path):
    cert, trust = certificate(tmp_path)
    both, other_port = serve(PAGES), serve(PAGES)
    speak_tls_too(both, cert)
    both.routes["/robots.txt"] = by_scheme(http=NO_SECRET, https=text("User-agent: *\nDisallow: /"))
    secure = f"https://{both.host}/secure"
    result = crawl(f"{both.url} {secure} {other_port.url}", env=trust)
    assert result.skipped == {f"{both.url}secret": "robots", secure: "robots"}
    assert sorted(other_port.paths()) == sorted(PAGES)


def test_five_redirects_to_any_host_and_500_kib_are_read(serve, crawl):
    padding = "# padding\n" * 51_000
    keeper = serve({f"/{n}": redirect(f"/{n + 1}") for n in range(1, 5)}, address="127.0.0.2")
    keeper.routes["/5"] = text(f"User-agent: *\n{padding}Disallow: /secret\n{padding}")
    site = serve(PAGES | {"/robots.txt": redirect(f"{keeper.url}1")})
    assert set(crawl(site.url).by_path) == {"/", "/open"}


def test_a_4xx_or_a_redirect_loop_allows_everything(serve, crawl):
    answers = [text("User-agent: *\nDisallow: /", status=status) for status in (401, 403, 404, 410)]
    sites = [serve(PAGES | {"/robots.txt": a}) for a in [*answers, redirect("/robots.txt")]]
    crawl(" ".join(site.url for site in sites))
    assert [len(site.paths()) for site in sites] == [3] * 5


def test_a_failing_robots_txt_is_retried_and_its_urls_wait_for_the_next_run(serve, crawl):
    failing = [
        serve(PAGES | {"/robots.txt": Answer(status=status)}, address=f"127.0.0.{n}")
        for n, status in enumerate((500, 503, 429), 2)
    ]
    passing = [
        serve(PAGES | {"/robots.txt": in_turn(answer, NO_SECRET)})
        for answer in (Answer(status=503), Raw())
    ]
    seeds = " ".join(site.url for site in failing + passing)
    result = crawl(seeds, code=3)
    assert [site.paths() for site in passing] == [["/", "/open"]] * 2
    assert len(result.records) == 4
    for site in failing:
        assert site.paths() == []
        assert 3 <= len(site.log) <= 7
        assert f"{site.host}: robots.txt: HTTP" in result.stderr
        site.routes["/robots.txt"] = NO_SECRET
    assert len(crawl(seeds).records) == 10


@pytest.mark.parametrize("answer", [Raw(), Answer(status=503)], ids=["no answer", "503"])
def test_nothing_is_fetched_from_a_seed_without_its_robots_txt(serve, crawl, answer):
    site = serve(PAGES | {"/robots.txt": answer})
    crawl(site.url, RETRY_TIMES=0, OUTAGE_PATIENCE=1, code=1)
    assert site.paths() == []


def test_a_robots_txt_that_redirects_to_no_answer_is_left_for_the_next_run(serve, crawl):
    site = serve(PAGES | {"/robots.txt": redirect("/rules"), "/rules": Raw()})
    crawl(site.url, RETRY_TIMES=0, OUTAGE_PATIENCE=1, code=1)
    assert set(site.paths()) == {"/rules"}


def test_robots_txt_is_kept_for_a_day(serve, crawl, tmp_path):
    def hours_later(hours):
        code = f"import time\nnow = time.time\ntime.time = lambda: now() + {hours} * 3600"
        return started_with(tmp_path, code)

    site = serve(tree(4))
    crawl(site.url, CLOSESPIDER_PAGECOUNT=1)
    site.routes |= robots("Disallow: /")
    crawl(site.url, CLOSESPIDER_PAGECOUNT=2, env=hours_later(23))
    assert len(times(site, "/robots.txt")) == 1
    assert list(crawl(site.url, env=hours_later(24.1)).skipped.values()) == ["robots"] * 2
    assert site.paths() == ["/", "/1"]


def test_nofollow_is_obeyed_and_noindex_is_flagged(serve, crawl):
    def meta(name, content):
        return f'<meta name="ROBOTS" content="{content}">' + page(name, f"/{name}/child", "/shared")

    def header(name, value):
        return Answer(page(name, f"/{name}/child"), headers={"X-Robots-Tag": value})

    routes = {
        "/meta": meta("meta", "index, NoFollow"),
        "/none": meta("none", "none"),
        "/header": header("header", "nofollow"),
        "/for-us": header("for-us", "crawlproj: noindex, nofollow"),
        "/for-others": header("for-others", "otherbot: noindex, nofollow"),
        "/noindex": meta("noindex", "noindex"),
        "/rel": '<a rel="nofollow" href="/rel/child">link</a>',
    }
    site = serve({"/": page("home", *routes), **routes})
    result = crawl(site.url, CONCURRENT_REQUESTS=1)
    followed = {"/for-others/child", "/noindex/child", "/rel/child", "/shared"}
    assert set(statuses(result)) == {"/", *routes, *followed}
    assert list(result.skipped.values()) == ["nofollow"] * 4
    flagged = {path for path, record in result.by_path.items() if record["noindex"]}
    assert flagged == {"/none", "/for-us", "/noindex"}


def test_rel_nofollow_gives_no_credit_in_an_order(serve, crawl):
    votes = '<a rel=nofollow href="/spam">link</a><a href="/liked">link</a>'
    site = serve(graph({"/": ["/voter", "/spam", "/liked"]}))
    site.routes["/voter"] += votes
    crawl(site.url, order="backlinks", CONCURRENT_REQUESTS=1)
    assert site.paths() == ["/", "/voter", "/liked", "/spam"]
