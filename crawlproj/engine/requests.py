"""A ticket as a Scrapy Request, and a spider's Request as the route that the store keeps."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import default_settings

from crawlproj.engine.internals import default_callback
from crawlproj.engine.meta import OUTSIDE
from crawlproj.engine.parts import parts_of
from crawlproj.engine.payloads import from_payload, to_payload
from crawlproj.frontier.allowed_domains import AllowedDomains
from crawlproj.model import PLAIN, Kind, Route
from crawlproj.urls import origin_of
from crawlproj.worker.download import Download

if TYPE_CHECKING:
    from scrapy.spidermiddlewares.referer import RefererMiddleware

_SITEMAP_SIZE = 50 * 1024 * 1024
_MORE_THAN_A_LINK = frozenset({"allow_offsite", "depth_reset", "skip_dupefilter_once"})
_NOT_HONOURED = {
    "download_slot": "a delay belongs to a host, or to what POLITENESS_KEY names",
    "redirect_http_codes": "301, 302, 303, 307 and 308 are followed",
    "priority_adjust": "a retry keeps its place, and the last one goes last",
    "download_warnsize": "the record has each response's size",
    "autothrottle_dont_adjust_delay": "every response counts",
}


class Requests:
    """Converts in both directions, for one spider."""

    def __init__(self, crawler: Crawler) -> None:
        parts, settings = parts_of(crawler), crawler.settings
        assert crawler.spider
        self._crawler, self._spider = crawler, crawler.spider
        self._config, self._control, self._secrets = parts.config, parts.control, parts.secrets
        self._is_site_spider = parts.profile.is_site_spider
        self._has_domains = isinstance(parts.link_filter.scope, AllowedDomains)
        self._names_policy = bool(settings.getpriority("REFERRER_POLICY"))
        self._has_fingerprinter = (
            settings["REQUEST_FINGERPRINTER_CLASS"] != default_settings.REQUEST_FINGERPRINTER_CLASS
        )

    def build(self, download: Download) -> Request:
        ticket, url = download.attempt.ticket, download.attempt.url
        route = ticket.route
        meta: dict[str, Any] = {"verbatim_url": True, "depth": ticket.depth}
        if route is PLAIN:
            request = Request(url, meta=meta)
        else:
            if download.is_likely_sitemap:
                meta["download_maxsize"] = max(_SITEMAP_SIZE, self._config.max_size)
            if route.kind is Kind.SEED:
                meta["is_start_request"] = True
            if route.via:
                meta |= {"redirect_urls": list(route.via), "redirect_times": len(route.via)}
                meta["redirect_reasons"] = list(route.statuses)
            request = from_payload(url, route.request or {}, meta, self._spider)
            if route.kind is Kind.OUTSIDE:
                request.method = "HEAD"
                request.meta.update(
                    {OUTSIDE: True, "max_retry_times": min(1, self._config.retries)}
                )
            self._secrets.add_request(request.meta)
        if ticket.attempts:
            request.meta["retry_times"] = request.meta.get("retry_times", 0) + ticket.attempts
        page = self._config.referer and ticket.referer
        if page and (referer := self._referer(page.partition("#")[0], request)):
            request.headers.setdefault(b"Referer", referer)
        return request

    def _referer(self, page: str, request: Request) -> str | None:
        if self._names_policy or "referrer_policy" in request.meta:
            policy = self._policies.policy(Response(page), request)
            return policy.referrer(page, request.url)
        # Other sites are not told where we found them.
        return page if origin_of(page) == origin_of(request.url) else None

    @cached_property
    def _policies(self) -> RefererMiddleware:
        from scrapy.spidermiddlewares.referer import RefererMiddleware

        return RefererMiddleware(self._crawler.settings)

    def is_plain(self, request: Request) -> bool:
        """Whether its URL alone tells it from other requests, as with a link."""
        return (
            request.method == "GET"
            and not (request.dont_filter or request.body or self._has_fingerprinter)
            and _MORE_THAN_A_LINK.isdisjoint(request.meta)
        )

    def route_of(
        self,
        request: Request,
        parent: Request | None,
        parent_payload: Mapping[str, Any],
        *,
        place: str = "",
        is_start: bool = False,
    ) -> Route:
        """Raises Unstorable. `parent` is the request of the page that this one was made on."""
        meta = request.meta
        for key in _NOT_HONOURED.keys() & meta.keys():
            self._control.say_once(f"meta[{key!r}] has no effect: {_NOT_HONOURED[key]}.")
        payload = to_payload(request, self._spider, parent, parent_payload)
        is_unfiltered = request.dont_filter or meta.get("skip_dupefilter_once")
        # Scrapy marks all start_urls so, and then fetches a home page twice.
        is_start_url = is_start and not (self._is_site_spider or payload)
        if is_unfiltered and not is_start_url:
            payload["unique"] = place
        if meta.get("allow_offsite") or (request.dont_filter and self._has_domains):
            payload["offsite"] = True
        if self._has_fingerprinter:
            payload["fingerprint"] = self._crawler.request_fingerprinter.fingerprint(request).hex()
        if not self._is_site_spider:
            payload.setdefault("callback", default_callback(self._spider))
        return Route(request=payload) if payload else PLAIN

    def keeps_redirect(self, request: Request, status: int) -> bool:
        """Whether the spider has asked for the redirect itself."""
        meta = request.meta
        return bool(
            meta.get("dont_redirect")
            or meta.get("handle_httpstatus_all")
            or status in meta.get("handle_httpstatus_list", ())
            or status in getattr(self._spider, "handle_httpstatus_list", ())
        )

    def callback_name(self, request: Request, *, is_wanted: bool) -> str | None:
        """The user's own method that the response goes to, if any."""
        callback: Any = request.callback
        name = getattr(callback, "__name__", "_parse")
        if name == "_callback":
            callback = self._spider.rules[request.meta["rule"]].callback  # type: ignore[attr-defined]
            name = callback if isinstance(callback, str) else getattr(callback, "__name__", "_")
        if not name.startswith("_"):
            return name
        return "parse_page" if self._is_site_spider and is_wanted else None
