import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.frontier.traps import (
    PATTERN_BUDGET,
    Budget,
    Doubts,
    filter_links,
    pattern_of,
    trail_through,
)
from crawlproj.urls import resolve

SITE = "https://my-shop.example"


def urls(*paths):
    return [SITE + path for path in paths]


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("/", "/*"),
        ("/about.html", "/*"),
        ("/calendar/2027/01/", "/calendar/*"),
        ("/a/b/a/b/a/b/c.html", "/a/b/*"),
        ("/s/4f9c0a/about", "/s/*"),
        ("/shop?colour=red&page=2", "/shop?*"),
        ("/shop?page=2", "/shop?page=*"),
        ("/shop/shirts?page=2", "/shop/*?page=*"),
        ("/view17.php?next=/a/b/", "/*?*"),
    ],
)
def test_patterns(path, pattern):
    assert pattern_of(SITE + path) == f"my-shop.example{pattern}"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab1/?&=-,;*%(", max_size=30), min_size=1, max_size=12))
def test_any_url_has_a_pattern_on_its_host_and_doubts_are_among_the_links(paths):
    url, *links = (resolve(f"{SITE}/{path}") for path in paths)
    assert pattern_of(url).startswith("my-shop.example/")
    assert Doubts().among(url, links) <= set(links)


def test_a_trail_keeps_the_latest_patterns_once_each():
    assert trail_through(["a"], None) == ["a"]
    assert trail_through(["a", "b"], "a") == ["b", "a"]
    assert trail_through([*"abcd"], "e") == [*"bcde"]


def drain(budget, others_spent=0, host_yield=0):
    """How many URLs go if none of them leads to anything."""
    total = 0
    while count := budget.release(out=0, others_spent=others_spent, host_yield=host_yield)[0]:
        budget.spent += count
        total += count
    return total


def test_a_budget_runs_out_and_is_refilled_but_never_saves_up():
    budget = Budget()
    assert drain(budget) == PATTERN_BUDGET
    budget.refund(2)
    assert drain(budget) == 2
    for _ in range(10):
        budget.refund(100)
    assert drain(budget) == PATTERN_BUDGET


def test_new_patterns_gain_a_trap_nothing():
    spent = 0
    for _ in range(1000):
        spent += drain(Budget(), others_spent=spent)
    assert spent <= 2 * PATTERN_BUDGET
    assert drain(Budget(proven=True), others_spent=spent) == PATTERN_BUDGET
    assert drain(Budget(), others_spent=spent, host_yield=1000) == PATTERN_BUDGET


def test_a_fruitless_pattern_turns_to_its_deepest_urls():
    assert not Budget(spent=20).release(out=20, others_spent=0, host_yield=0)[1]
    assert Budget(spent=20).release(out=0, others_spent=0, host_yield=0)[1]


@pytest.mark.parametrize(
    ("own", "narrower"),
    [
        ("/s?fit=slim", [f"/s?fit=slim&{k}={v}" for k in ("size", "hue") for v in "abc"]),
        ("/s?a=0&b=0", [url for n in "123" for url in (f"/s?a={n}&b=0", f"/s?a=0&b={n}")]),
        ("/s?f=1&page=3", [f"/s?f=1,{n}" for n in range(2, 8)]),
        ("/s/fit-slim/", [f"/s/{k}-{v}/fit-slim/" for k in ("size", "hue") for v in "abc"]),
    ],
)
def test_a_filtered_list_doubts_its_filters_and_not_its_items_or_pages(own, narrower):
    others = ["/item/1", "/item?id=2", f"{own}{'&' if '?' in own else '?'}page=4"]
    assert Doubts().among(SITE + own, urls(*narrower, *others)) == set(urls(*narrower))


@pytest.mark.parametrize(
    ("own", "links"),
    [
        ("/s", [f"/s?{k}={v}" for k in ("size", "hue") for v in "abc"]),
        ("/view?id=1", [f"/view?id={n}" for n in range(2, 20)]),
        ("/view?id=1", [f"/view?id=1&photo={n}" for n in range(20)]),
        ("/view?id=1", [f"/view?id=1&photo={n}" for n in range(200)] + ["/view?id=2"]),
        ("/user-guide/", [f"/user-guide/part-{n}/" for n in range(20)]),
    ],
)
def test_lists_of_pages_are_no_filters(own, links):
    assert filter_links(SITE + own, urls(*links)) == []


def test_only_a_known_link_under_a_new_session_is_doubted():
    doubts = Doubts()
    first = urls(*(f"/{name}?v=0a1b2c3d4e" for name in "abcde"))
    second = urls(*(f"/{name}?v=9f8e7d6c5b" for name in "abcdef"))
    assert doubts.among(f"{SITE}/", first) == set()
    assert doubts.among(first[0], second) == set(second[:5])


def test_ids_that_name_pages_are_no_sessions():
    doubts = Doubts()
    for start in (0, 10):
        links = urls(*(f"/photo/0a1b2c3d{n}" for n in range(start, start + 10)))
        assert doubts.among(f"{SITE}/", links) == set()


def test_the_tabs_of_a_product_are_no_session():
    doubts = Doubts()
    for product in urls("/p/0a1b2c3d4e", "/p/9f8e7d6c5b"):
        assert doubts.among(product, [f"{product}/{tab}" for tab in "abcdef"]) == set()
