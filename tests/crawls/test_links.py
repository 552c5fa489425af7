"""Which links are found, how they are asked for, and which of them are one page."""

from tests.crawls.stagecraft import by_scheme, certificate, speak_tls_too, statuses, urls
from tests.sites import Answer, page, redirect


def any_page(asked):
    return page(asked.path)


def site_of(serve, routes, **options):
    return serve({"/robots.txt": None, **routes}, fallback=any_page, **options)


def test_follows_the_links_that_a_browser_sees(serve, crawl):
    home = """<!doctype html><head><link rel=next href=/next><link rel=author href=/author>
        <meta http-equiv=Refresh content="5; URL='/refresh'"></head>
        <A HREF=/anchor>a</A><map><area href=/area></map><iframe src=/iframe></iframe>
        <a href=/frames>frames</a><a href=/xhtml>xhtml</a><a href=/untyped>untyped</a>
        <!-- <a href=/comment> --><script>"<a href=/script>"</script>
        <textarea><a href=/textarea></textarea><template><a href=/template></a></template>
        <form action=/form></form><img src=/image><a name=top>no address</a>"""
    xhtml = """<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>
        <title>x</title></head><body><a id="empty"/><a href="/from-xhtml">a</a></body></html>"""
    site = site_of(
        serve,
        {
            "/": home,
            "/frames": "<html><frameset><frame src=/frame></frameset></html>",
            "/xhtml": Answer(xhtml, content_type="application/xhtml+xml"),
            "/untyped": Answer(page("untyped", "/from-untyped"), content_type=None),
        },
    )
    crawl(site.url)
    expected = """/ /next /refresh /anchor /area /iframe /frames /frame /xhtml /from-xhtml
        /untyped /from-untyped"""
    assert sorted(site.paths()) == sorted(expected.split())


def test_an_empty_script_element_in_xhtml_hides_no_link(serve, crawl):
    xhtml = """<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>
        <title>x</title><script src="a.js"/></head><body><a href="/after">a</a></body></html>"""
    site = site_of(serve, {"/": Answer(xhtml, content_type="application/xhtml+xml")})
    crawl(site.url)
    assert site.paths() == ["/", "/after"]


def test_resolves_as_the_url_standard_says(serve, crawl):
    site = site_of(serve, {})
    expected = {
        "  spaced\n": "/a/b/spaced",
        "bro\nk\ten": "/a/b/broken",
        "..\\back\\slash": "/a/back/slash",
        "../../../../above": "/above",
        "%2e%2E/dots": "/a/dots",
        "?only=query": "/a/b/page?only=query",
        "two words/é": "/a/b/two%20words/%C3%A9",
        "q?a=1&amp;b=2&copy=3": "/a/b/q?a=1&b=2&copy=3",
        "http:same-scheme": "/a/b/same-scheme",
        f"//{site.host}/schemeless": "/schemeless",
        f"HTTP://{site.host}/upper": "/upper",
    }
    site.routes["/a/b/page?x=1"] = page("start", *expected)
    result = crawl(f"{site.origin}/a/b/page?x=1")
    assert result.records[0]["links"] == [site.origin + path for path in expected.values()]
    assert sorted(site.paths()[1:]) == sorted(expected.values())


def test_resolves_against_the_real_address_and_the_base(serve, crawl):
    site = site_of(
        serve,
        {
            "/": page("home", "/moved", "/based", "/list/one", "/list/two"),
            "/moved": redirect("/real/place"),
            "/real/place": page("place", "neighbour"),
            "/based": '<base href="/first/"><base href="/second/">' + page("based", "child"),
            "/list/one": page("one", "?page=2", ""),
            "/list/two": page("two", "?page=2", "#top"),
        },
    )
    records = crawl(site.url).by_path
    for path, links in {
        "/real/place": ["/real/neighbour"],
        "/based": ["/first/child"],
        "/list/one": ["/list/one?page=2", "/list/one"],
        "/list/two": ["/list/two?page=2", "/list/two"],
    }.items():
        assert records[path]["links"] == [site.origin + link for link in links]
        assert set(links) <= set(site.paths())


