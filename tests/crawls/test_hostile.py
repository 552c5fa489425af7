"""Answers that could hang the crawler or use up its memory each cost one record at most."""

import time
import zlib
from itertools import repeat
from pathlib import Path

import pytest

from tests.needs import missing
from tests.sites import Answer, Raw, page, redirect

MIB = 2**20
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
# Runs in the crawl's process. ru_maxrss would start from the size of the process that forked it.
PEAK_REPORTER = """
from pathlib import Path

from scrapy import signals


class Peak:
    @classmethod
    def from_crawler(cls, crawler):
        peak = cls()
        crawler.signals.connect(peak.write, signals.spider_closed)
        return peak

    def write(self):
        Path("status.txt").write_text(Path("/proc/self/status").read_text())
"""


@pytest.fixture
def survive(serve, crawl):
    """Crawls the routes from a page that also links to a harmless one."""
    if not Path("/proc/self/status").exists():
        missing("the /proc file system")

    def run(routes, *, megabytes, links=(), **arguments):
        site = serve({"/": page("/", *routes, *links, "/fine"), "/fine": page("/fine"), **routes})
        (crawl.cwd / "peak.py").write_text(PEAK_REPORTER)
        result = crawl(site.url, EXTENSIONS='{"peak.Peak": 0}', RETRY_TIMES=0, **arguments)
        assert result.by_path["/fine"]["title"] == "/fine"
        kilobytes = (crawl.cwd / "status.txt").read_text().partition("VmHWM:")[2].split()[0]
        assert int(kilobytes) < megabytes * 1024
        return result

    return run


def errors(result, routes):
    records = result.by_path
    return {path: records[path]["error"] for path in routes}


def gzip_of_gigabytes():
    """After a full flush, a block of deflate may be repeated as it is."""
    packer = zlib.compressobj(9, wbits=31)
    first, more = (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    return first + more * 4096


def zstd_of_gigabytes():
    """A frame of run-length blocks, each for 128 KiB of spaces."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + ((131072 << 3 | 2).to_bytes(3, "little") + b" ") * 32768


def test_bodies_that_inflate_to_gigabytes(survive):
    bomb = gzip_of_gigabytes()
    routes = {
        "/gzip": Answer(bomb, headers={"Content-Encoding": "gzip"}),
        "/undeclared": Answer(bomb),
        "/twice": Answer(zlib.compress(bomb, wbits=31), headers={"Content-Encoding": "gzip, gzip"}),
        "/zstd": Answer(zstd_of_gigabytes(), headers={"Content-Encoding": "zstd"}),
    }
    assert errors(survive(routes, megabytes=300), routes) == dict.fromkeys(routes, "too_large")


def test_downloads_of_200_megabytes_are_given_up(survive):
    sent = {}

    def download(head):
        def pieces(path):
            yield head + b"\r\n"
            for sent[path] in range(200):
                yield b"x" * MIB

        return lambda asked: Raw(pieces(asked.path))

    routes = {
        "/declared": download(OK + b"Content-Length: %d\r\n" % (200 * MIB)),
        "/undeclared": download(OK),
        "/video": download(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n"),
    }
    result = survive(routes, megabytes=250)
    assert errors(result, routes) == dict.fromkeys(routes, "too_large") | {"/video": None}
    assert max(sent.values()) < 100


def test_endless_drips_time_out(survive):
    def drip(start, drop):
        def pieces():
            yield start
            for piece in repeat(drop):
                time.sleep(0.05)
                yield piece

        return lambda asked: Raw(pieces())

    routes = {
        "/body": drip(OK + b"\r\n", b"x"),
        "/chunks": drip(OK + b"Transfer-Encoding: chunked\r\n\r\n", b"1\r\nx\r\n"),
        "/headers": drip(OK, b"X-More: 1\r\n"),
        "/continue": drip(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    }
    result = survive(routes, megabytes=200, DOWNLOAD_TIMEOUT=3)
    assert errors(result, routes) == dict.fromkeys(routes, "timeout")


def test_a_page_with_100_000_links(survive):
    routes = {"/many": page("/many", *(f"/p/{n}" for n in range(100_000)))}
    result = survive(routes, megabytes=450, DEPTH_LIMIT=1)
    assert len(result.by_path["/many"]["links"]) == len(result.skipped) == 100_000


@pytest.mark.parametrize("extract", ["text", "markdown"])
def test_deep_and_tangled_html(survive, extract):
    end = "the bottom <a href=/below>link</a>"
    routes = {
        "/divs": "<div>" * 100_000 + end,
        "/tables": "<table><tr><td>" * 20_000 + end,
        "/lists": "<ul><li>a" * 20_000 + end,
        "/formatting": "<b><i><p>a</b>" * 10_000 + end,
        "/attributes": "<p " + " ".join(f"a{n}=1" for n in range(20_000)) + ">" + end,
    }
    records = survive(routes, megabytes=400, extract=extract, **{"css.all": "body"}).by_path
    for path in routes:
        assert records[path]["links"] == [records["/below"]["url"]]
        assert records[path]["error"] or "the bottom" in records[path]["content"]


def test_very_long_urls(survive):
    fits, too_long, huge = ("/" + "a" * length for length in (7000, 9000, 2_000_000))
    routes = {fits: page("fits"), "/moved": redirect(f"{too_long}b")}
    result = survive(routes, megabytes=250, links=[too_long, huge])
    assert result.by_path[fits]["status"] == 200
    assert list(result.skipped.values()) == ["too_long"] * 3


def test_sloppy_and_huge_headers(survive):
    body = page("readable").encode()
    readable = {
        "/bare-newlines": b"HTTP/1.1 200 OK\nContent-Type: text/html\n\n",
        "/no-reason": b"HTTP/1.0 200\r\nContent-Type: text/html\r\n\r\n",
        "/no-colon": OK + b"just some words\r\n\r\n",
        "/spaces": OK + b"Bad Name : x\r\nX-Folded: a\r\n b\r\n\r\n",
        "/bytes": OK + b"X-Name: caf\xe9\x00\x01\r\nSet-Cookie: \xff=\xfe\r\nETag: \xff\r\n\r\n",
        "/bad-length": OK + b"Content-Length: lots\r\n\r\n",
        "/long": OK + b"Content-Security-Policy: " + b"a" * 100_000 + b"\r\n\r\n",
        "/many": OK + b"".join(b"X-%d: 1\r\n" % n for n in range(5000)) + b"\r\n",
    }
    unreadable = {
        "/huge": Raw(OK + b"X: " + b"a" * (10 * MIB) + b"\r\n\r\n"),
        "/endless": lambda asked: Raw(repeat(OK * 1000)),
        "/not-http": Raw(b"SSH-2.0-server\r\n\r\n"),
        "/bad-chunk": Raw(OK + b"Transfer-Encoding: chunked\r\n\r\nzz\r\nx"),
    }
    routes = {path: Raw(head + body) for path, head in readable.items()}
    result = survive(routes | unreadable, megabytes=200, warc="yes")
    assert {path: result.by_path[path]["title"] for path in readable} == dict.fromkeys(
        readable, "readable"
    )
    assert all(errors(result, unreadable).values())
