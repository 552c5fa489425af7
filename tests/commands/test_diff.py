"""`scrapy diff`, on two crawls of a site that was edited in between."""

import json

import pytest

from tests.commands.test_html_report import shown
from tests.crawling import Crawler
from tests.sites import Answer, Site, prose, redirect

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)> \x1b[2J"
PATHS = [f"/{n}" for n in range(14)]


def article(path, note="Free delivery.", shop="Old Shop", extra=""):
    paragraphs = "".join(f"<p>{prose((path, n), 40)}</p>" for n in range(3))
    return f"<title>{prose(path, 2)} | {shop}</title><main>{paragraphs}<p>{note}</p>{extra}</main>"


def home(*paths):
    return f"{article('/')}<nav>{''.join(f'<a href={path}>x</a>' for path in paths)}</nav>"


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    site, crawl = Site(), Crawler(tmp_path_factory.mktemp("diff"))
    others = {path: article(path) for path in ("/removed", "/unlinked", "/same", "/hidden")}
    site.routes = {path: article(path) for path in PATHS} | others | {"/go": redirect("/1", 301)}
    site.routes["/1"] = article("/1", extra="<p>Tea costs <b>3.50</b> a pound.</p>")
    site.routes["/"] = home(*site.routes)
    try:
        crawl(site.url, JOBDIR="old", **{"css.price": "b"})
        site.routes |= {path: article(path, shop="New Shop") for path in PATHS}
        hostile = MARKUP.replace("<", "&lt;")
        site.routes |= {
            "/1": article("/1", shop="New Shop", extra="<p>Tea costs <b>4.10</b> a pound.</p>"),
            "/new": f"<title>{hostile}</title><p>{hostile}</p>",
            "/go": redirect("/2", 301),
            "/hidden": Answer(article("/hidden"), headers={"X-Robots-Tag": "noindex"}),
            "/removed": None,
        }
        site.routes["/"] = home(*(path for path in site.routes if path != "/unlinked"))
        crawl(site.url, JOBDIR="new", **{"css.price": "b"})
    finally:
        site.stop()
    return crawl, site.origin


def test_json_has_each_edit_and_a_shared_one_once(edited):
    crawl, origin = edited
    found = json.loads(crawl.command("diff", "new", "old", "--json").stdout.replace(origin, ""))
    edits = {
        page["url"]: [(edit["part"], edit["old"], edit["new"]) for edit in page["edits"]]
        for page in found["changed"]
    }
    assert edits == {path: [] for path in PATHS} | {
        "/1": [("price", "3.50", "4.10"), ("text", "3.50", "4.10")],
        "/go": [("location", "/1", "/2")],
        "/hidden": [("noindex", "no", "yes")],
    }
    (shared,) = found["shared"]
    assert shared["edit"] == {
        "part": "title",
        "old": "Old",
        "new": "New",
        "before": "|",
        "after": "Shop",
    }
    assert sorted(shared["urls"]) == sorted(PATHS)
    assert [page["url"] for page in found["new"]] == ["/new"]
    assert [page["url"] for page in found["gone"]] == ["/removed", "/unlinked"]
    assert (found["same"], found["unchecked"]) == (2, 0)


def test_the_terminal_shows_old_and_new_words(edited):
    crawl, origin = edited
    said = crawl.command("diff", "new", "old").stdout
    assert "changed on 14 pages\n  title: | [-Old-]{+New+} Shop\n" in said
    assert said.count("[-Old-]") == 1
    assert "  text: Tea costs [-3.50-]{+4.10+} a pound.\n" in said
    assert f"gone {origin}/removed" in said
    assert "\x1b" not in said
    assert said.endswith("Since old: 16 changed, 1 new, 2 gone; 2 same.\n")
    assert crawl.command("diff", "old", "old").stdout == "Since old: no change; 20 same.\n"


def test_the_page_puts_old_and_new_side_by_side_and_text_stays_text(edited):
    crawl, _ = edited
    crawl.command("diff", "new", "old", "--html", "diff.html")
    with shown(crawl.cwd / "diff.html") as tab:
        row = tab.locator("tr", has_text="Tea costs")
        old, new = (row.locator(tag) for tag in ("del", "ins"))
        assert (old.inner_text(), new.inner_text()) == ("3.50", "4.10")
        assert old.bounding_box()["y"] == new.bounding_box()["y"]
        assert old.bounding_box()["x"] + 300 < new.bounding_box()["x"]
        assert tab.locator(".shared del").all_inner_texts() == ["Old"]
        assert tab.inner_text(".new ins").startswith(MARKUP.partition(" \x1b")[0])
        assert tab.locator("script, img").count() == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["new"], "was not compared with a crawl"),
        (["new", "nowhere"], "nowhere is not a job folder"),
        (["new", "old", "--html", "old/pages.jsonl"], "belongs to a crawl"),
    ],
)
def test_a_mistake_gets_one_line(edited, words, complaint):
    (line,) = edited[0].command("diff", *words, code=2).stderr.splitlines()
    assert complaint in line
