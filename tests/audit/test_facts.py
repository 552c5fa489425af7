import pytest

from crawlproj.content.document import Document
from crawlproj.content.facts import PageFacts, read_facts
from crawlproj.reports.site import is_missing
from tests.sites import prose


def read(html):
    return PageFacts.unpacked(read_facts(Document(html, "https://site.example/")).packed())


def test_each_address_comes_with_its_line_text_and_role():
    page = read(
        """<link rel=stylesheet href=a.css><link rel=preconnect href=//fonts.example>
        <link rel=license href=/terms><link rel=pingback href=/xmlrpc.php>
        <meta property=og:image content=/card.png><style>p { color: red }
        h1 { background: url(bg.png) }</style>
        <a href="/one#part">Two
           lines</a> <a href=/home><img src=logo.png srcset="big.png 2x" alt=Home></a>
        <a href="#menu" role=button>Menu</a><img src="data:image/png;base64,AA" alt="">
        <q cite="Mark Twain"></q><iframe src=/frame></iframe><form action=/send></form>
        <!-- <a href=/comment> --><template><a href=/template></a></template>"""
    )
    assert sorted(map(tuple, page.references), key=lambda row: (row[1], row[0])) == [
        ("a.css", 1, "", "loaded"),
        ("/terms", 2, "", "related"),
        ("/card.png", 3, "", "related"),
        ("bg.png", 4, "", "loaded"),
        ("/one#part", 5, "Two lines", "link"),
        ("/home", 6, "Home", "link"),
        ("big.png", 6, "Home", "loaded"),
        ("logo.png", 6, "Home", "loaded"),
        ("/frame", 8, "", "loaded"),
    ]


def test_only_images_that_a_screen_reader_meets_need_alt_text():
    page = read(
        """<img src=a><img src=b alt=""><img src=c role=presentation><img src=d width=1 height=1>
        <div aria-hidden=true><img src=e></div><img src=f aria-label=F><img src=g>"""
    )
    assert page.facts.without_alt == [["a", 1], ["g", 2]]


def test_invalid_json_ld_is_placed_on_its_line():
    blocks = ('{"a": 1}', " ", '{\n"a": 1,\n"b": "x"y"}', "[" * 100_000 + "]" * 100_000)
    page = read("\n".join(f'<script type="application/ld+json">{b}</script>' for b in blocks))
    assert [line for _, line in page.facts.bad_json_ld] == [5]


@pytest.mark.parametrize(
    ("heading", "says_so"),
    [
        ("404", True),
        ("Page not found | Shop", True),
        ("Shop - Error 404: Not Found", True),
        ("Oops! That page can’t be found.", True),
        ("Sorry, this page doesn't exist", True),
        ("Seite nicht gefunden", True),
        ("How to fix 404 errors", False),
        ("Lost and not found", False),
        ("FileNotFoundException", False),
        ("Peugeot 404", False),
    ],
)
def test_a_page_that_says_it_was_not_found(heading, says_so):
    assert read(f"<title>{heading}</title><p>Try the search.").facts.says_not_found is says_so


def test_an_article_about_a_status_is_no_error_page():
    article = "".join(f"<p>{prose(number, 60)}.</p>" for number in range(5))
    assert not read(f"<h1>404 Not Found</h1><article>{article}</article>").facts.says_not_found


@pytest.mark.parametrize(
    "fragment",
    [
        *("", "top", "TOP", "/route", "!/route", "tab=2", ":~:text=a", "plain:~:text=a"),
        *("plain", "pl%61in", "café", "caf%C3%A9", "a b", "a%20b", "100%", "x%2Fy", "plain "),
    ],
)
def test_fragments_that_are_no_fault(fragment):
    assert not is_missing(fragment, {"plain", "café", "a b", "100%", "x%2Fy"})


@pytest.mark.parametrize("fragment", ["Plain", "gone", "gone:~:text=a", "caf%E9"])
def test_fragments_that_a_browser_cannot_find(fragment):
    assert is_missing(fragment, {"plain", "café"})
