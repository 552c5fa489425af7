import pytest

from crawlproj.frontier.traps import A_LITTLE, PLENTY, SESSIONS, Family, made_up, pattern_of
from crawlproj.model import Evidence

SITE = "http://a.org"
FEEDS = Evidence(test={"url": f"{SITE}/100002"})
ENDLESS = Evidence(is_endless=True)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("/", "/*"),
        ("/cal.php?day=1", "/cal.php?*"),
        ("/en/events/today/list", "/en/events/*"),
        ("/events/2027/01", "/events/*"),
    ],
)
def test_patterns(path, pattern):
    assert pattern_of(SITE + path) == f"a.org{pattern}"


@pytest.mark.parametrize(
    ("path", "onward", "far"),
    [
        ("/list?page=7&size=20", ["/list?page=8&size=20"], "/list?page=100014&size=20"),
        ("/l?page=70&v=2", ["/l?page=71&v=2", "/l?page=70&v=1", "/l"], "/l?page=100140&v=2"),
        ("/sheet/2030", ["/sheet/2031"], "/sheet/104060"),
        ("/cal/2028-02-29", ["/cal/2028-03-01"], "/cal/2096-02-29"),
        ("/cal?d=20270105", ["/cal?d=20270106"], "/cal?d=20960105"),
        ("/cal?m=3&y=2027", ["/cal?m=3&y=2028", "/cal?m=4&y=2027"], "/cal?m=3&y=2096"),
        ("/cal/2027/march", ["/cal/2027/april"], "/cal/2096/march"),
        ("/word/ant.html", ["/word/ape.html"], "/word/antqz.html"),
        ("/a/a/", ["/a/a/a/"], "/a/aqz/"),
        ("/", ["/a"], "/qz"),
    ],
)
def test_a_made_up_url_lies_far_along_the_way(path, onward, far):
    assert made_up(SITE + path, [SITE + link for link in onward]) == SITE + far


def run(family, answer, evidence=FEEDS, *, found_by_each=1, most=200_000):
    """The numbers of pages and of made-up URLs that are fetched before it is cut."""
    pages = tests = 0
    while pages < most:
        family.review()
        if family.state == "testing":
            tests += 1
            family.learn_answer(answer)
        if family.state == "cut":
            break
        pages, family.credit, family.fetched = pages + 1, family.credit - 1, family.fetched + 1
        family.found += found_by_each
        family.learn(evidence)
    return pages, tests


def named(news=0):
    return Evidence(news, test=FEEDS.test, has_new_names=True)


def test_a_family_is_cut_when_the_site_answers_anything():
    assert run(Family.of("a.org/*"), ENDLESS) == (500, 1)


def test_a_family_goes_on_while_the_site_refuses_made_up_urls():
    assert run(Family.of("a.org/*"), Evidence(), named()) == (128_500, 9)


def test_combinations_of_known_names_are_cut_though_the_site_refuses_others():
    assert run(Family.of("a.org/*"), Evidence()) == (2500, 3)


def test_a_shrinking_queue_is_never_tested_or_cut():
    assert run(Family.of("a.org/*"), ENDLESS, found_by_each=0, most=9000) == (9000, 0)


def test_new_figures_keep_a_series_going_unless_a_made_up_url_has_them_too():
    assert run(Family.of("a.org/*"), ENDLESS, named(A_LITTLE), most=9000)[0] == 9000
    computed = Evidence(A_LITTLE, is_endless=True)
    assert run(Family.of("a.org/*"), computed, named(A_LITTLE)) == (2000, 1)


def test_known_pages_under_a_new_session_are_cut_soon():
    assert run(Family.of(f"a.org{SESSIONS}"), Evidence()) == (8, 0)


def test_real_news_opens_a_family_that_was_cut():
    family = Family.of("a.org/*")
    run(family, ENDLESS)
    family.learn(Evidence(PLENTY))
    assert run(family, ENDLESS) == (600, 1)
