"""Each hop of a redirect is treated as a link, and has a record."""

import shlex

from tests.crawls.stagecraft import (
    assert_paced,
    by_scheme,
    certificate,
    robots,
    speak_tls_too,
    statuses,
    urls,
    with_names,
)
from tests.sites import Answer, page, redirect


def test_every_hop_has_a_record_and_adds_no_depth(serve, crawl):
    hops = {"/301": "/302", "/302": "/303", "/303": "/307", "/307": "/308", "/308": "/end"}
    routes = {path: redirect(f"{target[1:]}#part", int(path[1:])) for path, target in hops.items()}
    site = serve({"/": page("home", "/301"), "/end": page("end", "/deeper"), **routes})
    result = crawl(site.url, DEPTH_LIMIT=1)
    records = result.by_path
    assert site.paths() == ["/", *hops, "/end"]
    for path, target in hops.items():
        assert records[path]["status"] == int(path[1:])
        assert records[path]["location"] == site.origin + target
        assert records[target]["depth"] == 1
    assert "2 pages, 5 redirects, 0 failed" in result.stderr


def test_redirects_pass_scope_robots_deny_and_the_seen_set(serve, crawl):
    other = serve({"/": page("other")}, address="127.0.0.2")
    targets = {"/a": other.url, "/b": "/secret", "/c": "/denied", "/d": "/", "/e": "/end"}
    site = serve({path: redirect(target) for path, target in targets.items()})
    site.routes |= {"/": page("home", *targets, "/end"), "/end": page("end")}
    site.routes |= robots("Disallow: /secret")
    result = crawl(site.url, deny="denied")
    assert sorted(site.paths()) == sorted(["/", *targets, "/end"])
    assert other.log == []
    assert result.skipped == {
        other.url: "scope",
        f"{site.origin}/secret": "robots",
        f"{site.origin}/denied": "deny",
    }


def test_a_redirect_to_another_host_waits_for_its_robots_file(serve, crawl):
    other = serve(robots("Disallow: /"), address="127.0.0.2")
    site = serve({"/": page("home", "/away"), "/away": redirect(other.url)})
    assert crawl(site.url, scope="any").skipped == {other.url: "robots"}
    assert [asked.path for asked in other.log] == ["/robots.txt"]


def behind_a_cookie(path, body):
    def answer(asked):
        is_known = asked.headers["Cookie"] == "seen=1"
        return body if is_known else redirect(path, **{"Set-Cookie": "seen=1"})

    return answer


def test_redirects_of_every_kind_keep_the_delay(serve, crawl):
    site = serve({"/robots.txt": redirect("/rules"), "/": redirect("/a"), "/a": redirect("/b")})
    site.routes["/b"] = behind_a_cookie("/b", page("b"))
    crawl(site.url, DOWNLOAD_DELAY=0.4, DOWNLOAD_DELAY_JITTER=0)
    assert site.paths() == ["/rules", "/", "/a", "/b", "/b"]
    assert_paced(site.log, 0.4)


def test_a_redirect_to_another_spelling_gives_both_a_record(serve, crawl):
    respelled = {"/a?y=2&x=1": "/a?x=1&y=2", "/b?utm_source=z": "/b", "/%7Ec": "/~c"}
    site = serve({"/": page("home", *respelled)})
    for linked, proper in respelled.items():
        site.routes |= {linked: redirect(proper, 301), proper: page(proper, linked, proper)}
    expected = {"/": 200} | dict.fromkeys(respelled, 301) | dict.fromkeys(respelled.values(), 200)
    assert statuses(crawl(site.url)) == expected
    assert sorted(site.paths()) == sorted(expected)


def test_another_spelling_is_followed_by_way_of_a_third_page_too(serve, crawl):
    site = serve({"/?utm_source=x": redirect("/count"), "/count": redirect("/"), "/": page("home")})
    result = crawl(f"{site.url}?utm_source=x")
    assert statuses(result) == {"/?utm_source=x": 302, "/count": 302, "/": 200}


