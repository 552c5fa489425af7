import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlproj.content.document import Document
from crawlproj.content.extraction import Extractor
from crawlproj.content.markup import MAX_TAGS
from crawlproj.errors import Error, FetchError, InputError

URL = "https://example.org/docs/page.html"
PROSE = (
    "The river rose overnight, and by morning the lower town, its mill and its school, was wet. "
)
LINKS = '<a href="/">Home</a> <a href="/a">About</a> <a href="/b">Blog</a>'
ARTICLE = '<meta property="og:type" content="article">'
both_formats = pytest.mark.parametrize("format", ["text", "markdown"])


def extract(html, format="text", **selectors):
    return Extractor(format=format, **selectors).extract(Document(html, URL))


def markdown(html, **selectors):
    return extract(html, "markdown", **selectors)


@pytest.mark.parametrize(
    "furniture",
    [
        f"<nav>{LINKS}</nav>",
        f'<div role="navigation">{LINKS}</div>',
        f"<header>{LINKS}</header>",
        f"<aside>{LINKS}</aside>",
        f'<ul class="site-menu"><li>{LINKS}</ul>',
        f'<div id="leftSidebar"><h3>More</h3>{LINKS}</div>',
        '<div class="footer">Copyright 2020, all rights reserved. <a href="/legal">Legal</a></div>',
        "<footer>Copyright</footer>",
        '<a class="skip-link" href="#top">Skip</a>',
        "<script>var a</script><style>p {}</style><!-- note --><template>later</template>",
        "<button>Copy</button><select><option>One</select><svg><title>icon</title></svg>",
        "<noscript>Permit on scripts</noscript><div hidden>Thanks</div><dialog>Cookies?</dialog>",
    ],
)
def test_furniture_goes(furniture):
    assert extract(f"<h1>Title</h1><p>Body</p>{furniture}") == "Title\n\nBody"


@pytest.mark.parametrize(
    "content",
    [
        '<section id="navigation"><h2>Navigation</h2><p>wanted <a href="/a">here</a></section>',
        '<ul class="menu"><li>Soup<li>wanted</ul>',
        '<div class="card-footer">wanted <a href="/buy">Buy</a></div>' * 3,
        '<div class="sidebar"><pre><a href="/a">wanted</a></pre></div>',
        f'<div class="has-sidebar"><p>{PROSE * 9} wanted {LINKS}</div>',
        f"<noscript><p>{PROSE * 9} wanted</p></noscript>",
        "<aside><p>A wanted footnote.</aside>",
        "<blockquote>Words<footer>wanted</footer></blockquote>",
        "<h3><button>wanted</button></h3>",
        '<div role="tabpanel" hidden>wanted</div>',
        '<ul><li><a href="/a">wanted</a><li><a href="/b">Another chapter</a></ul>',
    ],
)
def test_content_that_looks_like_furniture_stays(content):
    assert "wanted" in extract(f"<h1>Title</h1><p>Body</p>{content}")


def test_unnamed_links_above_the_title_go():
    assert extract(f"<div>{LINKS}</div><div><h1>Title</h1>Body</div>") == "Title\n\nBody"


def test_main_element_is_believed_and_gets_its_headline():
    html = "<title>Tea - Shop</title><p>Sale<h1>Tea</h1><main><h2>Green</h2></main>"
    assert extract(html) == "Tea\n\nGreen"


@pytest.mark.parametrize("main", ["<main>Loading</main>", "<main><h2>One</h2></main>"])
def test_main_element_is_doubted_when_empty_or_not_alone(main):
    assert "wanted" in extract(f"{main * 2}<p>wanted")


def test_page_of_only_navigation_keeps_it():
    assert extract(f"<nav>{LINKS}</nav>") == "Home About Blog"


def test_permalink_marks_go():
    assert markdown('<h2>Use<a href="#use">¶</a></h2>') == "## Use"


def test_article_is_narrowed_to_its_story():
    html = f"""{ARTICLE}<div><a href="/w">Weather</a>: mild</div><div><h1>Flood</h1>
        <div>{f"<p>{PROSE * 3}</p>" * 6}<div class="share-bar">Tell a friend</div>
        <ul class="related"><li><a href="/x">Another story entirely</a></ul></div></div>
        <div id="comments"><p>First, and I must say, at length, that I knew it all along.</div>"""
    assert extract("<title>Flood</title>" + html).split() == ["Flood", *(PROSE * 18).split()]


