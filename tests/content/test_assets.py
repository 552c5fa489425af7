"""What pages, styles and scripts load, and that the same places are rewritten for a mirror."""

import random

import pytest
import turbohtml

from crawlproj.content.assets import file_assets, markup_assets
from crawlproj.content.css import MAX_LENGTH, css_references
from crawlproj.content.offline import offline_markup, offline_page
from crawlproj.content.references import Role, substitute
from crawlproj.content.sprites import Icons
from crawlproj.errors import FetchError
from tests.content.test_tags import PIECES

MARKUP = [
    ('<link rel="Stylesheet" href=1><script src=2></script><video poster=3 src=4>', "1 2 3 4"),
    ('<img src="" srcset="1 1x, 2,2 2x, 3,, 4,"><link imagesrcset="5 9w">', "1 2,2 3 4 5"),
    ("<img data-lazy-src=1.png data-lazy-srcset='2 2x' data-original=/3>", "1.png 2 /3"),
    ("<div data-bg=1.jpg data-background-image='url(2)'><img data-zoom=/3.png>", "1.jpg 2 /3.png"),
    ("<img data-src='{{ a.b }}' data-name=a.png data-lazy=true><div data-src=/page>", ""),
    (
        "<link rel=mask-icon href=1><link rel=manifest href=2><link rel=modulepreload href=3>",
        "1 2 3",
    ),
    ("<link rel=canonical href=1><link rel=prefetch href=2><a href=3><form action=4>", ""),
    ("<svg><use href=1#a /><use href=#b /><path fill='url(2#c)' mask='url(#d)'/>", "1#a 2#c"),
    ("<body background=1><input type=image src=2><noscript><img src=3></noscript>", "1 2 3"),
    ("<a href=\"x\" style='a:url(1)'><style>a{b:url(2)}</style><p style=a:URL(3)>", "1 2 3"),
    ("<!-- <img src=1> --><textarea><img src=2></textarea><title><img src=3></title>", ""),
    ('<script type=importmap>{"imports": {"a": "/1.js", "b/": "/b/"}}</script>', "/1.js"),
    ("<script type=module>import './1'</script><script type=text/x>import './2'</script>", "./1"),
]
CSS = [
    ("""@import "1"; @IMPORT url('2') supports(a: url(x)); p { a: URL( 3 ) }""", "1 2 3"),
    ("""p { a: -webkit-image-set("1" 1x type("image/png"), url(2) 2x) }""", "1 2"),
    ("""/* url(x) */ p::after { content: "url(y)"; a: myurl(z); b: url(#c) url() }""", ""),
    ("""@namespace a url(x); @supports (a: url(y)) { p { a: url(1) } }""", "1"),
    ("""p {\r\n a:\f u\\72l(a\\(1\\));\r b: url("\\32") }""", "a(1) 2"),
    ("""@font-face { src: local("x"), url(1) format("woff2") }""", "1"),
    ("p { a: url(b c); d: url(1) }" + "{" * 5000 + "a: url(2", "1 2"),
]
SCRIPTS = [
    ('import a,{b as c}from"./1";export*as d from\'../2\';import"/3"', "./1 ../2 /3"),
    ('import {\n a, // one\n b\n} from "./1"; await import(/* c */ `./2`)', "./1 ./2"),
    ('import a from "react"; import(`./${b}`); import("./c" + d); e.import("./f")', ""),
    ("""// import "./a"\n/* import "./b" */ "import './c'"; `${`import "./d"`}`""", ""),
    ("""a = /["`]/; import("./1"); b = c / 2; import("./2"); d = e / 3; "é" """, "./1 ./2"),
    ("""new URL("1.wasm", import.meta.url); new URL(".", import.meta.url)""", "1.wasm"),
    ("""load("1.js", 'https:\\/\\/a.test\\/2.png?v=1')""", "1.js https://a.test/2.png?v=1"),
    ("""a + "b.png"; "c.png" + d; ".png"; require("./e.js"); x = {"./f.js":function(){}}""", ""),
]


def urls(assets):
    return [url for url, _ in assets]


@pytest.mark.parametrize(("html", "expected"), MARKUP)
def test_what_a_page_loads(html, expected):
    assert urls(markup_assets(html.encode())) == expected.split()


@pytest.mark.parametrize(("html", "expected"), MARKUP)
def test_each_is_replaced_where_it_stands(html, expected):
    changed = offline_markup(html, lambda url, role: f"/new/{url}")
    assert urls(markup_assets(changed.encode())) == [f"/new/{url}" for url in expected.split()]


@pytest.mark.parametrize(("css", "expected"), CSS)
def test_what_a_style_sheet_loads(css, expected):
    assert urls(file_assets("text/css", lambda: css)) == expected.split()
    changed = substitute(css, css_references(css), lambda url, role: "a b)'\"")
    assert [found.url for found in css_references(changed)] == [
        "a%20b%29%27%22" for _ in expected.split()
    ]


@pytest.mark.parametrize(("script", "expected"), SCRIPTS)
def test_what_a_script_loads(script, expected):
    assets = file_assets("application/javascript", lambda: script)
    assert urls(assets) == expected.split()
    assert all(role is not Role.ASSET for _, role in assets)


def test_manifests_and_drawings_name_files_too():
    manifest = '{"start_url": "/", "icons": [{"src": "\\/1.png"}]}'
    assert urls(file_assets("application/manifest+json", lambda: manifest)) == ["/1.png"]
    assert file_assets("application/json", lambda: '{"src": "/1.png"}') == []
    drawing = '<svg><feImage xlink:href="1"/><style><![CDATA[a{b:url(2)}]]></style></svg>'
    assert urls(file_assets("image/svg+xml", lambda: drawing)) == ["1", "2"]


@pytest.mark.parametrize("css", ["url(a)" + " " * MAX_LENGTH, "url(a) " + "1" * 5000], ids=len)
def test_css_beyond_the_limits_is_refused(css):
    with pytest.raises(FetchError):
        css_references(css)


def test_a_mirrored_page_loses_only_what_would_break_it():
    html = (
        '<!DOCTYPE html>\r\n<HTML><head lang=x><meta charset=koi8-r><base href="/a/" target=_top>'
        "<link rel=preconnect href=//b.test><link rel=stylesheet href=1 integrity=x crossorigin>"
        "<meta http-equiv=refresh content='9; url=2'><a  href=\"3?a&amp;b\" CLASS=c>&copy;"
    )
    assert offline_page(html, lambda url, role: f"x{url}", Icons(lambda url: None)) == (
        '<!DOCTYPE html>\r\n<HTML><head lang=x><meta charset="utf-8"><base  target=_top>'
        '<link rel=stylesheet href="x1"  ><meta http-equiv=refresh content="9; url=x2">'
        '<a  href="x3?a&amp;b" CLASS=c>&copy;'
    )


def test_in_tag_soup_the_links_that_a_parser_finds_are_rewritten_and_no_text():
    chance, with_links = random.Random(2), 0
    pieces = [piece for piece in PIECES if "/>" not in piece and piece not in ("/", "</", "\0")]
    for _ in range(5000):
        html = "".join(chance.choices(pieces, k=chance.randrange(1, 16)))
        assert offline_markup(html, lambda url, role: None) == html
        before = turbohtml.parse(html)
        after = turbohtml.parse(offline_markup(html, lambda url, role: "new"))
        hrefs = {link.attrs["href"].strip() for link in after.select("a[href], area[href]")}
        assert hrefs <= {"new", ""}, html
        assert after.text == before.text, html
        with_links += bool(hrefs)
    assert with_links > 500
