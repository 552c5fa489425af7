"""A user's own item pipelines, downloader middlewares and spider middlewares."""

import json

from tests.crawling import read_lines
from tests.crawls.spider_files import errors, spider_file, values
from tests.sites import graph, page, tree


def setting(*names):
    return json.dumps({name: 100 + n for n, name in enumerate(names)})


def test_items_pass_the_pipelines_before_they_are_written(serve, crawl):
    site = serve(graph({"/": ["/dropped", "/broken", "/slow"], "/broken": ["/behind"]}))
    source = """
        class Check:
            def open_spider(self):
                self.seen = 0

            async def process_item(self, item):
                self.seen += 1
                if item["path"] == "/dropped":
                    raise DropItem("unwanted")
                if item["path"] == "/broken":
                    raise ValueError("cannot convert")
                await asyncio.sleep(0.5 if item["path"] == "/slow" else 0)
                return {"checked": item["path"]}

            def close_spider(self):
                print("saw", self.seen)

        class Mine(SiteSpider):
            custom_settings = {"ITEM_PIPELINES": {Check: 300}}

            def parse_page(self, response):
                yield {"path": path(response)}
    """
    result = crawl(site.url, spider=spider_file(crawl, source))
    assert values(result.items, "checked") == ["/", "/behind", "/slow"]
    assert len(result.items) == 3
    assert errors(result) == {"/broken": "callback"}
    assert result.stdout == "saw 5\n"


def test_without_callbacks_a_pipeline_gets_the_page_records(serve, crawl):
    site = serve(graph({"/": ["/new", "/dropped", "/lost"], "/new": ["/behind"]}) | {"/lost": None})
    source = """
        class Label:
            def process_item(self, record):
                if record["url"].endswith("/dropped"):
                    raise DropItem("unwanted")
                if record["url"].endswith("/new"):
                    return {"label": "replaced"}
                record["label"] = f"was {record['status']}"
                return record

        class Mine(SiteSpider):
            pass
    """
    spider = spider_file(crawl, source)
    records = crawl(site.url, spider=spider, ITEM_PIPELINES=setting("mine.Label")).by_path
    assert {path: record.get("label") for path, record in records.items()} == {
        "/": "was 200",
        "/new": "replaced",
        "/behind": "was 200",
        "/lost": "was 404",
        "/dropped": None,
    }


def test_a_pipeline_that_cannot_open_or_close_fails_the_crawl(serve, crawl):
    site = serve(tree(2))
    for method in ("open_spider", "close_spider"):
        source = f"""
            class Database:
                def {method}(self):
                    raise OSError("the database is away")

            class Mine(SiteSpider):
                custom_settings = dict(ITEM_PIPELINES={{Database: 1}})
        """
        running = crawl.start(site.url, spider=spider_file(crawl, source), JOBDIR=method)
        # A fault in the user's own code may well show its traceback.
        stderr = running.process.communicate(timeout=120)[1]
        assert running.process.returncode == 1, stderr
        assert "the database is away" in stderr


def test_a_downloader_middleware_may_change_answer_refuse_or_fail(serve, crawl):
    paths = ["/canned", "/refused", "/broken", "/swapped", "/edited", "/twice", "/late"]
    site = serve(graph({"/": paths}) | {"/other": page("other"), "/found": page("found")})
    source = """
        class Meddle:
            async def process_request(self, request):
                request.headers["X-Mine"] = "yes"
                match path(request):
                    case "/canned":
                        return scrapy.http.HtmlResponse(request.url, body=b"<a href=/found>x</a>")
                    case "/refused":
                        raise IgnoreRequest
                    case "/broken":
                        raise ValueError("before")
                    case "/swapped":
                        return request.replace(url=request.url.replace("swapped", "other"))

            def process_response(self, request, response):
                match path(request):
                    case "/edited":
                        return response.replace(body=b"<title>edited</title>")
                    case "/twice" if "again" not in request.meta:
                        return request.replace(meta={"again": True}, dont_filter=True)
                    case "/late":
                        raise ValueError("after")
                return response

        class Mine(SiteSpider):
            custom_settings = {"DOWNLOADER_MIDDLEWARES": {Meddle: 543}}
    """
    result = crawl(site.url, spider=spider_file(crawl, source), DOWNLOAD_DELAY=0.2)

    assert result.by_path.keys() == {"/", "/found", *paths} - {"/refused"}
    assert result.skipped == {f"{site.url}refused": "middleware"}
    assert errors(result) == {"/broken": "callback", "/late": "callback"}
    assert result.by_path["/swapped"]["title"] == "other"
    assert result.by_path["/edited"]["title"] == "edited"
    assert sorted(site.paths()) == ["/", "/edited", "/found", "/late", "/other", "/twice", "/twice"]
    assert all(asked.headers["X-Mine"] == "yes" for asked in site.log)
    assert min(site.gaps()) > 0.1