def test_article_in_parts_keeps_them_all():
    parts = "".join(f"<div><div><p>Part{n} {PROSE * 6}</p></div></div>" for n in range(3))
    text = extract(f"{ARTICLE}<div>{parts}</div>")
    assert all(word in text for word in ("Part0", "Part1", "Part2"))


def test_manual_that_calls_itself_an_article_is_not_narrowed():
    html = f"{ARTICLE}<div><p>{PROSE * 20}</div><div><pre>f()</pre><ul><li>{LINKS}</ul></div>"
    assert extract(html).endswith("f()\n\n- Home About Blog")


def test_text_layout():
    html = """<h1>A  title</h1><p>One <b>bold</b>
        line<br>and another<ul><li><p>first</p>more<li><li>second</ul><center>x</center>y"""
    assert (
        extract(html)
        == "A title\n\nOne bold line\nand another\n\n- first\n  more\n- second\n\nx\n\ny"
    )


@pytest.mark.parametrize(
    "html",
    [
        "<pre>if a:\n    <b>b</b>()</pre>",
        "<pre>if a:<br>    b()</pre>",
        "<pre><div>if a:</div><div>    b()</div></pre>",
        "<code><pre>if a:\n    b()</pre></code>",
        "<table><tr><td></td><td><pre>if a:\n    b()</pre></table>",
        "<xmp>if a:\n    b()</xmp>",
    ],
)
def test_code_keeps_its_lines_and_indentation(html):
    assert extract(html) == "if a:\n    b()"
    assert markdown(html) == "```\nif a:\n    b()\n```"


def test_code_fence_names_the_language():
    assert markdown('<pre><code class="language-c">x;</code></pre>') == "```c\nx;\n```"


def test_character_reference_shown_as_code_stays():
    assert markdown("<pre>&amp;#160;</pre>") == "```\n&#160;\n```"


def test_table():
    html = """<table><caption>Sizes</caption><tr><th>Name<th>Size
        <tr><td><p>a<p>b<td>1|2<tr><td><td>3</table>"""
    assert extract(html) == "Sizes\n\nName\tSize\na b\t1|2\n\t3"
    assert markdown(html) == "Sizes\n\n| Name | Size |\n| --- | --- |\n| a b | 1\\|2 |\n|  | 3 |"


def test_spanning_cells_leave_the_others_in_their_columns():
    html = "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d<td>e<tr><td>f<td>g</table>"
    assert extract(html) == "a\t\tb\nc\td\te\n\tf\tg"
    assert markdown(html).splitlines()[-1] == "|  | f | g |"


def test_row_wider_than_the_header_loses_no_cell():
    assert markdown("<table><tr><th>a<tr><td>b<td>c</table>").splitlines()[:2] == [
        "| a |  |",
        "| --- | --- |",
    ]


def test_layout_tables_and_lists_become_blocks():
    assert markdown("<table><tr><td><h2>A</h2>b<td>c</table>") == "## A\n\nb\n\nc"
    assert markdown("<ul><li><h2>A&nbsp;a</h2><ul><li>b</ul></ul>") == "## A\xa0a\n\n- b"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<a href="../a b" title="t">x</a>', "[x](https://example.org/a%20b)"),
        ('<a href="#part">x</a>', f"[x]({URL}#part)"),
        ('<a href="http://[bad">x</a> <a href="javascript:go()">y</a>', "x y"),
        ('<img src="i.png" alt="x">', "![x](https://example.org/docs/i.png)"),
        ('<img src="data:,0" data-src="/i.png" alt="x">', "![x](https://example.org/i.png)"),
        ('<img src="data:image/png;base64,AAAA" alt="x">', "x"),
        ('<a href="/a"><h2>x</h2><p>y</p></a>', "## [x](https://example.org/a)\n\ny"),
    ],
)
def test_markdown_addresses(html, expected):
    assert markdown(html) == expected


def test_content_selector_takes_every_match_once_and_guesses_nothing():
    html = '<p>no<div class="c">a<div class="c">b</div><nav>c</nav></div><b class="c">d</b>'
    assert extract(html, content=".c").split() == ["a", "b", "c", "d"]


@both_formats
def test_content_selector_may_name_part_of_a_table(format):
    assert extract("<table><tr><td>a<td>b</table>", format, content="tr") == "a\n\nb"


@both_formats
def test_content_selector_that_matches_nothing(format):
    assert extract("<p>a", format, content="#absent") == ""


