"""How formulas, code, images and small marks are written."""

import pytest

from crawlproj.content.document import Document
from crawlproj.content.extraction import Extractor

both_formats = pytest.mark.parametrize("format", ["text", "markdown"])
TEX = r"a_i * \sqrt{b}"
MATHML = (
    f'<math><semantics><mi>a</mi><annotation encoding="TeX">{TEX}</annotation></semantics></math>'
)
CODE = "while wet:\n    wait(12)"


def written(html, format="markdown"):
    page = Document(f"<h1>Title</h1>{html}", "https://example.org/")
    return Extractor(format=format).extract(page).partition("\n\n")[2]


@both_formats
@pytest.mark.parametrize(
    "formula",
    [
        MATHML,
        f'<math alttext="{TEX}"><mi>a</mi></math>',
        f'<span class="katex"><span>{MATHML}</span><span aria-hidden="true">ab</span></span>',
        f"<mjx-container><mjx-math>ab</mjx-math><mjx-assistive-mml>{MATHML}</mjx-container>",
        f'<span class="MathJax_Preview">ab</span><script type="math/tex">{TEX}</script>',
        f'<span class="mwe-math-element"><span hidden>{MATHML}</span><img src="a.svg"></span>',
        rf'<span class="math notranslate">\({TEX}\)</span>',
        f'<img class="latex" src="a.png" alt="{TEX}">',
    ],
)
def test_a_formula_is_its_tex(formula, format):
    assert written(f"<p>Take {formula} twice.", format) == f"Take ${TEX}$ twice."


@pytest.mark.parametrize(
    "formula",
    [
        MATHML.replace("<math>", '<math display="block">'),
        f'<script type="math/tex; mode=display">{TEX} % why\n</script>',
        f'<div class="arithmatex">\\[\n{TEX}\n\\]</div>',
    ],
)
def test_a_displayed_formula_has_a_line_of_its_own(formula):
    assert written(f"<div>Take {formula} twice.</div>") == f"Take\n\n$${TEX}$$\n\ntwice."


def test_mathml_without_tex_is_translated():
    mathml = "<mfrac><msup><mi>x</mi><mn>2</mn></msup><msqrt><mn>3</mn></msqrt></mfrac><mo>%</mo>"
    assert written(f"<math>{mathml}</math>") == r"$\frac{x^{2}}{\sqrt{3}} \%$"


def test_a_formula_cannot_become_a_tag_or_split_a_cell():
    html = '<table><tr><td>a<td><math alttext="|x|<script>"></math></table>'
    assert written(html).startswith(r"| a | $\|x\|< script>$ |")


@both_formats
@pytest.mark.parametrize(
    "listing",
    [
        '<pre><span class="ln">8</span>while wet:\n<span class="ln">9</span>    wait(12)</pre>',
        '<pre><i style="user-select:none">8 </i>while wet:\n    wait(12)</pre>',
        f"<table><tr><td><pre>8\n9</pre><td><pre>{CODE}</pre></table>",
        '<table><tr><td class="blob-num">8<td>while wet:<tr><td>9<td>    wait(12)</table>',
        '<table><tr><td class="gutter"><div>8</div><div>9</div>'
        "<td><div>while wet:</div><div>    wait(12)</div></table>",
        f'<div style="white-space: pre;">{CODE}</div>',
        f'<p><code style="white-space:pre-wrap">{CODE}</code></p>',
    ],
)
def test_code_has_its_lines_and_no_line_numbers(listing, format):
    assert written(listing, format) == (CODE if format == "text" else f"```\n{CODE}\n```")


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<ul><li><i class=icon></i><li>Rye</ul>", "- Rye"),
        ("<ol><li><li>Oats</ol>", "1. \n2. Oats"),
        ("<ul><li><div><a href=/x><i></i></a></div><ul><li>Rye</ul></ul>", "- - Rye"),
        ("<pre>- &lt;!----&gt; x</pre>", "```\n- <!----> x\n```"),
    ],
)
def test_icons_leave_no_empty_bullet_and_no_filler(html, markdown):
    assert written(html) == markdown


def test_numbers_that_are_data_stay():
    assert written("<table><tr><td>1<td>Oak<tr><td>2<td>Ash</table>", "text") == "1\tOak\n2\tAsh"


