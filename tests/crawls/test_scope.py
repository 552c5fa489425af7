"""What the seeds open up, and how a seed without a scheme is reached."""

import pytest

from tests.crawls.stagecraft import certificate, speak_tls_too, statuses, urls, with_names
from tests.sites import graph, page, redirect

SEED = "http://site.co.uk/docs/start"
REACH = {
    "seeds": [SEED],
    "path": ["http://site.co.uk/docs/deep/page", "http://www.site.co.uk/docs/www"],
    "host": ["http://site.co.uk/docs-old/", "http://site.co.uk/", "http://www.site.co.uk/blog"],
    "domain": ["http://site.co.uk:8080/docs/", "http://shop.site.co.uk/docs/"],
    "any": ["http://other.co.uk/", "http://notsite.co.uk/docs/", "http://site.co.uk.test/docs/"],
}
"""What each scope adds to the one before it."""
EVERYWHERE = [url for added in REACH.values() for url in added]
SMALL = graph({"/": ["/a"]})


def web(serve):
    """A proxy that answers for every host by itself, so no request leaves it."""
    return serve({url: page(url, *EVERYWHERE) for url in EVERYWHERE})


@pytest.mark.parametrize("scope", [*REACH, None])
def test_each_scope(serve, crawl, scope):
    proxy = web(serve)
    result = crawl(SEED, scope=scope, proxy=proxy.origin)
    inside = EVERYWHERE[: EVERYWHERE.index(REACH[scope or "host"][-1]) + 1]
    asked = [url for url in proxy.paths() if not url.endswith("/robots.txt")]
    assert urls(result) == sorted(asked) == sorted(inside)
    assert result.skipped == dict.fromkeys(EVERYWHERE[len(inside) :], "scope")


def test_several_seeds_give_the_union(serve, crawl):
    site = serve(graph({"/a/": ["/a/1", "/b/2", "/c/3"], "/b/": ["/b/1"]}))
    result = crawl(f"{site.url}a/\n {site.url}b/ {site.url}a/#again", scope="path")
    assert sorted(site.paths()) == ["/a/", "/a/1", "/b/", "/b/1", "/b/2"]
    assert result.skipped == {f"{site.url}c/3": "scope"}


def test_scope_seeds_follows_their_redirects_anywhere(serve, crawl):
    other = serve(SMALL, address="127.0.0.2")
    site = serve({"/": page("home", other.url, "/a"), "/away": redirect(other.url)})
    result = crawl(f"{site.url} {site.url}away", scope="seeds")
    assert urls(result) == sorted([site.url, f"{site.url}away", other.url])


def test_a_folder_named_without_its_slash_becomes_the_path_scope(serve, crawl):
    site = serve(graph({"/docs/": ["/docs/a", "/blog"]}) | {"/docs": redirect("/docs/", 301)})
    crawl(f"{site.url}docs", scope="path")
    assert site.paths() == ["/docs", "/docs/", "/docs/a"]


def test_allow_and_deny_choose_links_but_spare_the_seed(serve, crawl):
    site = serve(graph({"/": ["/docs/a", "/docs/old/b", "/blog"]}))
    result = crawl(site.url, allow="/docs/", deny=r"/old/|\d/$")
    assert site.paths() == ["/", "/docs/a"]
    assert result.skipped == {f"{site.url}docs/old/b": "deny", f"{site.url}blog": "allow"}


def test_only_the_hosts_of_the_crawl_are_looked_up(serve, crawl, tmp_path):
    site = serve({"/": redirect("/a", **{"Set-Cookie": "a=1; Domain=site.test"})})
    site.routes["/a"] = page("a", "http://other.test/")
    names = with_names(tmp_path, {"www.site.test": site.address})
    crawl(f"http://www.site.test:{site.port}/", scope="domain", env=names)
    assert site.log[-1].headers["Cookie"] == "a=1"
    assert set((tmp_path / "lookups.txt").read_text().split()) == {"www.site.test"}


def test_a_seed_without_a_scheme_tries_https_first(serve, crawl, tmp_path):
    cert, trust = certificate(tmp_path)
    site = serve(SMALL)
    speak_tls_too(site, cert)
    assert urls(crawl(site.host, env=trust)) == [f"https://{site.host}/", f"https://{site.host}/a"]


@pytest.mark.parametrize("obey", [True, False])
def test_a_seed_without_a_scheme_falls_back_where_no_tls_is_spoken(serve, crawl, obey):
    site = serve(SMALL)
    assert urls(crawl(site.host, ROBOTSTXT_OBEY=obey)) == [site.url, f"{site.url}a"]


@pytest.mark.parametrize("fault", ["unknown authority", "wrong name"])
def test_a_bad_certificate_fails_and_never_falls_back(serve, crawl, tmp_path, fault):
    cert, trust = certificate(tmp_path, "other.test" if fault == "wrong name" else "127.0.0.1")
    site = serve(SMALL)
    speak_tls_too(site, cert)
    result = crawl(site.host, env=trust if fault == "wrong name" else {}, RETRY_TIMES=0, code=1)
    assert site.log == []
    assert "certificate" in result.stderr


def test_certificate_checks_can_be_turned_off(serve, crawl, tmp_path):
    site = serve(SMALL, cert=certificate(tmp_path, "other.test")[0])
    assert statuses(crawl(site.url, DOWNLOAD_VERIFY_CERTIFICATES=False)) == {"/": 200, "/a": 200}


@pytest.mark.parametrize("credential", ["login", "header", "cookies"])
def test_there_is_no_fallback_with_a_credential(serve, crawl, tmp_path, credential):
    site = serve(SMALL)
    (tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tswordfish\n")
    arguments = {
        "login": {"seed": f"user:swordfish@{site.host}"},
        "header": {"seed": site.host, "header.X-Token": "swordfish"},
        "cookies": {"seed": site.host, "cookies": "cookies.txt"},
    }[credential]
    result = crawl(**arguments, RETRY_TIMES=0, code=1)
    assert site.log == []
    assert "swordfish" not in result.stderr
