from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlproj.content.document import Document
from crawlproj.content.fields import Fields
from crawlproj.errors import InputError

PAGE = """<h1> Green <b>tea</b> </h1><!-- note -->
<p class="price">
  <i></i> 4 €</p><p class="price">5 €</p>
<a href="/a" class="tag">one</a><a href="/b" class="tag">two</a>
<script type="application/ld+json">{"sku": 7}</script>"""


def parsed(html):
    return Document(html, "http://h/shop/")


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
        ("css.x[]", "a::url(href)", ["http://h/a", "http://h/b"]),
        ("css.x", "a:not([title='::url(x)'])::attr(href)", "/a"),
        ("xpath.x", "//h1", "Green tea"),
        ("xpath.x", "//p[has-class('price')]", "4 €"),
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
    assert Fields({argument: selector}).extract(parsed(PAGE)) == {"x": expected}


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
        ("css.x", "a::url(href), a::text"),
        ("schema.x", "Product"),
        ("schema.x", "Product..name"),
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
        (
            '<?xml version="1.0" encoding="iso-8859-1"?><html xmlns="http://www.w3.org/1999/xhtml">'
            '<head><title/><script src="a"/></head><body><p>é</p></body></html>',
            "é",
        ),
        pytest.param("<p>a</p>" + "<div>" * 100_000, "a", id="deep"),
    ],
)
def test_unusual_pages(html, expected):
    assert Fields({"css.x": "p"}).extract(parsed(html)) == {"x": expected}


def test_threads_share_fields():
    fields = Fields({"css.x": "p"})
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fields.extract, (parsed(f"<p>{n}") for n in range(400))))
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
    assert Fields({"css.x": "div"}).extract(parsed(html)) == {"x": text}


@pytest.mark.parametrize(
    ("href", "url"),
    [
        (" ../a b#c ", "http://h/a%20b#c"),
        ("//other/", "http://other/"),
        ("mailto:a@h", "mailto:a@h"),
        ("", None),
        ("http://[", None),
    ],
)
def test_an_attribute_as_a_url(href, url):
    assert Fields({"css.x": "a::url(href)"}).extract(parsed(f'<a href="{href}">')) == {"x": url}


@pytest.mark.parametrize("body", ["", "<tbody>"])
@pytest.mark.parametrize(
    ("argument", "selector"),
    [
        ("css.x", "#t > tr:nth-child(2) > td"),
        ("css.x", "#t > tbody > tr + tr"),
        ("xpath.x", "//table/tr[2]"),
        ("xpath.x", "count(//table/tr)"),
    ],
)
def test_rows_are_found_with_or_without_tbody(body, argument, selector):
    page = parsed(f"<table id=t>{body}<tr><td>1<tr><td>2</table>")
    assert Fields({argument: selector}).extract(page) == {"x": "2"}


SHELF = parsed("""<h1>Shelf</h1>
<script type=application/ld+json>{"@type": "Product", "sku": "featured"}</script><ul>
<li data-id=1 itemscope itemtype=Product><a href=tea>Tea</a><b>4</b><meta itemprop=sku content=T>
<li data-id=2><a href=oil>Oil</a>
<li data-id=3><a href=jam>Jam</a><b>6</b></ul>""")


@pytest.mark.parametrize(
    ("argument", "selector", "column"),
    [
        ("css.x", "b", ["4", None, "6"]),
        ("css.x[]", "b", [["4"], [], ["6"]]),
        ("css.x", ":scope > b", ["4", None, "6"]),
        ("css.x", "::attr(data-id)", ["1", "2", "3"]),
        ("xpath.x", "b", ["4", None, "6"]),
        ("xpath.x", ".//b", ["4", None, "6"]),
        ("xpath.x", "//b", ["4", None, "6"]),
        ("xpath.x", "concat(//a, ' //', (//i | //b)[1])", ["Tea //4", "Oil //", "Jam //6"]),
        ("xpath.x", "/html//h1", ["Shelf"] * 3),
        ("schema.x", "Thing|Product.sku", ["T", None, None]),
    ],
)
@pytest.mark.parametrize("each", ["li", "//li"])
def test_a_field_is_read_inside_its_row(each, argument, selector, column):
    rows = Fields({argument: selector}, each).rows(SHELF, "http://h/")
    assert rows == [{"url": "http://h/", "x": value} for value in column]


def test_a_field_may_take_the_name_url():
    (row,) = Fields({"css.url": "a::url(href)"}, "li:last-child").rows(SHELF, "http://h/")
    assert row == {"page_url": "http://h/", "url": "http://h/shop/jam"}


@pytest.mark.parametrize("each", ["li[", "li::text", "a::attr(href)", "//a/@href"])
def test_each_must_select_elements(each):
    with pytest.raises(InputError, match=r"^each: "):
        Fields({"css.x": "b"}, each)
