import json
import re
from base64 import b64decode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.frontier.robots import MAX_BYTES, Robots, product_token
from tests.needs import public_data

ENCODED_FIRST = "2.2.2: non-ASCII octets of the URL are percent-encoded before the comparison"
DECODED_FIRST = "2.2.2: escapes of unreserved characters are decoded before the comparison"
ALWAYS_ALLOWED = "2.2.2: /robots.txt itself is implicitly allowed"
NO_DIGITS = "2.2.1: a token has no digits, so this crawler is outside it; it obeys its own group"
RFC_RULES_OTHERWISE = {
    "google/correctness/non-ascii-paths/1.1": ENCODED_FIRST,
    "google/correctness/non-ascii-paths/2.1": ENCODED_FIRST,
    "google/correctness/non-ascii-paths/3.0": DECODED_FIRST,
    "google/stress/327748/0.5": ALWAYS_ALLOWED,
    "google/stress/369883/0.5": ALWAYS_ALLOWED,
    "google/stress/369883/0.9": ALWAYS_ALLOWED,
    "google/stress/860237/0.9": ALWAYS_ALLOWED,
    "google/stress/369883/0.6": NO_DIGITS,
    "google/stress/369883/0.7": NO_DIGITS,
}


def parse(text, agent="crawlproj/0.1.0"):
    return Robots.parse(text.encode(), agent)


def for_everyone(lines):
    return parse(f"User-agent: *\n{lines}")


def test_public_standard_cases():
    cases = map(json.loads, public_data("robots.jsonl").read_bytes().splitlines())
    differing = {
        case["id"]
        for case in cases
        if case["standard"]
        and case["allowed"]
        != Robots.parse(b64decode(case["robots_b64"]), case["agent"]).allows(
            re.sub(r"^\w+://[^/?]*", "", case["url"])
        )
    }
    assert differing == set(RFC_RULES_OTHERWISE)


@pytest.mark.parametrize(
    ("user_agent", "token"),
    [
        ("crawlproj/0.1.0", "crawlproj"),
        ("MyBot", "mybot"),
        ("my-bot2 (+https://example.org/bot)", "my-bot2"),
        ("Mozilla/5.0 (compatible; mybot/1.0)", "mybot"),
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; MyBot/1.0)", "mybot"),
        ("Mozilla/5.0 (X11; Linux) Chrome/120.0 Safari/537.36 mybot/1.0", "mybot"),
        ("Mozilla/5.0 (X11; Linux) Gecko/20100101 Firefox/120.0", "mozilla"),
        ("", ""),
    ],
)
def test_the_product_token(user_agent, token):
    assert product_token(user_agent) == token


@pytest.mark.parametrize("name", ["CrawlProj", "crawlproj/2.0", "other, crawlproj", "crawlproj*"])
def test_our_group_replaces_everyones(name):
    robots = parse(f"User-agent: *\nDisallow: /a\nCrawl-delay: 9\nUser-agent: {name}\nDisallow: /b")
    assert (robots.allows("/a"), robots.allows("/b"), robots.delay) == (True, False, 0)


@pytest.mark.parametrize("name", ["crawl", "crawlproj-images", "proj", ""])
def test_a_similar_name_is_not_ours(name):
    assert not parse(f"User-agent: {name}\nAllow: /\nUser-agent: *\nDisallow: /").allows("/a")


def test_a_delay_does_not_split_a_group_and_holds_for_the_agents_above_it():
    text = "User-agent: a\nCrawl-delay: 5\nUser-agent: b\nDisallow: /x"
    assert [parse(text, agent).allows("/x") for agent in "abc"] == [False, False, True]
    assert [parse(text, agent).delay for agent in "abc"] == [5, 0, 0]


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("/~joe", "/%7ejoe", True),
        ("/%7Ejoe", "/~joe", True),
        ("/é", "/%c3%a9", True),
        ("/a b", "/a%20b", True),
        ("/a%2Fb", "/a/b", False),
        ("/a/b", "/a%2fb", False),
        ("/100%", "/100%25", True),
        ("/a-%2A.html", "/a-*.html", True),
        ("/a-%2A.html", "/a-b.html", False),
        ("/a-%24", "/a-$", True),
        ("/a$b", "/a$b", True),
        ("/?q=it's", "/?q=it%27s", True),
        ("/go?to=https://a.test", "/go?to=https%3A%2F%2Fa.test", True),
        ("/go?to=https%3A%2F%2Fa.test", "/go?to=https://a.test", True),
        ("*.pdf$", "/a.pdf", True),
        ("/*.pdf$", "/a.pdf?x", False),
        ("/ab*b$", "/ab", False),
        ("*", "/a", True),
        ("/", "", True),
        ("/", "/robots.txt", False),
    ],
)
def test_patterns(pattern, path, matches):
    assert for_everyone(f"Disallow: {pattern}").allows(path) is not matches


