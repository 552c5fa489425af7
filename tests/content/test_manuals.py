"""Pages whose generator says where their text is."""

import pytest

from crawlproj.content import pruning
from crawlproj.content.document import Document
from crawlproj.content.extraction import Extractor

MENU = '<div><a href="/">Home</a> <a href="/all">All parts</a></div>'
TEXT = "<h1>Valves</h1><p>A valve opens.</p>"
CHAPTER = f'<div class="navheader">{MENU}</div><div>{TEXT}</div><div class="navfooter">{MENU}</div>'


def made_by(generator):
    return f'<meta name="generator" content="{generator}">'


def text_of(html, **arguments):
    return Extractor(format="text", **arguments).extract(Document(html, "https://example.org/"))


@pytest.fixture
def scored(monkeypatch):
    """The pages that were given to the network."""
    pages = []
    monkeypatch.setattr(pruning, "prune", lambda body, *_, **__: pages.append(body))
    return pages


@pytest.mark.parametrize(
    "html",
    [
        f"{made_by('javadoc/ClassWriter')}{MENU}<main>{TEXT}</main>",
        f"{made_by('javadoc')}<main><nav>Top</nav>{TEXT}<button class=copy>Copy</button></main>",
        f"{made_by('javadoc')}<main>{TEXT}<p style='display:none'>Figure 1</p></main>",
        f"{made_by('rustdoc')}{MENU}<main>{TEXT}<button>Copy path</button></main>",
        f"{made_by('Docutils 0.19')}{MENU}<div role=main>{TEXT}</div>",
        f"<html data-content_root=./>{MENU}<main role=main>{TEXT}</main>",
        f"<head><!-- Book generated using mdBook --></head>{MENU}<main>{TEXT}</main>",
        f"{made_by('DocBook XSL Stylesheets V1.79')}{CHAPTER}",
        f"{made_by('Doxygen 1.9.4')}{MENU}<div class=headertitle>Valves</div>{MENU}"
        "<div class=contents>A valve opens.</div>",
    ],
)
def test_a_generator_s_text_is_taken_without_scoring(html, scored):
    assert text_of(html) == "Valves\n\nA valve opens."
    assert not scored


@pytest.mark.parametrize(
    "html",
    [
        f"{made_by('Hugo')}<main>{TEXT}</main>",
        f"{made_by('Docutils')}<main>{TEXT}</main><div role=main>More</div>",
        f"{made_by('DocBook XSL')}<div class=navheader></div><div>{TEXT}</div><div>Notes</div>"
        "<div class=navfooter></div>",
        f"{made_by('Doxygen')}<div class=contents>{TEXT}</div>",
    ],
)
def test_an_unknown_layout_is_scored(html, scored):
    assert "A valve opens." in text_of(html)
    assert len(scored) == 1


def test_drop_applies_to_a_manual():
    assert text_of(f"{made_by('DocBook XSL')}{CHAPTER}", drop="h1") == "A valve opens."
