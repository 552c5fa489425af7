"""Which parts of a page are taken for its main text."""

import random

import numpy as np
import pytest

from crawlproj.content import extraction
from crawlproj.content.document import Document
from crawlproj.content.evidence import Tree
from crawlproj.content.extraction import Extractor
from crawlproj.errors import Error, FetchError

STORY = [
    "The orchard above the village gave its largest crop in thirty years, and the press ran.",
    "Most of the trees were planted by one family, who still prune them by hand every February.",
    "A late frost spared the blossom, because the slope lets cold air drain towards the stream.",
    "Nobody has yet found room for all the barrels, and some are standing in the chapel porch.",
]
REPLIES = [
    "We picked for three days and filled every crate that we could borrow from the neighbours.",
    "Is the press open to visitors, or does one have to bring apples of one's own to get in?",
    "Anyone may come on Sunday afternoon, but wear boots, since the yard is deep in pulp by then.",
]
ARTICLE = '<meta property="og:type" content="article">'
HEADLINE = "<h1>A record crop</h1>"


def prose(texts):
    return "".join(f"<p>{text}</p>" for text in texts)


def text_of(body, head=""):
    menu = '<div class="menu"><a href="/">Front page</a> <a href="/archive">Archive</a></div>'
    html = f"<title>A record crop</title>{head}<body>{menu}{body}<footer>Set in Caslon</footer>"
    text = Extractor(format="text").extract(Document(html, "https://example.org/"))
    assert "Front page" not in text and "Caslon" not in text
    return text


def lines_of(body, head=""):
    return text_of(body, head).split("\n\n")


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize(
    "name",
    [
        "footer-fixed",
        "sidebar-right",
        "has-share-bar",
        "withComments",
        "ad-free",
        "below-nav",
        "related-on",
    ],
)
def test_a_story_stays_whatever_its_wrapper_is_called(name, head):
    body = f'{HEADLINE}<div class="{name}">{prose(STORY[:2])}</div><div>{prose(REPLIES)}</div>'
    assert lines_of(body, head)[:3] == ["A record crop", *STORY[:2]]


@pytest.mark.parametrize("head", ["", ARTICLE])
@pytest.mark.parametrize(
    "furniture",
    [
        '<div class="advert"><a href="/ladders">Ladders for less</a></div>',
        '<aside class="sponsored"><a href="/ladders">Ladders for less</a></aside>',
        '<div class="consent-notice"><p>This site keeps cookies to count its readers.</p></div>',
        '<div id="newsletter"><h3>Hear from us</h3><form><label>Email <input></label></form></div>',
        "<section><h3>Reply</h3><form><label>Name</label><textarea></textarea></form></section>",
        '<p style="DISPLAY : none">Your message has been sent.</p>',
        f'<div style="color: red; visibility: hidden">{prose(REPLIES)}</div>',
    ],
)
def test_a_story_is_joined_around_furniture(furniture, head):
    parts = f"<div>{prose(STORY[:3])}</div>{furniture}<div>{prose(STORY[3:])}</div>"
    assert lines_of(f"<article>{HEADLINE}{parts}</article>", head) == ["A record crop", *STORY]


@pytest.mark.parametrize(
    "post",
    [
        '<div class="comment"><span class="author">{}</span><p>{}</p></div>',
        '<article class="post"><aside><a href="/members/7">{}</a></aside><div>{}</div></article>',
        '<div class="reply"><header><b>{}</b></header><p>{}</p></div>',
        '<table class="post"><tr><td class="username">{}<td><div>{}</div></table>',
    ],
)
def test_a_thread_keeps_its_replies_and_their_authors(post):
    posts = list(zip(["pippin", "russet", "codlin", "bramley"], [STORY[0], *REPLIES], strict=True))
    text = text_of(HEADLINE + "".join(post.format(*parts) for parts in posts))
    assert text.split()[3:] == " ".join(word for parts in posts for word in parts).split()


def test_streamed_parts_take_the_place_of_their_placeholders():
    waiting = (
        '<!--$?--><template id="B:1"></template><p>Wait<!--$--><b>now</b><!--/$--></p><!--/$-->'
    )
    body = f"""<main>{HEADLINE}{waiting}{prose(STORY[3:])}</main>
        <div hidden id="S:1">{prose(STORY[:1])}<template id="P:2"></template></div>
        <div hidden id="S:2">{prose(STORY[1:3])}</div>"""
    assert lines_of(body) == ["A record crop", *STORY]


