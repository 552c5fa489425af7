"""With `-a login`: fills in the site's form before the first page, and when the session is lost."""

import asyncio
import logging
import random
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from crawlproj.content import forms
from crawlproj.engine.downloader import downloader_of
from crawlproj.engine.exceptions import fetch_error_of
from crawlproj.engine.meta import ALONE, OUTSIDE, OWN, REQUEUE, download_of
from crawlproj.engine.network import location_of
from crawlproj.engine.parts import parts_of
from crawlproj.errors import CrawlFailed, InputError
from crawlproj.frontier.health import RUN, is_failure
from crawlproj.frontier.scope import looks_like_logout, same_domain
from crawlproj.model import Kind
from crawlproj.net.sessions import CookieJars
from crawlproj.urls import identity, origin_of
from crawlproj.worker.control import Control
from crawlproj.worker.download import Download
from crawlproj.worker.network import Postponed

logger = logging.getLogger(__name__)

_SENT_UNDER = "crawlproj_login"
"""In meta: how many logins there had been when the request was sent."""
_TRIES_ALONE = 2
_DENIED = (401, 403)


class LoginMiddleware:
    """A page that is turned away is asked for again after a new login, while all others wait.

    If it is turned away even so, the answer is its own: it is forbidden, or it is a logout link.
    """

    def __init__(
        self,
        crawler: Crawler,
        url: str,
        fields: Mapping[str, str],
        jars: CookieJars,
        control: Control,
        *,
        is_shared: bool,
    ) -> None:
        """`is_shared` says that other workers may use the same cookies."""
        self._is_shared = is_shared
        self._crawler, self._url, self._fields = crawler, url, fields
        self._jars, self._control = jars, control
        self._lock = asyncio.Lock()
        self._logins = 0
        self._may_be_out = False
        """The last page that was tried alone may have ended the session."""
        self._forbidden = 0
        """Pages in a row that were denied even after a new login."""
        self._markers = [name.encode() for name in fields]
        self._page_name = _words(url)[-1]
        """Links to the login page have this word, by whatever route they lead there."""
        self._false_alarms = 0
        """Pages in a row that offered a login just after one. At RUN, offers are ignored."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        arguments = parts.arguments
        if not arguments.login:
            raise NotConfigured
        url, fields = arguments.login, arguments.login_fields
        is_shared = arguments.workers > 1 or bool(arguments.store)
        return cls(crawler, url, fields, parts.jars, parts.control, is_shared=is_shared)

    async def process_request(self, request: Request) -> Request | None:
        download = download_of(request)
        if download is None or request.meta.keys() & {ALONE, OUTSIDE}:
            return None
        if self._lock.locked() or self._may_be_out or not self._jars.logged_in:
            async with self._lock:
                try:
                    if self._may_be_out or not self._jars.logged_in:
                        await self._log_in(download)
                except Postponed as postponed:
                    return request.replace(meta={REQUEUE: postponed})
        request.meta[_SENT_UNDER] = self._logins
        return None

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        download = download_of(request)
        if download is None or request.meta.keys() & {ALONE, OUTSIDE} or request.method != "GET":
            return response
        if not self._turns_away(download, response):
            return response
        # In a forbidden area, a login for each page would be too many. The host's health then
        # notices a lost session, and backs off.
        is_down = download.attempt.host.info.state.backoffs
        if response.status in _DENIED and self._forbidden >= RUN and not is_down:
            return response
        async with self._lock:
            try:
                return await self._try_alone(request, download)
            except Postponed as postponed:
                return request.replace(meta={REQUEUE: postponed})

    async def _try_alone(self, request: Request, download: Download) -> Response:
        downloader = downloader_of(self._crawler)
        is_stale = request.meta.get(_SENT_UNDER) == self._logins
        # Twice, since a request that was still in flight may have ended the new session too.
        for _ in range(_TRIES_ALONE):
            if is_stale or self._may_be_out:
                await self._log_in(download)
            alone = request.replace(meta={**request.meta, ALONE: True})
            response = await downloader.download(alone, download)
            self._may_be_out = self._turns_away(download, response)
            if not self._may_be_out:
                break
        self._forbidden = self._forbidden + 1 if response.status in _DENIED else 0
        if self._false_alarms < RUN:
            self._false_alarms = self._false_alarms + 1 if self._offers_login(response) else 0
        ticket, host = download.attempt.ticket, download.attempt.host
        is_only_seed = ticket.route.kind is Kind.SEED and host.tickets == 1
        is_sent_back = self._may_be_out and location_of(response)
        if is_sent_back and is_only_seed and not download.session.outages.reached:
            refusal = self._refusal("still sends the seed to it")
            self._control.fail(refusal)
            raise Postponed(str(refusal))
        return response

    def _turns_away(self, download: Download, response: Response) -> bool:
        url = download.attempt.url
        if self._is_login_page(url) or not same_domain(url, self._url):
            return False
        if location := location_of(response):
            return self._is_login_page(location)
        is_page = download.attempt.ticket.route.kind in (Kind.SEED, Kind.LINK)
        return is_page and (
            response.status in _DENIED or self._has_form(response) or self._offers_login(response)
        )

    def _offers_login(self, response: Response) -> bool:
        """It links to the login page and to no logout, as MediaWiki's "Login required" does."""
        if self._false_alarms >= RUN or not isinstance(response, HtmlResponse):
            return False
        if self._page_name.encode() not in response.body:
            return False
        links = response.xpath("//a/@href | //form/@action").getall()
        is_offered = any(self._page_name in _words(link) for link in links)
        return is_offered and not any(map(looks_like_logout, links))

    def _is_login_page(self, url: str) -> bool:
        """Sites add to its query, as with the way back."""
        path, _, query = identity(url).partition("?")
        own_path, _, own_query = identity(self._url).partition("?")
        has_query = set(filter(None, own_query.split("&"))) <= set(query.split("&"))
        return path.rstrip("/") == own_path.rstrip("/") and has_query

    def _has_form(self, response: Response) -> bool:
        return (
            isinstance(response, HtmlResponse)
            and all(marker in response.body for marker in self._markers)
            and forms.find_form(response.text, self._fields) is not None
        )

    async def _log_in(self, download: Download) -> None:
        """Raises Postponed unless it works. A refusal also fails the crawl."""
        if self._control.is_stopping:
            raise Postponed("the crawl is stopping")
        try:
            await self._send_form_until_accepted()
        except (InputError, CrawlFailed) as refusal:
            self._control.fail(refusal)
            raise Postponed(str(refusal)) from None
        except Exception as error:
            if not (isinstance(error, _Unavailable) or fetch_error_of(error)):
                raise
            download.session.outages.back_off(download.attempt.host, f"the login: {error}")
            raise Postponed(str(error)) from None
        self._logins += 1
        self._may_be_out = False
        self._jars.note_login()
        logger.info("Logged in at %s", self._url)

    async def _send_form_until_accepted(self) -> None:
        """Another response, or worker, may replace the cookie that the form's token belongs to."""
        for _ in range(RUN - 1 if self._jars.logged_in or self._is_shared else 0):
            with suppress(InputError, CrawlFailed):
                return await self._send_form()
            await asyncio.sleep(random.uniform(0.2, 2))
        return await self._send_form()

    async def _send_form(self) -> None:
        page = await self._fetch(Request(self._url))
        html = page.text if isinstance(page, HtmlResponse) else ""
        form = forms.find_form(html, self._fields)
        if form is None:
            if self._jars.logged_in:
                return  # Many sites show no form to someone who is still logged in.
            raise InputError(f"-a login: {self._url} {_lacks(page, html, self._fields)}")
        assert isinstance(page, HtmlResponse)
        sent = forms.submit(form, self._fields, page.url, page.encoding)
        if sent is None or (page.url.startswith("https:") and sent.url.startswith("http:")):
            raise InputError(f"-a login: the form at {page.url} is not sent over https.")
        headers = {"Referer": page.url, "Origin": origin_of(page.url)}
        headers |= {"Content-Type": "application/x-www-form-urlencoded"} if sent.body else {}
        answer = await self._fetch(Request(sent.url, None, sent.method, headers, sent.body))
        if answer.status in (400, 401, 403, 419, 422) or self._has_form(answer):
            how = "showed its form again" if answer.status < 400 else f"answered {answer.status}"
            raise self._refusal(how)
        if self._offers_login(answer):
            self._false_alarms = RUN  # This site offers one to everybody.

    def _refusal(self, how: str) -> CrawlFailed:
        return CrawlFailed(
            f"the login at {self._url} was refused: the site {how}. Check -a login.FIELD."
        )

    async def _fetch(self, request: Request) -> Response:
        request.callback = NO_CALLBACK
        # The user has named this page, which robots.txt often forbids.
        request.meta.update({OWN: True, "dont_obey_robotstxt": True, "dont_cache": True})
        response = await self._crawler.engine.download_async(request)
        if is_failure(response.status):
            raise _Unavailable(f"HTTP {response.status}")
        return response


class _Unavailable(Exception):
    """The login page has failed in a way that may pass."""


def _words(url: str) -> list[str]:
    return re.findall(r"[^/?&=#]+", url)


def _lacks(page: Response, html: str, fields: Mapping[str, str]) -> str:
    if names := forms.field_names(html):
        return f"has no form with {', '.join(fields)}. Its fields are: {', '.join(names)}."
    return f"has no form (HTTP {page.status}). If scripts make it, log in yourself: -a cookies=."
