"""Spiders that import nothing from crawlproj, in a Scrapy project with the add-on."""

import json
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.crawling import Result, environment, read_lines, wait_until
from tests.crawls.spider_files import values
from tests.crawls.stagecraft import assert_paced, dead, robots
from tests.sites import Answer, graph, in_turn, page, redirect, tree

IMPORTS = """
import dataclasses, datetime, scrapy
from scrapy import Request, signals
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider

def path(response):
    return "/" + response.url.split("/", 3)[3]
"""
FOLLOW_ALL = """
    class Shop(scrapy.Spider):
        name, start_urls = "shop", [SITE]

        def parse(self, response):
            yield {"path": path(response)}
            yield from response.follow_all(css="a")
"""
BY_RULES = """
    class Shop(CrawlSpider):
        name, start_urls = "shop", [SITE]
        rules = [Rule(LinkExtractor(), "item", follow=True)]

        def item(self, response):
            yield {"path": path(response)}

        parse_start_url = item
"""
BY_SITEMAP = """
    class Shop(SitemapSpider):
        name, sitemap_urls = "shop", [SITE + "sitemap.xml"]

        def parse(self, response):
            yield {"path": path(response)}
"""
SCRAPYS_HANDLER = {"http": "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"}


class Project:
    def __init__(self, folder, site, source, **settings):
        self.folder = folder
        (folder / "scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
        settings = {"ADDONS": {"crawlproj.Addon": 0}, "JOBDIR": "job", **settings}
        settings |= {"SPIDER_MODULES": ["shop"], "LOG_LEVEL": "WARNING"}
        settings |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
        lines = (f"{name} = {value!r}\n" for name, value in settings.items())
        (folder / "shop_settings.py").write_text("".join(lines))
        (folder / "shop.py").write_text(f"{IMPORTS}SITE = {site.url!r}\n{dedent(source)}")

    def start(self, *words, program="scrapy"):
        variables = environment()
        del variables["SCRAPY_SETTINGS_MODULE"]
        command = [sys.executable, "-m", program, *(words or ["crawl", "shop"])]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=variables, **pipes)

    def run(self, *words, code=0, **options):
        process = self.start(*words, **options)
        stdout, stderr = process.communicate(timeout=120)
        assert process.returncode == code, stderr
        return Result(code, stdout, stderr, self.folder / "job")


@pytest.fixture
def project(tmp_path):
    return lambda *arguments, **settings: Project(tmp_path, *arguments, **settings)


@pytest.mark.parametrize("source", [FOLLOW_ALL, BY_RULES, BY_SITEMAP], ids=["own", "rules", "map"])
def test_each_item_is_written_once_across_a_kill(serve, project, source):
    pages = tree(200)
    site = serve(pages, latency=0.03)
    listed = "".join(f"<url><loc>{site.origin}{path}</loc></url>" for path in pages)
    site.routes["/sitemap.xml"] = Answer(f"<urlset>{listed}</urlset>", content_type="text/xml")
    shop, words = project(site, source), ("crawl", "shop", "-o", "out.jsonl")
    process = shop.start(*words)
    wait_until(lambda: len(site.log) > 100)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert "ScrapyDeprecationWarning" not in (said := shop.run(*words).stderr)
    assert "FeedExporter" not in said
    assert values(read_lines(shop.folder / "out.jsonl"), "path") == sorted(pages)
    assert len(site.log) < 300


def test_it_is_polite_explains_its_skips_and_runs_in_workers(serve, project):
    other = serve(tree(1), address="127.0.0.2")
    links = graph({"/": ["/a", "/secret", other.url], "/a": ["/", "/b", "/c"]})
    site = serve(links | robots("Disallow: /secret", "Crawl-delay: 0.3"))
    shop = project(site, FOLLOW_ALL + '\n        allowed_domains = ["127.0.0.1"]')
    result = shop.run("crawl", "shop", "-a", "workers=2")
    assert values(result.items, "path") == ["/", "/a", "/b", "/c"]
    assert_paced(site.log, 0.3)
    assert result.skipped == {f"{site.url}secret": "robots", other.url: "scope"}
    assert "robots.txt" in shop.run("page", "job", f"{site.url}secret").stdout


def test_an_argument_that_the_spider_uses_is_left_to_it(serve, project):
    source = """
        class Shop(scrapy.Spider):
            name, start_urls = "shop", [SITE]

            def parse(self, response):
                yield {"store": self.store, "order": getattr(self, "order", None)}
    """
    words = ("-a", "store=corner", "-a", "order=price", "-a", "header.X-Team=blue")
    site = serve(tree(1))
    result = project(site, source).run("crawl", "shop", *words)
    assert result.items == [{"store": "corner", "order": "price"}]
    assert site.log[-1].headers["X-Team"] == "blue"


