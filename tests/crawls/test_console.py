"""What the user is told: progress, summary, hints, exit codes and the job folder's name."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from tests.crawling import environment, read_lines, wait_until
from tests.crawls.stagecraft import Held, dead, robots
from tests.sites import Answer, graph, page, redirect, tree

PROGRESS = r"1 done, 2 queued, 0 failed, [\d.]+ pages/s"
APP = '<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>'


def hints(result):
    return "\n".join(line for line in result.stderr.splitlines() if line.startswith("Hint"))


def held_site(serve, release):
    held = Held(page("held"), release, seconds=60)
    return serve(tree(3) | {"/1": held, "/2": held})


def test_a_plain_run_prints_three_lines(serve, crawl):
    outside = serve(address="127.0.0.2")
    site = serve(graph({"/": ["/a", "/moved", "/missing", "/secret", outside.url]}))
    site.routes |= {"/moved": redirect("/a"), "/missing": None} | robots("Disallow: /secret")
    result = crawl(site.url)
    start, summary, end = result.stderr.splitlines()
    assert start == f"Crawling {site.url} (scope host, robots.txt obeyed, 0 s delay)"
    assert re.fullmatch(
        r"Finished in [\d.m]+s: 2 pages, 1 redirect, 1 failed\."
        r" Skipped 1 out of scope, 1 by robots\.txt\.",
        summary,
    )
    assert end == "Wrote job/pages.jsonl. Next: scrapy report job"
    assert result.stdout == ""
    assert "Spider closed (finished)" in (result.folder / "crawl.log").read_text()


def test_a_log_level_shows_scrapys_log(serve, crawl):
    site = serve(tree(2))
    assert f"Crawled (200) <GET {site.url}1>" in crawl(site.url, "-L", "DEBUG").stderr
    quieter = crawl(site.url, "-L", "INFO", JOBDIR="other").stderr
    assert "Spider opened" in quieter
    assert "DEBUG" not in quieter


def test_without_a_terminal_progress_is_a_plain_line(serve, crawl):
    seen = threading.Event()
    running = crawl.start(held_site(serve, seen.is_set).url)
    running.process.stderr.readline()
    line = running.process.stderr.readline()
    seen.set()
    assert re.match(PROGRESS, line), line
    assert "\x1b" not in line + running.finish().stderr


def test_on_a_terminal_progress_is_a_live_bar(serve, tmp_path):
    shown = bytearray()
    site = held_site(serve, lambda: len(re.findall(PROGRESS.encode(), bytes(shown))) >= 3)
    site.routes["/"] = Answer(site.routes["/"], wait=1)
    screen, terminal = pty.openpty()
    command = f"-m scrapy crawl site -a seed={site.url} -s DOWNLOAD_DELAY=0".split()
    env = environment(TERM="xterm", COLUMNS="100", PYTHONUTF8="1")
    with subprocess.Popen(
        [sys.executable, *command], cwd=tmp_path, env=env, stderr=terminal
    ) as run:
        os.close(terminal)
        with suppress(OSError):
            while piece := os.read(screen, 4096):
                shown += piece
        os.close(screen)
    text = shown.decode()
    assert run.returncode == 0
    assert not site.routes["/1"].in_vain
    assert re.search(rf"━.*{PROGRESS}.* left", text)
    assert "Finished in" in text.rpartition("pages/s")[2]
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l"), "the cursor stays hidden"


@pytest.mark.parametrize(
    ("routes", "arguments", "words"),
    [
        ({"/": page("alone")}, {}, "only one page"),
        (tree(3), {"match": "/blog/"}, "match=/blog/"),
        (tree(3), {"css.price": ".price", "css.words": "p"}, "price"),
        ({"/": page("home", "/app"), "/app": APP}, {}, "render=auto"),
        (tree(3) | robots("Sitemap: http://maps.test/map.xml"), {}, "sitemap=yes"),
        (tree(3) | {"/sitemap.xml": Answer(status=403)}, {"sitemap": "yes"}, "sitemap"),
        (tree(3) | {"/1": Answer(status=401), "/2": Answer(status=403)}, {}, "401 or 403"),
    ],
    ids=["one page", "match", "field", "scripts", "unread sitemap", "bad sitemap", "denied"],
)
def test_hints(serve, crawl, routes, arguments, words):
    assert words in hints(crawl(serve(routes).url, **arguments))


def test_a_lone_page_gets_only_advice_that_may_help(serve, crawl):
    site = serve({"/": Answer(status=302, headers={"Location": "/in"}), "/in": page("Log in")})
    said = hints(crawl(site.url, sitemap="yes"))
    assert "no links. Try -a render=auto, or -a login=" in said


def test_no_hint_where_all_went_as_asked(serve, crawl):
    site = serve(tree(5) | {"/4": Answer(status=403)})
    assert hints(crawl(site.url, match="/1$", **{"css.words": "p"})) == ""
    assert hints(crawl(site.url, scope="seeds", JOBDIR="one")) == ""


@pytest.mark.parametrize("status", [403, 500])
def test_a_seed_with_an_error_status_gives_code_1(serve, crawl, status):
    site = serve({"/": Answer(page("error", "/a"), status)})
    result = crawl(site.url, RETRY_TIMES=0, code=1)
    assert f"{site.url}: HTTP {status}" in result.stderr
    assert site.paths() == ["/"]


def test_one_seed_that_is_reached_is_enough_for_code_0(serve, crawl):
    site = serve({"/old": redirect("/a"), "/older": redirect("/a"), "/a": page("a")})
    assert len(crawl(f"{site.url}old {site.url}older {site.url}missing").records) == 4


def test_a_page_limit_that_only_failed_seeds_use_up_gives_code_1(serve, crawl):
    site = serve({"/b": page("b")})
    assert "HTTP 404" in crawl(f"{site.url}a {site.url}b", CLOSESPIDER_PAGECOUNT=1, code=1).stderr


def test_a_proxy_that_does_not_work_gives_code_1(serve, crawl):
    site, proxy = serve(tree(2)), dead(serve, "127.0.0.71")
    assert "proxy" in crawl(site.url, proxy=proxy.origin, OUTAGE_PATIENCE=1, code=1).stderr
    assert site.log == []


def test_a_job_folder_that_cannot_be_written_gives_code_1(serve, crawl, tmp_path):
    site = serve(tree(2))
    (tmp_path / "file").touch()
    (line,) = crawl(site.url, JOBDIR="file/job", code=1).stderr.splitlines()
    assert "file/job" in line
    assert site.log == []


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupt_prints_the_command_that_resumes(serve, crawl, number, code):
    site = serve(tree(3))
    running = crawl.start(site.url, JOBDIR=None, DOWNLOAD_DELAY=1, deny="two words")
    wait_until(site.paths)
    running.process.send_signal(number)
    command = running.finish(code).stderr.splitlines()[-1].partition("here: ")[2]
    resumed = crawl.command(*shlex.split(command)[1:])
    (folder,) = (crawl.cwd / "crawls").iterdir()
    assert f"Resuming crawls/{folder.name}" in resumed.stderr
    assert len(read_lines(folder / "pages.jsonl")) == len(site.paths()) == 3


def test_the_command_that_resumes_holds_no_secret(serve, crawl):
    site = serve(tree(3))
    seed, header = f"http://user:swordfish@{site.host}/", {"header.X-Token": "marlinspike"}
    running = crawl.start(seed, DOWNLOAD_DELAY=100, **header)
    wait_until(lambda: site.log)
    running.process.send_signal(signal.SIGINT)
    stderr = running.finish(130, timeout=30).stderr
    assert "scrapy crawl site" in stderr
    assert "swordfish" not in stderr
    assert "marlinspike" not in stderr


def test_the_default_folder_is_reused_only_to_go_on_with_the_same_crawl(serve, crawl):
    def sizes_after(**arguments):
        folders = crawl(site.url, JOBDIR=None, **arguments).folder.iterdir()
        return {folder.name: len(read_lines(folder / "pages.jsonl")) for folder in folders}

    site = serve(tree(6))
    (first,) = sizes_after(CLOSESPIDER_PAGECOUNT=2)
    assert re.fullmatch(r"127\.0\.0\.1-\d{8}-\d{4}", first)
    other_arguments = sizes_after(deny="/[12]$")
    assert sorted(other_arguments.values()) == [2, 4]
    assert sizes_after() == other_arguments | {first: 6}
    assert sorted(sizes_after().values()) == [4, 6, 6]


def test_a_second_crawl_in_a_folder_is_refused(serve, crawl):
    refused = threading.Event()
    site = held_site(serve, refused.is_set)
    first = crawl.start(site.url)
    wait_until(site.paths)
    (line,) = crawl(site.url, code=2).stderr.splitlines()
    refused.set()
    assert "job" in line
    assert len(first.finish().by_path) == len(site.paths()) == 3
