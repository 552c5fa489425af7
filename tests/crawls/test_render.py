"""`render`, with a real Chromium."""

import gzip
import json
import os
import re
import signal
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.crawling import wait_until
from tests.crawls.spider_files import spider_file
from tests.needs import missing, program
from tests.proxies import tinyproxy
from tests.replay import chromium as viewer
from tests.replay import pywb
from tests.sites import Answer, page, prose, redirect

SHELL = '<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>'
ROUTER = """
fetch("/api" + location.pathname).then(answer => answer.json()).then(data => {
    document.title = data.title;
    const links = data.links.map(link => `<a href="${link}">more</a>`).join("");
    root.innerHTML = `<main><h1>${data.title}</h1><p>${data.text}</p>${links}</main>`;
});
"""


@pytest.fixture(autouse=True)
def chromium():
    if not find_spec("playwright"):
        missing("the package playwright")
    program("chromium")


def data(title, *links):
    body = json.dumps({"title": title, "text": prose(title, 60), "links": links})
    return Answer(body, content_type="application/json")


def application(links):
    """Routes for an application that draws {path: its links} from what it fetches."""
    routes = {"/app.js": Answer(ROUTER, content_type="text/javascript")}
    for path, targets in links.items():
        routes[path] = Answer(SHELL, headers={"ETag": '"shell"'})
        routes[f"/api{path}"] = data(f"View {path}", *targets)
    return routes


def scripted(script):
    return f'<!doctype html><div id="root"></div><script>{script}</script>'


def marked(crawl):
    """An environment that all of the crawl's processes inherit."""
    return {"CRAWL_UNDER_TEST": str(crawl.cwd)}


def processes(crawl):
    """Chromium's helpers overwrite their environment, but end with the browser, which does not."""
    mark, found = f"CRAWL_UNDER_TEST={crawl.cwd}\0".encode(), {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "comm").read_text().strip()
    return found


def test_a_rendered_page_is_exported_as_it_was_drawn(serve, crawl):
    site = serve(application({"/": []}))
    crawl(site.url, render="auto", warc="yes")
    crawl.command("export", "job", "markdown", "out")
    (exported,) = (crawl.cwd / "out").rglob("*.md")
    assert prose("View /", 60) in exported.read_text()


GALLERY = """<!doctype html><link rel=stylesheet href=/site.css><div id=root></div>
    <script src=/gallery.js></script>"""
DRAW = """const body = JSON.stringify({query: {path: location.pathname}, size: 1});
    const headers = {"Content-Type": "application/json"};
    fetch("/api", {method: "POST", headers, body}).then((got) => got.text()).then((text) => {
        root.innerHTML = `<h1>${text}</h1><img src="/logo"><a href="/a">a</a><a href="/b">b</a>`;
    });"""


def gallery(serve):
    """An application whose pages share a script, a style sheet and pictures on two hosts."""
    picture = Answer(
        '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>',
        content_type="image/svg+xml",
    )
    other = serve({"/back.svg": picture}, address="127.0.0.2")
    routes = dict.fromkeys(("/", "/a", "/b"), GALLERY) | {
        "/gallery.js": Answer(DRAW, content_type="text/javascript"),
        "/site.css": Answer(
            f"h1 {{ background: url({other.url}back.svg) }}", content_type="text/css"
        ),
        "/logo": redirect("/logo.svg"),
        "/logo.svg": picture,
        "/api": lambda asked: f"View of {json.loads(asked.body)['query']['path']}.",
    }
    return serve(routes), other


def archived_urls(folder):
    whole = b"".join(gzip.decompress(file.read_bytes()) for file in folder.glob("warc/*"))
    responses = (part for part in whole.split(b"WARC/1.1\r\n") if b"WARC-Type: response" in part)
    return sorted(re.search(rb"WARC-Target-URI: (\S+)", part)[1].decode() for part in responses)


