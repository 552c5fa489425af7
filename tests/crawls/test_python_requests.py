"""The requests that a subclass makes: yielded, awaited and from `start`."""

import gzip
import json
from base64 import b64encode

from tests.crawls.origins import leaks
from tests.crawls.spider_files import errors, spider_file, values
from tests.sites import Answer, Raw, graph, in_turn, page, redirect, tree

NO_SECRET = Answer("User-agent: *\nDisallow: /secret", content_type="text/plain")


def echo(asked):
    said = {"method": asked.method, "body": asked.body.decode("latin-1"), **asked.headers}
    return Answer(json.dumps(said), content_type="application/json")


def test_a_request_comes_back_with_all_that_it_was_given(serve, crawl):
    site = serve(tree(1) | {"/api": echo, "/303": redirect("/to?303", 303), "/to?303": echo})
    site.routes |= {"/307": redirect("/to?307", 307), "/to?307": echo}
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                api = response.urljoin("/api")
                for number in (1, 2, 2):
                    yield scrapy.http.JsonRequest(
                        api, self.got, data={"page": number}, cb_kwargs={"name": f"page {number}"}
                    )
                yield Request(
                    api, self.got, headers={"X-Mine": "yes"}, cookies={"taste": "sweet"},
                    meta={"note": {"deep": [1, None, "é"]}}, cb_kwargs={"name": "get"},
                )
                for status in ("303", "307"):
                    yield response.follow(
                        status, self.got, "POST", body=b"\\xff\\0", cb_kwargs={"name": status}
                    )

            def got(self, response, name):
                yield {"name": name, "note": response.meta.get("note"), **response.json()}
    """
    result = crawl(site.url, spider=spider_file(crawl, source))

    assert values(result.items, "name") == ["303", "307", "get", "page 1", "page 2"]
    got = {item["name"]: item for item in result.items}
    assert (got["page 2"]["method"], got["page 2"]["body"]) == ("POST", '{"page": 2}')
    assert got["page 2"]["Content-Type"] == "application/json"
    assert (got["get"]["X-Mine"], got["get"]["Cookie"]) == ("yes", "taste=sweet")
    assert got["get"]["note"] == {"deep": [1, None, "é"]}
    assert (got["303"]["method"], got["303"]["body"]) == ("GET", "")
    assert (got["307"]["method"], got["307"]["body"]) == ("POST", "\xff\0")


def test_own_requests_keep_to_scope_robots_depth_and_the_delay(serve, crawl):
    elsewhere = serve(fallback=page("other"), address="127.0.0.2")
    site = serve({"/robots.txt": NO_SECRET}, fallback=page("any"))
    source = f"""
        class Mine(SiteSpider):
            async def parse_page(self, response):
                yield from_here(response, "{elsewhere.url}")
                yield from_here(response, "/secret")
                yield from_here(response, response.url + "x")
                await response.follow("/inline")
                try:
                    await response.follow("/secret/inline")
                except IgnoreRequest:
                    yield dict(refused=path(response))

        def from_here(response, url):
            return response.follow(url, dont_filter=True)
    """
    spider = spider_file(crawl, source)
    result = crawl(site.url, spider=spider, DEPTH_LIMIT=2, DOWNLOAD_DELAY=0.25)

    assert sorted(site.paths()) == ["/", "/inline", "/inline", "/inline", "/x", "/xx"]
    assert values(result.items, "refused") == ["/", "/x", "/xx"]
    assert min(site.gaps()) > 0.15
    assert not elsewhere.log
    assert result.skipped[elsewhere.url] == "scope"
    assert result.skipped[f"{site.url}xxx"] == "depth"


def test_a_link_that_was_skipped_can_still_be_asked_for_by_name(serve, crawl):
    site = serve(graph({"/": ["/a", "/file.pdf"]}))
    site.routes["/file.pdf"] = Answer(b"%PDF-\0\1", content_type="application/pdf")
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                if path(response) == "/a":
                    yield response.follow("/file.pdf", self.file)

            def file(self, response):
                yield {"size": len(response.body)}
    """
    assert crawl(site.url, spider=spider_file(crawl, source)).items == [{"size": 7}]


