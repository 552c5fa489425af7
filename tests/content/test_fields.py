from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlproj.content.fields import Fields
from crawlproj.errors import InputError

PAGE = """<h1> Green <b>tea</b> </h1><!-- note -->
<p class="price">
  <i></i> 4 €</p><p class="price">5 €</p>
<a href="/a" class="tag">one</a><a href="/b" class="tag">two</a>
<script type="application/ld+json">{"sku": 7}</script>"""


@pytest.mark.parametrize(
    ("argument", "selector", "expected"),
    [
        ("css.x", "h1", "Green tea"),
        ("css.x", "h1::text", "Green"),
        ("css.x", ".price::text", "4 €"),
        ("css.x", "a::attr(href)", "/a"),
        ("css.x", "script", '{"sku": 7}'),
        ("css.x", "i", ""),
        ("css.x", "table", None),
        ("css.x[]", ".price", ["4 €", "5 €"]),
        ("css.x[]", "a::attr(href)", ["/a", "/b"]),
        ("css.x[]", "table", []),
        ("xpath.x", "//h1", "Green tea"),
        ("xpath.x", "//a[. = 'two']/@href", "/b"),
        ("xpath.x", "//a[. != ']' and re:test(., '^[t]')]", "two"),
        ("xpath.x", "//comment()", "note"),
        ("xpath.x", "normalize-space(//h1)", "Green tea"),
        ("xpath.x", "string(//table)", None),
        ("xpath.x", "count(//a)", "2"),
        ("xpath.x", "count(//table)", "0"),
        ("xpath.x", "1 div 2", "0.5"),
        ("xpath.x", "number(//h1)", None),
        ("xpath.x", "boolean(//a)", "true"),
        ("xpath.x", "boolean(//table)", "false"),
        ("xpath.x[]", "//a/text()", ["one", "two"]),
        ("xpath.x[]", "count(//a)", ["2"]),
    ],
)
def test_values(argument, selector, expected):
    assert Fields({argument: selector}).extract(PAGE) == {"x": expected}


def test_names_keep_their_order():
    assert Fields({"xpath.b[]": "//a", "css.a": "a"}).names == ["b", "a"]


@pytest.mark.parametrize(
    ("argument", "selector"),
    [
        ("css.x", "p[\n"),
        ("css.x", ""),
        ("css.x", "p::nonsense"),
        ("css.x", "p:nonsense"),
        ("xpath.x", "//p["),
        ("xpath.x", ""),
        ("xpath.x", "//table[nonsense()]"),
        ("xpath.x", "//table[tr[contains(.)]]"),
        ("xpath.x", "//table[@id = $variable]"),
        ("xpath.x", "//table[re:test(., '(')]"),
        ("xpath.x", "//table/prefix:name"),
        ("css.", "p"),
        ("css.x[0]", "p"),
    ],
)
def test_bad_argument(argument, selector):
    with pytest.raises(InputError) as raised:
        Fields({argument: selector})
    assert str(raised.value).startswith(f"{argument}: ")
    assert "\n" not in str(raised.value)


def test_name_given_twice():
    with pytest.raises(InputError, match=r"xpath\.x\[\]: .*css\.x"):
        Fields({"css.x": "p", "xpath.x[]": "//p"})


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("", None),
        ("<!-- -->", None),
        ('{"p": 1}', None),
        ('<meta charset="koi8-r"><p>é', "é"),
        ("<p>a\ud800", "a?"),
        (
            '<?xml version="1.0" encoding="iso-8859-1"?><html xmlns="http://www.w3.org/1999/xhtml">'
            '<head><title/><script src="a"/></head><body><p>é</p></body></html>',
            "é",
        ),
        pytest.param("<p>a</p>" + "<div>" * 100_000, "a", id="deep"),
    ],
)
def test_unusual_pages(html, expected):
    assert Fields({"css.x": "p"}).extract(html) == {"x": expected}


def test_threads_share_fields():
    fields = Fields({"css.x": "p"})
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fields.extract, (f"<p>{n}" for n in range(400))))
    assert results == [{"x": str(n)} for n in range(400)]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<div>12 High St<br>London<!-- x -->, UK</div> after", "12 High St\nLondon, UK"),
        ("<div><ul><li>10<li>12 <li>14</ul></div>", "10\n12 14"),
        ("<div><table><tr><td>1<td>25<tr><td>2<td>3</table></div>", "1\t25\n2\t3"),
        ("<div><style>a{}</style>9.<b>99</b><script>track(1)</script> €</div>", "9.99 €"),
    ],
)
def test_an_element_reads_as_it_is_shown(html, text):
    assert Fields({"css.x": "div"}).extract(html) == {"x": text}
