"""Sites that send a visitor without their cookie to a page that sets it, and back."""

import json
from urllib.parse import urlsplit

import pytest

from tests.crawls.spider_files import spider_file
from tests.postgres import PostgresServer
from tests.sites import page, redirect, tree

SIZE = 80
COOKIE = {"Set-Cookie": "seen=1; Path=/"}


def cookies(asked):
    pairs = (asked.headers["Cookie"] or "").split("; ")
    return dict(pair.split("=", 1) for pair in pairs if pair)


def way_back_in_the_url(asked):
    parts = urlsplit(asked.path)
    if parts.path == "/check":
        return redirect(parts.query, **COOKIE)
    return redirect(f"/check?{asked.path}")


def way_back_in_a_cookie(asked):
    if asked.path == "/check":
        return redirect(cookies(asked).get("back", "/"), **COOKIE)
    return redirect("/check", **{"Set-Cookie": f"back={asked.path}; Path=/"})


def in_two_steps(asked):
    if asked.path == "/set":
        return redirect(cookies(asked).get("back", "/"), **COOKIE)
    return redirect("/set") if asked.path == "/check" else way_back_in_a_cookie(asked)


def guarded(serve, check):
    pages = tree(SIZE)

    def answer(asked):
        is_let_in = asked.path in pages and "seen" in cookies(asked)
        return pages[asked.path] if is_let_in else check(asked)

    return serve({"/robots.txt": None}, fallback=answer)


@pytest.fixture(params=[way_back_in_the_url, way_back_in_a_cookie, in_two_steps])
def site(request, serve):
    return guarded(serve, request.param)


def assert_whole(result):
    records = result.records
    assert sorted(r["title"] for r in records if r["status"] == 200) == sorted(tree(SIZE))
    assert [r["url"] for r in records if r["error"]] == []
    redirects = [r["url"] for r in records if r["location"]]
    assert len(redirects) == len(set(redirects))


def test_seeds_that_are_all_sent_to_the_check_are_all_read(site, crawl):
    assert_whole(crawl(" ".join(site.origin + path for path in tree(SIZE)), scope="seeds"))


def test_a_resumed_crawl_gets_the_cookie_again(site, crawl):
    crawl(site.url, CLOSESPIDER_PAGECOUNT=4)
    assert_whole(crawl(site.url))


def test_each_worker_gets_the_cookie(site, crawl):
    site.latency = 0.1
    assert_whole(crawl(site.url, workers=2, CONCURRENT_REQUESTS=4))


def test_a_shared_check_is_found_on_postgresql_too(serve, crawl):
    site = guarded(serve, in_two_steps)
    seeds = " ".join(site.origin + path for path in ("/", "/1", "/2"))
    with PostgresServer() as server:
        crawl(seeds, store=server.url, CLOSESPIDER_PAGECOUNT=4)
        assert_whole(crawl(seeds, store=server.url))


def test_the_commands_show_the_page_and_not_its_redirect(site, crawl):
    crawl(site.url, extract="html", CLOSESPIDER_PAGECOUNT=1)
    crawl(site.url, extract="html")
    crawl.command("report", "job", code=0)
    assert "<title>/2</title>" in crawl.command("page", "job", f"{site.url}2", "--body").stdout
    shown = json.loads(crawl.command("page", "job", f"{site.url}2", "--json").stdout)
    assert (shown["record"]["status"], shown["linked_from"]) == (200, [site.url])


def test_a_page_that_comes_back_is_asked_for_just_once_more(serve, crawl):
    def home(asked):
        return page("home") if cookies(asked) else redirect("/consent")

    site = serve({"/": home, "/consent": redirect("/", **COOKIE)})
    assert [record["status"] for record in crawl(site.url).records] == [302, 302, 200]
    assert site.paths() == ["/", "/consent", "/"]


def test_a_loop_that_sets_cookies_ends(serve, crawl):
    site = serve({"/": page("home", "/ping"), "/ping": redirect("/pong", **COOKIE)})
    site.routes["/pong"] = redirect("/ping", **COOKIE)
    records = crawl(site.url).records
    assert [record["error"] for record in records] == [None, None, None, "too_many_redirects"]
    assert site.paths() == ["/", *["/ping", "/pong"] * 2, "/ping"]
    assert "Redirect loop" in crawl.command("report", "job", code=1).stdout


def test_pages_sent_to_a_login_are_asked_for_once(serve, crawl):
    site = serve({"/": page("home", "/form", "/a", "/b"), "/form": page("form")})
    site.routes |= dict.fromkeys(["/a", "/b"], redirect("/login"))
    site.routes["/login"] = redirect("/form", **COOKIE)
    crawl(site.url)
    assert sorted(site.paths()) == ["/", "/a", "/b", "/form", "/login"]


def test_a_form_is_not_sent_twice(serve, crawl):
    source = """
        from scrapy import Request

        class Mine(SiteSpider):
            def parse_page(self, response):
                if response.url.endswith("/3"):
                    yield Request(response.urljoin("/order"), method="POST", body="one")
    """
    site = guarded(serve, way_back_in_a_cookie)
    assert_whole(crawl(site.url, spider=spider_file(crawl, source)))
    assert site.paths().count("/order") == 1