def test_bytes_that_are_not_utf8_match_their_escapes():
    assert not Robots.parse(b"User-agent: *\nDisallow: /caf\xe9\xa0", "a").allows("/caf%E9%A0")


def test_a_file_saved_as_utf16():
    assert not Robots.parse("User-agent: *\r\nDisallow: /".encode("utf-16"), "a").allows("/a")


@pytest.mark.parametrize(
    ("lines", "delay"),
    [
        ("", 0),
        ("Crawl-delay: 2.5 # seconds", 2.5),
        ("crawl-delay : 0,5", 0.5),
        ("Crawl-delay: 10s", 10),
        ("Crawl-delay: 1\nCrawl-delay: 3\nCrawl-delay: 2", 3),
        ("Request-rate: 1/5", 5),
        ("Request-rate: 3/1m 0600-0845", 20),
        ("Request-rate: 60/h", 60),
        ("Request-rate: 1/5s\nCrawl-delay: 7", 7),
        ("Request-rate: 1/9s\nCrawl-delay: 7", 9),
        *[(f"Crawl-delay: {bad}", 0) for bad in ("-1", "nan", "inf", "1e999", "soon", "")],
        *[(f"Request-rate: {bad}", 0) for bad in ("0/5", "5", "1e999/1e999", "a/b")],
    ],
)
def test_the_delay(lines, delay):
    assert for_everyone(lines).delay == delay


def test_sitemaps_belong_to_no_group():
    text = "Sitemap: /é.xml\nUser-agent: other\nSITEMAP: https://a.test/S.xml \nSitemap:\n"
    assert parse(text * 2).sitemaps == ["/é.xml", "https://a.test/S.xml"]


def test_500_kib_are_read():
    rules = "".join(f"Disallow: /page/{n:08}\n" for n in range(500 * 1024 // 25))
    robots = for_everyone(rules + "Disallow: /last\n" + "#" * MAX_BYTES)
    assert [robots.allows(p) for p in ("/page/00012345", "/last", "/page")] == [False, False, True]


def test_a_line_cut_by_the_size_limit_is_dropped():
    head = "User-agent: *\nDisallow: /\n".ljust(MAX_BYTES - len("\nAllow: /p"), "#")
    assert not parse(head + "\nAllow: /public\n").allows("/private")


def test_many_stars_do_not_backtrack():
    robots = for_everyone("Disallow: /" + "*a" * 200 + "*b$")
    assert robots.allows("/" + "a" * 5000)
    assert not robots.allows("/" + "a" * 5000 + "b")


PATTERNS = st.tuples(st.text("ab/*", max_size=5), st.sampled_from(["", "$"])).map(
    lambda parts: "/" + "".join(parts)
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.tuples(PATTERNS, st.booleans()), max_size=6), st.text("ab/", max_size=6))
def test_the_longest_match_wins_as_with_regular_expressions(rules, tail):
    path = "/" + tail
    matching = [(len(p), allow) for p, allow in rules if re.match(p.replace("*", ".*"), path)]
    lines = "\n".join(f"{'Allow' if allow else 'Disallow'}: {p}" for p, allow in rules)
    assert for_everyone(lines).allows(path) == max(matching, default=(0, True))[1]


@settings(derandomize=True, deadline=None)
@given(st.binary())
def test_junk_before_a_group_does_not_hide_it(junk):
    assert not Robots.parse(b"#" + junk + b"\nUser-agent: *\nDisallow: /x", "a").allows("/x")