def test_an_archive_has_all_that_was_loaded_once_across_runs_and_replays(serve, crawl):
    site, other = gallery(serve)
    crawl(site.url, render="auto", warc="yes", CLOSESPIDER_PAGECOUNT=1)
    assert len(archived_urls(crawl.cwd / "job")) == 7
    result = crawl(site.url, render="auto", warc="yes")
    assert result.by_path.keys() == {"/", "/a", "/b"}
    urls = [site.origin + path for path in (*site.routes, "/api", "/api")]
    assert archived_urls(result.folder) == sorted([*urls, f"{other.url}back.svg"])

    assert "Nothing is missing." in crawl.command("export", "job", "mirror", "copy").stderr
    crawl.command("export", "job", "wacz", "site.wacz")
    site.stop()
    other.stop()
    with pywb(crawl.cwd / "site.wacz") as prefix, viewer() as visit:
        opened = visit(f"{prefix}{site.url}b", until="document.images[0]?.complete")
    assert (opened.failed, opened.image_widths) == (set(), [7])
    assert "View of /b." in opened.text


def test_a_mirror_of_an_application_opens_from_disk_and_asks_for_each_file_once(serve, crawl):
    site, other = gallery(serve)
    result = crawl.command("mirror", site.url, "copy", "-s", "DOWNLOAD_DELAY=0", "-s", "JOBDIR=job")
    assert "Nothing is missing." in result.stderr
    assert sorted(site.paths()) == sorted([*site.routes, "/api", "/api"])
    assert other.paths() == ["/back.svg"]
    assert len(archived_urls(result.folder)) == len(site.paths()) + 1
    site.stop()
    with viewer() as visit:
        home = visit((crawl.cwd / "copy/index.html").as_uri(), until="document.images.length")
        opened = visit(home.links[1])
    assert (home.failed | opened.failed, opened.image_widths) == (set(), [7])
    assert "View of /b." in opened.text


def test_hash_routes_are_pages_that_share_one_download(serve, crawl):
    script = """root.innerHTML = `<h1>At ${location.hash}.</h1>
        <a href="#/a?x=1">a</a><a href="#!b">b</a><a href="#/">home</a><a href="#note">note</a>`"""
    site = serve({"/": scripted(script)})
    words = ("mirror", f"{site.url}#!b", "copy", "-a", "extract=text", "-s", "DOWNLOAD_DELAY=0")
    records = crawl.command(*words, "-s", "JOBDIR=job").by_path
    assert records.keys() == {"/", "/#/a?x=1", "/#!b"}
    assert all(f"At {path[1:]}." in record["content"] for path, record in records.items())
    assert site.paths() == ["/"]
    with viewer() as visit:
        start = visit((crawl.cwd / "copy/index.html").as_uri(), until="document.links.length > 1")
        shown = [visit(link).text for link in start.links[:3]]
    assert [text.split()[1] for text in (start.text, *shown)] == ["#!b.", "#/a?x=1.", "#!b.", "."]


def test_wait_and_screenshots_and_the_pages_own_charset(serve, crawl):
    late = "setTimeout(() => root.innerHTML = '<p class=price>Nine ' + 'euros', 1500)"
    html = (scripted(late) + '<a href="/q?w=да">more</a>').encode("cp1251")
    site = serve({"/": Answer(html, content_type="text/html; charset=windows-1251")})
    site.routes["/q?w=%E4%E0"] = page("no price")
    result = crawl(site.url, wait=".price", screenshots="yes", DOWNLOAD_TIMEOUT=15)
    found, other = result.records
    assert (found["error"], other["error"]) == (None, "wait")
    assert "Nine euros" in found["content"]
    assert prose("no price") in other["content"]
    pictures = {(result.folder / record["screenshot"]).read_bytes() for record in (found, other)}
    assert [picture[:4] for picture in pictures] == [b"\x89PNG"] * 2


