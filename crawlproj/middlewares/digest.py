"""Answers a Digest challenge with a seed's login. Scrapy's middleware knows only Basic."""

from base64 import b64decode
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlproj.engine.internals import header_values
from crawlproj.engine.parts import parts_of
from crawlproj.net.credentials import Credentials
from crawlproj.net.digest import DigestLogin
from crawlproj.urls import origin_of, path_of, resolve

_ANSWERS = "crawlproj_digest_answers"
_MOST_ANSWERS = 4


class DigestMiddleware:
    """Once an origin has asked for Digest, it takes the place of Basic in each request there.

    It must see a 401 before RetryMiddleware does, which would take it for the page's answer.
    """

    def __init__(self, credentials: Credentials) -> None:
        if not credentials:
            raise NotConfigured
        self._by_origin = credentials.by_origin
        self._logins: dict[str, DigestLogin] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(parts_of(crawler).credentials)

    def process_request(self, request: Request) -> None:
        if not (self._logins and (url := resolve(request.url))):
            return
        login = self._logins.get(origin := origin_of(url))
        # A spider's own Authorization header is left alone.
        if login and request.headers.get(b"Authorization") == self._basic(origin):
            answer = login.authorization(request.method, path_of(url), request.body)
            request.headers[b"Authorization"] = answer

    def process_response(self, request: Request, response: Response) -> Response | Request:
        answers = request.meta.pop(_ANSWERS, 0)
        if response.status != 401 or not (url := resolve(request.url)):
            return response
        origin, challenges = origin_of(url), header_values(response, b"Www-Authenticate")
        # A second refusal stands, unless the server says that only its nonce was too old.
        is_stale = b"stale=true" in b"".join(challenges).lower().replace(b'"', b"")
        if answers >= (_MOST_ANSWERS if is_stale else 1) or not (basic := self._basic(origin)):
            return response
        try:
            login = self._logins.get(origin) or DigestLogin(b64decode(basic.removeprefix(b"Basic")))
        except ValueError:  # The user wrote the header, and it holds no login.
            return response
        if not login.accept(challenges):
            return response
        self._logins[origin] = login
        return request.replace(meta={**request.meta, _ANSWERS: answers + 1})

    def _basic(self, origin: str) -> bytes | None:
        header = self._by_origin.get(origin, {}).get("Authorization", "")
        return header.encode() if header.startswith("Basic ") else None
