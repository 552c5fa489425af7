"""One site with a fault for each check, beside pages that only look as if they had one."""

import json

import pytest
import trustme

from crawlproj.reports.checks import CHECKS, LINK_CHECKS, documented
from tests.audit.pages import sound
from tests.crawling import Crawler
from tests.needs import ROOT
from tests.sites import Answer, Site, redirect

NOINDEX = '<meta name="robots" content="noindex">'
LISTED = ("/", "/orphan", "/hidden", "/moved", "/blocked", "/print")


def canonical(*urls):
    return "".join(f'<link rel="canonical" href="{url}">' for url in urls)


def versions(**urls):
    return "".join(f'<link rel=alternate hreflang="{c}" href="{url}">' for c, url in urls.items())


def routes(origin):
    home_links = """/index.html /untitled /twin1 /twin2 /wordy /bare /copy1 /copy2 /pictures /data
        /sorry /to-broken /to-moved /to-hidden /two /en /de /fr /odd /moved /login /d1 /print
        /hidden /anchors /fragments /stub /app /frames /t1 /t2 /t3 /lost"""
    footer = '<img src="/logo.png"><a href="/dead">Imprint</a>'
    fragments = """/anchors#id /anchors#name /anchors#caf%C3%A9 /anchors#field /anchors#nope #own
        #absent /moved#id /moved#lost /pinned#any /stub#id /stub#void /app#any /logo.png#any
        /dead#any /anchors#/route"""
    listed = "".join(f"<url><loc>{origin}{path}</loc></url>" for path in LISTED)
    home = sound("home", *home_links.split())
    return {
        "/robots.txt": Answer("User-agent: *\nDisallow: /blocked", content_type="text/plain"),
        "/sitemap.xml": Answer(f"<urlset>{listed}</urlset>", content_type="application/xml"),
        "/": home,
        "/index.html": home,
        "/untitled": sound("untitled", title=" "),
        **{f"/twin{n}": sound(f"twin{n}", title="Twin", description="Twins") for n in (1, 2)},
        "/wordy": sound("wordy", title="word " * 15, description="word " * 33),
        "/bare": sound("bare", description="", h1=False, lang=""),
        **{f"/copy{n}": sound("copy", title=f"Copy {n}", description=f"No. {n}") for n in (1, 2)},
        "/pictures": sound(
            "pictures",
            "/full.jpg",
            "http://other.invalid/",
            body='<img src=/heavy.jpg alt=""><script src="http://cdn.invalid/a.js"></script>',
        ),
        "/logo.png": Answer("logo", content_type="image/png"),
        "/heavy.jpg": Answer(b"1" * 600_000, content_type="image/jpeg"),
        "/full.jpg": Answer(b"2" * 600_000, content_type="image/jpeg"),
        "/data": sound("data", head='<script type="application/ld+json">{"a": 1,}</script>'),
        "/sorry": sound("Page not found"),
        "/to-broken": sound("to-broken", head=canonical("/no-canonical")),
        "/to-moved": sound("to-moved", head=canonical("/moved")),
        "/to-hidden": sound("to-hidden", head=canonical("/hidden")),
        "/two": sound("two", head=canonical("/two", "/anchors")),
        "/print": sound("anchors", head=canonical("/anchors")),
        "/hidden": sound("hidden", title="Twin", h1=False, head=NOINDEX),
        "/en": sound("en", title="Menu", head=versions(en="/en", de="/de", fr="/fr")),
        "/de": sound("de", title="Menu", head=versions(en="/en", de_DE="/de")),
        "/fr": sound("fr", lang="fr"),
        "/odd": sound("odd", "http://", "file:///home/me/a.pdf", "mailto:a@b.example", "app:open"),
        "/moved": redirect("/anchors", 301),
        "/pinned": redirect("/anchors#id"),
        "/login": redirect("/anchors"),
        "/lost": redirect("/dead", 301),
        **{f"/d{n}": sound(f"d{n}", f"/d{min(n + 1, 6)}") for n in range(1, 7)},
        "/orphan": sound("orphan"),
        "/anchors": sound("anchors", body="<p id=id><a name=name><p id=café><input name=field>"),
        "/fragments": sound("fragments", *fragments.split(), body="<p id=own>"),
        "/stub": '<meta http-equiv="refresh" content="0; url=/anchors">',
        "/app": "<html lang=en><title>App</title><meta name=description content=App>"
        '<div id="root"></div><script src="/app.js"></script>',
        "/app.js": Answer("", content_type="text/javascript"),
        "/frames": '<frameset><frame src="/anchors"></frameset>',
        **{f"/t{n}": sound(f"t{n}", body=footer) for n in (1, 2, 3)},
    }


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("faults"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    site = Site(cert=authority.issue_cert("127.0.0.1"))
    site.routes.update(routes(site.origin))
    words = ("-a", "external=no", "-s", "DOWNLOAD_DELAY=0", "--json")
    try:
        trust = {"SSL_CERT_FILE": str(folder / "ca.pem")}
        result = Crawler(folder).command("audit", site.url, *words, code=1, env=trust)
    finally:
        site.stop()
    return json.loads(result.stdout.replace(site.origin, ""))


EXPECTED = {
    "link_invalid": ["/odd > file:///home/me/a.pdf", "/odd > http://"],
    "mixed_content": ["/pictures > http://cdn.invalid/a.js"],
    "link_redirect": ["/ > /moved", "/fragments > /moved"],
    "soft_404": ["/sorry"],
    "title_missing": ["/untitled"],
    "title_duplicate": ["/twin1", "/twin2"],
    "title_long": ["/wordy"],
    "description_missing": ["/bare"],
    "description_duplicate": ["/twin1", "/twin2"],
    "description_long": ["/wordy"],
    "content_duplicate": ["/copy1", "/copy2"],
    "h1_missing": ["/bare"],
    "alt_missing": ["/t1 /t2 /t3 > /logo.png"],
    "lang_missing": ["/bare"],
    "jsonld_invalid": ["/data"],
    "image_heavy": ["/heavy.jpg"],
    "page_deep": ["/d6"],
    "canonical_broken": ["/to-broken > /no-canonical"],
    "canonical_redirect": ["/to-moved > /moved"],
    "canonical_noindex": ["/to-hidden > /hidden"],
    "canonical_conflict": ["/two"],
    "hreflang_no_return": ["/en > /fr"],
    "hreflang_invalid": ["/de"],
    "sitemap_noindex": ["/hidden"],
    "sitemap_redirect": ["/moved"],
    "sitemap_blocked": ["/blocked"],
    "sitemap_not_canonical": ["/print"],
    "page_orphan": ["/orphan"],
}


@pytest.mark.parametrize("check", [name for name in CHECKS if name not in LINK_CHECKS])
def test_a_check_finds_its_fault_and_nothing_else(report, check):
    found = [
        " > ".join(filter(None, (" ".join(sorted(finding["pages"])), finding["target"])))
        for finding in report["findings"]
        if finding["check"] == check
    ]
    assert sorted(found) == EXPECTED[check]


def test_fragments_are_followed_through_redirects_and_stubs(report):
    found = {f"{link['url']}#{link['fragment']}": link for link in report["broken_fragments"]}
    assert sorted(found) == [
        *("/anchors#field", "/anchors#lost", "/anchors#nope", "/fragments#absent", "/stub#void")
    ]
    assert found["/anchors#lost"]["links"] == [
        {"page": "/fragments", "line": 12, "text": "to /moved#lost"}
    ]


def test_a_broken_link_has_its_text_and_line_on_each_page(report):
    dead, canonical = report["broken_links"]
    assert (dead["url"], dead["redirected_from"]) == ("/dead", ["/lost"])
    assert sorted(tuple(link.values()) for link in dead["links"]) == [
        ("/", 36, "to /lost"),
        ("/fragments", 18, "to /dead#any"),
        *((f"/t{n}", 4, "Imprint") for n in (1, 2, 3)),
    ]
    assert (canonical["url"], canonical["linked_from"]) == ("/no-canonical", ["/to-broken"])


def test_the_manual_has_the_table_that_the_checks_make():
    assert documented() in (ROOT / "docs" / "checks.md").read_text()
