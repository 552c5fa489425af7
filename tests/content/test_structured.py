import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.content.document import Document
from crawlproj.content.structured import StructuredData


def script(data):
    text = data if isinstance(data, str) else json.dumps(data)
    return f'<script type="application/ld+json">{text}</script>'


def read(html, path, how="first"):
    kind, *names = path.split(".")
    page = Document(html, "http://h/shop/")
    return getattr(StructuredData(page.tree, page.base), how)([kind], names)


def product(name, price=None, **more):
    return {"@type": "Product", "name": name, **({"offers": {"price": price}} if price else more)}


PRICES = {
    "a number as it was written": script('{"@type": "Product", "offers": {"price": 4.50}}'),
    "lists": script([{"@type": ["Thing", "Product"], "offers": [{}, {"price": ["4.50", "6"]}]}]),
    "a graph with references": script(
        {
            "@graph": [
                {"@type": "Product", "offers": {"@id": "#offer"}},
                {"@type": "Offer", "@id": "#offer", "price": "4.50"},
            ]
        }
    ),
    "a reference to another block": script({"@type": "Product", "offers": {"@id": "o"}})
    + script({"@id": "o", "price": {"@value": "4.50"}}),
    "a nested item": script({"@type": "WebPage", "mainEntity": product("Tea", "4.50")}),
    "whole names": script(
        {"@type": "https://schema.org/Product", "schema:offers": {"schema:price": "4.50"}}
    ),
    "another case": script({"@type": "product", "Offers": {"price": "4.50"}}),
    "a price specification": script(
        product("Tea", offers={"priceSpecification": [{"price": "4.50"}]})
    ),
    "a broken block first": script("{broken") + script(product("Tea", "4.50")),
    "wrapped": script(f"//<![CDATA[\n{json.dumps(product('Tea', '4.50'))};\n//]]>"),
    "a line break in a string": script(
        '{"@type": "Product", "name": "a\nb", "offers": {"price": "4.50"}}'
    ),
    "two blocks on one thing": script(product("Tea")) + script(product("Tea", "4.50")),
    "microdata": """<div itemscope itemtype="https://schema.org/Product">
        <p itemprop=offers itemscope><b itemprop=price> 4.50 </b></div>""",
    "microdata with content": """<div itemscope itemtype="http://schema.org/Product">
        <p itemprop=offers itemscope><b itemprop="x price" content=4.50>4,50 €</b></div>""",
    "microdata by reference": """<i itemscope itemtype="//schema.org/Product" itemref=side></i>
        <div id=side><p itemprop=offers itemscope><data itemprop=price value=4.50></div>""",
}


@pytest.mark.parametrize("way", PRICES)
def test_a_price_is_found(way):
    assert read(PRICES[way], "Product.offers.price") == "4.50"


@pytest.mark.parametrize(
    "html",
    [
        script(product("Tea", isRelatedTo=product("Jam", "9"))),
        script([product("Tea"), product("Jam", "9")]),
        script(product("Tea"))
        + """<div itemscope itemtype=Product><b itemprop=name>Jam</b>
        <p itemprop=offers itemscope><b itemprop=price>9</b></div>""",
    ],
)
def test_another_products_price_does_not_fill_a_gap(html):
    assert read(html, "Product.offers.price") is None
    assert read(html, "Product.offers.price", "every") == ["9"]


def test_a_list_is_not_doubled_by_a_second_notation():
    html = script([product("Tea"), product("Jam")])
    html += "<p itemscope itemtype=Product><b itemprop=name>Tea</b>"
    assert read(html, "Product.name", "every") == ["Tea", "Jam"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"@type": "Brand", "url": "http://b/", "name": "Bee"}, "Bee"),
        ({"@type": "ImageObject", "name": "Front", "url": "http://b/1.png"}, "http://b/1.png"),
        ({"@type": "PostalAddress", "street": "1 High St", "town": "Ely"}, "1 High St, Ely"),
        ("Salt &amp; pepper, http://b/?a&copy=1", "Salt & pepper, http://b/?a&copy=1"),
        (False, "false"),
        (0, "0"),
        ("\ud800", "?"),
        (None, None),
    ],
)
def test_a_value_is_text(value, text):
    assert read(script({"@type": "Thing", "x": value}), "Thing.x") == text


def test_microdata_values():
    html = """<div itemscope itemtype=Event><a itemprop=x href=../a#b>a</a><img itemprop=x src=i>
        <time itemprop=x datetime=2026-05-01>May</time><p itemprop=x>one<br>two</p>
        <div itemscope itemtype=Place><b itemprop=x>not the event's</b></div></div>"""
    values = ["http://h/a#b", "http://h/shop/i", "2026-05-01", "one\ntwo"]
    assert read(html, "Event.x", "every") == values


def test_loops_and_depth_end():
    loop = script({"@type": "Thing", "@id": "a", "name": "A", "x": [{"@id": "a"}] * 50})
    assert read(loop, "Thing" + ".x" * 20 + ".name") == "A"
    assert read(script('{"a":' * 200_000), "Thing.x") is None
    ring = "<p id=a itemscope itemtype=Thing itemprop=x itemref=a>"
    assert read(ring, "Thing.x.x") is None


KEYS = st.sampled_from(["@type", "@id", "@graph", "@list", "@value", "name", "x", ""])
JSON = st.recursive(
    st.sampled_from(["Thing", "a", "", 1, True, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(JSON)
def test_any_json_gives_only_text(data):
    html = script({"@type": "Thing", "x": data})
    values = read(html, "Thing.x", "every") + read(html, "Thing.x.x", "every")
    assert all(value and isinstance(value, str) for value in values)
