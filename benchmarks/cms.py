"""Default crawls of real MediaWiki and WordPress sites: what is lost, doubled and wasted."""

import os
import re
import signal
from collections import Counter
from contextlib import closing

from benchmarks.measure import Failed
from benchmarks.table import Table, figure
from tests.cms import MediaWiki, WordPress
from tests.crawling import Crawler, wait_until

_KINDS = {
    "Edit": re.compile(r"action=edit"),
    "History": re.compile(r"action=history|[?&](?:oldid|diff)="),
    "Calendar": re.compile(r"^/\d{4}(?:/\d\d){0,2}/(?:page/\d+/)?$|[?&]m=\d"),
}
_COLUMNS = ("Run", "Articles", "Lost", "Doubled", "Asked again", "Requests", *_KINDS, "Cut")


def _crawl(bench, site, *, is_killed=False, **arguments):
    with closing(Crawler(bench.new_folder())) as crawler:
        if is_killed:
            running = crawler.start(site.url, popen={"process_group": 0}, **arguments)
            wait_until(lambda: len(site.log()) > len(site.articles) / 2, 300)
            os.killpg(running.process.pid, signal.SIGKILL)
            running.finish(-signal.SIGKILL)
        return crawler.start(site.url, **arguments).finish(timeout=1200)


def _row(site, result):
    """A record counts only if it has the article's own text, which a login screen has not."""
    texts = dict(zip(site.article_urls, (a.paragraphs[0][:40] for a in site.articles), strict=True))
    good = Counter(
        record["url"]
        for record in result.records
        if record["url"] in texts and texts[record["url"]] in (record["content"] or "")
    )
    paths = Counter(served.path for served in site.log())
    lost, doubled = len(texts) - len(good), good.total() - len(good)
    again = sum(max(0, paths[path] - 1) for path in site.article_paths)
    spent = [sum(n for path, n in paths.items() if kind.search(path)) for kind in _KINDS.values()]
    cut = list(result.skipped.values()).count("trap")
    cells = len(texts), figure(lost, most=0), figure(doubled, most=0), again, paths.total()
    return lost + doubled, (*cells, *spent, cut)


def _measure(bench, software):
    table, faults = Table(software.__name__, *_COLUMNS), 0
    runs = {
        "default": {},
        "a login, a kill, two workers": {"is_killed": True, "workers": 2},
    }
    for name, arguments in runs.items():
        with software(bench.size(200, 12), private="login" in name) as site:
            if "login" in name:
                arguments |= {f"login.{field}": value for field, value in site.login_fields.items()}
                arguments["login"] = site.login_url
            wrong, cells = _row(site, _crawl(bench, site, **arguments))
        table.row(name, *cells)
        faults += wrong
    if faults:
        raise Failed(f"{faults} articles were lost or doubled")


def mediawiki(bench):
    """A real wiki: open, and behind a login with a kill and two workers."""
    _measure(bench, MediaWiki)


def wordpress(bench):
    """A real blog, in the same two ways."""
    _measure(bench, WordPress)
