"""`warc` and `assets`, read back with warcio."""

import gzip
import io
import signal
import subprocess
import sys
import threading
from collections import Counter

from warcio.archiveiterator import ArchiveIterator

from tests.crawling import wait_until
from tests.sites import Answer, Raw, in_turn, page, redirect, tree

PNG = Answer(b"\x89PNG\r\n\x1a\n\0\xff", content_type="image/png")


def archives(result):
    return sorted((result.folder / "warc").iterdir())


def entries(path):
    """The type and URL of each record."""
    with path.open("rb") as file:
        return [(r.rec_type, r.rec_headers["WARC-Target-URI"]) for r in ArchiveIterator(file)]


def stored(result, record):
    """The status and decoded body at the place that the record names."""
    place = record["warc"]
    with (result.folder / place["file"]).open("rb") as file:
        file.seek(place["offset"])
        member = gzip.decompress(file.read(place["length"]))
    assert member.startswith(b"WARC/1.1\r\n")
    response = next(ArchiveIterator(io.BytesIO(member)))
    assert response.rec_headers["WARC-Target-URI"] == record["url"]
    return int(response.http_headers.get_statuscode()), response.content_stream().read()


def assert_sound(result):
    """warcio accepts the files, and they hold each record's response once and no other."""
    command = [sys.executable, "-m", "warcio.cli", "check", "-v", *archives(result)]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    listed = [entries(path) for path in archives(result)]
    assert checked.stdout.count("digest pass") == sum(map(len, listed))
    assert all(file[0][0] == "warcinfo" for file in listed)
    answered = Counter(record["url"] for record in result.records if record["warc"])
    for kind in ("response", "request"):
        assert Counter(url for file in listed for was, url in file if was == kind) == answered


def test_every_response_is_kept_as_it_came(serve, crawl):
    chunks = b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
    routes = {
        "/packed": Answer(gzip.compress(b"<p>packed"), headers={"Content-Encoding": "gzip"}),
        "/chunked": Raw(b"HTTP/1.1 200 OK\r\nConnection: close\r\n" + chunks),
        "/moved": redirect("/packed", 301),
        "/flaky": in_turn(Answer("down", 500), "up"),
        "/lost": None,
        "/unwanted": PNG,
        "/silent": Raw(),
    }
    site = serve(routes | {"/": page("home", *routes)})
    result = crawl(site.url, warc="yes", RETRY_TIMES=1)

    records = result.by_path
    assert records.pop("/silent")["warc"] is None
    assert {path: stored(result, record) for path, record in records.items()} == {
        "/": (200, site.routes["/"].encode()),
        "/packed": (200, b"<p>packed"),
        "/chunked": (200, b"abc"),
        "/moved": (301, b""),
        "/flaky": (200, b"up"),
        "/lost": (404, b"not found"),
        "/unwanted": (200, b""),
    }
    assert_sound(result)


def test_a_failed_retry_does_not_keep_the_response_before_it(serve, crawl):
    site = serve({"/": page("home", "/a"), "/a": in_turn(redirect("/a"), Raw())})
    record = crawl(site.url, warc="yes", RETRY_TIMES=0).by_path["/a"]
    assert (record["status"], record["warc"]) == (None, None)


def test_assets_are_fetched_only_on_request_and_add_no_depth(serve, crawl):
    elsewhere = serve(fallback=PNG, address="127.0.0.2")
    embeds = (
        '<link rel=stylesheet href="/static/a.css?1"><script src="/static/a.js"></script>'
        f'<img src="/static/a.png" srcset="/static/2x.png 2x"><img src="{elsewhere.url}ad.png">'
    )
    sheet = '@import "b.css"; p { background: url(../static/back.png) }'
    assets = {
        "/static/a.css?1": Answer(sheet, content_type="text/css"),
        "/static/b.css": Answer("@font-face { src: url('f.woff2') }", content_type="text/css"),
        "/static/a.js": Answer("let a", content_type="text/javascript"),
        "/docs/paper.pdf": Answer(b"%PDF-\0", content_type="application/pdf"),
        **{f"/static/{name}": PNG for name in ("a.png", "2x.png", "back.png", "f.woff2")},
    }
    pages = {"/docs/": page("home", "a", "paper.pdf"), "/docs/a": page("a", "deep") + embeds}
    site = serve(pages | assets)
    common = {"scope": "path", "DEPTH_LIMIT": 1}

    plain = crawl(f"{site.url}docs/", JOBDIR="plain", **common)
    assert plain.by_path.keys() == pages.keys()
    assert not [path for path in site.paths() if path.startswith("/static/")]
    assert plain.skipped[f"{site.url}docs/paper.pdf"] == "asset"
    assert not (plain.folder / "warc").exists()

    result = crawl(f"{site.url}docs/", assets="yes", warc="yes", **common)
    assert result.by_path.keys() == {*pages, *assets}
    assert stored(result, result.by_path["/static/f.woff2"]) == (200, PNG.body)
    assert result.by_path["/docs/paper.pdf"]["size"] == 6
    assert result.by_path["/static/a.js"]["content"] is None
    assert result.skipped[f"{elsewhere.url}ad.png"] == "scope"
    assert not elsewhere.log


def test_files_roll_by_size_also_with_several_workers(serve, crawl):
    site = serve(tree(60))
    result = crawl(site.url, warc="yes", workers=2, WARC_FILE_SIZE=5000)
    sizes = [path.stat().st_size for path in archives(result)]
    assert len(sizes) > 5
    assert max(sizes) < 5000 + 1500
    assert sum(size < 5000 for size in sizes) <= 2
    for path, record in result.by_path.items():
        assert stored(result, record) == (200, site.routes[path].encode())
    assert_sound(result)


def test_the_archive_is_whole_after_kills_that_tear_it(serve, crawl):
    site = serve(tree(150))
    bodies, arguments = dict(site.routes), {"warc": "yes", "WARC_FILE_SIZE": 20_000}
    for held in ("/40", "/100"):
        go_on = threading.Event()
        site.routes[held] = lambda asked, go_on=go_on: go_on.wait(60) and bodies[asked.path]
        running = crawl.start(site.url, **arguments)
        pages = running.folder / "pages.jsonl"
        wait_until(
            lambda held=held, pages=pages: (
                held in site.paths() and pages.read_bytes().count(b"\n") > int(held[1:]) - 20
            )
        )
        running.process.kill()
        killed = running.finish(-signal.SIGKILL)
        go_on.set()
        # As if the kill had come in the middle of a write.
        with archives(killed)[-1].open("ab") as file:
            file.write(gzip.compress(b"WARC/1.1\r\nWARC-Type: response\r\n")[:20])

    result = crawl(site.url, **arguments)
    assert {path: stored(result, r)[1].decode() for path, r in result.by_path.items()} == bodies
    assert_sound(result)
