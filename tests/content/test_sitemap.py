import json
import tracemalloc
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.content.compression import decompress
from crawlproj.content.sitemap import Sitemap, read_sitemap
from crawlproj.urls import resolve
from tests.needs import public_data

A, B = "https://example.org/a", "https://example.org/b"
HERE = "https://example.org/feeds/all"
seeded = settings(derandomize=True, deadline=None)


def read(text, encoding="utf-8", allow_text=False, **options):
    return read_sitemap(text.encode(encoding), HERE, allow_text=allow_text, **options)


def urlset(*locations):
    return f"<urlset>{''.join(f'<url><loc>{loc}</loc></url>' for loc in locations)}</urlset>"


def test_public_sitemaps():
    for row in map(json.loads, public_data("sitemaps.jsonl").read_bytes().splitlines()):
        body = decompress(public_data(row["file"]).read_bytes(), "", 0)
        sitemap = read_sitemap(body, HERE, allow_text=True)
        urls, others = sitemap.pages, sitemap.sitemaps
        if row["kind"] == "index":
            urls, others = others, urls
        assert urls and not others, row
        assert row["count"] in (None, len(urls)), row


@pytest.mark.parametrize(
    "prolog",
    [
        "",
        '\n \ufeff\r\n<?xml version="1.0"?>\n',
        '<?xml version="1.0"?><?xml-stylesheet href="s.xsl"?><!-- a > b -->',
        '<!DOCTYPE urlset [<!ENTITY a "b">]>',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16be"])
def test_what_may_come_before_the_root(prolog, encoding):
    assert read(prolog + urlset(A, B), encoding) == Sitemap([A, B])


def test_an_index_with_a_prefix_and_a_wrong_namespace():
    text = f'<s:sitemapindex xmlns:s="x"><s:sitemap><s:loc>{A}</s:loc></s:sitemap></s:sitemapindex>'
    assert read(text) == Sitemap(sitemaps=[A])


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (f"\n  {A}\n", A),
        ("relative", "https://example.org/feeds/relative"),
        (f"{A}?a=1&amp;b=2&#38;c=&#xE9;", f"{A}?a=1&b=2&c=%C3%A9"),
        (f"{A}?a=1&b=2&copy=3", f"{A}?a=1&b=2&copy=3"),
        (f" <![CDATA[ {A}?a=&amp;<b> ]]> ", f"{A}?a=&amp;%3Cb%3E"),
        (f"<!-- old -->{A}", A),
        (f"{A}&#xD800;", f"{A}%EF%BF%BD"),
    ],
)
def test_urls_are_unescaped_and_trimmed(written, url):
    assert read(urlset(written, "", B)).pages == [url, B]


def test_loc_elements_with_nothing_around_them():
    bare = f"<loc>{A}</loc><lastmod>2020</lastmod><loc>{B}</loc>"
    assert read(f"<sitemapindex>{bare}</sitemapindex>") == Sitemap(sitemaps=[A, B])
    assert read(f"<urlset>{bare}</urlset>") == Sitemap([A, B])


def test_an_index_that_is_written_as_a_list_of_pages():
    parts = [
        f"{A}/{name}" for name in ("post-sitemap2.xml", "sitemaps/1.xml.gz", "Site_Map.xml?p=2")
    ]
    pages = [f"{A}/sitemap", f"{A}/data.xml", f"{A}?q=sitemap.xml", "https://sitemaps.test/a.xml"]
    assert read(urlset(*parts, *pages)) == Sitemap(pages, parts)
    assert read("\n".join([*parts, *pages]), allow_text=True) == Sitemap(pages, parts)


def test_a_scripts_warning_may_come_first_where_a_sitemap_is_expected():
    text = f"<br />\n<b>Notice</b>: Undefined index on line 3<br /><?xml version='1.0'?>{urlset(A)}"
    assert (read(text, expected=True), read(text)) == (Sitemap([A]), None)


def test_xml_base_on_the_feed_an_entry_and_a_link():
    text = """<feed xml:base="../blog/"><entry><link href="a"/></entry>
        <entry xml:base="2020/"><link xml:base="05/" href="b"/></entry>
        <entry><link href="c"/></entry></feed>"""
    assert read(text).pages == [f"https://example.org/blog/{p}" for p in ("a", "2020/05/b", "c")]


