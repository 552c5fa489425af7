"""`scrapy watch`: what it prints, what it keeps, and that no change is lost."""

import json
import secrets
import signal
import threading
import uuid
from xml.etree import ElementTree

import pytest

from benchmarks.watch import run_watch, times_shown
from tests.cms import WordPress
from tests.crawling import Running, wait_until
from tests.sites import Answer, page, prose, tree

ATOM = {"": "http://www.w3.org/2005/Atom"}
FAST = ("-s", "DOWNLOAD_DELAY=0", "-s", "RETRY_TIMES=0", "-s", "OUTAGE_PATIENCE=0")
HOSTILE = "<b>$(touch hacked)</b> `touch hacked` ]]> \x1b[2J"


def notice(words):
    return f"<title>Shop</title><p>{prose('shop', 60)}</p><p>{words.replace('<', '&lt;')}</p>"


@pytest.fixture
def shop(serve):
    return serve({"/": page("home", "/shop"), "/shop": notice("We open at nine.")})


@pytest.fixture
def watch(crawl):
    def run(site, *words, code=0):
        return crawl.command("watch", site.url, *FAST, *words, code=code)

    return run


def runs(crawl):
    return sorted(path.name for path in crawl.cwd.glob("crawls/watch-*/run-*"))


def test_a_change_is_shown_once_and_no_change_is_silent(shop, watch, crawl):
    first = watch(shop)
    assert first.stdout == ""
    assert "Took a baseline of 2 pages" in first.stderr

    shop.routes["/shop"] = notice("We open at ten.")
    assert watch(shop, code=4).stdout == (
        f"changed {shop.url}shop  (Shop)\n  text: We open at [-nine.-]{{+ten.+}}\n\n"
        f"{shop.url}: 1 changed.\n"
    )
    again = watch(shop, "-a", "workers=2")
    assert (again.stdout, again.stderr) == ("", "")

    assert runs(crawl) == ["run-000001", "run-000002", "run-000003"]
    (second,) = crawl.cwd.glob("crawls/*/run-000002")
    assert "[-nine.-]{+ten.+}" in crawl.command("diff", second).stdout


def test_changes_wait_for_a_command_that_fails_and_a_watch_that_is_killed(shop, watch, crawl):
    options = ("--feed", "feed.xml", "--keep", "1")
    watch(shop, *options)
    assert not ElementTree.parse(crawl.cwd / "feed.xml").findall("entry", ATOM)
    (baseline,) = crawl.cwd.glob("crawls/*/run-*")
    (baseline / "notes.txt").write_text("mine")
    (baseline.parent / "run-000000").mkdir()

    shop.routes["/shop"] = notice(HOSTILE)
    assert "failed with code 7" in watch(shop, *options, "--run", "exit 7", code=1).stderr
    watch(shop, *options, "--run", "kill -9 $PPID", code=-9)
    shop.routes["/shop"] = notice("We open at nine.")
    shown = watch(shop, *options, "--run", "cat > told.json", code=4).stdout
    assert "\x1b" not in shown

    told = json.loads((crawl.cwd / "told.json").read_text())
    edits = [(edit["old"], edit["new"]) for page in told["changed"] for edit in page["edits"]]
    assert edits == [("We open at nine.", HOSTILE), (HOSTILE, "We open at nine.")]
    assert not (crawl.cwd / "hacked").exists()

    entries = ElementTree.parse(crawl.cwd / "feed.xml").findall("entry", ATOM)
    assert len({entry.findtext("id", namespaces=ATOM) for entry in entries}) == len(entries) == 2
    assert "<del>&lt;b&gt;$(touch hacked)" in entries[0].findtext("content", namespaces=ATOM)

    assert runs(crawl) == ["run-000000", "run-000001", "run-000004"]
    assert [path.name for path in baseline.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("outage", ["refused", "404", "maintenance"])
def test_an_outage_is_no_change_and_an_edit_during_it_is_shown_afterwards(serve, watch, outage):
    routes = tree(30) | {"/29": notice("Tea is in.")}
    site = serve(routes)
    watch(site, "--keep", "1")

    if outage == "refused":
        site.stop()
    elif outage == "404":
        site.routes = {"/": routes["/"]}
    else:
        site.routes, site.fallback = {"/robots.txt": None}, page("Back soon")
    during = watch(site, "--keep", "1", code=None)
    assert during.stdout == ""
    assert during.code in (1, 3)

    if outage == "refused":
        site.start()
    site.routes, site.fallback = routes | {"/29": notice("Tea is out.")}, None
    assert watch(site, code=4).stdout.endswith(f"[-in.-]{{+out.+}}\n\n{site.url}: 1 changed.\n")


def test_the_only_page_of_a_watch_can_go(serve, watch):
    site = serve({"/": notice("Here today.")})
    watch(site)
    site.routes["/"] = Answer(status=410)
    assert f"gone {site.url}" in watch(site, code=4).stdout


def test_every_repeats_until_it_is_stopped_and_runs_do_not_overlap(shop, watch, crawl):
    entered, may_answer = threading.Event(), threading.Event()

    def slow(asked):
        entered.set()
        may_answer.wait(100)
        shop.routes["/shop"] = notice("We open at ten.")
        return notice("We open at nine.")

    shop.routes["/shop"] = slow
    words = ["watch", shop.url, *FAST, "--every=0.1s", "--run", "touch told"]
    running = Running(words, crawl.cwd, crawl.cwd, {})
    try:
        wait_until(entered.is_set)
        assert "already running" in watch(shop, code=2).stderr
        may_answer.set()
        wait_until((crawl.cwd / "told").exists)
    finally:
        may_answer.set()
        running.process.send_signal(signal.SIGTERM)
    assert running.finish(143).stdout.count("[-nine.-]{+ten.+}") == 1


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--every", "soon"], "--every: 'soon' is not a length of time"),
        (["--keep", "0"], "--keep: '0'"),
        (["--feed", "diary.txt"], "diary.txt exists"),
        (["-a", "since=x"], "-a since cannot"),
    ],
)
def test_a_mistake_is_refused_before_any_request(shop, watch, crawl, words, complaint):
    (crawl.cwd / "diary.txt").write_text("Dear diary")
    (line,) = watch(shop, *words, code=2).stderr.splitlines()
    assert complaint in line
    assert not shop.log
    assert (crawl.cwd / "diary.txt").read_text() == "Dear diary"


def test_a_session_in_the_links_makes_no_new_pages_and_does_not_pile_up(serve, watch):
    def answer(asked):
        path = asked.path.partition("?")[0]
        links = [f"/a?visit={secrets.token_hex(16)}", *documents] if path == "/" else []
        return page(path, *links)

    documents = [f"/documents/{uuid.uuid4()}"]
    site = serve({"/robots.txt": None}, fallback=answer)
    watch(site)
    watch(site)
    site.log.clear()
    documents.append(f"/documents/{uuid.uuid4()}")
    shown = watch(site, "-a", "ignore=- link", code=4).stdout
    assert shown.startswith(f"new {site.origin}{documents[1]}")
    assert shown.endswith(": 1 new.\n")
    assert sum(path.startswith("/a?") for path in site.paths()) == 2


def test_wordpress_raises_no_alarm_and_an_edit_is_reported_once(tmp_path):
    with WordPress(articles=6) as blog:
        assert run_watch(blog, tmp_path) is None
        assert run_watch(blog, tmp_path) is None
        blog.edit(1, "The ferry runs again.")
        report = run_watch(blog, tmp_path)
        assert times_shown("The ferry runs again.", blog.article_urls[1], report) == 1
        assert run_watch(blog, tmp_path) is None
