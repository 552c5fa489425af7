import random
import re
import signal
from contextlib import closing
from urllib.parse import unquote

import pytest
import yaml
from markdown_it import MarkdownIt

from crawlproj.content.similarity import PageText
from crawlproj.exports.corpus_selection import Candidate, Selection, facts_digest
from crawlproj.urls import fingerprint
from tests.cms import MediaWiki
from tests.crawling import Crawler, Running, read_lines, wait_until
from tests.sites import Answer, Site, page, prose, redirect, tree

STORY = f"# The flood\n\n{prose('story', 100)}\n\n{prose('more', 100)}"
TEMPLATE = prose("terms", 400)


def left_out(pages, redirects=None, seed=0):
    """{path: (reason, original's path)} for {path: content, or a dict of it and the rest}."""
    texts, candidates = {}, []
    for path, given in pages.items():
        given = {"content": given} if isinstance(given, str) else given
        url = f"http://h{path}"
        texts[url] = PageText(given.get("title", "Site"), given["content"])
        canonical, referer = (given.get(key) for key in ("canonical", "referer"))
        candidates.append(
            Candidate(
                url,
                1,
                canonical and f"http://h{canonical}",
                referer and f"http://h{referer}",
                lang="en",
                place=0,
                content_digest=given["content"].encode(),
                facts_digest=facts_digest(texts[url]),
            )
        )
    random.Random(seed).shuffle(candidates)
    hops = {fingerprint(f"http://h{a}"): f"http://h{b}" for a, b in (redirects or {}).items()}
    Selection(candidates, hops, lambda page: texts[page.url]).leave_out_copies()
    return {c.url[8:]: (c.left_out, c.original.url[8:]) for c in candidates if c.left_out}


@pytest.mark.parametrize(
    "copy",
    [
        f"{STORY}\n\nThis story first appeared in our sister paper and is shown by permission.",
        STORY.replace(prose("story", 1), "typo"),
        STORY.replace("\n\n", "\n\n\n").upper(),
    ],
)
def test_a_near_duplicate_is_left_out(copy):
    assert left_out({"/a": STORY, "/a?from=feed": copy}) == {
        "/a?from=feed": ("near_duplicate", "/a")
    }


def test_an_untranslated_page_stays_under_its_own_language():
    pages = {f"/{lang}/a": STORY for lang in ("da", "en", "fr")}
    assert left_out(pages) == dict.fromkeys(("/da/a", "/fr/a"), ("duplicate", "/en/a"))


def test_the_addresses_of_links_do_not_count():
    pages = {f"/{n}": f"{STORY} [next](http://h/b?visit={n})" for n in (1, 2)}
    assert left_out(pages) == {"/2": ("near_duplicate", "/1")}


def test_text_without_spaces_is_compared_too():
    text = "".join(map(chr, random.Random(1).choices(range(0x4E00, 0x5E00), k=300)))
    assert left_out({"/a": text, "/b": text[:150] + "転載" + text[150:]}).keys() == {"/b"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("It weighs 12 kg.", "It weighs 14 kg."),
        ("It weighs 12 kg.", "It weighs 12 lb."),
        ("It costs $5 today.", "It costs €5 today."),
        ("It was 5 outside.", "It was -5 outside."),
        ("They won 2 to 1 at home.", "They won 1 to 2 at home."),
        ("It costs 5 today.", "Ask us for the price."),
        ("重さは１２キロです", "重さは１４キロです"),
        ("Colour: red", "Colour: blue"),
        ("| In stock | yes |", "| In stock | no |"),
        ("In stock\tyes", "In stock\tno"),
        ("## getName", "## getPath"),
        (prose("one", 90), prose("other", 90)),
    ],
)
@pytest.mark.parametrize("canonical", [None, "/a"])
def test_pages_of_one_template_all_stay(one, other, canonical):
    pages = {
        path: {"content": f"# Shop\n\n{own}\n\n{TEMPLATE}", "canonical": canonical}
        for path, own in (("/a", other), ("/b", one))
    }
    assert left_out(pages) == {}


def test_pages_that_differ_in_what_their_titles_name_all_stay():
    pages = {
        f"/{name}": {"title": name, "content": f"# Shop\n\nIt is made of {name}. {TEMPLATE}"}
        for name in ("oak", "ash")
    }
    assert left_out(pages) == {}


