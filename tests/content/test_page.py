import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.content.assets import markup_assets
from crawlproj.content.page import Page, directives, read_page


def read(html):
    return read_page(html.encode())


def test_what_a_page_says_of_itself():
    page = read(
        '<html LANG="fr"><meta charset="koi8-r"><title>\n Café &amp;\tthé </title>'
        '<base href="/a/"><base href="/b/"><link rel="Canonical" href=" /c ">'
        '<meta name="Description" content="Two  words"><meta name="ROBOTS" content="noindex">'
        '<meta name="otherbot" content="nofollow"><title>Second</title>'
    )
    assert page == Page(
        base="/a/",
        title="Café & thé",
        description="Two words",
        lang="fr",
        canonical="/c",
        robots=["noindex"],
    )
    assert read("") == read("<title> </title><meta") == Page()


@pytest.mark.parametrize(
    ("html", "links"),
    [
        ('<link rel="Next" href=1><A HREF=2></A><area href=3><iframe src=4></iframe>', "1 2 3 4"),
        ("<frameset><frame src=1><frame src=2></frameset>", "1 2"),
        ('<a href="?a=1&amp;b=2&copy=3">', "?a=1&b=2&copy=3"),
        ("<img src=1><link rel=stylesheet href=2><a name=3><form action=4>", ""),
        ("<!-- <a href=1> --><script>'<a href=2>'</script><textarea><a href=3></textarea>", ""),
        ("<script src=/app/>'<a href=1><style>'</script><script src=x /><a href=2>", "2"),
        ("<template/><a href=1><template shadowrootmode=open><a href=2></template>", "1 2"),
        ("<template><template shadowrootmode=open><a href=1></template><a href=2>", ""),
        ("<template><a href=1></a><a href=2></a></template><a href=2></a>", "2"),
        ('<meta http-equiv="Refresh" content="0; URL=\'1\'"><a href=2>', "1 2"),
        ('<meta http-equiv="refresh" content="2.5,1">', "1"),
        ('<meta http-equiv="refresh" content="30">', ""),
    ],
)
def test_links_are_those_that_a_browser_sees(html, links):
    assert read(html).links == links.split()


def test_xhtml():
    page = read(
        '<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml" xml:lang="de">'
        '<head><title>T</title></head><body><a id="top"/><a href="x">x</a></body></html>'
    )
    assert (page.lang, page.title, page.links) == ("de", "T", ["x"])


def test_an_icon_does_not_name_the_page():
    icon = "<svg><title>Icon</title></svg>"
    assert read(icon).title is None
    assert read("<svg/><title>Page</title>").title == "Page"
    assert read(f"{icon}<title>Page</title>").title == "Page"


def test_a_meta_tag_may_address_the_crawler_by_name():
    html = b'<meta name=MyBot content="noindex"><meta name=otherbot content=none>'
    assert read_page(html, "mybot").robots == ["noindex"]


def test_long_repetitive_attributes_are_read():
    assert markup_assets(b'<img srcset="' + b"," * 100_000 + b'1">')[0][0] == "1"
    assert "nofollow" in directives(["max-" * 100_000 + ", nofollow"], "crawlproj")


def test_one_plain_link_is_enough_for_credit():
    page = read('<a rel="ugc NoFollow" href=1></a><a rel=nofollow href=2></a><a href=2></a>')
    assert (page.links, page.uncredited) == (["1", "2", "2"], ["1"])


@pytest.mark.parametrize(
    ("html", "links"),
    [
        ('<link hreflang=de href=1 rel="Alternate"><link rel=alternate href=feed.xml>', "1"),
        ('<a href="https://a.test/cdn-cgi/l/email-protection">x</a><a href=2>', "2"),
    ],
)
def test_translations_are_links_and_a_mail_address_in_disguise_is_not(html, links):
    assert read(html).links == links.split()


@pytest.mark.parametrize(
    ("html", "jumps"),
    [
        ("<option value=/a><option value='b/c.php?d=1'><option value=?p=2>", "/a b/c.php?d=1 ?p=2"),
        ("<option value=1.5><option value=Europe/Oslo><option value=1/2/2020><option value=a>", ""),
        ("""<tr onclick='window.location = "/a"'><td onclick="location.assign(`b`)">""", "/a b"),
        ("""<a href=# onClick="window.open('/a', '_blank'); return false">""", "/a"),
        ("""<a href="javascript:document.location.href=&quot;/a&quot;">""", "/a"),
        ("<li data-href=/a><iframe data-src=/b></iframe><li data-href='/{{ id }}'>", "/a /b"),
        ("""<p onclick="location = '/a/' + id"><p onclick="location = `/a/${id}`">""", ""),
        ("""<p onclick="menu.open('/a'); location.hash = 'b'; location.href == '/c'">""", ""),
        ("""<p onclick="if (confirm('Sure?')) location = '/delete'">""", ""),
        ("""<!-- <p onclick="location = '/a'"> --><template><option value=/b></template>""", ""),
    ],
)
def test_fixed_addresses_in_handlers_and_menus(html, jumps):
    assert read(html).jumps == jumps.split()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["NoIndex, NOFOLLOW"], "noindex nofollow"),
        (["none"], "noindex nofollow"),
        (["otherbot: noindex, nofollow"], ""),
        (["otherbot: noindex", "nofollow"], "nofollow"),
        (["otherbot: noindex, crawlproj: nofollow"], "nofollow"),
        (["max-snippet: 20, nofollow"], "nofollow"),
        (["max-image-preview: none"], ""),
        (["unavailable_after: Fri, 25 Jun 2030 15:00:00 GMT, noindex"], "noindex"),
    ],
)
def test_directives_meant_for_us(values, words):
    assert directives(values, "crawlproj") & {"noindex", "nofollow"} == set(words.split())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from("< > <a <meta <svg> <title> </ <!-- ' = href \0 é &#".split())))
def test_broken_markup_does_not_cost_the_link_before_it(pieces):
    assert read("<a href=first></a>" + " ".join(pieces)).links[0] == "first"
