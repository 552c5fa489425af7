"""How a page is cut into blocks."""

import pytest
import turbohtml

from crawlproj.content.blocks import Outline


def blocks_of(html):
    return [b for b in Outline(turbohtml.parse(html).select_one("body")).blocks if b.text]


@pytest.mark.parametrize(
    "html",
    [
        "<ul><li>Rye<ul><li>Oats</ul></ul>",
        "<dl><dt>Rye<dd><p>Oats</dl>",
        "<table><tr><td>Rye<td>Oats</table>",
        "<table><tr><th>Rye<td><p>Oats</table>",
    ],
)
def test_a_list_or_a_table_of_data_is_one_block(html):
    assert [(block.text, block.lines) for block in blocks_of(html)] == [("Rye Oats", 2)]


@pytest.mark.parametrize(
    "html",
    [
        "<ul><li><div>Rye</div><li>Oats</ul>",
        "<ol><li><h2>Rye</h2>Oats</ol>",
        "<table><tr><td>Rye<td><p>Oats</table>",
    ],
)
def test_one_that_lays_out_the_page_is_many(html):
    assert sorted(block.text for block in blocks_of(html)) == ["Oats", "Rye"]


def test_links_count_the_same_in_a_list_and_in_a_paragraph():
    links = "<a href=/rye>Rye</a> and <a href=/oats>Oats</a><img src=a.png>"
    listed, written = blocks_of(f"<ul><li>{links}</ul><p>{links}")
    for block in (listed, written):
        assert (block.links, block.linked, block.href, block.images) == (2, 9, "/rye", 1)
