"""What a record says of its page: content, fields, duplicates, and how they reach a feed."""

import csv

import pytest

from tests.crawling import read_lines
from tests.sites import Answer, graph, page, prose

CODE = "def f():\n    return 1"
ARTICLE = f"""<!doctype html><html lang="sv"><title>Smörgås</title>
<meta name="description" content="On bread"><link rel="canonical" href="/bread">
<nav><a href="/notes.txt">Menu entry</a></nav>
<main><h1>Bröd</h1><p>{prose("bread", 80)} <a href="/lost">more</a></p>
<pre><code>{CODE}</code></pre><p class="offer">Subscribe today</p></main>
<footer><p id="small">Small print</p></footer>"""


@pytest.fixture
def site(serve):
    return serve({"/": ARTICLE, "/notes.txt": Answer("a <b> c", content_type="text/plain")})


def ware(name, price, *tags):
    listed = "".join(f"<li>{tag}" for tag in tags)
    return (
        f"{page(name)}<h1> {name} <small>new</small> </h1><p class=price data-cents=1>{price}</p>"
        f"<ul class=tags>{listed}</ul>"
    )


def test_the_default_is_the_main_text(site, crawl):
    result = crawl(site.url)
    home, notes, lost = (result.by_path[path] for path in ("/", "/notes.txt", "/lost"))
    assert home["content"].startswith("Bröd\n")
    assert prose("bread", 80) in home["content"]
    assert CODE in home["content"]
    assert "Menu entry" not in home["content"]
    assert "Small print" not in home["content"]
    assert (home["title"], home["description"], home["lang"]) == ("Smörgås", "On bread", "sv")
    assert home["canonical"] == f"{site.url}bread"
    assert notes["content"] == "a <b> c"
    assert (lost["content"], lost["content_hash"]) == (None, None)
    assert "Smörgås".encode() in (result.folder / "pages.jsonl").read_bytes()


def test_markdown_keeps_structure_and_makes_links_absolute(site, crawl):
    content = crawl(site.url, extract="markdown").by_path["/"]["content"]
    assert content.startswith("# Bröd")
    assert f"```\n{CODE}\n```" in content
    assert f"[more]({site.url}lost)" in content
    assert "Menu entry" not in content


def test_html_is_the_whole_page_decoded_and_none_is_nothing(site, crawl):
    site.routes["/"] = Answer(ARTICLE.encode("cp1252"), content_type="text/html; charset=latin1")
    whole = crawl(site.url, extract="html").by_path["/"]
    assert (whole["content"], whole["encoding"]) == (ARTICLE, "windows-1252")
    bare = crawl(site.url, extract="none", JOBDIR="bare").by_path
    assert (bare["/"]["content"], bare["/notes.txt"]["content"]) == (None, None)
    assert (bare["/"]["title"], bare["/"]["links"]) == ("Smörgås", whole["links"])
    assert bare["/"]["content_hash"] not in (None, bare["/notes.txt"]["content_hash"])


def test_content_and_drop_choose_the_text_but_not_the_links(site, crawl):
    result = crawl(site.url, content="main, #small", drop=".offer, pre, a")
    content = result.by_path["/"]["content"]
    assert content.split() == ["Bröd", *prose("bread", 80).split(), "Small", "print"]
    assert result.by_path.keys() == {"/", "/notes.txt", "/lost"}


def test_a_page_of_a_megabyte_is_extracted_like_any_other(serve, crawl):
    paragraphs = [prose(number, 200) for number in range(900)]
    site = serve({"/": "<main><p>" + "<p>".join(paragraphs) + "</main>"})
    record = crawl(site.url, "-a", "css.first=p").by_path["/"]
    assert record["content"].split() == " ".join(paragraphs).split()
    assert record["first"] == paragraphs[0]


