"""`-a external=yes`. Every other site here is a server on loopback."""

import json
from types import SimpleNamespace

import pytest

from crawlproj.reports.graph import Page
from crawlproj.reports.verdicts import Verdicts
from tests.audit.pages import audit, build, sound
from tests.sites import Answer, Raw, page, redirect


def report_of(crawl, code):
    return json.loads(crawl.command("report", "job", "--json", code=code).stdout)


def unless_head(answer):
    return lambda asked: answer if asked.method == "HEAD" else page("fine")


def test_each_link_is_checked_once_and_only_proof_makes_it_broken(serve, crawl):
    down, sick, far = (serve(address=f"127.0.0.{n}") for n in (3, 4, 5))
    down.stop()
    sick.fallback = Answer(status=503)
    other = serve(
        {
            "/robots.txt": Answer("User-agent: *\nDisallow: /banned", content_type="text/plain"),
            "/fine": page("fine", "/never"),
            "/no-head": unless_head(Answer(status=405)),
            "/head-404": unless_head(Answer(status=404)),
            "/head-hangs-up": unless_head(Raw()),
            "/moved": redirect("/fine", 301),
            "/to-gone": redirect(f"{far.url}gone"),
            "/loop": redirect("/loop2"),
            "/loop2": redirect("/loop"),
            **{f"/{status}": Answer(status=status) for status in (401, 403, 410, 429, 500, 999)},
        },
        address="127.0.0.2",
    )
    paths = {*other.routes, "/banned", "/gone"} - {"/robots.txt", "/loop2"}
    links = [*(other.origin + path for path in paths), down.url, sick.url]
    site = serve({"/": page("home", "/a", "/away", *links), "/a": page("a", *links)})
    site.routes["/a"] += f'<img src="{other.url}gone.png">'
    site.routes["/away"] = redirect(f"{other.url}left")
    secrets = {"header.X-Key": "secret-key", "external": "yes", "assets": "yes"}
    result = crawl(site.url.replace("//", "//me:password@"), RETRY_TIMES=0, **secrets)
    report = report_of(crawl, 1)

    def urls(key):
        return {link["url"].replace(other.origin, "") for link in report[key]}

    assert urls("broken_links") == {
        *("/gone", "/gone.png", "/410", "/500", "/left", "/loop", f"{far.url}gone", down.url)
    }
    assert urls("unverified") == {"/401", "/403", "/429", "/999", "/banned", sick.url}
    assert all(link["linked_from"] for link in report["broken_links"] + report["unverified"])
    assert (report["counts"]["pages"], report["counts"]["failed"]) == (2, 0)
    assert "2 pages, 1 redirect, 0 failed" in result.stderr

    said = crawl.command("page", "job", f"{other.url}410").stdout
    assert f"Failed: HTTP 410.\n\nLinked from 2 pages:\n  {site.url}" in said

    asked = [(request.method, request.path) for request in other.log]
    assert [method for method, path in asked if path == "/fine"] == ["HEAD"]
    assert [method for method, path in asked if path == "/gone"] == ["HEAD", "GET"]
    assert not {"/never", "/banned"} & set(other.paths())
    for request in other.log:
        assert not {"authorization", "x-key", "referer"} & {*map(str.lower, request.headers)}


def test_outside_links_use_up_no_limit_and_stay_out_of_feeds(serve, crawl):
    other = serve(fallback=page("other"), address="127.0.0.2")
    site = serve({"/": page("home", *(f"{other.url}{n}" for n in range(5)), "/a")})
    site.routes["/a"] = page("a", "/b", f"{other.url}gone")
    other.routes["/gone"] = Answer(status=404)
    crawl(site.url, "-o", "feed.jsonl", external="yes", DEPTH_LIMIT=1, max_per_host=2)
    assert [link["url"] for link in report_of(crawl, 1)["broken_links"]] == [f"{other.url}gone"]
    assert len((crawl.cwd / "feed.jsonl").read_text().splitlines()) == 2


def test_a_site_that_asks_for_a_long_pause_is_left_alone_and_not_waited_for(serve, crawl):
    busy = Answer(status=429, headers={"Retry-After": 300})
    other = serve({f"/{n}": busy for n in range(3)}, address="127.0.0.2")
    site = serve({"/": sound("home", *(other.origin + path for path in other.routes))})
    report = audit(crawl, site.url, "-s", "CONCURRENT_REQUESTS_PER_DOMAIN=1")
    assert sorted(link["problem"][:9] for link in report["unverified"]) == [
        *("429 Too M", "Not asked", "Not asked")
    ]
    assert (len(other.paths()), report["state"]) == (1, "finished")


def test_a_browsers_cookies_and_default_headers_stay_home(serve, crawl):
    other = serve(fallback=page("other"), address="127.0.0.2")
    site = serve({"/?token=very-secret": sound("home", other.url, "/gone")})
    (crawl.cwd / "cookies.txt").write_text("127.0.0.2\tFALSE\t/\tFALSE\t0\tsession\tmine\n")
    words = ("-a", "cookies=cookies.txt", "-s", 'DEFAULT_REQUEST_HEADERS={"X-Key": "the-key"}')
    report = audit(crawl, f"{site.url}?token=very-secret", *words, code=1)
    assert [(asked.headers["Cookie"], asked.headers["X-Key"]) for asked in other.log] == [
        (None, None)
    ] * 2
    assert report["broken_links"][0]["linked_from"] == [f"{site.url}?token=***"]
    assert "very-secret" not in json.dumps(report)


def test_a_folder_needs_no_delay_but_other_sites_get_theirs(serve, crawl):
    other = serve(fallback=page("other"), address="127.0.0.2")
    build(crawl.cwd / "site", {"index.html": sound("home", f"{other.url}a", f"{other.url}b")})
    (refused, _) = audit(crawl, "site")["unverified"]
    assert "its address is private" in refused["problem"]
    assert other.log == []
    words = ("-s", "ALLOW_PRIVATE_ADDRESSES=True", "-s", "DOWNLOAD_DELAY=0.2")
    assert audit(crawl, "site", *words)["unverified"] == []
    assert len(other.log) == 3
    assert min(other.gaps()) > 0.15


@pytest.mark.parametrize(
    ("answering", "in_folder", "offline", "is_broken"),
    [
        ("http://localhost:8000/", False, False, False),
        ("https://site.example/", True, False, False),
        ("https://site.example/", False, True, False),
        ("https://site.example/", False, False, True),
    ],
)
def test_no_answer_proves_nothing_unless_our_network_is_up(
    answering, in_folder, offline, is_broken
):
    pages = [
        Page(answering, 0, recorded=True, status=200),
        Page(
            "https://other.example/",
            1,
            recorded=True,
            is_outside=True,
            error="dns",
            offline=offline,
        ),
    ]
    graph = SimpleNamespace(pages=pages, loops=(), next={}, linking=lambda node: [0])
    verdicts = Verdicts(graph, in_folder=in_folder)
    assert (1 in verdicts.broken, 1 in verdicts.unverified) == (is_broken, not is_broken)
