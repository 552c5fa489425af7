"""Whole crawls of sites that lean on what browsers do: header links, Digest, charsets, agents."""

import itertools
from hashlib import sha256
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from tests.crawls.origins import leaks
from tests.sites import Answer, graph, page


def test_links_in_headers(serve, crawl):
    site = serve(fallback=lambda asked: page(asked.path))
    link = (
        '<next?a=1,2>; title="a, <b>; rel=next"; REL="prefetch Next", </style>; rel=preload,'
        "</fr>; rel=alternate; hreflang=fr,"
        ' </other>; rel=canonical; anchor="/x", </it>; rel=canonical'
    )
    site.routes = {
        "/": Answer('<base href="/base/"><a href="/api">a</a>', headers={"Link": link}),
        "/api": Answer(
            "[]", headers={"Link": "</api2>; rel=next"}, content_type="application/json"
        ),
        "/api2": Answer(
            '<link rel=canonical href="/tag">',
            headers={"Refresh": "5;URL='/caf\xc3\xa9'", "Link": "</header>; rel=canonical"},
        ),
        "/fr": Answer(page("fr"), headers={"Refresh": "0; /hidden", "X-Robots-Tag": "nofollow"}),
    }
    result = crawl(site.url)
    assert result.by_path.keys() == {"/", "/next?a=1,2", "/fr", "/api", "/api2", "/caf%C3%A9"}
    assert result.by_path["/"]["canonical"] == f"{site.url}it"
    assert result.by_path["/api2"]["canonical"] == f"{site.url}tag"
    assert result.skipped == {f"{site.url}hidden": "nofollow"}


def with_rules_for_two_agents():
    rules = "User-agent: Ours\nDisallow: /not-ours\n\nUser-agent: crawlproj\nDisallow: /not-default"
    return graph({"/": ["/not-ours", "/not-default", "/tag", "/header"]}) | {
        "/robots.txt": Answer(rules, content_type="text/plain"),
        "/tag": '<meta name="ours" content="noindex">',
        "/header": Answer(page("header"), headers={"X-Robots-Tag": "OURS: noindex"}),
    }


AGENT = "Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko; compatible; Ours/2.1)"


@pytest.mark.parametrize(
    "given",
    [
        {"USER_AGENT": AGENT},
        {"DEFAULT_REQUEST_HEADERS": f'{{"user-agent": "{AGENT}"}}'},
        {"header.user-agent": AGENT},
    ],
    ids=lambda given: next(iter(given)),
)
def test_robots_rules_are_read_for_the_agent_that_each_site_is_sent(serve, crawl, given):
    site, other = serve(with_rules_for_two_agents()), serve(with_rules_for_two_agents())
    site.routes["/not-default"] = page("onward", other.url)
    records = crawl(site.url, scope="any", **given).records
    for each in (site, other):
        (agent,) = {asked.headers["User-Agent"] for asked in each.log}
        assert (agent == AGENT) is (each is site or "header.user-agent" not in given)
        assert ("/not-ours" if agent == AGENT else "/not-default") not in each.paths()
        unindexed = [r for r in records if r["url"].startswith(each.url) and r["noindex"]]
        assert len(unindexed) == (2 if agent == AGENT else 0)


def behind_digest(routes, password):
    """Each nonce lasts for three pages."""
    served = itertools.count()
    nonce = "0"

    def hashed(*parts):
        return sha256(":".join(parts).encode()).hexdigest()

    def answer(asked):
        nonlocal nonce
        scheme, _, rest = asked.headers.get("Authorization", "").partition(" ")
        said = parse_keqv_list(parse_http_list(rest)) if scheme == "Digest" else None
        is_right = said and said["response"] == hashed(
            hashed("ann", "wiki", password),
            *(said[name] for name in ("nonce", "nc", "cnonce", "qop")),
            hashed("GET", asked.path),
        )
        if is_right and said["nonce"] == nonce:
            nonce = str(next(served) // 3)
            return routes.get(asked.path)
        challenge = f'Digest realm="wiki", nonce="{nonce}", qop="auth", algorithm=SHA-256'
        return Answer("no", 401, {"WWW-Authenticate": challenge + ", stale=true" * bool(is_right)})

    return answer


def test_a_digest_login_outlasts_its_nonces_and_stays_with_its_origin(serve, crawl):
    other = serve(fallback=behind_digest({}, "s3same"))
    routes = graph({"/": [other.url, *(f"/p?n={n}" for n in range(8))]})
    site = serve(fallback=behind_digest(routes, "s3same"))
    seed = site.url.replace("//", "//ann:s3same@")
    result = crawl(seed, "-L", "DEBUG", scope="any", warc="yes", CONCURRENT_REQUESTS=1)
    statuses = {record["url"]: record["status"] for record in result.records}
    assert statuses == {site.origin + path: 200 for path in routes} | {other.url: 401}
    assert sum(asked.headers["Authorization"].startswith("Basic") for asked in site.log) == 1
    assert not any("Authorization" in asked.headers for asked in other.log)
    assert leaks(result, "s3same", "cnonce") == []


def test_a_wrong_digest_password_is_not_tried_for_ever(serve, crawl):
    site = serve(fallback=behind_digest({}, "s3same"))
    result = crawl(site.url.replace("//", "//ann:wrong@"), OUTAGE_PATIENCE=0, code=1)
    assert "401" in result.stderr
    assert len(site.log) <= 6


def test_an_undeclared_charset_is_guessed_with_the_hosts_country(serve, crawl):
    body = "<title>Nová cena: 50 Kč</title>".encode("cp1250")
    seeds = ["http://shop.cz/", "http://shop.fr/"]
    gateway = serve({seed: Answer(body, content_type="text/html") for seed in seeds})
    records = crawl(" ".join(seeds), proxy=gateway.origin).records
    assert {r["url"]: r["title"][-2:] for r in records} == dict(
        zip(seeds, ["Kč", "Kè"], strict=True)
    )
