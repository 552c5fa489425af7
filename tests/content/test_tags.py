"""The skimming pattern against turbohtml, a whole parser that follows the HTML standard."""

import random
import re

import pytest
import turbohtml

from crawlproj.content.page import read_page
from crawlproj.errors import Error, FetchError
from tests.needs import DEBIAN_DOCS, debian_docs

PIECES = [
    *"< > </ <! <? <!-- --> --!> - = ' \" / & &amp; &amp &copy= &not; &#38; &#x23 # x é \0".split(),
    *(" ", " ", "\n", "\f", "\t", " href", " HREF=", " href=", " rel=nofollow", " rel=x", " id="),
    *("<a", "<A", "<a href=", '<a href="1">', "<a href='2#f'>", "<area href=3>", "<b", "<ab"),
    *("<script>", "<script ", "</script>", "</SCRIPT ", "</scripts>", "<style>", "</style>"),
    *("<textarea>", "</textarea>", "<title>", "</title>", "<iframe src=4>", "</iframe>"),
    *(
        "<script src=x/>",
        "<xmp>",
        "</xmp>",
        "<template>",
        "</template>",
        "<noscript>",
        "<link rel=next href=5>",
    ),
]


def targets(references):
    """As the URL parser takes them. A parser repeats an `a` that was left open."""
    return list(dict.fromkeys(link.replace("\n", "").partition("#")[0] for link in references))


def parsed_links(html):
    found = turbohtml.parse(html).select("a[href], area[href], iframe[src], link[rel=next][href]")
    return [
        element.attrs["src" if element.tag == "iframe" else "href"] or ""
        for element in found
        if not element.closest("template")
    ]


def test_tag_soup_has_the_links_that_a_parser_finds():
    chance, with_links = random.Random(1), 0
    for _ in range(30_000):
        html = "".join(chance.choices(PIECES, k=chance.randrange(1, 16)))
        # Such a slash closes a script for us, as in XHTML, and not for a browser.
        html = re.sub(r"(?<!src=x)/>", "/ >", html)
        expected = targets(parsed_links(html))
        title = turbohtml.parse(html).select_one("title:not(template *)")
        words = title.text.split() if title else []
        assert (read_page(html.encode()).title or "").split() == words, html
        assert targets(read_page(html.encode()).links) == expected, html
        with_links += bool(expected)
    assert with_links > 5000


@pytest.mark.parametrize("package", DEBIAN_DOCS)
def test_real_pages_have_the_links_that_a_parser_finds(package):
    files = sorted(file for file in debian_docs(package).rglob("*.html") if file.is_file())
    for file in random.Random(1).sample(files, 150):
        html = file.read_bytes().decode(errors="replace")
        if 'http-equiv="refresh' not in html.lower():
            assert targets(read_page(html.encode()).links) == targets(parsed_links(html)), file


def test_a_script_that_writes_a_script():
    html = b"<script><!-- write('<script></script><a href=1>') --></script><a href=2>"
    assert read_page(html).links == ["2"]


def test_millions_of_tags_before_a_link():
    assert read_page(b"<td>1</td>" * 3_000_000 + b"<a href=last>").links == ["last"]


def test_a_tag_with_millions_of_attributes_is_refused():
    with pytest.raises(FetchError) as refusal:
        read_page(b"<p " + b"a=b " * 5_000_000)
    assert refusal.value.kind is Error.TOO_LARGE