def test_requests_keep_their_values_priority_and_class(serve, project):
    source = """
        class Marked(Request):
            def __init__(self, *args, mark, **kwargs):
                super().__init__(*args, **kwargs)
                self.mark = mark

        class Shop(scrapy.Spider):
            name, start_urls = "shop", [SITE]

            def parse(self, response):
                meta = {"day": datetime.date(2020, 1, 2), "pair": (1, 2)}
                yield Marked(SITE + "old", self.got, meta=meta, mark="x")
                yield Request(SITE + "urgent", self.got, priority=5)

            def got(self, response):
                meta = response.meta
                kept = repr([meta.get("day"), meta.get("pair"), meta.get("redirect_reasons")])
                yield {"kept": kept, "mark": getattr(response.request, "mark", None)}
    """
    site = serve({"/old": redirect("/new", 301)}, fallback=page("any"))
    result = project(site, source, CONCURRENT_REQUESTS=1).run()
    assert site.paths() == ["/", "/urgent", "/old", "/new"]
    assert result.items[1] == {"kept": "[datetime.date(2020, 1, 2), (1, 2), [301]]", "mark": "x"}


def test_a_request_that_cannot_be_stored_is_fetched_with_its_page(serve, project):
    source = """
        class Shop(scrapy.Spider):
            name = "shop"

            async def start(self):
                yield {"path": "from start"}
                yield Request("data:,hello", lambda response: [{"path": response.text}])
                yield Request(SITE, self.parse)

            def parse(self, response):
                yield {"path": path(response)}
                yield from response.follow_all(css="a", callback=lambda r: self.parse(r))
    """
    site = serve(graph({"/": ["/a", "/b"], "/a": ["/b", "/c", "file:///etc/hostname"]}))
    shop = project(site, source)
    for _ in range(2):
        result = shop.run()
        assert values(result.items, "path") == ["/", "/a", "/b", "/c", "from start", "hello"]
        assert "cannot be stored" in result.stderr


def test_errbacks_get_scrapys_exceptions(serve, project):
    nowhere = dead(serve, "127.0.0.71")
    source = f"""
        from scrapy.exceptions import DownloadConnectionRefusedError, IgnoreRequest

        class Shop(scrapy.Spider):
            name, start_urls = "shop", [SITE]

            def parse(self, response):
                for url in ("{nowhere.url}", "/secret"):
                    yield response.follow(url, errback=self.failed)

            def failed(self, failure):
                yield dict(by=failure.check(DownloadConnectionRefusedError, IgnoreRequest).__name__)
    """
    site = serve(tree(1) | robots("Disallow: /secret"))
    result = project(site, source, OUTAGE_PATIENCE=0, RETRY_TIMES=0).run()
    assert values(result.items, "by") == ["DownloadConnectionRefusedError", "IgnoreRequest"]


def test_idle_requests_signals_stats_and_state(serve, project):
    source = """
        class Shop(scrapy.Spider):
            name, start_urls, heard, more = "shop", [SITE], set(), ["late"]

            @classmethod
            def from_crawler(cls, crawler):
                spider = super().from_crawler(crawler)
                for name in SIGNALS:
                    hear = lambda name=name, **_: spider.heard.add(name)
                    crawler.signals.connect(hear, getattr(signals, name), weak=False)
                crawler.signals.connect(spider.idle, signals.spider_idle)
                return spider

            def idle(self):
                while self.more:
                    self.crawler.engine.crawl(Request(SITE + self.more.pop()))

            def parse(self, response):
                self.state["pages"] = self.state.get("pages", 0) + 1
                yield {"path": path(response), "tries": response.meta.get("retry_times", 0)}
                yield from (response.follow("/a") for _ in range(2))

            def closed(self, reason):
                stats = self.crawler.stats.get_stats()
                print(sorted(set(SIGNALS) - self.heard), self.state, stats["retry/count"])

        SIGNALS = '''request_scheduled request_dropped request_reached_downloader headers_received
        bytes_received response_downloaded request_left_downloader response_received item_scraped
        robots_parsed scheduler_empty'''.split()
    """
    site = serve({"/a": in_turn(Answer(status=500), page("a"))}, fallback=page("any"))
    result = project(site, source).run()
    assert {item["path"]: item["tries"] for item in result.items} == {"/": 0, "/a": 1, "/late": 0}
    assert result.stdout == "[] {'pages': 3} 1\n"