def test_a_spider_middleware_sees_responses_items_links_and_exceptions(serve, crawl):
    links = {"/": ["/vetoed", "/bad-input", "/raises", "/lost"], "/raises": ["/behind"]}
    site = serve(graph(links) | {"/lost": None})
    source = """
        class Watch:
            def process_spider_input(self, response):
                if path(response) == "/bad-input":
                    raise ValueError("input")

            async def process_spider_output(self, response, result):
                async for output in result:
                    if not isinstance(output, Request):
                        yield {"seen": output["path"]}
                    elif "vetoed" not in output.url:
                        yield output

            def process_spider_exception(self, response, exception):
                return [{"rescued": path(response)}]

        class Mine(SiteSpider):
            def parse_page(self, response):
                if path(response) == "/raises":
                    raise KeyError
                yield {"path": path(response)}
    """
    middlewares = setting("mine.Watch", "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware")
    result = crawl(site.url, spider=spider_file(crawl, source), SPIDER_MIDDLEWARES=middlewares)

    assert values(result.items, "seen") == ["/", "/behind"]
    assert values(result.items, "rescued") == ["/raises"]
    assert "/vetoed" not in site.paths()
    assert errors(result) == {"/bad-input": "callback"}
    assert (result.by_path["/bad-input"]["status"], result.by_path["/lost"]["status"]) == (200, 404)


def test_an_item_that_a_middleware_adds_does_not_replace_the_record(serve, crawl):
    site = serve(tree(3))
    source = """
        class Add:
            async def process_spider_output(self, response, result):
                async for output in result:
                    yield output
                yield {"extra": path(response)}

        class Mine(SiteSpider):
            pass
    """
    spider = spider_file(crawl, source)
    result = crawl(site.url, spider=spider, SPIDER_MIDDLEWARES=setting("mine.Add"))
    assert result.by_path.keys() == site.routes.keys()
    assert values(result.items, "extra") == sorted(site.routes)


def test_signals_and_the_http_cache_work_as_in_scrapy(serve, crawl):
    site = serve(tree(4))
    source = """
        class Mine(SiteSpider):
            @classmethod
            def from_crawler(cls, crawler, **arguments):
                spider = super().from_crawler(crawler, **arguments)
                crawler.signals.connect(spider.scraped, scrapy.signals.item_scraped)
                return spider

            def parse_page(self, response):
                yield {"path": path(response)}

            def scraped(self, item):
                print(item["path"])

            def closed(self, reason):
                print(reason, self.crawler.stats.get_value("item_scraped_count"))
    """
    cache = {"HTTPCACHE_ENABLED": 1, "HTTPCACHE_DIR": crawl.cwd / "cache"}
    for folder in ("first", "second"):
        result = crawl(site.url, spider=spider_file(crawl, source), JOBDIR=folder, **cache)
        assert sorted(result.stdout.splitlines()) == ["/", "/1", "/2", "/3", "finished 4"]
        assert len(read_lines(result.folder / "items.jsonl")) == 4
    assert len(site.paths()) == 4
