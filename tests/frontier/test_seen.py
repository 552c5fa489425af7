import pytest

from crawlproj.frontier.seen import SeenCache
from crawlproj.model import KEY_SIZE, Skip
from crawlproj.urls import fingerprint

A, B, OUTSIDE = "http://a.org/a", "http://a.org/b", "http://b.org/"


def judge(url):
    return Skip.SCOPE if url == OUTSIDE else None


@pytest.fixture
def offers():
    return SeenCache(judge)


def test_a_link_is_news_once_and_again_by_a_shorter_way(offers):
    links = offers.offer(offers.news([A, OUTSIDE], 3), 3)
    assert [(link.url, link.fingerprint, link.skip) for link in links] == [
        (A, fingerprint(A), None),
        (OUTSIDE, fingerprint(OUTSIDE), Skip.SCOPE),
    ]
    assert offers.news([A, B, OUTSIDE], 3) == offers.news([A, B], 4) == [B]
    assert offers.news([B, A], 2) == [B, A]


def test_packed_keys_are_in_page_order_without_skipped_links(offers):
    offers.offer([A, B, OUTSIDE], 1)
    assert offers.pack([B, OUTSIDE, A]) == fingerprint(B)[:KEY_SIZE] + fingerprint(A)[:KEY_SIZE]


def test_a_suspect_stays_news_until_a_real_page_has_it(offers):
    offers.offer([A, OUTSIDE], 1)
    offers.suspect(A)
    assert (offers.is_suspect(A), offers.is_suspect(OUTSIDE)) == (True, False)
    assert offers.news([A, OUTSIDE], 9) == [A]
    offers.offer([A], 9)
    assert offers.news([A], 9) == []


def test_a_refused_link_is_reported_once_and_another_page_may_still_follow_it(offers):
    offers.offer([B], 5)
    refused = offers.refuse([A, B, OUTSIDE], 1, Skip.NOFOLLOW)
    assert {link.url: link.skip for link in refused} == {A: Skip.NOFOLLOW, OUTSIDE: Skip.SCOPE}
    assert offers.refuse([A], 1, Skip.NOFOLLOW) == []
    assert offers.news([A, B], 9) == [A]


def test_a_full_memory_forgets_but_can_always_pack_the_page_at_hand():
    offers, times_offered = SeenCache(judge, capacity=10), 0
    for number in range(50):
        page = [A, *(f"{B}/{number}/{n}" for n in range(number % 15))]
        news = offers.news(page, 1)
        offers.offer(news, 1)
        times_offered += A in news
        assert offers.pack(page) == b"".join(fingerprint(url)[:KEY_SIZE] for url in page)
    assert 1 < times_offered < 50
