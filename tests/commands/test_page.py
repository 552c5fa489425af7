import json

import pytest

from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from tests.commands.untidy import HOSTILE, RUSSIAN, ZIPPED
from tests.sites import Answer, graph, page, prose


@pytest.fixture
def ask(untidy, capsysbinary):
    """`page --json` in this process, for the many URLs that one test asks about."""
    from crawlproj.reports.page import show_page

    def ask(url):
        show_page(str(untidy.folder), untidy.url(url) if url[0] == "/" else url, as_json=True)
        return json.loads(capsysbinary.readouterr().out)

    return ask


def test_shows_the_record_and_every_page_that_links_to_it(untidy):
    found = untidy.json("page", untidy.url("/missing"))
    assert (found["state"], found["record"]) == ("failed", untidy.records["/missing"])
    # In three spellings, and from a page that says nofollow; but not from an error page.
    assert untidy.paths(found["linked_from"]) == ["/", "/a", "/b?x=1&y=2", "/quiet"]
    said = untidy.run("page", untidy.url("/missing")).stdout
    assert "HTTP 404" in said
    assert f"  {untidy.url('/quiet')}\n" in said


def test_any_spelling_finds_the_page(untidy, ask):
    host = untidy.site.host
    for spelling in (
        f"{host}/b?x=1&y=2",
        f"HTTPS://{host}/b?y=2&x=1#top",
        f" http://user:secret@{host}/x/../%62?x=1&utm_source=z&y=2",
    ):
        assert ask(spelling)["record"] == untidy.records["/b?x=1&y=2"]
    assert ask(host)["url"] == untidy.site.url


def test_each_spelling_of_a_respelled_page_has_its_own_record(untidy, ask):
    assert ask("/tracked?utm_source=mail")["record"]["status"] == 302
    for spelling in ("/tracked", f"{untidy.site.host}/tracked"):
        assert ask(spelling)["record"] == untidy.records["/tracked"]


def test_redirects_and_sitemaps_are_ways_in(untidy, ask):
    found = ask("/new")
    assert (found["linked_from"], untidy.paths(found["redirected_from"])) == ([], ["/older"])
    assert untidy.paths(ask("/orphan")["linked_from"]) == ["/sitemap.xml"]


@pytest.mark.parametrize(
    ("url", "reason", "source"),
    [
        ("/private", "robots", "/"),
        ("/denied", "deny", "/"),
        ("/logo.png", "asset", "/"),
        ("/deeper", "depth", "/deep"),
        ("/unfollowed", "nofollow", "/quiet"),
        ("elsewhere.invalid", "scope", "/"),
    ],
)
def test_says_why_a_url_was_skipped(untidy, ask, url, reason, source):
    found = ask(url)
    assert (found["state"], found["reason"], found["record"]) == ("skipped", reason, None)
    assert SKIPS[reason][1] in found["why"]
    assert untidy.paths(found["linked_from"]) == [source]


def test_every_reason_has_words():
    assert set(SKIPS) == set(Skip)


def test_urls_without_a_record(ask):
    assert ask("/nowhere")["state"] == "unseen"
    assert "as a sitemap" in ask("/sitemap.xml")["why"]
    assert "robots.txt" in ask("/robots.txt")["why"]


def test_a_site_cannot_steer_the_terminal(untidy):
    said = untidy.run("page", untidy.url("/hostile")).stdout
    as_json = untidy.run("page", untidy.url("/hostile"), "--json").stdout
    assert "\\x1b[2J\\u202e" in said
    assert not {"\x1b", "\u202e"} & set(said + as_json)
    assert json.loads(as_json)["record"]["title"] == HOSTILE


def test_body_is_what_the_site_sent_unpacked(untidy, capsysbinary):
    from crawlproj.reports.page import show_body

    show_body(str(untidy.folder), untidy.url("/russian"))
    assert capsysbinary.readouterr().out == RUSSIAN.encode("koi8-r")
    assert untidy.run("page", untidy.url("/zipped"), "--body").stdout == ZIPPED


def test_body_follows_redirects(untidy):
    result = untidy.run("page", untidy.url("/old"), "--body")
    assert result.stdout == untidy.site.routes["/new"]
    assert f"redirects to {untidy.url('/new')}" in result.stderr


@pytest.mark.parametrize(
    ("path", "words"),
    [("/private", "robots.txt forbids"), ("/loop1", "without end"), ("/cut", "cut")],
)
def test_a_missing_body_is_explained(untidy, path, words):
    result = untidy.run("page", untidy.url(path), "--body", code=2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert words in result.stderr


def test_body_comes_from_the_record_with_extract_html(serve, crawl):
    site = serve(graph({"/": ["/a"]}))
    crawl(site.url, extract="html")
    assert crawl.command("page", "job", f"{site.url}a", "--body").stdout == site.routes["/a"]


def test_assets_have_bodies_and_pages_that_use_them(serve, crawl, capsysbinary):
    from crawlproj.reports.page import show_body

    image = b"\x1f\x8b\x08 looks like gzip \x00\xff"
    home = page("home", "/a") + '<img src="/i.png"><img src="/lost.png">'
    routes = {"/": home, "/a": page("a") + '<img src="/lost.png">'}
    site = serve(routes | {"/i.png": Answer(image, content_type="image/png")})
    folder = crawl(site.url, assets="yes", warc="yes").folder
    show_body(str(folder), f"{site.url}i.png")
    assert capsysbinary.readouterr().out == image
    (broken,) = json.loads(crawl.command("report", "job", "--json", code=1).stdout)["broken_links"]
    found = json.loads(crawl.command("page", "job", broken["url"], "--json").stdout)
    assert broken["linked_from"] == found["linked_from"] == [site.url, f"{site.url}a"]


def test_a_spiders_own_post_and_items(serve, crawl, tmp_path):
    site = serve({"/": page("home"), "/search": f"<p>{prose('results')}"})
    (tmp_path / "own.py").write_text(
        "from scrapy import Request\n"
        "from crawlproj.spiders.site import SiteSpider\n"
        "class Own(SiteSpider):\n"
        "    name = 'own'\n"
        "    def parse_page(self, response):\n"
        "        yield Request(response.urljoin('/search'), self.found, 'POST', body='q')\n"
        "        yield {'first': '=1'}\n"
        "    def found(self, response):\n"
        "        yield {'second': 2}\n"
    )
    crawl(site.url, spider="own.py")
    found = json.loads(crawl.command("page", "job", f"{site.host}/search", "--json").stdout)
    assert (found["state"], found["linked_from"]) == ("fetched", [site.url])
    table = crawl.command("export", "job", "csv", "-", "--items").stdout
    assert table.splitlines() == ["\ufefffirst,second", "'=1,", ",2"]
