"""A slot's pace, on a made-up clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.frontier.politeness import Pace, Politeness, Rule, Throttle, retry_after
from crawlproj.model import SlotState

seeded = settings(derandomize=True, deadline=None, database=None)
NOON = "Sun, 06 Nov 1994 12:00:00 GMT"
NOON_SINCE_EPOCH = 784123200


def pace(delay=1.0, jitter=0.0, **options):
    rule = Rule(delay, jitter)
    return Pace(Politeness(default=rule, **options), rule)


@pytest.mark.parametrize(
    ("key", "first", "second", "same"),
    [
        ("host", "a.org", "a.org:8080", True),
        ("host", "a.org", "www.a.org", True),
        ("host", "[::1]", "[::1]:81", True),
        ("host", "a.org", "docs.a.org", False),
        ("host", "127.0.0.1", "127.0.0.2", False),
        ("domain", "x.a.co.uk", "y.a.co.uk:81", True),
        ("domain", "a.co.uk", "b.co.uk", False),
        ("domain", "10.0.0.1", "11.0.0.1", False),
    ],
)
def test_which_hosts_share_a_slot(key, first, second, same):
    slot_of = Politeness(key=key).slot_of
    assert (slot_of(first) == slot_of(second)) == same


def test_a_host_gets_the_rule_of_its_nearest_listed_domain():
    politeness = Politeness(by_domain={"a.org": Rule(2), "docs.a.org": Rule(3)})
    hosts = ["a.org:81", "x.a.org", "v2.docs.a.org", "nota.org"]
    assert [politeness.rule_for(host).delay for host in hosts] == [2, 2, 3, 1]


def test_jitter_only_adds_to_the_delay():
    slot, gaps = pace(2, jitter=0.5), []
    for now in range(0, 2000, 10):
        slot.sent(now)
        gaps.append(slot.ready_at - now)
    assert 2 <= min(gaps) < max(gaps) <= 3


def test_a_crawl_delay_counts_from_the_robots_file_and_never_speeds_up():
    slot = pace(1)
    assert not slot.ask_for(0.5, 100)
    assert slot.delay == 1
    assert slot.ask_for(5, 100)
    assert not slot.ask_for(5, 101)
    assert (slot.delay, slot.ready_at) == (5, 105)


def test_refusals_in_flight_together_slow_the_slot_once():
    slot = pace(1)
    for now in (100, 100.1, 100.2):
        slot.pause(10, now)
    assert (slot.delay, slot.ready_at) == (2, 110.2)
    slot.pause(None, 111)
    assert (slot.delay, slot.ready_at) == (4, 115)


def test_a_slowed_slot_recovers_only_by_good_answers_to_later_requests():
    slot = pace(0)
    slot.pause(5, 100)
    slowed = slot.delay
    slot.answered(200, 0.1, sent_at=99.9)
    slot.answered(500, 0.1, sent_at=106)
    assert slot.delay == slowed > 0
    for sent_at in range(107, 150):
        slot.answered(200, 0.1, sent_at)
    assert slot.delay == 0


def test_the_throttle_follows_latency_between_the_delay_and_its_maximum():
    slot = pace(0.5, throttle=Throttle(start_delay=5, max_delay=20, target_concurrency=2))
    assert slot.delay == 5
    slot.answered(503, 0.01, 0)
    assert slot.delay == 5
    for latency, expected in ((16, 8), (100, 20), (0.01, 0.5)):
        for _ in range(20):
            slot.answered(200, latency, 0)
        assert slot.delay == expected


def test_hosts_behind_one_slot_get_the_strictest_of_their_rules():
    slot = Pace(Politeness(), Rule(1, 0, 8))
    slot.obey(Rule(3, 0, 16))
    slot.obey(Rule(0, 0, 2))
    assert (slot.delay, slot.rule.concurrency) == (3, 2)


seconds = st.floats(0, 100)
events = st.one_of(
    st.tuples(st.just("sent")),
    st.tuples(st.just("ask_for"), seconds),
    st.tuples(st.just("pause"), st.none() | seconds),
    st.tuples(st.just("answered"), st.sampled_from([200, 404, 503]), seconds),
    st.tuples(st.just("adopt"), st.builds(SlotState, seconds, seconds)),
)


@seeded
@given(seconds, st.booleans(), st.lists(st.tuples(seconds, events)))
def test_nothing_shortens_a_wait_or_takes_the_delay_below_what_was_asked(delay, throttled, history):
    slot = pace(delay, 0.5, throttle=Throttle(5, 60, 1) if throttled else None)
    now, floor = 0.0, delay
    for elapsed, (name, *arguments) in history:
        now += elapsed
        not_before = slot.ready_at
        if name == "sent":
            not_before = max(not_before, now + floor)
        elif name == "pause":
            not_before = max(not_before, now + (arguments[0] or 0))
        elif name != "answered":
            floor = max(floor, arguments[0].asked if name == "adopt" else arguments[0])
        getattr(slot, name)(*arguments, now)
        assert slot.ready_at >= not_before
        assert slot.delay >= floor


@pytest.mark.parametrize(
    ("value", "server_date", "expected"),
    [
        ("120", "", 120),
        (" 1.5 ", "", 1.5),
        ("9" * 400, "", 365 * 86_400),
        ("Sun, 06 Nov 1994 12:00:30 GMT", NOON, 30),
        ("Sunday, 06-Nov-94 12:00:30 GMT", NOON, 30),
        ("Sun Nov  6 12:00:30 1994", NOON, 30),
        ("Sun, 06 Nov 1994 12:00:30 GMT", "", 40),
        ("Sun, 06 Nov 1994 11:00:00 GMT", NOON, 0),
        *((nonsense, NOON, None) for nonsense in ("", "-5", "soon", "nan", "²", ".")),
    ],
)
def test_retry_after(value, server_date, expected):
    assert retry_after(value, server_date, NOON_SINCE_EPOCH - 10) == expected


@seeded
@given(st.text(), st.text())
def test_no_header_gives_an_error_or_a_negative_pause(value, server_date):
    assert (retry_after(value, server_date, NOON_SINCE_EPOCH) or 0) >= 0