@pytest.mark.parametrize("opening", ['<div style="display:none">', "<div hidden>", "<nav>"])
def test_a_wrapper_around_the_whole_story_is_not_believed(opening):
    closing = f"</{opening[1:4]}>"
    assert lines_of(f"{opening}{HEADLINE}{prose(STORY)}{closing}") == ["A record crop", *STORY]


def test_a_manual_keeps_its_footnotes_and_a_section_about_cookies():
    body = f"""{HEADLINE}{prose(STORY)}<pre>make cider</pre>
        <section id="cookies"><h2>Cookies</h2><p>None.</section>
        <aside class="footnote"><a href="#ref">1</a><p>By weight.</aside>
        <ol><li class="belowNavbar"><p>Or so. <a href="#ref">Back</a></ol>"""
    assert lines_of(body)[-6:] == [
        "make cider",
        "Cookies",
        "None.",
        "1",
        "By weight.",
        "1. Or so. Back",
    ]


def test_a_page_has_the_same_text_whatever_was_read_before():
    pages = [f"{HEADLINE}<div class='c{n}'>{prose(STORY[:n])}</div>" for n in range(1, 5)]
    assert [text_of(page) for page in pages] == [text_of(page) for page in pages[::-1]][::-1]


def test_a_page_too_large_to_score_loses_only_its_navigation(monkeypatch):
    monkeypatch.setattr(extraction, "MAX_SCORED_ELEMENTS", 3)
    page = Document(f"<nav>Up</nav>{prose(STORY)}<div class=ad>End</div>", "https://example.org/")
    assert Extractor(format="text").extract(page).split("\n\n") == [*STORY, "End"]


@pytest.mark.parametrize(
    ("failure", "kind"), [(MemoryError, Error.MEMORY), (IndexError, Error.EXTRACTION)]
)
def test_a_failure_of_ours_is_named(monkeypatch, failure, kind):
    def fail(root):
        raise failure

    monkeypatch.setattr(extraction, "to_text", fail)
    with pytest.raises(FetchError) as raised:
        text_of(HEADLINE)
    assert raised.value.kind is kind


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_tag_soup_is_always_extracted(format):
    pieces = """<h1> </h1> <div> </div> <p> <pre> </pre> <table> <tr> <td> </table> <li> <ul> </ul>
        <main> <nav> </nav> <figure> <math> <mfrac> </math> <noscript> </noscript> <sup> <sub> 12
        <a+href=/x> </a> <img+src=a.png> <input+type=checkbox> <label> <button> <div+hidden> <body>
        <td+class=linenos> <span+class=katex> <span+class=math> \\(x\\) <template+id=B:0></template>
        <div+id=S:0> <!--/$--> <body+hidden> <script+type=math/tex>x</script> word""".split()
    pieces = [piece.replace("+", " ") for piece in pieces] + STORY
    extractor, chance = Extractor(format=format), random.Random(1)
    for _ in range(300):
        html = f"{STORY[0]}<div>" + "".join(chance.choices(pieces, k=chance.randrange(40)))
        assert extractor.extract(Document(html, "https://example.org/")), html


def test_sums_over_a_tree():
    # 0 holds 1 and 4, and 1 holds 2 and 3.
    tree = Tree(np.array([0, 0, 1, 1, 0]), np.array([5, 4, 3, 4, 5]))
    values = np.array([1, 2, 4, 8, 16])
    assert tree.below(values).tolist() == [31, 14, 4, 8, 16]
    assert tree.above(values).tolist() == [1, 3, 7, 11, 17]


def test_on_a_plain_page_links_below_the_headline_stay_whatever_the_model_says():
    class OnlyTheLast:
        def probabilities(self, page):
            return (page.tree.index == page.tree.index[-1]).astype(float)

    html = f"<div><a href=/>Home</a></div>{HEADLINE}<p>See <a href=/rye>rye</a></p><p>{STORY[0]}"
    text = Extractor(format="text", network=OnlyTheLast()).extract(Document(html, ""))
    assert text.split("\n\n") == ["A record crop", "See rye", STORY[0]]
