"""With `folder`: answers the requests for the site's host from its files."""

import mimetypes
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.config.settings import Config
from crawlproj.content.media import Kind, media_type
from crawlproj.engine.exceptions import Skipped
from crawlproj.engine.meta import download_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import Error, FetchError
from crawlproj.model import Skip
from crawlproj.net.static_site import StaticSite
from crawlproj.urls import path_of, resolve

# Python's own table, so that the result does not depend on the machine's.
_TYPES = mimetypes.MimeTypes()


class FolderMiddleware:
    """Stands in for a static host. No request for that host reaches the network."""

    def __init__(self, site: StaticSite, config: Config, *, needs_bodies: bool) -> None:
        self._site, self._config, self._needs_bodies = site, config, needs_bodies

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        if parts.static_site is None:
            raise NotConfigured
        arguments = parts.arguments
        needs_bodies = arguments.warc or arguments.extract != "none"
        return cls(parts.static_site, parts.config, needs_bodies=needs_bodies)

    def process_request(self, request: Request) -> Response | None:
        url, download = resolve(request.url), download_of(request)
        if url is None or not self._site.has_host_of(url):
            return None
        if path_of(url) == "/robots.txt":
            robots = self._site.robots(self._config.robots_agent)
            return Response(url, headers={"Content-Type": "text/plain"}, body=robots)
        if (served := self._site.serve(url)) is None:
            raise Skipped(Skip.FOLDER)
        if served.file is None:
            # Hosts differ in whether their redirects are permanent, so these claim no more.
            status = 302 if served.location else 404
            return Response(url, status, {"Location": served.location} if served.location else None)
        name, compression = _TYPES.guess_file_type(served.file, strict=False)
        name = "application/octet-stream" if compression else name or ""
        headers = {"Content-Type": name} if name else None
        is_download = media_type(name)[1] is Kind.BINARY and not name.startswith("image/")
        if download and is_download and not (self._needs_bodies or download.may_be_sitemap):
            download.body_skipped = True
            return Response(url, headers=headers)
        try:
            limit = request.meta.get("download_maxsize", self._config.max_size)
            if 0 < limit < served.file.stat().st_size:
                raise FetchError(Error.TOO_LARGE, "it is over DOWNLOAD_MAXSIZE", status=200)
            return Response(url, headers=headers, body=served.file.read_bytes())
        except OSError:
            return Response(url, 403)
