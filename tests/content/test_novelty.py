import pytest

from crawlproj.content.novelty import Lines, Novelty, url_tokens
from crawlproj.frontier.traps import A_LITTLE
from tests.sites import prose


def news_of(*bodies, path="/", noise=None, **options):
    """What the last of the pages adds to the others, and its new parts."""
    novelty, echoes = Novelty(), url_tokens([f"http://a.org{path}"])
    for body in bodies:
        lines = Lines(f"<title>Town</title><main>{body}</main>", noise or {})
        result = novelty.news("a.org", lines, echoes, **options)
    return result


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("<p>Nothing on Monday, 4 January 2027", "<p>Nothing on Friday, 12 March 2027"),
        ("<p>Brak: środa, 6 stycznia 2027", "<p>Brak: sobota, 6 lutego 2027"),
        ("<p>2027年1月4日", "<p>2031年11月20日"),
        ("<p>Reference 9f3a77c1b2", "<p>Reference 0c5d19e8aa"),
        ("<p>Same", "<p class=other>Same<script>a(1)</script><!-- 3 ms -->"),
        ("<h1>Page</h1>", "<h1>Page 0815 harbour</h1>"),
    ],
)
def test_dates_ids_markup_and_echoes_of_the_url_are_no_news(first, second):
    assert news_of(first, second, path="/harbour/815") == (0, [])


@pytest.mark.parametrize(
    "bodies",
    [
        ("<p>Rain 12 mm", "<p>Rain 14 mm"),
        ("<p>red oak desk", "<p>oak desk red"),
        ('<img data-src="/i?id=1">', '<img data-src="/i?id=2">'),
        ("<p>Wind 1<p>Rain 1", "<p>Wind 2<p>Rain 2", "<p>Wind 1<p>Rain 2"),
    ],
)
def test_figures_pictures_and_known_words_in_a_new_order_are_a_little(bodies):
    assert news_of(*bodies)[0] == A_LITTLE


def test_new_words_and_new_sentences_are_real_news():
    words = prose("known", 8).split()
    assert news_of("<p>Old", "<p>Quite new")[0] > A_LITTLE
    assert news_of(f"<p>{' '.join(words)}", f"<p>{' '.join(reversed(words))}")[0] > A_LITTLE


def test_a_filters_caption_and_counts_are_no_news():
    pages = ("<h1>red large</h1><a href=x>blue</a> (3)", "<h1>large red</h1><a href=x>blue</a> (7)")
    assert news_of(*pages)[0]
    assert not news_of(*pages, is_filtered=True)[0]


def test_a_second_answer_shows_the_noise_and_hides_nothing_beside_it():
    def page(visit, text="None today"):
        return f"<div><p>{text}</p><p>{prose(visit)}</p></div><p>Guest {visit}</p>"

    _, parts = news_of(page(1), page(2))
    noise = Lines(f"<main>{page(3)}</main>", {}).changed(parts)
    assert noise == {"/p p": 1, "/div p #": 1}
    assert not news_of(page(3), page(4), noise=noise)[0]
    assert news_of(page(3), page(4, f"None today</p><p>{prose('fair')}"), noise=noise)[0] > A_LITTLE


def test_memory_is_bounded_and_keeps_what_is_seen_again():
    novelty = Novelty(capacity=10)
    for number in range(100):
        novelty.unseen("a.org", ["menu", str(number)])
    assert novelty.unseen("a.org", ["menu", "0", "99"]) == {hash("0")}