def test_a_legacy_encoding():
    text = '<?xml version="1.0" encoding="windows-1251"?>' + urlset(f"{A}/новости")
    assert read(text, "cp1251").pages == [resolve(f"{A}/новости")]


def test_extensions_and_comments_give_no_pages():
    text = f"""<urlset><!-- <url><loc>{B}</loc></url> --><url>
        <image:image><image:loc>{B}</image:loc></image:image><image><loc>{B}</loc></image>
        <xhtml:link rel="alternate" href="{B}"/><loc>{A}</loc></url></urlset>"""
    assert read(text).pages == [A]


def test_entities_are_not_expanded(tmp_path):
    file = tmp_path / "local.txt"
    file.write_text("local")
    doctype = f'<!DOCTYPE urlset [<!ENTITY a "text"><!ENTITY b SYSTEM "{file.as_uri()}">]>'
    assert read(doctype + urlset(f"{A}&a;&b;")).pages == [f"{A}&a;&b;"]


def test_unclosed_tags_cost_no_other_url():
    assert read(f"<urlset><url><loc>{A}<url><x a=><loc>{B}</url></wrong>").pages == [A, B]


def test_rss_gives_each_items_link_or_else_a_guid_that_is_a_url():
    text = f"""<rss><channel><link>https://example.org/</link>
        <item><description><![CDATA[<link>no</link>]]></description>
          <guid>{B}</guid><link>{A}</link></item>
        <item><guid>{B}</guid></item>
        <item><guid>urn:uuid:1</guid></item></channel></rss>"""
    assert read(text).pages == [A, B]


def test_rdf_counts_only_as_rss():
    text = f'<rdf:RDF xmlns="%s"><item><link>{A}</link></item></rdf:RDF>'
    assert read(text % "http://purl.org/rss/1.0/").pages == [A]
    assert read(text % "other") is None


def test_atom_gives_each_entrys_own_page():
    text = f"""<feed><link href="/"/><entry><source><link href="/source"/></source>
        <link rel="edit" href="/edit"/><link href='{A}?a&amp;b'/></entry>
        <entry><link href="{B}" rel="alternate"/></entry></feed>"""
    assert read(text).pages == [f"{A}?a&b", B]


def test_a_plain_list_counts_only_when_allowed():
    text = f"\ufeff# pages\n {A} \r\n\nnot a URL\r{B}"
    assert read(text, allow_text=True) == Sitemap([A, B])
    assert read(text) is None


@pytest.mark.parametrize(
    "text",
    ["", "Not found", f"<!doctype html><html><pre>\n{A}\n{urlset(A)}", "<feedback/>", "<!--"],
)
def test_other_bodies_are_no_sitemaps(text):
    assert read(text, allow_text=True) is None


def test_an_empty_sitemap_is_still_one():
    assert read("<urlset/>") == Sitemap()


def test_memory_goes_to_the_urls_alone():
    entry = f"<url><loc>{A}</loc>{'<x:y>extension</x:y>' * 50}</url>"
    body = f"<urlset>{entry * 2000}</urlset>".encode()
    tracemalloc.start()
    try:
        assert len(read_sitemap(body, HERE, allow_text=False).pages) == 2000
        assert tracemalloc.get_traced_memory()[1] < len(body) / 5
    finally:
        tracemalloc.stop()


@seeded
@given(st.lists(st.text("ab&<>;#é/", max_size=8).map(lambda tail: A + tail)), st.data())
def test_a_cut_off_sitemap_gives_only_whole_urls(urls, data):
    text = urlset(*map(escape, urls))
    urls = list(map(resolve, urls))
    assert read(text).pages == urls
    cut = text[: data.draw(st.integers(len("<urlset>"), len(text)))]
    pages = read(cut).pages
    assert pages == urls[: len(pages)]
    assert len(pages) >= cut.count("</loc>")


def test_a_lastmod_belongs_to_the_page_of_its_entry():
    entries = (
        f"<url><loc>{A}</loc><lastmod> 2026-01-02 </lastmod></url>"
        f"<url><loc>{A}/undated</loc></url>"
        f"<url><lastmod><![CDATA[2026-03-04]]></lastmod><loc>{B}</loc></url>"
    )
    assert read(f"<urlset>{entries}</urlset>").lastmod == {A: "2026-01-02", B: "2026-03-04"}