def test_drop_selector():
    html = '<div><p>a<p class="x">b</div><div class="x"><p>c</div>'
    assert extract(html, drop=".x") == "a"
    assert extract(html, content="p", drop=".x") == "a"
    assert extract(html, drop="body") == ""


@pytest.mark.parametrize("argument", ["content", "drop"])
@pytest.mark.parametrize("selector", ["div[", "p >\n>", "p:nonsense", " "])
def test_bad_selector(argument, selector):
    with pytest.raises(InputError, match=rf"\A{argument}: [^\n]+\Z"):
        Extractor(format="text", **{argument: selector})


@both_formats
@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("", ""),
        (" \n<!-- -->", ""),
        ("\ufeffbare words", "bare words"),
        ("<form><p>a</p></form><form>b</form>", "a\n\nb"),
        ('<frameset><frame src="a.html"></frameset>', ""),
        ("<frameset><frame><noframes><body><p>a</p></body></noframes></frameset>", "a"),
        ('<head><title/><script src="a.js"/></head><p>a</p>', "a"),
        ("<a id=x/><p>a</p><p>b</p>", "a\n\nb"),
        (
            '<?xml version="1.0"?><html><a href="x"/><nav class="n" /><p>a</p><p>b</p>',
            "a\n\nb",
        ),
        ('<?xml version="1.0"?><p><![CDATA[a & b]]></p>', "a & b"),
    ],
)
def test_unusual_pages(format, html, expected):
    assert extract(html, format) == expected


@both_formats
@pytest.mark.parametrize("opening", ["<div>", "<b>", "<ul><li>", "<table><tr><td>", "<nav><pre>"])
def test_deep_nesting_keeps_every_word_on_a_worker_thread(format, opening):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(extract, f"{opening}x " * 100_000, format).result()
    assert result.count("x") == 100_000


@both_formats
def test_many_links(format):
    html = "".join(f'<a href="/{n}">word</a> ' for n in range(100_000))
    assert extract(html, format).count("word") == 100_000


def test_huge_page_keeps_every_word():
    paragraphs = 30_000_000 // len(PROSE * 10)
    assert extract(f"<p>{PROSE * 10}" * paragraphs).count("river") == paragraphs * 10


@both_formats
def test_huge_spans_do_not_inflate_the_result(format):
    html = "<table>" + "<tr><td colspan=1000 rowspan=1000>x<td colspan=50>y" * 1000
    assert len(extract(html, format)) < 5 * len(html)


@both_formats
def test_huge_table_takes_under_half_a_kilobyte_for_each_cell(format):
    program = f"""if True:
        import re
        from crawlproj.content.extraction import Document, Extractor
        page = Document("<table>" + ("<tr>" + "<td>1234567" * 8) * 40_000, "{URL}")
        assert Extractor(format="{format}").extract(page).count("1234567") == 320_000
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program]))
    assert kilobytes < 320_000 / 2


def test_an_unclosed_headline_may_hold_the_story():
    html = f"{ARTICLE}<title>Flood</title><h1>Flood<div>{f'<p>{PROSE}' * 6}</div>"
    assert extract(html).count("river") == 6
    assert markdown(html).split("\n\n") == ["# Flood", *[PROSE.strip()] * 6]


def test_too_many_tags():
    with pytest.raises(FetchError) as raised:
        extract("<br>" * (MAX_TAGS + 1))
    assert raised.value.kind is Error.TOO_LARGE


@both_formats
def test_threads_share_an_extractor(format):
    extractor = Extractor(format=format)
    pages = [f'<div class="nav{n} menu">{LINKS}</div><p>page {n}' for n in range(400)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda page: extractor.extract(Document(page, URL)), pages))
    assert results == [f"page {n}" for n in range(400)]


@both_formats
def test_an_exponent_does_not_become_more_digits(format):
    html = "2<sup>32</sup>, 10<sup>-3</sup>, 2<sup>n+1</sup>, 1<sup>st</sup>, A<sup>TM</sup>"
    assert extract(html, format) == "2^32, 10^-3, 2^(n+1), 1st, ATM"


@both_formats
def test_a_closed_answer_under_its_question_is_kept(format):
    html = f"<p>{PROSE}<h3><button aria-expanded=false>Refund?</button></h3><div hidden>Yes.</div>"
    assert extract(html, format).endswith("Refund?\n\nYes.")


def test_what_follows_a_link_around_blocks_stands_apart():
    html = "<a href=/x><h2>Card</h2><p>Text</p></a><span>Price</span>"
    assert extract(html).split() == ["Card", "Text", "Price"]
