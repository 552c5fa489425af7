"""The benchmark's measures, on samples of real pages."""

import pytest

from benchmarks import extraction as benchmark
from benchmarks import labelled
from crawlproj.content.extraction import Extractor
from tests import needs


def assert_content_kept(score):
    assert score["words"] >= 0.98
    for measure in ("code blocks", "headings", "tables"):
        assert score.found[measure] >= 0.99 * score.total[measure], measure


@pytest.mark.parametrize("format", benchmark.FORMATS)
@pytest.mark.parametrize("package", sorted(benchmark.LABELS.keys() - {benchmark.HELD_OUT}))
def test_documentation(package, format):
    pages = benchmark.sample_pages(needs.debian_docs(package), 60)
    score = benchmark.score_docs(pages, format, benchmark.LABELS[package])
    assert_content_kept(score)
    assert score["navigation left"] <= 0.05


def test_held_out_documentation():
    # All of it: its losses lie in a few pages of diagrams, which a sample would hit or miss.
    pages = benchmark.sample_pages(needs.debian_docs(benchmark.HELD_OUT), 1000)
    score = benchmark.score_docs(pages, "text", benchmark.LABELS[benchmark.HELD_OUT])
    assert_content_kept(score)
    assert score["navigation left"] <= 0.05


def test_the_model_fits_the_evidence_that_it_is_given():
    # It was trained on these pages. The score falls if a measure changes and the model does not.
    results = labelled.results_of(Extractor(format="text"), labelled.news_pages())
    assert labelled.f1(results) >= 0.94


def test_scoring_notices_losses_and_leftovers():
    html = """<nav>home</nav><main><h1>Title</h1><pre>if a:\n  b</pre>
        <table><tr><td>c<td>d</table></main>"""
    score = benchmark.Score()
    benchmark.score_page(score, html, "home\n\nif a:\nb\n\nc", "text", ("//main", "//nav"))
    assert score["words"] == 4 / 6
    assert score["navigation left"] == 1
    assert score["code blocks"] == score["headings"] == score["tables"] == 0
