"""The audit beside lychee and linkinator, on real manuals with planted faults.

Each manual is copied, and its links to other sites are pointed at a server on loopback. Whether a
reported link is really broken is decided here, with lxml and the file system.
"""

import json
import re
import shutil
from functools import cache
from urllib.parse import unquote, urljoin, urlsplit

import lxml.html

from benchmarks import downloads
from benchmarks.bench import SCRAPY, median_run
from benchmarks.measure import Failed, measure
from benchmarks.table import Table, figure
from tests.needs import debian_docs
from tests.nginx import nginx

MANUALS = ("python3.11-doc", "postgresql-doc-15")
OUTSIDE = """
    location / { return 200; }
    location /dead { return 404; }
    location /to-dead { return 301 /dead-end; }
    location /login { return 403; }
    location /no-head { if ($request_method = HEAD) { return 405; } return 200; }
"""
FAULTS = (
    '<a href="gone-{n}.html">a page</a>',
    '<img src="gone-{n}.png" alt="">',
    '<script src="gone-{n}.js"></script>',
    '<link rel="license" href="gone-{n}.txt">',
    '<a href="index.html#gone-{n}">a part of another page</a>',
    '<a href="#gone-{n}">a part of this page</a>',
    '<a href="{outside}/dead-{n}">another site</a>',
    '<a href="{outside}/to-dead-{n}">a redirect on another site</a>',
)
DECOYS = (
    '<a href="#top">up</a> <a href="index.html#:~:text=the">a text fragment</a>',
    '<a href="#caf%C3%A9-{n}" id="café-{n}">escapes</a> <a href="index.html#/route">a route</a>',
    '<a href="{outside}/login-{n}">a login</a> <a href="{outside}/no-head-{n}">no HEAD</a>',
)
_OTHER_SITE = re.compile(rb"""(?i)https?://|(?<=["'(])//(?=\w)""")
# No tool may leave this machine, even by a link that the copy has missed.
_ELSEWHERE = r"^https?://(?!127\.|localhost|folder\.invalid)"
_PLANTED = re.compile(r"(?:gone|dead)-\d+")


def _planted_copy(bench, package, outside):
    """The folder, and the number of faults in it."""
    folder = bench.new_folder() / "site"
    shutil.copytree(debian_docs(package), folder, ignore_dangling_symlinks=True)
    for file in (*folder.rglob("*.html"), *folder.rglob("*.css"), *folder.rglob("*.svg")):
        file.write_bytes(_OTHER_SITE.sub(f"{outside}/".encode(), file.read_bytes()))
    # linkinator sees only the pages that links lead to.
    linked = re.findall(r'href="(\w[\w/.-]*\.html)"', (folder / "index.html").read_text())
    pages = sorted({folder / path for path in linked})
    faults = 5 * len(FAULTS)
    for n in range(faults):
        markup = (FAULTS[n % len(FAULTS)] + DECOYS[n % len(DECOYS)]).format(n=n, outside=outside)
        page = pages[n % len(pages)]
        page.write_text(page.read_text().replace("</body>", f"{markup}</body>"))
    return folder, faults


@cache
def _anchors(file):
    return set(lxml.html.parse(file).xpath("//@id | //a/@name"))


def _is_broken(folder, path, fragment):
    if path.startswith("outside:"):
        return path.startswith(("outside:/dead", "outside:/to-dead"))
    file = folder / path.lstrip("/")
    file = file / "index.html" if file.is_dir() else file
    if not file.exists():
        return True
    is_place = fragment not in ("", "top") and not fragment.startswith(("/", ":~:"))
    return is_place and fragment not in _anchors(file)


def _named(url, folder, outside):
    """A path and a fragment, which are the same whoever reports them."""
    parts = urlsplit(url)
    if url.startswith(outside):
        return f"outside:{parts.path}", ""
    path = unquote(parts.path).removeprefix(str(folder))
    return path, unquote(parts.fragment) if (folder / path.lstrip("/")).exists() else ""


def _ours(target, *words):
    def reported(report):
        for link in report["broken_links"]:
            yield from link["redirected_from"] or [link["url"]]
        yield from (f"{link['url']}#{link['fragment']}" for link in report["broken_fragments"])

    settings = ("-s", "DOWNLOAD_DELAY=0", "-s", "ALLOW_PRIVATE_ADDRESSES=True")
    return [
        *SCRAPY,
        "audit",
        target,
        "--json",
        "-a",
        f"deny={_ELSEWHERE}",
        *settings,
        *words,
    ], reported


def _lychee(folder):
    def reported(report):
        return (link["url"] for links in report["error_map"].values() for link in links)

    options = "--include-fragments --host-request-interval 0s --max-retries 0 -n -f json"
    options += r" --extensions html,css --include ^(file:|http://127\.)"
    return [downloads.lychee(), *options.split(), "--root-dir", folder, folder], reported


def _linkinator(url):
    def reported(report):
        broken = (link for link in report["links"] if link["state"] == "BROKEN")
        return (urljoin(url, link["url"]) for link in broken)

    options = "--recurse --check-fragments --check-css --format json --verbosity error"
    return [downloads.linkinator(), url, "--skip", _ELSEWHERE, *options.split()], reported


def _run(bench, words, reported):
    def once():
        to_file = ["sh", "-c", 'exec "$@" >report.json', "sh", *words]
        return measure(to_file, bench.new_folder(), codes=(1, 2))

    run = median_run([once() for _ in range(bench.repeat)])
    return run, list(reported(json.loads((run.folder / "report.json").read_text())))


def _compare(bench, package, outside):
    folder, planted = _planted_copy(bench, package, outside)
    runs, true, false = {}, {}, {}
    with nginx(folder, log=False) as server:
        tools = {
            "crawlproj audit URL": _ours(server.url),
            "crawlproj audit URL -a workers=2": _ours(server.url, "-a", "workers=2"),
            "linkinator URL": _linkinator(server.url),
            "crawlproj audit FOLDER": _ours(folder),
            "lychee FOLDER": _lychee(folder),
        }
        for name, tool in tools.items():
            runs[name], urls = _run(bench, *tool)
            # The stand-in for other sites has no anchors, which is not the peers' fault.
            urls = [url for url in urls if not (url.startswith(outside) and "#" in url)]
            found = {_named(url, folder, outside) for url in urls}
            true[name] = {link for link in found if _is_broken(folder, *link)}
            false[name] = found - true[name]
    caption = f"{package}, with {planted} planted faults"
    columns = ("Planted found", "Others found", "False alarms", "Wall s", "CPU s")
    table = Table(caption, "Tool", *columns, "Only the peer found", "Speed against the peer")
    for name, run in runs.items():
        hits = sum(bool(_PLANTED.search("".join(link))) for link in true[name])
        peer = "linkinator URL" if "URL" in name else "lychee FOLDER"
        missed, ratio = true[peer] - true[name], runs[peer].wall / run.wall
        beside = (
            figure(len(missed), most=0),
            figure(ratio, "×", least=2 * ("URL" in name) or None),
        )
        figures = (hits, len(true[name]) - hits, len(false[name]), run.wall, run.cpu)
        table.row(name, *figures, *(() if name == peer else beside))
        if name != peer and (wrong := missed | false[name]):
            raise Failed(f"{name} is wrong about {sorted(wrong)[:5]}")


def audit(bench):
    """The audit beside lychee and linkinator: faults found, false alarms and time."""
    with nginx(bench.new_folder(), address="127.0.0.2", log=False, directives=OUTSIDE) as outside:
        for package in bench.size(MANUALS, MANUALS[1:]):
            _compare(bench, package, outside.origin)