def test_a_middleware_may_await_a_request_to_the_same_host(serve, project):
    source = (
        FOLLOW_ALL
        + """
    class Token:
        async def process_request(self, request):
            if request.url.endswith(("/", "/1")):
                request.headers["X-Token"] = (await Request(SITE + "token")).text
    """
    )
    site = serve(tree(2) | {"/token": "t0k"})
    shop = project(site, source, DOWNLOADER_MIDDLEWARES={"shop.Token": 400}, DOWNLOAD_DELAY=0.1)
    assert values(shop.run().items, "path") == ["/", "/1"]
    assert site.log[-1].headers["X-Token"] == "t0k"


def test_with_scrapys_handler_all_goes_through_the_proxy_and_into_the_archive(serve, project):
    site = serve(tree(1))
    welcome = Answer(page("home", "/next"), headers={"Set-Cookie": "id=7"})
    proxy = serve({site.url: welcome}, fallback=page("any"), address="127.0.0.2")
    shop = project(site, FOLLOW_ALL, DOWNLOAD_HANDLERS=SCRAPYS_HANDLER, DOWNLOAD_DELAY=0.2)
    through = proxy.origin.replace("//", "//ann:sesame@")
    result = shop.run("crawl", "shop", "-a", f"proxy={through}", "-a", "warc=yes")
    assert not site.log
    assert proxy.log[-1].headers["Cookie"] == "id=7"
    assert proxy.log[-1].headers["Proxy-Authorization"] == "Basic YW5uOnNlc2FtZQ=="
    assert_paced(proxy.log, 0.2)
    assert all(record["warc"] for record in result.records)


def test_scrapys_handler_cannot_reach_a_private_address_either(serve, project):
    site = serve({"/": page("home", "http://10.255.255.1/")})
    result = project(site, FOLLOW_ALL, DOWNLOAD_HANDLERS=SCRAPYS_HANDLER).run()
    assert result.skipped == {"http://10.255.255.1/": "private"}


