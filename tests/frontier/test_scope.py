import re

import pytest

from crawlproj.frontier.scope import LinkFilter, Scope
from crawlproj.model import Skip

SEED = "https://shop.co.uk/docs/start.html?from=/a/b"
# Each URL, with the narrowest scope that holds it.
NARROWEST = {
    "https://shop.co.uk/docs/": "path",
    "http://www.shop.co.uk/docs/a/b?x=/y": "path",
    "https://shop.co.uk/%64ocs/a": "path",
    "https://shop.co.uk/docs-old/a": "host",
    "https://shop.co.uk/?to=/docs/": "host",
    "https://shop.co.uk:8443/docs/": "domain",
    "https://blog.shop.co.uk/docs/": "domain",
    "https://myshop.co.uk/docs/": "any",
    "https://shop.co.uk.example.org/docs/": "any",
}
WIDENING = ["seeds", "path", "host", "domain", "any"]


def scope_of(kind, *seeds):
    scope = Scope(kind)
    for seed in seeds:
        scope.add(seed)
    return scope


@pytest.mark.parametrize("kind", WIDENING)
def test_what_each_scope_holds(kind):
    included = WIDENING[: WIDENING.index(kind) + 1]
    scope = scope_of(kind, SEED)
    assert [url for url in NARROWEST if url in scope] == [
        url for url, narrowest in NARROWEST.items() if narrowest in included
    ]


@pytest.mark.parametrize(
    ("seed", "other"), [("a.github.io", "b.github.io"), ("10.0.0.1", "9.0.0.1")]
)
def test_tenants_and_addresses_are_domains_of_their_own(seed, other):
    scope = scope_of("domain", f"http://{seed}/")
    assert f"http://{seed}/x" in scope
    assert f"http://{other}/x" not in scope


def test_a_moved_seed_takes_only_its_own_share():
    scope = scope_of("host", "http://a.org/1", "http://a.org/2")
    scope.move("http://a.org/1", "http://new.a.org/")
    assert "http://a.org/x" in scope
    assert "http://new.a.org/x" in scope
    scope.move("http://a.org/2", "http://new.a.org/")
    assert "http://a.org/x" not in scope


@pytest.fixture
def links():
    return LinkFilter(
        scope=scope_of("host", "http://a.org/"),
        allow=re.compile("/docs/"),
        deny=re.compile("draft"),
        skipped_extensions={"png"},
        logged_in=True,
        max_length=50,
    )


@pytest.mark.parametrize(
    ("url", "as_link", "as_request", "as_embedded"),
    [
        ("http://a.org/docs/x?file=a.png", None, None, None),
        ("http://a.org/docs/png", None, None, None),
        ("http://a.org/docs/catalogout", None, None, None),
        ("http://a.org/docs/a.PNG?v=2", Skip.ASSET, None, None),
        ("http://a.org/blog/", Skip.ALLOW, None, None),
        ("http://static.a.org/docs/", Skip.SCOPE, Skip.SCOPE, None),
        ("http://b.org/docs/", *[Skip.SCOPE] * 3),
        ("http://a.org/docs/draft", *[Skip.DENY] * 3),
        ("http://a.org/docs/?do=Sign_Out", *[Skip.LOGOUT] * 3),
        ("http://a.org/docs/" + "x" * 33, *[Skip.TOO_LONG] * 3),
    ],
)
def test_each_refusal_has_its_reason(links, url, as_link, as_request, as_embedded):
    assert links.judge(url) == as_link
    assert links.judge_request(url) == as_request
    assert links.judge_embedded(url, "http://a.org/docs/") == as_embedded


def test_logging_out_matters_only_when_logged_in_and_not_in_a_host_name():
    assert LinkFilter(scope=Scope("any")).judge("http://a.org/logout") is None
    assert LinkFilter(scope=Scope("any"), logged_in=True).judge("http://logout.org/") is None


@pytest.mark.parametrize("path", ["userLogout", "doLogout.do", "logoutUser", "doSignOut", "LOGOFF"])
def test_logout_links_in_any_letter_case(path):
    links = LinkFilter(scope=Scope("any"), logged_in=True)
    assert links.judge(f"http://a.org/{path}") == Skip.LOGOUT