@pytest.mark.parametrize(
    "arguments",
    [{"wait": "p["}, {"wait": "p", "render": "never"}, {"screenshots": "yes", "render": "auto"}],
)
def test_a_wrong_wait_or_screenshots_is_refused(serve, crawl, arguments):
    (line,) = crawl(serve().url, code=2, **arguments).stderr.splitlines()
    assert f"-a {next(iter(arguments))}" in line


def test_auto_renders_only_the_pages_that_need_it_and_finds_what_always_finds(serve, crawl):
    site = serve(application({"/app": ["/app/a", "/b"], "/app/a": []}))
    site.routes |= {"/": page("home", "/app", "/c"), "/b": page("b"), "/c": page("c")}
    plain = crawl(site.url, JOBDIR="never")
    assert plain.by_path.keys() == {"/", "/app", "/c"}
    assert "render=auto" in plain.stderr

    site.log.clear()
    auto = crawl(site.url, render="auto", warc="yes", env=marked(crawl), **{"css.head": "h1"})
    assert {path for path, r in auto.by_path.items() if r["rendered"]} == {"/app", "/app/a"}
    view = auto.by_path["/app"]
    assert (view["title"], view["head"], view["size"]) == ("View /app", "View /app", len(SHELL))
    assert prose("View /app", 60) in view["content"]
    assert view["links"] == [f"{site.url}app/a", f"{site.url}b"]
    assert sorted(site.paths()) == sorted(site.routes)
    wait_until(lambda: not processes(crawl))

    always = crawl(site.url, render="always", JOBDIR="always").by_path
    assert all(record["rendered"] for record in always.values())
    for path in always.keys() | auto.by_path.keys():
        assert always[path]["content"] == auto.by_path[path]["content"]


def test_auto_starts_no_browser_for_a_site_that_needs_none(serve, crawl):
    running_then = []

    def last(asked):
        running_then.extend(processes(crawl))
        return page("last")

    site = serve({"/": page("home", "/last") + "<script src=/a.js></script>", "/last": last})
    running = crawl.start(site.url, render="auto", env=marked(crawl))
    assert [record["rendered"] for record in running.finish().records] == [False, False]
    assert running_then == [running.process.pid]


def test_what_scripts_ask_for_obeys_the_crawls_rules(serve, crawl):
    private = serve(fallback="private", address="127.0.0.2")
    script = f"""
        root.innerHTML = '<img src="/a.png"><video src="/a.mp4"></video>';
        const urls = ["/old", "/secret", "/logout", "/denied", "/two"];
        Promise.allSettled(urls.map(url => fetch(url).then(answer => answer.text())))
            .then(all => {{
                document.title = all.map(one => one.value ?? "refused").join(" ");
                window.open("{private.url}popup");
                location.href = "/next";
            }});
    """
    site = serve({"/": scripted(script), "/old": redirect("/one"), "/one": "1", "/two": "2"})
    site.routes["/next"] = page("next")
    site.routes["/robots.txt"] = Answer(
        "User-agent: *\nDisallow: /secret", content_type="text/plain"
    )
    arguments = {"header.X-Key": "k3y", "deny": "denied", "DOWNLOAD_DELAY": 0.3}
    with tinyproxy() as proxy:
        result = crawl(site.url, render="auto", proxy=proxy.url, **arguments)

    assert result.by_path["/"]["title"] == "1 refused refused refused 2"
    assert result.by_path.keys() == {"/", "/next"}
    assert sorted(site.paths()) == ["/", "/next", "/old", "/one", "/two"]
    assert result.skipped == {f"{private.url}popup": "scope"}
    assert not private.log
    for asked in site.log:
        assert "tinyproxy" in asked.headers["Via"]
        assert asked.headers["X-Key"] == "k3y"
        assert asked.headers["User-Agent"].startswith("crawlproj/")
    assert min(site.gaps()) > 0.15


