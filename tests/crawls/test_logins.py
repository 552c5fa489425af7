"""`header.NAME`, `cookies` and logins in seeds: who gets to see them, and who never does."""

import signal
import threading
from base64 import b64encode

from tests.crawling import wait_until
from tests.crawls.origins import certificate, leaks
from tests.sites import Answer, graph, page, redirect, tree

TOKEN = "t0ken-of-ann"
HEADER = {"header.X-Api-Key": TOKEN}
PASSWORD, ESCAPED = "p@ss:w0rd/é", "p%40ss%3Aw0rd%2F%C3%A9"
BASIC = b64encode(f"ann:{PASSWORD}".encode()).decode()


def with_login(site):
    return site.url.replace("//", f"//ann:{ESCAPED}@")


def seen(site, header):
    return {asked.headers[header] for asked in site.log}


def cookie_file(crawl, *cookies):
    lines = [f"{host}\tFALSE\t{path}\tFALSE\t0\t{pair}" for host, path, pair in cookies]
    file = crawl.cwd / "cookies.txt"
    file.write_text("\n".join(["# Netscape HTTP Cookie File", *lines]).replace("=", "\t"))
    return file


def test_credentials_go_to_the_seeds_origin_only_and_are_written_nowhere(serve, crawl):
    other_port, other_host = serve(tree(2)), serve(tree(2), address="127.0.0.2")
    site = serve(graph({"/": [other_port.url, other_host.url, "/away", "/aside", "/a"]}))
    site.routes["/away"] = redirect(f"{other_host.url}redirected")
    site.routes["/aside"] = redirect(f"{other_port.url}redirected")
    cookies = cookie_file(crawl, ("127.0.0.1", "/", "session=c00kie-of-ann"))
    words = ("-L", "DEBUG", "-O", "out.csv")
    result = crawl(with_login(site), *words, scope="any", warc="yes", cookies=cookies, **HEADER)

    assert seen(site, "Authorization") == {f"Basic {BASIC}"}
    assert seen(site, "X-Api-Key") == {TOKEN}
    assert seen(site, "Cookie") == seen(other_port, "Cookie") == {"session=c00kie-of-ann"}
    for other in (other_port, other_host):
        assert sorted(other.paths()) == ["/", "/1", "/redirected"]
        assert seen(other, "Authorization") == seen(other, "X-Api-Key") == {None}
    assert seen(other_host, "Cookie") == {None}
    assert result.records[0]["url"] == site.url
    secrets = (TOKEN, PASSWORD, ESCAPED, BASIC, "c00kie-of-ann")
    assert leaks(result, *secrets, feeds=[crawl.cwd / "out.csv"]) == []


def test_each_seed_has_its_own_login(serve, crawl):
    first, second, open_site = (serve(tree(2)) for _ in range(3))
    (crawl.cwd / "seeds.txt").write_text(second.url.replace("//", "//bob:builder@"))
    crawl(f"{with_login(first)} {open_site.url}", seeds="seeds.txt")
    assert seen(first, "Authorization") == {f"Basic {BASIC}"}
    assert seen(second, "Authorization") == {f"Basic {b64encode(b'bob:builder').decode()}"}
    assert seen(open_site, "Authorization") == {None}


def test_headers_follow_a_seed_that_moves_also_after_a_resume(serve, crawl):
    cert, trusting = certificate(crawl.cwd, "127.0.0.1")
    new = serve(tree(4), cert=cert)
    old = serve({"/": redirect(new.url)})
    crawl(with_login(old), env=trusting, CLOSESPIDER_PAGECOUNT=1, **HEADER)
    crawl(with_login(old), env=trusting, **HEADER)
    assert sorted(new.paths()) == sorted(new.routes)
    assert seen(new, "X-Api-Key") == {TOKEN}
    assert seen(new, "Authorization") == {None}


