"""Debian's documentation sites behind nginx, with `wget -r` as the judge of what is there."""

import re
import subprocess
from urllib.parse import unquote

import lxml.html
import pytest

from tests.crawling import environment
from tests.needs import debian_docs, program
from tests.nginx import nginx

# Fewer pages than this would mean that both crawlers stopped early.
LEAST_PAGES = {
    "openjdk-17-doc": 10_000,
    "postgresql-doc-15": 1100,
    "python3.11-doc": 500,
    "apache2-doc": 2000,
}


def file_of(path):
    path = unquote(path.partition("?")[0])
    return f"{path}index.html" if path.endswith("/") else path


def pages_found_by_wget(server, folder):
    folder.mkdir()
    options = "--no-config -q -r -l inf --delete-after -nd --follow-tags=a,area,frame,iframe,meta"
    words = [program("wget"), *options.split(), f"{server.url}index.html"]
    # 8 says that some link was broken.
    assert subprocess.run(words, cwd=folder, env=environment()).returncode in (0, 8)
    files = {file_of(served.path) for served in server.log() if served.status == 200}
    return {file for file in files if file.endswith(".html")}


def title_in(file):
    """Decoded as the file declares, and parsed by a library that the crawler does not use."""
    data = file.read_bytes()
    declared = re.search(rb"""(?:charset|encoding)=["']?([\w-]+)""", data[:2000])
    found = re.search(rb"<title>.*?</title>", data, re.DOTALL | re.IGNORECASE)
    if not found:
        return None
    markup = found[0].decode(declared[1].decode() if declared else "utf-8")
    text = lxml.html.document_fromstring(markup).findtext(".//title")
    return re.sub(r"[ \t\r\n]+", " ", text).strip(" ") or None


@pytest.mark.parametrize("package", LEAST_PAGES)
def test_every_linked_page_is_found_with_its_title(package, crawl, tmp_path):
    folder = debian_docs(package)
    with nginx(folder) as server:
        expected = pages_found_by_wget(server, tmp_path / "wget")
        result = crawl.start(f"{server.url}index.html", extract="none").finish(timeout=600)
    records = result.by_path
    titles = {file_of(path): r["title"] for path, r in records.items() if r["status"] == 200}

    assert len(expected) >= LEAST_PAGES[package]
    assert expected - titles.keys() == set()
    assert [path for path, record in records.items() if record["error"]] == []
    assert [url for url, reason in result.skipped.items() if reason == "trap"] == []
    assert {p: titles[p] for p in expected if titles[p] != title_in(folder / p[1:])} == {}
    if package == "apache2-doc":
        assert "euc-kr" in {record["encoding"] for record in records.values()}
