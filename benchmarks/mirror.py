"""Mirrors beside those of wget and HTTrack, opened in Chromium without their origin."""

import json
import shutil
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from mimetypes import guess_file_type
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urldefrag, urljoin
from urllib.request import url2pathname

import turbohtml

from benchmarks.bench import SCRAPY
from benchmarks.measure import Failed, measure
from benchmarks.table import Table, figure
from tests.cms import WordPress
from tests.needs import debian_docs, program
from tests.nginx import nginx
from tests.replay import chromium, get
from tests.sites import Answer, Site, prose

# The browser that opens the copies cannot reach this address.
_ADDRESS = "127.0.0.2"
_PAGES_OPENED = 8
_PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="{}"/>'


def _commands(origin, start):
    """Each at its full speed, and kept from any host that a real page names."""
    url = f"{origin}/{start}"
    limits = ["--disable-security-limits", "-A0", "-%c0", "-c8"]
    return {
        "crawlproj": [
            *(*SCRAPY, "mirror", url, "copy", "-s", "DOWNLOAD_DELAY=0"),
            *("-a", f"deny=^(?!{origin}/)"),
        ],
        "wget": [
            *(program("wget"), "--mirror", "--convert-links", "--page-requisites"),
            *("--adjust-extension", f"--accept-regex=^{origin}/"),
            *("--quiet", "--directory-prefix=copy", url),
        ],
        "HTTrack": [program("httrack"), url, "-O", "copy", "-q", *limits, "-*", f"+{origin}/*"],
    }


def _compare(bench, name, origin, start=""):
    @cache
    def is_served(url):
        with suppress(URLError):
            return url.startswith(f"{origin}/") and get(url).close() is None
        return False

    columns = ("Pages", "Failed requests", "Dead links", "Wall s", "CPU s", "Against ours")
    table, ours = Table(name, "Tool", *columns), None
    for tool, words in _commands(origin, start).items():
        # wget exits with 8 if the site has a broken link.
        run = bench.median(lambda words=words: measure(words, bench.new_folder(), codes=(0, 8)))
        ours = ours or run
        copy = next((run.folder / "copy").glob(f"{_ADDRESS}*"), None)
        if copy is None:
            raise Failed(f"{tool} made no copy")
        pages, failed, dead = _inspect(copy, origin, is_served)
        most = 0 if run is ours else None
        against = "" if run is ours else figure(run.wall / ours.wall, "×", least=1)
        table.row(
            tool,
            pages,
            figure(failed, most=most),
            figure(dead, most=most),
            run.wall,
            run.cpu,
            against,
        )


def _inspect(copy, origin, is_served):
    """Counts pages, and the distinct failed requests and dead links that the origin serves."""

    def on_origin(url):
        if not url.startswith("file:"):
            return url
        return origin + url.removeprefix(copy.as_uri()).removeprefix("file://")

    pages = sorted(page for page in copy.rglob("*.html") if page.is_file())
    targets = set()
    for page in pages:
        anchors = turbohtml.parse(page.read_bytes()).select("a[href]")
        hrefs = {urldefrag(anchor.attr("href") or "").url for anchor in anchors}
        targets |= {urljoin(page.as_uri(), href) for href in hrefs}
    dead = {url for url in targets if not _is_file(url)}
    with chromium() as visit:
        sample = pages[:: max(1, len(pages) // _PAGES_OPENED)][:_PAGES_OPENED]
        failed = {url for page in sample for url in visit(page.as_uri()).failed}
    return len(pages), *(sum(is_served(on_origin(url)) for url in urls) for urls in (failed, dead))


def _is_file(url):
    return url.startswith("file:") and Path(url2pathname(url, require_scheme=True)).is_file()


def _manual(bench, package, name):
    with nginx(debian_docs(package), address=_ADDRESS) as server:
        _compare(bench, name, server.origin, "index.html")


def mirror_postgresql(bench):
    """A mirror of PostgreSQL's manual, beside wget's and HTTrack's."""
    _manual(bench, "postgresql-doc-15", "The PostgreSQL manual")


def mirror_python(bench):
    """The same for Python's manual."""
    _manual(bench, "python3.11-doc", "The Python manual")


def mirror_latency(bench):
    """The same for SQLite's manual, from a server that takes 20 ms to answer."""
    folder = debian_docs("sqlite3-doc")

    def answer(asked):
        file = folder / (asked.path.partition("?")[0].lstrip("/") or "index.html")
        return (
            Answer(file.read_bytes(), content_type=guess_file_type(file)[0])
            if file.is_file()
            else None
        )

    site = Site(fallback=answer, address=_ADDRESS, latency=bench.size(0.02, 0))
    try:
        _compare(bench, "The SQLite manual, 20 ms away", site.origin)
    finally:
        site.stop()


def mirror_wordpress(bench):
    """The same for a WordPress blog."""
    with WordPress(articles=bench.size(100, 10), address=_ADDRESS) as blog:
        _compare(bench, "WordPress", blog.origin)


def mirror_react(bench):
    """The same for an application built with React and Vite. It installs them with npm."""
    with _react_app(bench.new_folder(), bench.size(20, 3)) as server:
        _compare(bench, "A React application", server.origin)


@contextmanager
def _react_app(folder, size):
    shutil.copytree(Path(__file__).with_name("react_app"), folder, dirs_exist_ok=True)
    data, pictures = folder / "public/data", folder / "public/pictures"
    data.mkdir(parents=True)
    pictures.mkdir()
    titles = [prose(number, 2) for number in range(size)]
    (data / "titles.json").write_text(json.dumps(titles))
    (pictures / "banner.svg").write_text(_PICTURE.format(9))
    for number, title in enumerate(titles):
        (data / f"{number}.json").write_text(json.dumps({"title": title, "text": prose(title, 80)}))
        (pictures / f"{number}.svg").write_text(_PICTURE.format(50 + number))
    for words in (["install", "--no-audit"], ["exec", "--no", "vite", "build"]):
        subprocess.run([program("npm"), *words], cwd=folder, check=True, capture_output=True)
    routes = "location /entries/ { try_files /index.html =404; }"
    with nginx(folder / "dist", address=_ADDRESS, directives=routes) as server:
        yield server