def test_scripts_from_another_host_get_no_credentials(serve, crawl):
    script = Answer("document.title = 'drawn'", content_type="text/javascript")
    other = serve({"/lib.js": script}, address="127.0.0.2")
    site = serve({"/": f'<div id="root"></div><script src="{other.url}lib.js"></script>'})
    seed = site.url.replace("//", "//ann:s3cret@")
    result = crawl(seed, render="auto", **{"header.X-Key": "k3y"})
    assert result.by_path["/"]["title"] == "drawn"
    assert [asked.path for asked in other.log] == ["/robots.txt", "/lib.js"]
    assert not any({"Authorization", "X-Key"} & set(asked.headers) for asked in other.log)


def test_a_page_that_hangs_costs_one_record(serve, crawl):
    site = serve(application({"/after": []}))
    site.routes["/"] = scripted("while (true) {}") + '<a href="/after">on</a>'
    records = crawl(site.url, render="always", DOWNLOAD_TIMEOUT=8).by_path
    assert [records["/"][key] for key in ("status", "error", "rendered")] == [200, "render", False]
    assert (records["/after"]["title"], records["/after"]["error"]) == ("View /after", None)


def test_a_browser_that_dies_is_replaced(serve, crawl):
    site, killed = serve(application({"/": ["/a"], "/a": []})), []

    def kill_browser(asked):
        site.routes["/api/"] = data("View /", "/a")
        killed.extend(pid for pid, name in processes(crawl).items() if "chrom" in name)
        for pid in killed:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return site.routes["/api/"]

    site.routes["/api/"] = kill_browser
    records = crawl(site.url, render="auto", env=marked(crawl)).records
    assert killed
    assert [record["title"] for record in records] == ["View /", "View /a"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_no_browser_outlives_a_stopped_crawl_and_no_page_is_left_half_drawn(serve, crawl, stop):
    routes, go_on = application({"/": ["/a"], "/a": []}), threading.Event()
    site = serve(routes | {"/app.js": lambda asked: go_on.wait(60) and routes["/app.js"]})
    running = crawl.start(site.url, render="auto", env=marked(crawl))
    wait_until(lambda: "/app.js" in site.paths())
    assert any("chrom" in name for name in processes(crawl).values())
    running.process.send_signal(stop)
    go_on.set()
    running.finish(-stop if stop == signal.SIGKILL else 143)
    wait_until(lambda: not processes(crawl))

    records = crawl(site.url, render="auto").records
    assert [(r["title"], r["error"]) for r in records] == [("View /", None), ("View /a", None)]


def test_a_recrawl_sees_new_data_behind_an_unchanged_shell(serve, crawl):
    site = serve(application({"/": []}))
    shell = site.routes["/"]
    site.routes["/"] = lambda asked: Answer(status=304) if asked.headers["If-None-Match"] else shell
    crawl(site.url, render="auto", JOBDIR="first")
    site.routes["/api/"] = data("News")
    (record,) = crawl(site.url, render="auto", since="first").records
    assert (record["title"], record["change"]) == ("News", "changed")


def test_callbacks_and_rules_get_the_rendered_page(serve, crawl):
    site = serve(application({"/": ["/a"], "/a": []}))
    source = """
        class Mine(SiteSpider):
            render = "auto"
            rules = [Rule(LinkExtractor(), "item")]

            def item(self, response):
                yield {"head": response.css("h1::text").get()}
    """
    assert crawl(site.url, spider=spider_file(crawl, source)).items == [{"head": "View /a"}]


def test_without_playwright_one_line_says_how_to_get_it(serve, crawl):
    site = serve({"/": SHELL})
    source = """
        import sys

        sys.modules["playwright"] = None

        class Mine(SiteSpider):
            pass
    """
    result = crawl(site.url, spider=spider_file(crawl, source), render="auto", code=2)
    (line,) = result.stderr.splitlines()
    assert "pip install" in line
    assert not site.log
