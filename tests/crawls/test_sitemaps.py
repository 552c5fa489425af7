import gzip
import json
import re

import pytest

from tests.needs import public_data
from tests.sites import Answer, graph, page, redirect

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*urls):
    entries = "".join(f"<url><loc>\n  {url} </loc></url>" for url in urls)
    return f'\n <?xml version="1.0"?><urlset {NAMESPACE}>{entries}</urlset>'


def index(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex {NAMESPACE}>{entries}</sitemapindex>"


def xml(body, content_type="application/xml"):
    return Answer(body, content_type=content_type)


def robots(*lines):
    return Answer("\n".join(lines), content_type="text/plain")


def test_every_form_is_read_and_gets_no_record(serve, crawl):
    site = serve(fallback=lambda asked: page(asked.path))
    at = site.url
    forms = {
        "plain.xml": xml(urlset(f"{at}plain?a=1&amp;b=2")),
        "packed.xml": xml(gzip.compress(urlset(f"{at}packed").encode())),
        "packed.xml.gz": xml(gzip.compress(urlset(f"{at}gz").encode()), "application/gzip"),
        "unpacked.xml.gz": xml(urlset(f"{at}unpacked"), "application/x-gzip"),
        "labelled-html": Answer(urlset(f"{at}labelled")),
        "list.txt": xml(f"\ufeff{at}text \r\n\r\n", "text/plain"),
        "rss": xml(f"<rss><channel><item><link>{at}item</link></item></channel></rss>"),
        "atom": xml(
            f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{at}entry"/></entry>'
            "</feed>",
            "application/atom+xml",
        ),
        "moved.xml": redirect("/target.xml"),
    }
    site.routes |= {f"/{name}": answer for name, answer in forms.items()} | {
        "/robots.txt": robots(f"Sitemap: {at}index.xml", "sitemap: /second.xml"),
        "/index.xml": xml(index(f"{at}index.xml", *(at + name for name in forms))),
        "/second.xml": xml(urlset(f"{at}second", f"{at}text", at)),
        "/target.xml": xml(urlset(f"{at}target")),
    }
    depths = {path: r["depth"] for path, r in crawl(at, sitemap="yes").by_path.items()}
    listed = "plain?a=1&b=2 packed gz unpacked labelled text item entry second target".split()
    assert depths == {"/": 0} | {f"/{name}": 1 for name in listed}
    assert len(site.paths()) == len(set(site.paths()))
    assert "/sitemap.xml" not in site.paths()


def test_listed_urls_pass_the_same_rules_as_links(serve, crawl):
    site, other = serve(graph({"/": [], "/listed": ["/deeper"]})), serve()
    urls = [site.url + name for name in ("listed", "forbidden", "denied")] + [other.url]
    site.routes["/robots.txt"] = robots("User-agent: *", "Disallow: /forbidden")
    site.routes["/sitemap.xml"] = xml(urlset(*urls))
    result = crawl(site.url, sitemap="yes", deny="denied", DEPTH_LIMIT=1)
    assert sorted(result.by_path) == ["/", "/listed"]
    assert result.skipped == {
        urls[1]: "robots",
        urls[2]: "deny",
        urls[3]: "scope",
        f"{site.url}deeper": "depth",
    }
    assert other.log == []


def test_a_sitemap_is_hinted_at_and_can_be_added_to_the_job(serve, crawl):
    site, store = serve(graph({"/": ["/a"], "/orphan": []})), serve()
    store.routes["/map.xml"] = xml(urlset(f"{site.url}orphan"))
    site.routes["/robots.txt"] = robots(f"Sitemap: {store.url}map.xml")
    assert "sitemap=yes" in crawl(site.url).stderr
    assert store.log == []
    result = crawl(site.url, sitemap="yes")
    assert sorted(result.by_path) == sorted(site.paths()) == ["/", "/a", "/orphan"]


def test_broken_sitemaps_are_counted_and_cost_no_other(serve, crawl):
    site = serve(graph({"/": [], "/kept": [], "/early": []}))
    maps = {
        "/gone.xml": None,
        "/page.xml": page("not a sitemap"),
        "/cut.xml": xml(urlset(f"{site.url}early", f"{site.url}late")[:-40]),
        "/good.xml": xml(urlset("mailto:a@b", "http://[", f"{site.url}kept")),
    }
    site.routes |= maps | {"/robots.txt": robots(*(f"Sitemap: {path}" for path in maps))}
    result = crawl(site.url, sitemap="yes")
    assert sorted(result.by_path) == ["/", "/early", "/kept"]
    assert "2 sitemaps could not be read" in result.stderr


def test_a_sitemap_may_be_larger_than_a_page(serve, crawl):
    site = serve(graph({"/": [], "/last": []}))
    padded = urlset(f"{site.url}last").replace("<url>", " " * 200_000 + "<url>")
    site.routes["/sitemap.xml"] = xml(padded)
    assert "/last" in crawl(site.url, sitemap="yes", DOWNLOAD_MAXSIZE=100_000).by_path


def test_a_seed_that_is_a_sitemap_is_always_read(serve, crawl):
    site = serve(graph({"/a": ["/b"], "/c": []}))
    site.routes["/maps/all.xml.gz"] = xml(
        gzip.compress(index(f"{site.url}part.xml").encode()), "application/octet-stream"
    )
    site.routes["/part.xml"] = xml(urlset(f"{site.url}a", f"{site.url}c"))
    depths = {p: r["depth"] for p, r in crawl(f"{site.url}maps/all.xml.gz").by_path.items()}
    assert depths == {"/maps/all.xml.gz": 0, "/a": 1, "/c": 1, "/b": 2}


def test_public_sitemaps(serve, crawl):
    """Their URLs are out of scope, so none is asked for. The index would be, and is left out."""
    rows = map(json.loads, public_data("sitemaps.jsonl").read_bytes().splitlines())
    counts = {f"/{row['file']}": row["count"] for row in rows if row["kind"] != "index"}
    site = serve({path: xml(public_data(path[1:]).read_bytes(), None) for path in counts})
    records = crawl(" ".join(site.origin + path for path in counts), allow=re.escape(site.url))
    found = {path: len(record["links"]) for path, record in records.by_path.items()}
    assert all(found.values())
    assert found == {path: count or found[path] for path, count in counts.items()}


def test_a_full_level_of_seeds_does_not_keep_the_sitemap_unread(serve, crawl):
    site = serve({"/": page("home"), "/a": page("a")})
    site.routes["/sitemap.xml"] = Answer(f"{site.url}a", content_type="text/plain")
    assert crawl(site.url, sitemap="yes", max_per_level=1).by_path.keys() == {"/", "/a"}


@pytest.mark.parametrize(
    "miss", [None, page("home, whatever the URL"), redirect("/")], ids=["404", "200", "302"]
)
def test_the_usual_places_are_tried_until_one_has_a_sitemap(serve, crawl, miss):
    site = serve(graph({"/": [], "/orphan": []}) | {"/robots.txt": None}, fallback=miss)
    site.routes["/wp-sitemap.xml"] = xml(urlset(f"{site.url}orphan"))
    result = crawl(site.url, sitemap="yes")
    assert sorted(result.by_path) == ["/", "/orphan"]
    asked = [path for path in site.paths() if "sitemap" in path]
    assert asked == ["/sitemap.xml", "/sitemap_index.xml", "/wp-sitemap.xml"]


def test_a_site_in_a_folder_has_its_sitemap_there(serve, crawl):
    site = serve(graph({"/manual/": [], "/manual/orphan": []}))
    site.routes["/manual/sitemap.xml"] = xml(urlset(f"{site.url}manual/orphan"))
    assert "/manual/orphan" in crawl(f"{site.url}manual/", sitemap="yes", scope="path").by_path


def test_the_answer_decides_whether_a_listed_url_is_a_page_or_a_sitemap(serve, crawl):
    site = serve(graph({"/": [], "/a": [], "/b": [], "/wiki/Sitemap.xml": []}))
    at = site.url
    site.routes |= {
        "/sitemap.xml": Answer(
            urlset(f"{at}sitemap-1.xml.gz", f"{at}index.php?part=2", f"{at}wiki/Sitemap.xml"),
            headers={"X-Robots-Tag": "none"},
        ),
        "/sitemap-1.xml.gz": xml(gzip.compress(urlset(f"{at}a").encode()), "application/gzip"),
        "/index.php?part=2": xml(urlset(f"{at}b")),
    }
    assert crawl(at, sitemap="yes").by_path.keys() >= {"/a", "/b", "/wiki/Sitemap.xml"}