def test_nothing_secret_goes_from_https_to_http(serve, crawl):
    cert, trusting = certificate(crawl.cwd, "127.0.0.1")
    plain = serve(tree(2))
    secure = serve({"/": redirect(plain.url)}, cert=cert)
    crawl(with_login(secure), env=trusting, **HEADER)
    assert seen(secure, "X-Api-Key") == {TOKEN}
    assert plain.paths() == ["/", "/1"]
    assert seen(plain, "X-Api-Key") == seen(plain, "Authorization") == {None}

    plain.log.clear()
    crawl(plain.host, JOBDIR="guessed", RETRY_TIMES=0, OUTAGE_PATIENCE=0, code=1, **HEADER)
    assert not plain.log


def test_cookies_go_by_their_paths_and_a_renewed_one_is_used_and_not_archived(serve, crawl):
    site = serve(graph({"/admin/": ["/last"]}))
    renewal = {"Set-Cookie": "session=renewed-s3cret; Path=/"}
    site.routes["/"] = Answer(page("home", "/admin/"), headers=renewal)
    cookies = cookie_file(
        crawl,
        ("#HttpOnly_127.0.0.1", "/", "session=first-s3cret"),
        ("127.0.0.1", "/admin", "role=boss"),
        ("elsewhere.test", "/", "foreign=1"),
    )
    result = crawl(site.url, cookies=cookies, warc="yes")

    sent = {asked.path: set(asked.headers["Cookie"].split("; ")) for asked in site.log}
    assert sent["/"] == {"session=first-s3cret"}
    assert sent["/admin/"] == {"session=renewed-s3cret", "role=boss"}
    assert sent["/last"] == {"session=renewed-s3cret"}
    assert leaks(result, "first-s3cret", "renewed-s3cret") == [("store.sqlite", "renewed-s3cret")]


def test_links_that_log_out_are_skipped_only_when_logged_in(serve, crawl):
    exits = ["/logout", "/user/sign_out", "/index.php?action=logout", "/Account/LogOff"]
    harmless = ["/blog/outlook", "/catalogout", "/login"]
    site = serve(graph({"/": [*exits, *harmless, "/leave"]}) | {"/leave": redirect("/log-out")})
    cookies = cookie_file(crawl, ("127.0.0.1", "/", "session=abc"))

    for name, arguments in (("header", HEADER), ("cookies", {"cookies": cookies})):
        site.log.clear()
        result = crawl(site.url, JOBDIR=name, **arguments)
        assert sorted(site.paths()) == sorted(["/", "/leave", *harmless])
        assert result.skipped == {site.origin + path: "logout" for path in [*exits, "/log-out"]}
    assert crawl(site.url).by_path.keys() > set(exits)


def test_a_refused_seed_suggests_a_login_and_the_same_folder_then_works(serve, crawl):
    pages = tree(3)

    def guarded(asked):
        return pages.get(asked.path) if asked.headers["X-Api-Key"] == TOKEN else Answer(status=401)

    site = serve(fallback=guarded)
    assert "login" in crawl(site.url, code=1).stderr
    assert [record["status"] for record in crawl(site.url, **HEADER).records] == [200] * 3


def test_the_command_that_resumes_has_no_secret_in_it(serve, crawl):
    site, go_on = serve(tree(9)), threading.Event()
    site.routes["/1"] = lambda asked: go_on.wait(60) and page("held", "/6")
    running = crawl.start(with_login(site), f"-aheader.Cookie=id={TOKEN}", **HEADER)
    wait_until(lambda: "/1" in site.paths())
    running.process.send_signal(signal.SIGTERM)
    go_on.set()
    result = running.finish(143)
    assert f"seed=http://***@{site.host}/" in result.stderr
    assert leaks(result, TOKEN, PASSWORD, ESCAPED) == []


def test_bad_credentials_are_refused_without_being_shown(serve, crawl):
    site = serve(tree(1))
    (crawl.cwd / "cookies.json").write_text(f'[{{"value": "{TOKEN}"')
    for arguments in (
        {"cookies": "missing.txt"},
        {"cookies": "cookies.json"},
        {"header.X-Key": f"{TOKEN}\r\nHost: other"},
        {"header.Bad Name": TOKEN},
    ):
        (line,) = crawl(site.url, code=2, **arguments).stderr.splitlines()
        assert TOKEN not in line
    assert not site.log
