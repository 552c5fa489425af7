"""A subclass of SiteSpider: its callbacks, rules and arguments, and the ways to run it."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from tests.crawling import environment, read_lines, wait_until
from tests.crawls.spider_files import errors, spider_file, values
from tests.sites import Answer, graph, page, redirect, tree

EACH_PAGE = """
    class Mine(SiteSpider):
        def parse_page(self, response):
            yield {"path": path(response)}
"""


def test_parse_page_gets_each_good_page_and_its_items_fill_the_feeds(serve, crawl):
    site = serve(graph({"/": ["/a", "/old", "/lost", "/blob", "/secret"], "/a": ["/", "/b"]}))
    site.routes |= {
        "/old": redirect("/new"),
        "/new": page("new"),
        "/lost": None,
        "/blob": Answer(b"\0\1", content_type="image/png"),
        "/robots.txt": Answer("User-agent: *\nDisallow: /secret", content_type="text/plain"),
    }
    source = """
        @dataclasses.dataclass
        class Title:
            title: str

        class Priced(scrapy.Item):
            price = scrapy.Field()
            day = scrapy.Field()

        class Mine(SiteSpider):
            def parse_page(self, response):
                yield {"path": path(response), "depth": response.meta["depth"]}
                if path(response) == "/b":
                    yield Title(response.css("title::text").get() + " é")
                    yield Priced(price=decimal.Decimal("1.50"), day=datetime.date(2020, 1, 2))
    """
    result = crawl(site.url, "-O", "out.json", spider=spider_file(crawl, source))

    depths = {item["path"]: item["depth"] for item in result.items if "path" in item}
    assert depths == {"/": 0, "/a": 1, "/new": 1, "/b": 2}
    assert {"title": "/b é"} in result.items
    assert {"price": "1.50", "day": "2020-01-02"} in result.items
    assert json.loads((crawl.cwd / "out.json").read_text()) == result.items
    assert result.by_path.keys() == {"/", "/a", "/b", "/old", "/new", "/lost", "/blob"}
    assert "/secret" not in site.paths()
    assert "6 items" in result.stderr


def test_match_narrows_parse_page_but_not_the_crawl(serve, crawl):
    site = serve(graph({"/": ["/hub"], "/hub": ["/item/1", "/item/2"]}))
    result = crawl(site.url, match="/item/", spider=spider_file(crawl, EACH_PAGE))
    assert values(result.items, "path") == ["/item/1", "/item/2"]


def test_callbacks_of_every_kind(serve, crawl):
    kinds = ["item", "listed", "nothing", "request", "coroutine", "stream"]
    site = serve(fallback=page("any"))
    source = f"""
        class Mine(SiteSpider):
            def parse_start_url(self, response):
                for kind in {kinds}:
                    yield response.follow(kind, getattr(self, kind))

            def item(self, response):
                return dict(by=path(response))

            def listed(self, response):
                return [dict(by="list"), None]

            def nothing(self, response):
                pass

            def request(self, response):
                return response.follow("returned", self.item)

            async def coroutine(self, response):
                await asyncio.sleep(0.3)
                return [dict(by="coroutine")]

            async def stream(self, response):
                await asyncio.sleep(0.3)
                yield response.follow("late", self.item)
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    assert values(result.items, "by") == ["/item", "/late", "/returned", "coroutine", "list"]
    assert not errors(result)


def test_rules_with_the_stock_link_extractor(serve, crawl):
    elsewhere = serve(fallback=page("other"), address="127.0.0.2")
    home = ["/list/1", "/about", "/item/lost", f"{elsewhere.url}list/9", "ftp://127.0.0.1/list/"]
    site = serve(
        graph(
            {
                "/": home,
                "/list/1": ["/list/2", "/item/1", "/item/moved"],
                "/list/2": ["/item/1", "/item/2"],
                "/item/1": ["/item/unfollowed"],
            }
        )
        | {"/item/lost": None, "/item/moved": redirect("/new"), "/new": page("new")}
    )
    source = """
        class Mine(SiteSpider):
            rules = [
                Rule(LinkExtractor(allow="/list/")),
                Rule(LinkExtractor(allow="/item/"), "item", {"kind": "ware"}, errback="failed"),
            ]

            def parse_page(self, response):
                yield {"page": path(response)}

            def item(self, response, kind):
                yield {kind: path(response), "text": response.meta["link_text"]}

            def failed(self, failure):
                yield {"failed": failure.value.response.status}
    """
    result = crawl(site.url, spider=spider_file(crawl, source))

    assert values(result.items, "page") == ["/", "/list/1", "/list/2"]
    assert values(result.items, "ware") == ["/item/1", "/item/2", "/new"]
    assert values(result.items, "text") == ["link"] * 3
    assert values(result.items, "failed") == [404]
    assert len(site.paths()) == len(result.records) == 8
    assert result.skipped[f"{site.url}about"] == "rules"
    assert result.skipped[f"{site.url}item/unfollowed"] == "rules"
    assert result.skipped[f"{elsewhere.url}list/9"] == "scope"
    assert not elsewhere.log
    assert not errors(result)