def test_a_callback_is_used_for_a_link_that_the_rules_follow_too(serve, crawl):
    site = serve(graph({"/": ["/a", "/b"]}))
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                yield {"page": path(response)}
                yield from response.follow_all(css="a[href='/b']", callback=self.special)

            def special(self, response):
                yield {"special": path(response)}
    """
    items = crawl(site.url, spider=spider_file(crawl, source)).items
    assert (values(items, "page"), values(items, "special")) == (["/", "/a"], ["/b"])
    assert sorted(site.paths()) == ["/", "/a", "/b"]


def test_a_copy_of_the_responses_request_asks_again(serve, crawl):
    site = serve(tree(1) | {"/job": in_turn("busy", "busy", "done")})
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                yield response.follow("/job", self.poll, cb_kwargs={"name": "export"})

            def poll(self, response, name):
                yield {name: response.text}
                if response.text == "busy":
                    yield response.request.replace(dont_filter=True)
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    assert [item["export"] for item in result.items] == ["busy", "busy", "done"]


def test_an_errback_hears_once_of_each_final_failure(serve, crawl):
    site = serve(tree(1) | {"/broken": Answer(status=500), "/cut": Raw(), "/plan-b": page("b")})
    source = """
        class Mine(SiteSpider):
            def parse_start_url(self, response):
                for url in ("/lost", "/broken", "/cut", "/worse"):
                    yield response.follow(url, self.got, errback=self.failed, cb_kwargs={"at": url})
                yield response.follow("/wanted", self.got, meta={"handle_httpstatus_list": [404]})

            def got(self, response):
                yield {"got": [path(response), response.status]}

            async def failed(self, failure):
                url = failure.request.cb_kwargs["at"]
                yield {"failed": [url, failure.type.__name__]}
                if url == "/cut":
                    yield Request(failure.request.url.replace("cut", "plan-b"), self.got)
                if url == "/worse":
                    raise KeyError(url)
    """
    result = crawl(site.url, spider=spider_file(crawl, source), RETRY_TIMES=1)

    assert values(result.items, "failed") == [
        ["/broken", "HttpError"],
        ["/cut", "FetchError"],
        ["/lost", "HttpError"],
        ["/worse", "HttpError"],
    ]
    assert values(result.items, "got") == [["/plan-b", 200], ["/wanted", 404]]
    assert site.paths().count("/broken") == 2
    assert errors(result).keys() == {"/cut", "/worse"}


def test_a_callback_may_ask_for_a_redirect_itself(serve, crawl):
    site = serve(tree(1) | {"/out": redirect("/target"), "/target": page("target")})
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                meta = {"dont_redirect": True, "handle_httpstatus_list": [302]}
                yield response.follow("/out", self.moved, meta=meta)

            def moved(self, response):
                yield {"to": response.headers["Location"].decode()}
    """
    assert crawl(site.url, spider=spider_file(crawl, source)).items == [{"to": "/target"}]
    assert site.paths() == ["/", "/out"]