def test_one_canonical_for_a_whole_site_or_section_loses_nothing():
    posts = {f"/post/{n}": f"## Post {name}\n\n{prose(name, 80)}" for n, name in enumerate("ab")}
    blog = {"/": "\n\n".join(posts.values()), **posts}
    assert left_out({p: {"content": text, "canonical": "/"} for p, text in blog.items()}) == {}
    shop = {f"/{n}": {"content": f"{TEMPLATE} {n} kg", "canonical": "/0"} for n in range(8)}
    assert left_out(shop | {f"/news/{n}": prose(n) for n in range(30)}) == {}


OTHERS = {f"/other/{n}": prose(n) for n in range(5)}


def test_a_canonical_counts_where_the_text_bears_it_out():
    pages = OTHERS | {
        "/stories/the-flood": STORY,
        "/s": {"content": f"{STORY}\n\nSeen 12 times. {prose('ad', 40)}", "canonical": "/old"},
        "/s?page=2": {"content": f"# The flood\n\n{prose('2')}", "canonical": "/stories/the-flood"},
        "/unfetched": {"content": prose("own"), "canonical": "/elsewhere"},
        "/looping": {"content": prose("loop"), "canonical": "/loop"},
    }
    redirects = {"/old": "/stories/the-flood", "/loop": "/loop"}
    assert left_out(pages, redirects) == {"/s": ("canonical", "/stories/the-flood")}


@pytest.mark.parametrize("seed", range(4))
def test_of_pages_that_name_one_another_one_stays_in_any_order(seed):
    ring = {"/a": "/b", "/b": "/c", "/c": "/a", "/d": "/c"}
    pages = {path: {"content": STORY, "canonical": named} for path, named in ring.items()}
    assert left_out(pages, seed=seed) == dict.fromkeys(("/b", "/c", "/d"), ("canonical", "/a"))


@pytest.mark.parametrize(
    ("path", "original", "referer"),
    [
        ("/story?print=1", "/story", None),
        ("/story?printable=yes&id=4", "/story?id=4", None),
        ("/story?id=4&view=print", "/story?id=4", None),
        ("/story/print/", "/story/", None),
        ("/print/story", "/story", None),
        ("/story-print.html", "/story.html", None),
        ("/printthread.php?t=4", "/threads/the-flood", "/threads/the-flood"),
    ],
)
def test_a_print_view_is_left_out(path, original, referer):
    view = {"title": "Print", "content": f"{STORY}\n\nPrinted on 5 May 2026", "referer": referer}
    assert left_out({original: STORY, path: view}) == {path: ("print_view", original)}


def test_pages_about_printing_stay():
    pages = {
        "/fn": prose("index"),
        "/fn/println": {"title": "println - Manual", "content": f"# println\n\n{TEMPLATE}"},
        "/fn/print": {
            "title": "print - Manual",
            "content": f"# print\n\n{TEMPLATE}",
            "referer": "/fn/println",
        },
        "/only?print=1": STORY,
    }
    assert left_out(pages) == {}


TITLE = 'A "b": [c](x) <i>*d*</i>\x85 --- #e'


def article(title, text, head=""):
    escaped = title.replace("<", "&lt;")
    return f"<html lang=sv><title>{escaped}</title>{head}<h1>News</h1><p>{text}"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    routes = {
        "/docs/(a)": article(TITLE, prose("a", 100), "<meta name=description content='On a.'>"),
        "/docs/copy": article("Copy", prose("a", 100)),
        "/hidden": article("Hidden", prose("hidden"), "<meta name=robots content=noindex>"),
        "/moved": redirect("/hidden"),
        "/notes": Answer(prose("notes"), content_type="text/plain"),
        "/data": Answer("{}", content_type="application/json"),
        "/empty": "<title>Empty</title>",
    }
    site = Site(routes | {"/": page("Home", *routes, "/gone")})
    with closing(Crawler(tmp_path_factory.mktemp("corpus"))) as crawler:
        try:
            result = crawler.command("corpus", site.url, "out", "-s", "DOWNLOAD_DELAY=0")
        finally:
            site.stop()
    return site, crawler.cwd / "out", result


def index_of(folder):
    return {"/" + e["url"].split("/", 3)[3]: e for e in read_lines(folder / "index.jsonl")}