@pytest.mark.parametrize(
    "setting", [{"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}, {"DEPTH_PRIORITY": -1}]
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(serve, project, setting):
    site = serve(tree(1))
    result = project(site, FOLLOW_ALL, **setting).run(code=1)
    assert f"the setting {next(iter(setting))} cannot be honoured" in result.stderr
    assert not site.log


def test_a_callback_that_always_raises_fails_the_run(serve, project):
    source = BY_RULES.replace("yield {", "response.missing; yield {")
    source = source.replace("parse_start_url = item", "")
    result = project(serve(tree(4)), source).run(code=1)
    assert "Error: item failed on all its 3 pages" in result.stderr


def test_scrapys_inspecting_commands_leave_no_job(serve, project):
    site = serve(tree(2))
    shop = project(site, FOLLOW_ALL, JOBDIR=None)
    assert "'path': '/1'" in shop.run("parse", "--spider", "shop", f"{site.url}1").stdout
    assert shop.run("fetch", "--spider", "shop", f"{site.url}1").stdout.strip() == page("/1")
    assert not (shop.folder / "crawls").exists()


def test_the_crawlproj_command_crawls_a_url_with_the_projects_settings(serve, project):
    site = serve(tree(2))
    shop = project(site, FOLLOW_ALL, USER_AGENT="MyBot/1.0", DOWNLOAD_DELAY=0)
    shop.run(site.url, "-O", "pages.json", program="crawlproj")
    assert len(json.loads((shop.folder / "pages.json").read_text())) == 2
    assert {asked.headers["User-Agent"] for asked in site.log} == {"MyBot/1.0"}
    assert "css.NAME" in shop.run("--help", program="crawlproj").stdout


def test_a_callbacks_own_retries_are_counted_and_end(serve, project):
    source = """
        from scrapy.downloadermiddlewares.retry import get_retry_request

        class Shop(scrapy.Spider):
            name, start_urls = "shop", [SITE]

            def parse(self, response):
                yield get_retry_request(response.request, spider=self) or {"tries": "used up"}
    """
    site = serve(tree(1))
    result = project(site, source, CLOSESPIDER_PAGECOUNT=9).run()
    assert (site.paths(), result.items) == (["/"] * 3, [{"tries": "used up"}])


@pytest.mark.parametrize("action", ["/", "/enter"])
def test_a_form_that_leads_back_to_the_start_url_reaches_its_callback(serve, project, action):
    source = f"""
        class Shop(scrapy.Spider):
            name, start_urls = "shop", [SITE]

            def parse(self, response):
                assert response.meta["is_start_request"]
                yield response.follow("{action}", self.inside, "POST", cookies=dict(id="guest"))

            def inside(self, response):
                yield dict(seen=response.text)
    """

    def answer(asked):
        welcome = redirect("/", **{"Set-Cookie": "id=ann; Path=/"})
        return welcome if asked.method == "POST" else asked.headers["Cookie"] or "nobody"

    assert project(serve(fallback=answer), source).run().items == [{"seen": "id=ann"}]


def test_a_middleware_beside_the_downloader_gets_text(serve, project):
    source = f"""{FOLLOW_ALL}
    class Bans:
        def process_response(self, request, response):
            return response.replace(body=response.text.replace("/1", "/other"))
    """
    site = serve(tree(2), fallback=page("any"))
    shop = project(site, source, DOWNLOADER_MIDDLEWARES={"shop.Bans": 950})
    result = shop.run("crawl", "shop", "-a", "warc=yes")
    assert values(result.items, "path") == ["/", "/other"]


def test_a_middleware_is_known_by_its_class_and_what_has_no_effect_is_named(serve, project):
    source = f"""
    from scrapy.downloadermiddlewares import cookies, offsite, retry
    {FOLLOW_ALL}
        custom_settings = dict(DOWNLOADER_MIDDLEWARES={{
            cookies.CookiesMiddleware: None,
            offsite.OffsiteMiddleware: None,
            retry.RetryMiddleware: 560,
        }})
    """
    site = serve({"/": Answer(page("home", "/a"), headers={"Set-Cookie": "id=7"})})
    site.routes["/a"] = Answer(status=500)
    result = project(site, source, DOWNLOAD_WARNSIZE=5, RETRY_TIMES=1, OUTAGE_PATIENCE=0).run()
    assert [asked.headers["Cookie"] for asked in site.log if asked.path == "/a"] == [None] * 2
    assert "Switching off OffsiteMiddleware has no effect" in result.stderr
    assert "DOWNLOAD_WARNSIZE has no effect" in result.stderr


def test_a_media_pipeline_waits_for_a_host_that_another_worker_holds(serve, project):
    files = serve(robots("Crawl-delay: 0.5"), fallback="file", address="127.0.0.3")
    sites = [serve(tree(1)), serve(tree(1), address="127.0.0.2", latency=1)]
    source = f"""
        class Shop(scrapy.Spider):
            name, start_urls = "shop", {[site.url for site in sites]}

            def parse(self, response):
                numbers = range(22) if response.url == SITE else ["other"]
                yield dict(file_urls=[f"{files.url}{{n}}" for n in numbers])
    """
    pipeline = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}, "FILES_STORE": "f"}
    shop = project(sites[0], source, CONCURRENT_REQUESTS=1, **pipeline)
    result = shop.run("crawl", "shop", "-a", "workers=2")
    assert sorted(len(item["files"]) for item in result.items) == [1, 22]


def test_start_may_await_a_host_that_another_worker_holds(serve, project):
    source = f"""{FOLLOW_ALL}
        async def start(self):
            yield Request(SITE + (await Request(SITE + "first")).text)
    """
    site = serve(tree(20) | {"/first": ""})
    result = project(site, source, DOWNLOAD_DELAY=0.4).run("crawl", "shop", "-a", "workers=2")
    assert values(result.items, "path") == sorted(tree(20))


@pytest.mark.parametrize(
    ("given", "patience"), [("meta={'page': 1}", 20), ("headers={'X-Key': '1'}", 0)]
)
def test_broken_pages_end_where_no_request_is_plain(serve, project, given, patience):
    source = f"""
        class Shop(scrapy.Spider):
            name = "shop"

            async def start(self):
                yield Request(SITE, {given})

            def parse(self, response):
                yield from response.follow_all(css="a", {given})
    """
    site = serve(graph({"/": ["/a"]}) | robots(), fallback=Answer(status=500))
    site.routes["/a"] = page("a", "/x", "/y", "/z")
    result = project(site, source, OUTAGE_PATIENCE=patience, RETRY_TIMES=0).run()
    assert values(result.records, "status") == [200, 200, 500, 500, 500]


def test_a_url_given_to_the_engine_is_judged_like_a_link(serve, project):
    other = serve(tree(1), address="127.0.0.2")
    source = f"""
        class Shop(scrapy.Spider):
            name, start_urls = "shop", [SITE]

            def parse(self, response):
                self.crawler.engine.crawl(Request("{other.url}"))
    """
    project(serve(tree(1)), source).run("crawl", "shop", "-a", "header.X-Key=sesame")
    assert [asked.headers["X-Key"] for asked in other.log] == [None, None]
