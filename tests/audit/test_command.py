"""`audit` on a URL and on a folder."""

import pytest

from crawlproj.net.static_site import NO_BASE_URL
from tests.audit.pages import audit, build, sound
from tests.commands.test_html_report import cells, shown
from tests.sites import Answer


def test_each_run_looks_afresh_and_leaves_nothing_behind(serve, crawl):
    site = serve({"/": sound("home", "/a")})
    assert audit(crawl, site.url, code=1)["broken_links"][0]["url"] == f"{site.url}a"
    assert not list(crawl.cwd.iterdir())
    audit(crawl, site.url, "-s", "JOBDIR=job", code=1)
    site.routes["/a"] = sound("a")
    report = audit(crawl, site.url, "-s", "JOBDIR=job", "--fail-on", "notice")
    assert (report["counts"]["pages"], report["findings"]) == (2, [])


def test_another_crawl_is_never_replaced(serve, crawl):
    site = serve({"/": sound("home")})
    before = crawl(site.url).records
    result = crawl.command("audit", site.url, "-s", "JOBDIR=job", code=2)
    assert "another JOBDIR" in result.stderr
    assert result.records == before


def test_a_site_that_could_not_be_read_does_not_pass(serve, crawl):
    site = serve({"/robots.txt": Answer("User-agent: *\nDisallow: /", content_type="text/plain")})
    assert "robots.txt forbids it" in crawl.command("audit", site.url, code=2).stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["./no-such-folder"], "is not a folder"),
        (["."], "holds no HTML file"),
        (["URL", "--base-url", "/docs/"], "--base-url is for a folder"),
        (["URL", "--html", "."], "is a folder"),
    ],
)
def test_a_mistake_is_named_before_any_request(serve, crawl, words, said):
    site = serve()
    result = crawl.command("audit", *(word.replace("URL", site.url) for word in words), code=2)
    assert said in result.stderr
    assert (result.stderr.count("\n"), site.log) == (1, [])


def test_a_folder_is_read_as_a_static_host_would_serve_it(serve, crawl):
    live = serve()
    base = f"{live.url}docs/"
    links = ("about", "guide", f"{base}guide/#step", "/docs/gone", "/blog/", "out.html")
    files = {
        "robots.txt": "User-agent: *\nDisallow: /",
        "index.html": sound("home", *links, head='<meta name="robots" content="nofollow">'),
        "about.html": sound("about", "index.html#nowhere"),
        "guide/index.html": sound("guide", "../about.html", body="<p id=step>"),
        "unlinked.html": sound("unlinked", "lost.png"),
        "404.html": sound("Page not found"),
        "snippet.html": "<p>For inclusion",
    }
    build(crawl.cwd, {"secret.html": sound("secret", "/docs/leak")})
    (build(crawl.cwd / "site", files) / "out.html").symlink_to("../secret.html")
    words = ("--base-url", base, "-s", "DOWNLOAD_DELAY=60", "-a", "workers=2")
    report = audit(crawl, "site", *words, code=1, origin=live.origin)
    assert {link["url"]: link["linked_from"] for link in report["broken_links"]} == {
        "/docs/gone": ["/docs/"],
        "/docs/lost.png": ["/docs/unlinked.html"],
    }
    assert [link["fragment"] for link in report["broken_fragments"]] == ["nowhere"]
    assert sorted(link["url"] for link in report["unverified"]) == ["/blog/", "/docs/out.html"]
    assert (report["findings"], live.log) == ([], [])


def test_a_folder_has_a_sitemap_and_robots_txt_like_any_site(crawl):
    files = {
        "a.html": sound("a"),
        "robots.txt": "User-agent: *\nDisallow: /a\nSitemap: https://site.invalid/map.xml",
        "map.xml": "<urlset><url><loc>https://site.invalid/a</loc></url></urlset>",
    }
    report = audit(crawl, build(crawl.cwd / "site", files), "--base-url", "https://site.invalid")
    assert [(f["check"], f["url"]) for f in report["findings"]] == [
        ("sitemap_blocked", "https://site.invalid/a")
    ]


def test_a_templates_fault_is_shown_once_and_each_page_has_a_view(crawl):
    footer = '<a href="/gone">&lt;img src=x&gt;</a>'
    files = {f"{n}.html": sound(n, body=footer, h1=n > 0) for n in range(9)}
    build(crawl.cwd / "site", files | {"index.html": sound("home", *files)})
    said = crawl.command("audit", "site", "--html", "report.html", code=1).stdout
    assert "404 Not Found  /gone  (on 9 pages)\n" in said
    assert (said.count("linked from"), NO_BASE_URL in said) == (3, False)
    with shown(crawl.cwd / "report.html", width=360) as tab:
        assert [s.get_attribute("id") for s in tab.locator("section").all()][:2] == [
            *("broken_links", "h1_missing")
        ]
        assert "Fix: Mark the page's main heading" in tab.inner_text("#h1_missing")
        assert cells(tab, "broken_links", 3) == ["9"]
        tab.click("#h1_missing td a")
        tab.wait_for_selector("#view h2")
        _, findings, sources = tab.locator("#view .card").all_inner_texts()
        assert "line 4, “<img src=x>”" in findings
        assert "Missing main headings" in findings
        assert "/ (home page)" in sources
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        tab.go_back()
        tab.wait_for_selector("#h1_missing td")