def test_an_awaited_request_is_retried_and_follows_redirects(serve, crawl):
    site = serve(tree(1) | {"/old": redirect("/new"), "/new": in_turn(Answer(status=500), "42")})
    source = """
        class Mine(SiteSpider):
            async def parse_page(self, response):
                answer = await response.follow("/old", meta=response.meta)
                yield {"from": path(answer), "text": answer.text}
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    assert result.items == [{"from": "/new", "text": "42"}]
    assert result.by_path.keys() == {"/"}


def test_an_item_that_cannot_be_stored_is_a_clear_error_on_its_page(serve, crawl):
    site = serve(graph({"/": ["/bad"]}), fallback=page("any"))
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                if path(response) == "/bad":
                    yield {"item": object()}
                    yield response.follow("/fine")
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    assert errors(result) == {"/bad": "callback"}
    assert "/fine" in result.by_path
    assert "not JSON serializable" in (result.folder / "crawl.log").read_text()


def test_a_requests_own_proxy_and_login_are_used_and_not_logged(serve, crawl):
    site, proxy = serve(tree(1)), serve(fallback=page("proxied"), address="127.0.0.2")
    source = f"""
        class Mine(SiteSpider):
            def parse_start_url(self, response):
                meta = dict(proxy="http://ann:hunter22@{proxy.host}")
                meta |= dict(http_user="bob", http_pass="builder7")
                yield response.follow("/far", self.got, meta=meta)

            def got(self, response):
                self.logger.warning("%s", response.meta)
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    headers = proxy.log[-1].headers
    assert headers["Proxy-Authorization"] == f"Basic {b64encode(b'ann:hunter22').decode()}"
    assert headers["Authorization"] == f"Basic {b64encode(b'bob:builder7').decode()}"
    assert {name for name, _ in leaks(result, "hunter22", "builder7")} == {"store.sqlite"}


def test_start_gives_seeds_and_a_second_run_repeats_none(serve, crawl):
    site = serve(graph({"/": ["/a"]}) | {"/search": echo, "/token": "t0ken"})
    source = f"""
        class Mine(SiteSpider):
            async def start(self):
                yield Request("{site.url}")
                token = (await Request("{site.url}token")).text
                for _ in range(2):
                    yield Request(
                        "{site.url}search", self.found, "POST", body=token, dont_filter=True
                    )

            def parse_page(self, response):
                yield dict(page=path(response))

            def found(self, response):
                yield dict(found=response.json()["body"])
    """
    for _ in range(2):
        result = crawl(spider=spider_file(crawl, source))
        assert values(result.items, "page") == ["/", "/a"]
        assert values(result.items, "found") == ["t0ken", "t0ken"]
        assert [record["depth"] for record in result.records].count(0) == 3
    assert site.paths().count("/search") == 2


def test_a_start_that_goes_wrong_fails_the_crawl_and_can_be_mended(serve, crawl):
    site = serve(tree(3))
    source = f"""
        class Mine(SiteSpider):
            async def start(self):
                yield Request("{site.url}")
                MISTAKE
    """
    for mistake, code, words in [
        ("raise OSError('no list today')", 1, "no list today"),
        ("yield dict(item=object())", 1, "what start() gave failed"),
        ("pass", 0, "3 pages"),
    ]:
        result = crawl(spider=spider_file(crawl, source.replace("MISTAKE", mistake)), code=code)
        assert words in result.stderr


def test_a_callback_gets_a_page_that_a_plain_link_had_reached_first(serve, crawl):
    site = serve(graph({"/": ["/a", "/list"], "/list": ["/a", "/b"]}))
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                if path(response) == "/list":
                    yield from response.follow_all(css="a", callback=self.product)

            def product(self, response):
                yield {"path": path(response)}
    """
    result = crawl(site.url, spider=spider_file(crawl, source), CONCURRENT_REQUESTS=1)
    assert values(result.items, "path") == ["/a", "/b"]
    assert result.by_path.keys() == {"/", "/a", "/list", "/b"}
    assert "No broken links" in crawl.command("report", "job").stdout


def test_a_posted_password_stays_out_of_the_job_folder(serve, crawl):
    site = serve(tree(1) | {"/login": page("in")})
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                for body in ("password=hunter2", "query=teapots"):
                    yield response.follow("/login", self.done, "POST", body=body)

            def done(self, response):
                pass
    """
    result = crawl(site.url, spider=spider_file(crawl, source), warc="yes")
    archived = b"".join(gzip.decompress(f.read_bytes()) for f in result.folder.glob("warc/*"))
    assert archived.count(b"POST /login") == 2
    assert leaks(result, "hunter2", b64encode(b"password=hunter2").decode()) == []