def test_process_links_process_request_and_process_results(serve, crawl):
    site = serve(graph({"/": ["/a?junk=1", "/no-link", "/no-request", "/b"], "/a": ["/c"]}))
    source = """
        class Mine(SiteSpider):
            hooks = {"process_links": "tidy", "process_request": "mark"}
            rules = [Rule(LinkExtractor(), "item", follow=True, **hooks)]

            def tidy(self, links):
                for link in links:
                    link.url = link.url.partition("?")[0]
                return [link for link in links if "no-link" not in link.url]

            def mark(self, request, response):
                request.headers["X-From"] = request.meta["parent"] = path(response)
                return None if "no-request" in request.url else request

            def item(self, response):
                yield {"way": response.meta["parent"] + ">" + path(response)}

            def process_results(self, response, results):
                return [{"way": item["way"] + "!"} for item in results]
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    assert values(result.items, "way") == ["/>/a!", "/>/b!", "/a>/c!"]
    sent = {asked.path: asked.headers["X-From"] for asked in site.log}
    assert sent == {"/robots.txt": None, "/": None, "/a": "/", "/b": "/", "/c": "/a"}


@pytest.mark.parametrize("extractor", ["LinkExtractor", "FastLinkExtractor"])
def test_rules_without_callbacks_give_page_records_and_obey_nofollow(serve, crawl, extractor):
    site = serve(graph({"/": ["/in/1", "/out", "/in/closed"], "/in/1": ["/in/2"]}))
    site.routes["/in/closed"] = '<meta name="robots" content="nofollow"><a href="/in/3">x</a>'
    source = f"""
        class Mine(SiteSpider):
            rules = [Rule({extractor}(allow="/in/"))]
    """
    result = crawl(site.url, "-O", "out.jsonl", spider=spider_file(crawl, source))
    assert result.by_path.keys() == {"/", "/in/1", "/in/2", "/in/closed"}
    assert result.skipped == {f"{site.url}out": "rules", f"{site.url}in/3": "nofollow"}
    assert read_lines(crawl.cwd / "out.jsonl") == result.records


@pytest.mark.parametrize("rules", ["SiteSpider.rules", "[Rule(LinkExtractor())]"])
def test_an_exception_marks_its_page_and_loses_no_other(serve, crawl, rules):
    site = serve(graph({"/": ["/bad", "/good"], "/bad": ["/behind"]}))
    source = f"""
        class Mine(SiteSpider):
            rules = {rules}

            async def parse_page(self, response):
                yield dict(before=path(response))
                if path(response) == "/bad":
                    raise ValueError("no price here")
                yield dict(after=path(response))
    """
    result = crawl(site.url, spider=spider_file(crawl, source))

    assert errors(result) == {"/bad": "callback"}
    assert (result.by_path["/bad"]["status"], result.by_path["/bad"]["title"]) == (200, "/bad")
    assert values(result.items, "before") == ["/", "/bad", "/behind", "/good"]
    assert values(result.items, "after") == ["/", "/behind", "/good"]
    assert "ValueError: no price here" in result.stderr
    assert "mine.py" in (result.folder / "crawl.log").read_text()


def test_close_spider_stops_the_run_and_the_next_goes_on(serve, crawl):
    site = serve(graph({f"/{n}": [f"/{n + 1}"] for n in range(30)}), latency=0.02)
    source = """
        class Mine(SiteSpider):
            def parse_page(self, response):
                yield {"path": path(response)}
                if path(response) == "/2":
                    raise CloseSpider("enough")
    """
    spider = spider_file(crawl, source)
    first = crawl(f"{site.url}0", spider=spider)
    assert "enough" in first.stderr
    assert 3 <= len(first.records) < 31
    assert values(crawl(f"{site.url}0", spider=spider).items, "path") == sorted(site.routes)


def test_arguments_of_its_own_and_defaults_for_the_crawlers(serve, crawl):
    site = serve(graph({"/shop/": ["/shop/a", "/shop/denied", "/outside"]}))
    source = f"""
        class Mine(SiteSpider):
            start_urls = ["{site.url}shop/"]
            scope = "path"
            deny = re.compile("denied")
            proxy = None
            extract = "html"
            currency = "EUR"
            colour = "red"

            def __init__(self, shop, **more):
                super().__init__(**more)
                self.shop = shop.upper()

            def match(self):
                "A method is no default."

            def parse_page(self, response):
                yield dict(got=[self.shop, self.currency, self.colour])
    """
    spider = spider_file(crawl, source)
    assert "-a shop" in crawl(spider=spider, code=2).stderr
    assert "Did you mean currency?" in crawl(spider=spider, shop="x", curency="1", code=2).stderr
    assert not site.log

    result = crawl(spider=spider, shop="corner", currency="SEK", extract="none")
    assert result.items == [{"got": ["CORNER", "SEK", "red"]}] * 2
    assert [record["content"] for record in result.records] == [None, None]


def test_habits_from_plain_scrapy_that_do_nothing_here_are_pointed_out(serve, crawl):
    site = serve(tree(1))
    source = """
        class Mine(SiteSpider):
            def parse(self, response):
                yield {}
    """
    assert "parse_page" in crawl(site.url, spider=spider_file(crawl, source), code=2).stderr
    misspelt = spider_file(crawl, source.replace("def parse", "def parse_pages"))
    assert "Nothing calls Mine.parse_pages" in crawl(site.url, spider=misspelt, code=2).stderr


def test_allowed_domains_is_the_scope_unless_one_is_given_too(serve, crawl):
    allowed, other = serve(tree(1), address="127.0.0.2"), serve(tree(1), address="127.0.0.3")
    site = serve({"/": page("home", allowed.url, other.url)})
    source = """
        class Mine(SiteSpider):
            allowed_domains = ["127.0.0.1", "127.0.0.2"]
    """
    spider = spider_file(crawl, source)
    assert crawl(site.url, spider=spider).skipped == {other.url: "scope"}
    assert len(crawl(site.url, spider=spider, scope="host", JOBDIR="narrow").skipped) == 2


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_items_and_requests_outlast_a_stop_once_each(serve, crawl, stop):
    site, go_on = serve(tree(60), fallback=page("form")), threading.Event()
    for held in ("/20", "/40"):
        site.routes[held] = lambda asked: go_on.wait(60) and page(asked.path)
    source = """
        class Mine(SiteSpider):
            rules = [Rule(LinkExtractor(), "each", follow=True)]

            async def each(self, response):
                here = path(response)
                yield {"first": here}
                yield response.follow(
                    "/form", self.posted, method="POST", body=here, cb_kwargs={"origin": here}
                )
                yield response.follow("/again", self.again, dont_filter=True, meta={"from": here})
                await asyncio.sleep(0.05)
                yield {"last": here, "awaited": (await response.follow("/inline")).status}

            def posted(self, response, origin):
                yield {"posted": origin}

            def again(self, response):
                yield {"again": response.meta["from"]}
    """
    arguments = {"spider": spider_file(crawl, source), "extract": "none"}
    running = crawl.start(site.url, "-o", "out.jsonl", **arguments)
    items = running.folder / "items.jsonl"
    wait_until(lambda: "/20" in site.paths() and items.exists() and items.stat().st_size > 300)
    running.process.send_signal(stop)
    go_on.set()
    running.finish(-stop if stop == signal.SIGKILL else 130)

    result = crawl(site.url, "-o", "out.jsonl", **arguments)
    for key in ("first", "last", "posted", "again"):
        assert values(result.items, key) == sorted(f"/{n}" for n in range(1, 60)), key
    assert len(result.records) == 60 + 2 * 59
    assert not any(record["error"] for record in result.records)
    assert read_lines(crawl.cwd / "out.jsonl") == result.items


def test_a_subclass_runs_in_several_workers(serve, crawl):
    site = serve(tree(80), latency=0.02)
    result = crawl(site.url, workers=2, spider=spider_file(crawl, EACH_PAGE))
    assert values(result.items, "path") == sorted(site.routes)


def test_a_script_runs_crawls_one_after_another_outside_any_project(serve, crawl):
    site = serve(tree(8))
    source = f"""{EACH_PAGE}
    from scrapy.crawler import AsyncCrawlerProcess

    process = AsyncCrawlerProcess(dict(DOWNLOAD_DELAY=0))

    async def main():
        for spider, seed in ((Mine, "{site.url}"), (SiteSpider, ["{site.url}2", "{site.url}3"])):
            crawler = process.create_crawler(spider)
            await process.crawl(crawler, seed=seed, traps=False)
            print(crawler.spider.crawl.exit_code, crawler.spider.crawl.folder.path)

    from twisted.internet import reactor
    task = asyncio.get_event_loop().create_task(main())
    task.add_done_callback(lambda _: reactor.stop())
    process.start(stop_after_crawl=False)
    task.result()
    """
    variables = environment()
    del variables["SCRAPY_SETTINGS_MODULE"]
    command = [sys.executable, spider_file(crawl, source)]
    done = subprocess.run(
        command, cwd=crawl.cwd, env=variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    (code, first), (other_code, second) = map(str.split, done.stdout.splitlines())
    assert (code, other_code) == ("0", "0")
    assert values(read_lines(crawl.cwd / first / "items.jsonl"), "path") == sorted(site.routes)
    assert len(read_lines(crawl.cwd / second / "pages.jsonl")) == 2


def test_scrapys_own_commands_and_spiders_still_work(serve, crawl):
    site = serve({"/": page("Home")})
    quick = ("-s", "DOWNLOAD_DELAY=0")
    assert crawl.command("fetch", *quick, site.url).stdout.strip() == page("Home")
    title = "response.css('title::text').get()"
    assert crawl.command("shell", *quick, site.url, "-c", title).stdout.strip() == "Home"
    source = f"""
        class Stock(scrapy.Spider):
            name = "stock"
            start_urls = ["{site.url}"]

            def parse(self, response):
                print({title})
    """
    assert crawl.command("runspider", *quick, spider_file(crawl, source)).stdout == "Home\n"
    assert not (crawl.cwd / "crawls").exists()