def test_long_code_in_a_list_keeps_its_indentation():
    code = "\n".join([CODE] * 100)
    assert written(f"<ul><li>Run:<pre>{code}</pre></ul>", "text").endswith(f"\n{code}")


@pytest.mark.parametrize(
    ("listing", "language"),
    [
        ('<div class="highlight highlight-source-js"><pre>x</pre></div>', "js"),
        ('<div class="mw-highlight mw-highlight-lang-lua"><pre>x</pre></div>', "lua"),
        ('<pre class="brush: php; gutter: true">x</pre>', "php"),
        ('<pre class="sourceCode haskell"><code>x</code></pre>', "haskell"),
        ('<pre data-language="c++">x</pre>', "c++"),
        ('<div class="highlight-default"><pre>x</pre></div>', ""),
        ('<div class="lang-en"><pre>x</pre><p>Prose</div>', ""),
    ],
)
def test_a_fence_names_the_language(listing, language):
    assert written(listing).startswith(f"```{language}\nx\n```")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("ff0<sub>16</sub> of H<sub>2</sub>O", "ff0_16 of H2O"),
        ('in 1066<a href="#n"><sup>2</sup></a>', "in 1066[2]"),
        ('in 1066<sup><a href="#n">[2]</a></sup>', "in 1066[2]"),
        ("<ruby>林檎<rp>(</rp><rt>りんご</rt><rp>)</rp></ruby>です", "林檎です"),
        ("Apfel&shy;saft", "Apfelsaft"),
        ('<button role="tab">Pears</button><button role="tab">Plums</button>', "Pears Plums"),
        ('<h2>Use<span class="editsection">[<a href="/e">edit</a>]</span></h2>', "Use"),
    ],
)
def test_small_marks(html, text):
    assert written(html, "text") == text


@both_formats
def test_a_task_list_shows_what_is_done(format):
    html = "<ul><li><p><input type=checkbox checked> Pick<li><input type=checkbox>Press</ul>"
    assert written(html, format).split() == ["-", "[x]", "Pick", "-", "[", "]", "Press"]


@pytest.mark.parametrize(
    "image",
    [
        '<img alt="A" src="/blank.gif" data-original="/a.jpg">',
        '<img alt="A" src="/a.jpg" data-lazy="true">',
        '<img alt="A" srcset="/a.jpg 1x, /b.jpg 2x">',
        '<picture><source srcset="/a.jpg"><img alt="A"></picture>',
        '<img data-src="/a.jpg"> <noscript><img alt="A" src="/a.jpg"></noscript>',
        '<noscript><img alt="A" src="/a.jpg"></noscript><img src="data:,">',
        '<img alt="A" src="/a.jpg"><noscript><img width="1" src="/count.gif"></noscript>',
    ],
)
def test_an_image_that_loads_late_is_there_once(image):
    assert written(f"<p>{image}</p>") == "![A](https://example.org/a.jpg)"


def test_an_advertisement_that_is_only_an_image_goes():
    html = '<p>Pick.</p><div class="ad-box"><a href="/buy"><img src="/ad.png"></a></div><p>Press.'
    assert written(html) == "Pick.\n\nPress."


def drawing(*labels, tag="text", attributes=""):
    shapes = "".join(f"<g><rect/><{tag}>{label}</{tag}></g>" for label in labels)
    return f"<svg {attributes}><style>g {{fill: red}}</style>{shapes}</svg>"


@both_formats
@pytest.mark.parametrize("tag", ["text", "foreignObject"])
def test_a_diagram_is_its_labels(tag, format):
    diagram = drawing("Soak seeds", "10", "Sow", "Water", tag=tag)
    assert written(f"<p>Steps:</p>{diagram}", format) == "Steps:\n\nSoak seeds; Sow; Water"


@pytest.mark.parametrize(
    "ornament",
    [
        drawing("build", "passing"),
        drawing("Seed", "and", "Soil", attributes="aria-hidden=true"),
        f"<a href=/>{drawing('Seed', 'and', 'Soil')}</a>",
    ],
)
def test_a_logo_or_a_badge_has_no_text(ornament):
    assert written(f"<p>Steps:</p>{ornament}", "text") == "Steps:"
