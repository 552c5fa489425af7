import json
import re
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj import urls
from crawlproj.urls import LinkResolver, fingerprint, identity, parse, resolve
from tests.needs import public_data

PAGE = "http://example.org/docs/page.html?v=1"
seeded = settings(derandomize=True, deadline=None, max_examples=300)

pieces = st.sampled_from(
    [*"a/?#.\\ \t\n\x00é:;=&%@", "..", "//", "%41", "%2f", "http:", "HTTPS:", "mailto:", "b.html"]
)
references = st.lists(pieces, max_size=6).map("".join)
words = st.text("abcxyz019", min_size=1, max_size=5)


def test_the_public_cases_of_the_url_standard():
    cases = [json.loads(line) for line in public_data("urls.jsonl").read_bytes().splitlines()]
    assert len(cases) == 482
    for case in cases:
        href, parsed = case["href"], parse(case["input"], case["base"])
        assert (parsed and parsed.href) == href, case
        wanted = None
        if href and href.startswith(("http://", "https://")):
            wanted = re.sub(r"^(https?://)[^/]*@", r"\1", href.partition("#")[0])
        assert resolve(case["input"], case["base"]) == wanted, case


@pytest.mark.parametrize(
    ("reference", "codec", "url"),
    [
        ("/A/b/?z=1&a=%7e", "utf-8", "http://example.org/A/b/?z=1&a=%7e"),
        ("#top", "utf-8", PAGE),
        ("/é?q=é", "utf-8", "http://example.org/%C3%A9?q=%C3%A9"),
        ("/é?q=é#é", "cp1252", "http://example.org/%C3%A9?q=%E9"),
        ("/?q=日", "cp1252", "http://example.org/?q=%26%2326085%3B"),
        ("/\ud800", "utf-8", "http://example.org/%EF%BF%BD"),
        ("//me:secret@example.com/@you", "utf-8", "http://example.com/@you"),
        ("javascript:go()", "utf-8", None),
        ("http://[broken", "utf-8", None),
    ],
)
def test_a_link_is_requested_as_a_browser_would(reference, codec, url):
    assert resolve(reference, PAGE, codec) == url


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("http://a.org/x", "https://A.org:443/x#part"),
        ("http://a.org/~a%c3%a9", "http://a.org/%7E%61é"),
        ("http://a.org/?a=1&b=2", "http://a.org/?b=2&a=1"),
        ("http://a.org/?a=1", "http://a.org/?utm_source=mail&a=1&fbclid=x"),
        ("http://a.org/x", "http://a.org/x;jsessionid=1A2B?PHPSESSID=3"),
    ],
)
def test_spellings_of_one_page(one, other):
    assert fingerprint(resolve(one)) == fingerprint(resolve(other))


def test_pages_that_only_look_alike_stay_apart():
    paths = "x X x/ x/y x%2Fy x?a=1&a=2 x?a=2&a=1 x?a=1%26a=2 x?sid=1 x?sid=2 x?a x%3Fa x;v=1"
    pages = [f"http://a.org/{path}" for path in paths.split()]
    pages += ["http://a.org:81/x", "http://b.org/x"]
    prints = {*map(fingerprint, pages), fingerprint(pages[0], "POST")}
    assert len(prints) == len(pages) + 1


@seeded
@given(words, st.dictionaries(words, words, max_size=4), st.randoms())
def test_identity_survives_respelling_but_not_a_new_parameter(path, query, chance):
    url = f"http://a.org/{path}?{urlencode(query)}"
    pairs = [*query.items(), ("utm_medium", "feed")]
    chance.shuffle(pairs)
    escaped = "".join(chance.choice([c, f"%{ord(c):x}", f"%{ord(c):X}"]) for c in path)
    assert identity(f"https://a.org/{escaped}?{urlencode(pairs)}") == identity(url)
    assert identity(f"{url}&page=2") != identity(url)


@seeded
@given(references)
def test_a_resolved_url_resolves_to_itself(reference):
    if url := resolve(reference, PAGE):
        assert resolve(url) == url
        assert urls.origin_of(url) + urls.path_of(url) == url
        assert urls.origin_of(url).endswith(f"//{urls.host_of(url)}")


@seeded
@given(st.lists(references, max_size=12), st.sampled_from([0, 1000]))
def test_remembered_links_equal_those_resolved_afresh(links, capacity):
    resolver = LinkResolver(capacity)
    paths = ("/d/one", "/d/two?x=/a/b", "/d/", "/d/?y", "/d", "/", "/d//", "/d/e/f")
    links = [start + link for link in links for start in ("", "/", "../", "../../")]
    bases = [
        site + path for site in ("http://a.org", "https://a.org", "http://b.org") for path in paths
    ]
    for base in bases:
        for codec in ("utf-8", "cp1252"):
            plain = dict.fromkeys(filter(None, (resolve(link, base, codec) for link in links)))
            assert resolver.resolve_all(links, base, codec) == list(plain)


def test_the_parts_of_a_url():
    hosts = ("a.org", "a.org:81", "[::1]", "[::1]:81")
    assert [urls.name_of(host) for host in hosts] == ["a.org", "a.org", "[::1]", "[::1]"]
    assert urls.with_scheme("http://a.org:443/x", "https") == "https://a.org/x"
