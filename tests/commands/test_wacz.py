"""`export DIR wacz FILE`, judged by the format's own tools."""

import gzip
import json
import os
import subprocess
from zipfile import ZipFile

import pytest

from crawlproj.exports.cdxj import surt
from tests.needs import program
from tests.replay import get, pywb
from tests.sites import Answer, page, prose, redirect


def test_wacz_validates_it_and_pywb_finds_every_url_by_its_index(serve, crawl):
    paths = ["/Docs/", "/a//b", "/q?b=2&a=1&a", "/caf%C3%A9%20x", "/100%2525", "/s?x=%7B%26"]
    site = serve({path: page(number) for number, path in enumerate(paths)})
    large = os.urandom(1 << 20)
    site.routes["/"] = page("home", *paths, "/Docs", "/large.bin")
    site.routes["/Docs"] = redirect("/Docs/", 301)
    site.routes["/large.bin"] = Answer(large, content_type="application/octet-stream")
    crawl(site.url, warc="yes", assets="yes", extract="none", WARC_FILE_SIZE=3000)
    site.stop()
    with max((crawl.cwd / "job/warc").iterdir()).open("ab") as file:
        file.write(b"what a killed crawl left")
    for _ in range(2):
        assert "Wrote 7 pages" in crawl.command("export", "job", "wacz", "site.wacz").stderr

    wacz = crawl.cwd / "site.wacz"
    with ZipFile(wacz) as archive:
        pages = [json.loads(line) for line in archive.read("pages/pages.jsonl").splitlines()]
        index = archive.read("indexes/index.cdx.gz")
        place = json.loads(archive.read("indexes/index.idx").splitlines()[1].split(b" ", 2)[2])
    assert (pages[1]["url"], pages[1]["title"]) == (site.url, "home")
    assert prose("home") in pages[1]["text"]
    lines = gzip.decompress(index[place["offset"] :][: place["length"]]).splitlines()
    assert (len(lines), lines) == (len(site.routes), sorted(lines))
    subprocess.run([program("wacz"), "validate", "-f", wacz], check=True, capture_output=True)
    with pywb(wacz) as prefix:
        for path in ["/", *paths]:
            assert get(f"{prefix}id_/{site.origin}{path}").read().decode() == site.routes[path]
        assert get(f"{prefix}id_/{site.url}large.bin").read() == large

    with ZipFile(crawl.cwd / "mine.zip", "w") as other:
        other.writestr("notes.txt", "mine")
    assert "--force" in crawl.command("export", "job", "wacz", "mine.zip", code=2).stderr


@pytest.mark.parametrize(("more", "has_aside"), [({}, True), ({"drop": "aside"}, False)])
def test_the_text_to_search(serve, crawl, more, has_aside):
    site = serve()
    site.routes["/"] = f"<p>{prose('home')}</p><aside>Ferry times</aside><script>code()</script>"
    crawl(site.url, warc="yes", extract="markdown", **more)
    crawl.command("export", "job", "wacz", "site.wacz")
    with ZipFile(crawl.cwd / "site.wacz") as archive:
        text = json.loads(archive.read("pages/pages.jsonl").splitlines()[1])["text"]
    assert text == prose("home") + " Ferry times" * has_aside


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www2.example.org/", "org,example)/"),
        ("http://a.example.org:8080/B/?", "org,example,a:8080)/b"),
        (f"http://example.org/?z=1&PHPSESSID={'a' * 32}&b=%2541", "org,example)/?b=a&z=1"),
    ],
)
def test_keys(url, key):
    assert surt(url) == key


def test_a_secret_in_the_seed_stays_out_of_it(serve, crawl):
    site = serve(fallback=page("home"))
    crawl(f"{site.url}?api_key=s3cret-value", warc="yes")
    crawl.command("export", "job", "wacz", "site.wacz")
    with ZipFile(crawl.cwd / "site.wacz") as archive:
        members = [(name, archive.read(name)) for name in archive.namelist()]
    whole = b"".join(gzip.decompress(data) if ".gz" in name else data for name, data in members)
    assert b"api_key" in whole
    assert b"s3cret" not in whole