def test_the_query_is_in_the_encoding_of_the_page(serve, crawl):
    def encoded(charset, link):
        body = page(charset, link).encode(charset)
        return Answer(body, content_type=f"text/html; charset={charset}")

    site = site_of(
        serve,
        {
            "/": page("home", "/latin", "/japanese", "/wide", "/é?é"),
            "/latin": encoded("windows-1252", "/é?é&#26085;"),
            "/japanese": encoded("shift_jis", "/日?日"),
            "/wide": encoded("utf-16", "/wide?é"),
        },
    )
    crawl(site.url)
    assert {path for path in site.paths() if "?" in path} == {
        "/%C3%A9?%C3%A9",
        "/%C3%A9?%E9%26%2326085%3B",
        "/%E6%97%A5?%93%FA",
        "/wide?%C3%A9",
    }


def test_a_url_is_asked_for_exactly_as_linked(serve, crawl):
    links = """/Case /case /folder /folder/ /q?z=1&a=2 /list?a=1&a=2 /list?a=2&a=1 /%7euser/%c3%a9
        /a%2Fb /a/b /flag?on /flag?on= /plus?q=a+b /plus?q=a%2Bb /pipe?a=|[]{} /100% //double
        /a//b /semi;colon=1 /empty? /tracked?utm_source=x&id=1 /short?sid=7 /short?sid=8""".split()
    site = site_of(serve, {})
    site.routes["/"] = page("home", *(site.origin + link for link in links))
    result = crawl(site.url)
    assert sorted(site.paths()) == sorted(["/", *links])
    assert set(result.by_path) == {"/", *links}


def test_spellings_of_one_page_are_fetched_once(serve, crawl):
    spellings = [
        ["/fragment#a", "/fragment#b", "/fragment"],
        ["/~user/%c3%a9", "/%7Euser/%C3%A9", "/%7e%75ser/é"],
        ["/order?b=2&a=1", "/order?a=1&b=2"],
        ["/tracked?id=1", "/tracked?utm_source=x&id=1&gclid=y", "/tracked?id=1&fbclid=z"],
        ["/session", "/session?PHPSESSID=abc", "/session;jsessionid=ABC"],
    ]
    site = site_of(serve, {"/": page("home", *(link for same in spellings for link in same))})
    crawl(site.url)
    assert sorted(site.paths()) == sorted(["/", *(same[0].split("#")[0] for same in spellings)])


def test_default_ports_and_the_scheme_make_no_other_page(serve, crawl):
    links = ["http://site.test:80/a", "http://SITE.test/a", "https://site.test:443/a"]
    # The server plays a proxy, which lets the site have a default port.
    proxy = serve({"http://site.test/": page("home", *links), "http://site.test/a": page("a")})
    result = crawl("http://site.test/", proxy=proxy.origin)
    assert urls(result) == ["http://site.test/", "http://site.test/a"]


def test_http_links_go_over_https_once_the_site_has_answered_there(serve, crawl, tmp_path):
    cert, trust = certificate(tmp_path)
    site = serve()
    speak_tls_too(site, cert)
    site.routes["/"] = page("home", f"http://{site.host}/a", f"http://{site.host}/")
    site.routes["/a"] = by_scheme(http=Answer(status=400), https=page("a"))
    result = crawl(f"https://{site.host}/", env=trust)
    assert statuses(result) == {"/": 200, "/a": 200}
    assert urls(result) == [f"https://{site.host}/", f"https://{site.host}/a"]


def test_one_bad_link_costs_no_other(serve, crawl):
    bad = [
        *"http://[::1 http:// http://a:99999/ http://%zz/ // javascript:void(0)".split(),
        *"mailto:a@b.test tel:1 data:text/html,x file:///no/such ftp://files.test/".split(),
        "http://two words/",
        "/" + "long" * 3000,
    ]
    links = [link for n, wrong in enumerate(bad) for link in (wrong, f"/good{n}")]
    body = '<base href="http://[">' + page("home", *links) + '<a href="/unclosed'
    site = site_of(serve, {"/": body})
    result = crawl(site.url)
    assert sorted(site.paths()) == sorted(["/", *links[1::2]])
    assert result.skipped == {site.origin + bad[-1]: "too_long"}


def test_a_link_on_an_error_page_has_a_reason(serve, crawl):
    site = serve({"/": page("home", "/gone"), "/gone": Answer(page("gone", "/", "/help"), 404)})
    assert crawl(site.url).skipped == {f"{site.url}help": "error_page"}