def test_fields_become_keys_of_every_record_and_are_counted(serve, crawl):
    site = serve(graph({"/": ["/tea", "/jam", "/lost"]}))
    site.routes |= {"/tea": ware("Tea", "3 €", "hot", "wet"), "/jam": ware("Jam", "4 €")}
    del site.routes["/lost"]
    fields = {
        "css.title": "h1",
        "css.price": ".price",
        "css.cents": ".price::attr(data-cents)",
        "css.tags[]": ".tags li",
        "xpath.badge": "//h1/small",
        "css.stock": ".stock",
    }
    result = crawl(site.url, **fields)

    names = ("title", "price", "cents", "tags", "badge", "stock")
    found = {path: [record[name] for name in names] for path, record in result.by_path.items()}
    assert found["/tea"] == ["Tea new", "3 €", "1", ["hot", "wet"], "new", None]
    assert found["/jam"] == ["Jam new", "4 €", "1", [], "new", None]
    assert found["/lost"] == [None] * 6
    assert "price on 2 pages" in result.stderr
    assert "tags on 1 page" in result.stderr
    assert "the field stock was found on no page" in result.stderr


@pytest.mark.parametrize(
    ("name", "value"), [("css.a", "p["), ("xpath.a", "//p["), ("drop", ">>"), ("css.status", "p")]
)
def test_a_bad_selector_or_name_stops_the_run_before_any_request(site, crawl, name, value):
    (line,) = crawl(site.url, code=2, **{name: value}).stderr.splitlines()
    assert name in line
    assert not site.log


def test_match_picks_pages_and_hubs_are_still_followed(serve, crawl):
    site = serve(graph({"/": ["/hub"], "/hub": ["/item/1", "/item/lost"], "/item/1": ["/item/2"]}))
    del site.routes["/item/lost"]
    result = crawl(site.url, "-O", "out.jsonl", match="/item/", **{"css.name": "title"})

    hub, item = result.by_path["/hub"], result.by_path["/item/2"]
    assert (hub["title"], hub["content"], hub["name"]) == ("/hub", None, None)
    assert prose("/item/2") in item["content"]
    assert item["name"] == "/item/2"
    assert read_lines(crawl.cwd / "out.jsonl") == [result.by_path["/item/1"], item]
    assert "matched" in crawl(site.url, match="/nothing/", JOBDIR="other").stderr


def test_a_duplicate_names_the_first_page_with_its_content_also_after_a_resume(serve, crawl):
    def copy(number, text):
        return f'<nav><a href="/{number + 1}">Page {number}</a></nav><main><p>{text}</p></main>'

    texts = [prose(name, 80) for name in "abaab"]
    site = serve({f"/{n}": copy(n, text) for n, text in enumerate(texts)})
    crawl(f"{site.url}0", CLOSESPIDER_PAGECOUNT=3)
    records = crawl(f"{site.url}0").records
    first, second = f"{site.url}0", f"{site.url}1"
    assert [r["duplicate_of"] for r in records] == [None, None, first, first, second, None]
    assert len({record["content_hash"] for record in records[:5]}) == 2


def test_empty_pages_that_differ_are_no_duplicates(serve, crawl):
    site = serve({"/": page("home", "/a", "/b"), "/a": "<img src=a.png>", "/b": "<img src=b.png>"})
    assert [record["duplicate_of"] for record in crawl(site.url).records] == [None] * 3


def test_csv_opens_in_a_spreadsheet_and_runs_no_formula(serve, crawl):
    prices = ["=1+1", "@SUM(A1)", "+A1", "-A1", "-3.5", 'a "b", c\nd', "3 €"]
    site = serve({f"/{n}": ware(f"W{n}", price, "x", "y") for n, price in enumerate(prices)})
    site.routes["/"] = page("home", *site.routes)
    fields = {"css.price": ".price::text", "css.tags[]": ".tags li"}
    result = crawl(site.url, "-O", "out.csv", **fields)

    assert (crawl.cwd / "out.csv").read_bytes().count(b"\xef\xbb\xbf") == 1
    with (crawl.cwd / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["url"]: row for row in csv.DictReader(file)}
    assert list(rows[site.url]) == list(result.records[0])
    cells = [rows[f"{site.url}{n}"]["price"] for n in range(len(prices))]
    assert cells == ["'=1+1", "'@SUM(A1)", "'+A1", "'-A1", *prices[4:]]
    assert rows[f"{site.url}0"]["tags"] == "x\ny"
    assert result.by_path["/0"]["price"] == "=1+1"
