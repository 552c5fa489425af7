"""What pages.jsonl says of each URL."""

from datetime import UTC, datetime, timedelta

from tests.sites import Answer, Raw, graph, page, redirect

KEYS = """url referer depth status location error fetched_at elapsed content_type encoding size
    title description lang canonical noindex content content_hash duplicate_of links change warc
    rendered author published screenshot""".split()


def filled(record):
    return {key for key, value in record.items() if value is not None}


def test_the_record_of_a_page(serve, crawl):
    outside = serve(address="127.0.0.2")
    body = f"""<!doctype html><html lang="de"><title>
        Grüße  &amp; 日本</title><meta name="Description" content="About it">
        <link rel="canonical" href="../proper"><p>Schöne Wörter.</p>
        <a href="{outside.url}"></a><a href="/#a"></a><a href="mailto:a@b.test"></a>
        <a href="/#b"></a><a href="photo.png"></a>"""
    answer = Answer(body, content_type="Text/HTML; Charset=UTF-8", wait=0.2)
    site = serve({"/": page("home", "/a/page#part"), "/a/page": answer})
    before = datetime.now(UTC) - timedelta(seconds=1)
    result = crawl(site.url, env={"TZ": "JST-9"})
    home, record = result.records
    assert (home["depth"], home["referer"]) == (0, None)
    assert before <= datetime.fromisoformat(record.pop("fetched_at")) <= datetime.now(UTC)
    assert record.pop("elapsed") >= 0.2
    assert record.pop("content_hash") not in (None, home["content_hash"])
    assert record == {
        "url": f"{site.url}a/page",
        "referer": site.url,
        "depth": 1,
        "status": 200,
        "location": None,
        "error": None,
        "content_type": "text/html",
        "encoding": "utf-8",
        "size": len(body.encode()),
        "title": "Grüße & 日本",
        "description": "About it",
        "lang": "de",
        "canonical": f"{site.url}proper",
        "noindex": False,
        "content": "Schöne Wörter.",
        "duplicate_of": None,
        "links": [outside.url, site.url, f"{site.url}a/photo.png"],
        "change": None,
        "warc": None,
        "rendered": False,
        "author": None,
        "published": None,
        "screenshot": None,
    }
    assert "Grüße & 日本".encode() in (result.folder / "pages.jsonl").read_bytes()


def test_every_url_tried_has_a_record_with_every_key(serve, crawl):
    routes = {
        "/missing": Answer(page("missing", "/from-an-error"), 404),
        "/moved": redirect("/"),
        "/dropped": Raw(),
        "/garbage": Raw(b"this is no HTTP\r\n\r\n"),
        "/nothing": Answer(status=204),
        "/unasked-304": Answer(status=304),
        "/data": Answer('{"a": 1}', content_type="application/json"),
    }
    site = serve({"/": page("home", *routes), **routes})
    records = crawl(site.url, RETRY_TIMES=0, sitemap="yes").by_path
    assert set(records) == {"/", *routes}
    assert all(list(record) == KEYS for record in records.values())
    assert all(records[path]["referer"] == site.url for path in routes)
    assert (records["/missing"]["status"], records["/missing"]["error"]) == (404, None)
    asked = {"url", "referer", "depth", "fetched_at", "elapsed", "rendered"}
    assert filled(records["/dropped"]) == filled(records["/garbage"]) == {*asked, "error"}
    assert records["/data"]["content"] == '{"a": 1}'


def test_the_referer_is_the_first_page_and_the_depth_the_shortest_way(serve, crawl):
    site = serve(graph({"/": ["/a", "/b"], "/a": ["/c", "/b"], "/b": ["/c"], "/c": ["/d"]}))
    records = crawl(site.url, CONCURRENT_REQUESTS=1).by_path
    found = {path: (records[path]["referer"], records[path]["depth"]) for path in ("/b", "/c")}
    assert found == {"/b": (site.url, 1), "/c": (f"{site.url}a", 2)}


def test_duplicates_go_by_content_or_else_by_body(serve, crawl):
    routes = {
        "/first": page("same"),
        "/copy": page("same"),
        "/restyled": page("same") + "<style>p {}</style>",
        "/other": page("other"),
        "/missing": Answer(page("same"), 404),
    }
    site = serve({"/": page("home", *routes), **routes})
    for extract, copies in (("text", ["/copy", "/restyled"]), ("none", ["/copy"])):
        records = crawl(site.url, extract=extract, CONCURRENT_REQUESTS=1, JOBDIR=extract).by_path
        marked = {path: r["duplicate_of"] for path, r in records.items() if r["duplicate_of"]}
        assert marked == dict.fromkeys(copies, f"{site.url}first")
        assert (records["/first"]["content"] is None) == (extract == "none")


def test_author_and_date_come_from_metadata_unless_a_field_has_their_name(serve, crawl):
    head = '<meta name="author" content="Ada"><meta name="date" content="2024-03-09">'
    site = serve({"/": head + page("home", "/signed"), "/signed": head + "<address>Bo</address>"})
    record = crawl(site.url).by_path["/signed"]
    assert (record["author"], record["published"]) == ("Ada", "2024-03-09")
    records = crawl(site.url, JOBDIR="own", **{"css.author": "address"}).records
    assert [record["author"] for record in records] == [None, "Bo"]
    assert all(list(record) == KEYS and record["published"] for record in records)
