"""The `downloader/*` stats. Scrapy's middleware builds each request's text only to measure it."""

from scrapy import Request
from scrapy.http import Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.python import global_object_name

from crawlproj.engine.internals import counter, header_bytes


class DownloadStats:
    """Counts what is really sent and received, so not the hits of a cache."""

    def __init__(self, stats: StatsCollector) -> None:
        self._add = counter(stats)

    def sent(self, request: Request) -> None:
        self._add("downloader/request_count")
        self._add(f"downloader/request_method_count/{request.method}")
        size = len(request.url) + header_bytes(request.headers) + len(request.body)
        self._add("downloader/request_bytes", size)

    def received(self, response: Response) -> None:
        self._add("downloader/response_count")
        self._add(f"downloader/response_status_count/{response.status}")
        body = b"" if hasattr(response, "body_file") else response.body
        self._add("downloader/response_bytes", header_bytes(response.headers) + len(body))

    def failed(self, error: Exception) -> None:
        self._add("downloader/exception_count")
        self._add(f"downloader/exception_type_count/{global_object_name(type(error))}")