def test_a_seed_is_followed_from_http_to_https(serve, crawl, tmp_path):
    cert, trust = certificate(tmp_path)
    site = serve({"/a": page("a")})
    speak_tls_too(site, cert)
    secure = f"https://{site.host}/"
    site.routes["/"] = by_scheme(http=redirect(secure, 301), https=page("home", "/", "/a"))
    assert urls(crawl(site.url, env=trust)) == [site.url, secure, f"{secure}a"]


def test_a_redirect_to_the_very_same_url_leaves_one_record(serve, crawl):
    site = serve({"/endless": redirect("/endless")})
    site.routes["/"] = behind_a_cookie("/", page("home", "/endless"))
    assert statuses(crawl(site.url)) == {"/": 200, "/endless": "too_many_redirects"}
    assert site.paths().count("/") == 2
    assert 2 <= site.paths().count("/endless") <= 6


def test_loops_endless_chains_and_bad_targets_end(serve, crawl):
    routes = {
        "/robots.txt": None,
        "/ping": redirect("/pong"),
        "/pong": redirect("/ping"),
        "/q?a=1&b=2": redirect("/q?b=2&a=1"),
        "/q?b=2&a=1": redirect("/q?a=1&b=2"),
        "/nowhere": Answer(status=302),
        "/malformed": redirect("http://["),
        "/mail": redirect("mailto:a@b.test"),
        "/raw": redirect("/é".encode().decode("latin-1")),
        "/%C3%A9": page("accent"),
    }
    links = "/ping /q?a=1&b=2 /nowhere /malformed /mail /raw /0".split()
    site = serve(
        {"/": page("home", *links), **routes},
        fallback=lambda asked: redirect(f"/{int(asked.path[1:]) + 1}"),
    )
    result = crawl(site.url, REDIRECT_MAX_TIMES=3)
    found = "/ping /q?a=1&b=2 /nowhere /malformed /mail /raw /0 /1 /2".split()
    assert statuses(result) == (
        dict.fromkeys(found, 302)
        | dict.fromkeys(["/", "/%C3%A9"], 200)
        | dict.fromkeys(["/pong", "/q?b=2&a=1", "/3"], "too_many_redirects")
    )
    assert len(site.paths()) == len(result.records)


def test_a_seed_that_moves_within_its_domain_takes_the_scope_along(serve, crawl, tmp_path):
    old, new = serve(), serve(address="127.0.0.2")
    seed, target = f"http://site.test:{old.port}/", f"http://docs.site.test:{new.port}/"
    old.routes["/"] = redirect(target, 301)
    new.routes |= {"/": page("home", "/a", f"{seed}left"), "/a": page("a")}
    names = with_names(tmp_path, {"site.test": old.address, "docs.site.test": new.address})
    result = crawl(seed, env=names)
    assert urls(result) == sorted([seed, target, f"{target}a"])
    assert f"{seed} redirects to {target}" in result.stderr


def test_a_moved_scope_outlasts_a_resume(serve, crawl):
    site = serve({"/old/": redirect("/new/"), "/new/": page("new", "a", "/outside")})
    site.routes |= {"/new/a": page("a", "b"), "/new/b": page("b")}
    crawl(f"{site.url}old/", scope="path", CLOSESPIDER_PAGECOUNT=1)
    crawl(f"{site.url}old/", scope="path")
    assert site.paths() == ["/old/", "/new/", "/new/a", "/new/b"]


def test_a_seed_that_redirects_elsewhere_fails_with_a_command_that_works(serve, crawl):
    other = serve({"/new?a=1&b=2": page("new")}, address="127.0.0.2")
    site = serve({"/": redirect("/hop"), "/hop": redirect(f"{other.url}new?a=1&b=2")})
    result = crawl(site.url, code=1)
    assert other.log == []
    command = result.stderr[result.stderr.index("scrapy crawl site") :].splitlines()[0]
    crawl.command(*shlex.split(command)[1:], "-s", "DOWNLOAD_DELAY=0")
    assert other.paths() == ["/new?a=1&b=2"]


def test_a_seed_that_redirects_in_a_loop_fails(serve, crawl):
    site = serve({"/": redirect("/a"), "/a": redirect("/")})
    assert "loop" in crawl(site.url, code=1).stderr
