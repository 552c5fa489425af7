import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.content.novelty import A_LITTLE, COUNTS_ON, ENOUGH, PLENTY, Novelty
from tests.sites import prose

FURNITURE = "".join(f"<li>{prose(n, 10)}</li>" for n in range(50))


def score(novelty, body, path="/", links=(), host="a.example"):
    html = f"<ul>{FURNITURE}</ul><p>{body}</p>"
    return novelty.score(host, f"http://{host}{path}", html, [f"http://{host}{p}" for p in links])


def after(first, second, path="/", links=()):
    novelty = Novelty()
    # The first score stops at PLENTY, before the words of the body.
    score(novelty, "")
    score(novelty, first)
    return score(novelty, second, path, links)


def test_a_page_is_new_once_on_each_host():
    novelty = Novelty()
    assert score(novelty, "") == PLENTY
    assert score(novelty, "", "/copy") == 0
    assert score(novelty, "", host="b.example") == PLENTY


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("", "Three new words"),
        ("", "今日は晴れています"),
        ("Rate 1.0834", "Rate 1.0791"),
        ("On 2020-01-05: 12 mm, 7 °C", "On 2020-01-06: 31 mm, 9 °C"),
        ("Used 48213kWh", "Used 51877kWh"),
        ("High water 4:15", "High water 5:02"),
        ("Speed 120 km/h", "Speed 135 km/h"),
        ("Total 123 <a href=x>next</a>", "Total 456 <a href=y>next</a>"),
        ("<img src=1.jpg>", "<img src=2.jpg>"),
    ],
)
def test_news(first, second):
    assert after(first, second) >= ENOUGH


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Free on Monday, January 4th, 2027", "Free on Tuesday, February 2nd, 2028"),
        ("Wolne: środa, 6 stycznia 2027", "Wolne: piątek, 5 lutego 2027"),
        ("Free on 04/01/2027", "Free on 17/11/2031"),
        ("2027年1月4日", "2028年12月25日"),
        ("Mon 4 Jan", "Tue 23 Feb"),
        ("<tr><td>1<td>2<td>3", "<tr><td>17<td>29<td>30<td>1<td>2"),
        ("It is 10:15:01", "It is 10:15:02"),
        ("Visit 9f3a77c01b", "Visit 1c44e09ab2"),
        ("Generated in 0.0123 s", "Generated in 0.0456 s"),
        ("No page at /a/b", "No page at /quite/another/address"),
        ("<script>a = 1</script>", "<script>something else = 2345</script><!-- and more here -->"),
        ("<img src=t.gif?1>", "<img src=t.gif?2>"),
    ],
)
def test_no_news(first, second):
    assert after(first, second) == 0


def test_echoes_of_the_url_and_of_links_are_no_news():
    body = "Sorry, tall green lamps <a href=x>Small Oak Desks</a>"
    assert after("Sorry", body) >= ENOUGH
    assert after("Sorry", body, "/tall-green-lamps", ["/small/oak-desks"]) == 0


def test_a_page_number_counts_a_little_unless_the_page_is_empty():
    assert after("Page", "Page 17", "/?page=17") == COUNTS_ON
    assert after("Page<p>No results", "Page 17<p>No results", "/?page=17") == 0


def test_counts_are_no_news_on_a_filtered_list():
    first, second = "Showing 12 of 155<li><a href=x>red</a> (140)", "Showing 12 of 131"
    second += "<li><a href=x>red</a> (117)"
    links = [f"/s?fit=slim&{name}={value}" for name in ("hue", "size") for value in "abc"]
    assert after(first, second) >= ENOUGH
    assert after(first, second, "/s?fit=slim", links) == 0


def test_known_figures_in_a_new_mix_pay_for_their_page():
    novelty = Novelty()
    pairs = [(0, 0), (1, 1), (2, 2), (1, 2), (1, 2)]
    scores = [score(novelty, f"Wind {wind}<p>Rain {rain}") for wind, rain in pairs]
    assert scores[-2:] == [A_LITTLE, 0]


def test_memory_is_bounded_and_furniture_is_not_forgotten():
    novelty = Novelty(capacity=1000)
    tracemalloc.start()
    for number in range(500):
        score(novelty, prose(number))
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < 500_000
    assert score(novelty, "") == 0


@pytest.mark.parametrize(
    "unit",
    ["<", "<a ", "<p ", "<img ", "<!--", "<script", "1", "a", "a1", "/a", "&", "2027 ", "1 ", "²"],
)
def test_hostile_markup_is_scored(unit):
    """Each would take hours if the work grew with the square of the size."""
    html = unit * (900_000 // len(unit))
    assert 0 <= Novelty().score("a", "http://a/", html, []) <= PLENTY


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["<p>", "<a x>", " ", "jan", "2027", "7", "²", "٣", "/", "é", "-"]))
)
def test_a_page_soon_stops_being_news(parts):
    novelty = Novelty()
    scores = [novelty.score("a", "http://a/7", "".join(parts), []) for _ in range(4)]
    assert 0 <= scores[0] <= PLENTY
    assert scores[-1] == 0