def test_the_index_says_what_was_left_out_and_why(small):
    site, out, result = small
    index = index_of(out)
    assert {path: entry["left_out"] for path, entry in index.items()} == {
        **dict.fromkeys(("/", "/docs/(a)", "/notes")),
        "/docs/copy": "duplicate",
        "/hidden": "noindex",
        "/data": "no_text",
        "/empty": "no_text",
        "/gone": "failed",
    }
    assert index["/docs/copy"]["duplicate_of"] == f"{site.url}docs/(a)"
    assert {out / e["file"] for e in index.values() if e["file"]} == set(out.rglob("*.md"))
    assert "Wrote 3 pages to out" in result.stderr
    assert "Left out 5: 2 without text, " in result.stderr


def test_front_matter_is_yaml_whatever_the_title(small):
    site, out, _ = small
    text = (out / index_of(out)["/docs/(a)"]["file"]).read_text()
    _, head, content = re.split(r"(?m)^---\n", text)
    about = yaml.safe_load(head)
    assert re.fullmatch(r"20\d\d-.*Z", about.pop("fetched_at"))
    assert about == {
        "url": f"{site.url}docs/(a)",
        "title": TITLE,
        "description": "On a.",
        "lang": "sv",
    }
    assert content == f"\n# News\n\n{prose('a', 100)}\n"


def test_llms_txt_links_to_every_file_and_llms_full_holds_them(small):
    _, out, _ = small
    files = sorted(out.rglob("*.md"))
    html = MarkdownIt().render((out / "llms.txt").read_text())
    assert html.startswith("<h1>Home</h1>")
    assert sorted(out / unquote(href) for href in re.findall('href="(.*?)"', html)) == files
    assert "[c](x) &lt;i&gt;*d*&lt;/i&gt; --- #e</a>: On a." in html
    full = (out / "llms-full.txt").read_text()
    assert [full.count(file.read_text()) for file in files] == [1, 1, 1]


def test_a_later_export_removes_only_what_is_known_to_be_stale(serve, crawl, tmp_path):
    site = serve(tree(5))
    crawl(site.url, JOBDIR="first")
    assert "kept plain text" in crawl.command("export", "first", "corpus", "out").stderr
    (folder,) = (path for path in (tmp_path / "out").iterdir() if path.is_dir())
    (folder / "mine.md").write_text("mine")
    site.routes |= {"/": page("/", "/1", "/2", "/3"), "/1": None, "/2": Answer(status=403)}
    crawl(site.url, JOBDIR="second")
    said = crawl.command("export", "second", "corpus", "out").stderr
    assert "Removed 1 file" in said
    assert "Kept 2 files" in said
    assert {path.stem for path in folder.iterdir()} == {"index", "2", "3", "4", "mine"}
    crawl.command("export", "second", "corpus", "out", "--force")
    assert {path.stem for path in folder.iterdir()} == {"index", "3", "mine"}


def test_a_wrong_dest_is_refused_before_the_crawl(serve, crawl, tmp_path):
    site = serve(tree(1))
    (tmp_path / "llms.txt").write_text("mine")
    assert "--force" in crawl.command("corpus", site.url, ".", code=2).stderr
    assert "is a file" in crawl.command("corpus", site.url, "llms.txt", code=2).stderr
    assert (site.log, (tmp_path / "llms.txt").read_text()) == ([], "mine")


def test_the_command_resumes(serve, crawl, tmp_path):
    site = serve(tree(30))
    words = ("corpus", site.url, "out", "-a", "deny=/29", "-s")
    running = Running([*words, "DOWNLOAD_DELAY=0.5"], tmp_path, None, {})
    wait_until(lambda: len(site.paths()) >= 2)
    running.process.send_signal(signal.SIGINT)
    assert f"corpus {site.url} out" in running.finish(130).stderr
    assert not (tmp_path / "out").exists()
    said = crawl.command(*words, "DOWNLOAD_DELAY=0", "-a", "workers=2").stderr
    assert said.count("Wrote 29 pages to out") == 1
    assert len(site.paths()) == 29


def test_a_real_wiki_gives_a_file_for_each_article(crawl, tmp_path):
    with MediaWiki(articles=8) as wiki:
        crawl.command("corpus", wiki.url, "out", "-s", "DOWNLOAD_DELAY=0", "-s", "DEPTH_LIMIT=2")
        articles = set(wiki.article_urls)
    index = read_lines(tmp_path / "out" / "index.jsonl")
    kept = {e["url"] for e in index if e["file"] and "Category:" not in e["url"]}
    assert len(index) > 3 * len(kept)
    assert kept - articles == {f"{wiki.url}wiki/Main_Page"}
    assert kept & articles == {e["url"] for e in index} & articles != set()
