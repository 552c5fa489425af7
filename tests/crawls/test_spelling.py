"""The site's answer decides what a URL is, whatever it looks like."""

from crawlproj.store.migrations import _fingerprint_session_ids
from crawlproj.store.sqlite import Sqlite
from crawlproj.store.urls import halves, pack_keys
from crawlproj.urls import fingerprint
from tests.sites import Answer, graph, page, prose, tree


def test_pages_named_like_files_are_fetched_and_real_files_only_sampled(serve, crawl):
    named = [f"/package/{prose(n, 1)}.js" for n in range(12)]
    chain = {"/wiki/Vue.js": ["/wiki/File:Logo.png"], "/wiki/File:Logo.png": ["/last"]}
    pictures = [f"/media/{n}.png" for n in range(50)]
    pages = graph({"/": [*named, "/wiki/Vue.js"], **chain})
    files = dict.fromkeys(pictures, Answer(b"\0", content_type="image/png"))
    files |= {"/app.js": Answer("let a", content_type="text/javascript"), "/missing.pdf": None}
    site = serve(pages | files | {"/last": page("last", *files)})
    result = crawl(site.url, "-o", "feed.jsonl")
    assert result.by_path.keys() == pages.keys()
    assert len((result.folder.parent / "feed.jsonl").read_text().splitlines()) == len(pages)
    assert result.skipped == {site.origin + path: "asset" for path in files}
    asked = [*pages, pictures[0], pictures[-1], "/app.js", "/missing.pdf"]
    assert sorted(site.paths()) == sorted(asked)
    crawl(site.url, deny="nothing")
    assert sorted(site.paths()) == sorted(asked)


def test_a_long_sid_may_name_a_page(serve, crawl):
    talks = [f"/talk?session_id={n:032x}" for n in range(20)]
    links = {talk: [f"/{part}?sid={n:020}" for part in "abc"] for n, talk in enumerate(talks)}
    site = serve(graph({"/": talks, **links}))
    assert crawl(site.url).by_path.keys() == site.routes.keys()


def test_format_1s_fingerprints_without_a_sid_are_replaced(serve, crawl):
    story = f"/story?sid={'a1' * 10}"
    site = serve(graph({"/": [story]}))
    db = Sqlite(crawl(site.url).folder / "state" / "store.sqlite")
    query = "SELECT key, tail, credited FROM urls u JOIN visits v ON v.id = u.id ORDER BY u.id"
    today, (key, tail) = db.run(query), halves(fingerprint(f"{site.url}story"))
    with db.writing():
        db.run("UPDATE urls SET key = ?, tail = ? WHERE id = 2", key, tail)
        db.run("UPDATE visits SET credited = ? WHERE id = 1", pack_keys([key]))
        assert db.run(query) != today
        _fingerprint_session_ids(db)
    assert db.run(query) == today
    db.close()


def test_max_per_host_is_one_limit_for_www_and_the_bare_name(serve, crawl):
    hosts = ("http://shop.test", "http://www.shop.test")
    routes = {host + path: text for host in hosts for path, text in tree(40).items()}
    proxy = serve(routes)
    result = crawl(" ".join(hosts), proxy=proxy.origin, max_per_host=9)
    assert len(result.records) == 9
    assert set(result.skipped.values()) == {"max_per_host"}
