"""Where a redirect leads the crawl. Its target goes through the frontier like any link."""

from collections.abc import Callable, Mapping
from typing import Any

from crawlproj.errors import Error
from crawlproj.frontier.scope import same_domain
from crawlproj.model import Kind, Link, Outcome, Route, Skip, fingerprint_of
from crawlproj.urls import identity, origin_of
from crawlproj.worker.download import Download
from crawlproj.worker.seeding import Seeding, sitemap_link

_FOR_ONE_ORIGIN = ("authorization", "cookie", "host")


class Redirects:
    """Makes the link that a redirect stands for."""

    def __init__(
        self, seeding: Seeding, *, limit: int, sitemaps: bool, say: Callable[[str], None]
    ) -> None:
        self._seeding, self._filter = seeding, seeding.filter
        self.limit, self._sitemaps, self._say = limit, sitemaps, say

    def follow(self, download: Download, record: dict[str, Any], outcome: Outcome) -> None:
        ticket, url, target = download.attempt.ticket, download.attempt.url, record["location"]
        route = _next_hop(download, record["status"], target)
        if route is None or route.hops > self.limit:
            record["error"] = Error.TOO_MANY_REDIRECTS.value
            return
        skip = self._filter.judge_anywhere(target)
        if route.kind is Kind.SEED:
            skip = self._follow_seed(download, target, outcome) or skip
        elif route.kind is Kind.EMBEDDED:
            skip = self._filter.judge_embedded(target, url)
        elif route.kind is Kind.LINK and self._filter.scope.kind != "seeds":
            skip = self._seeding.judge_stored(target, route, Skip.SCOPE)
        link = Link(target, fingerprint_of(target, route), skip, 0, route=route)
        # As after a login form. A rule's link only asks that the page is visited once.
        link.insists = route.asks("callback") not in (None, "_callback") and not route.asks(
            "method"
        )
        # The redirect is no page of its own, so its target takes over the suspicion.
        link.pattern, link.waits = ticket.pattern, bool(ticket.pattern)
        outcome.add_beside(link)

    def _follow_seed(self, download: Download, target: str, outcome: Outcome) -> Skip | None:
        url, scope = download.attempt.url, self._filter.scope
        if same_domain(url, target):
            download.session.move_seed(url, target)
            if self._sitemaps and origin_of(url) != origin_of(target):
                outcome.links.append(sitemap_link(f"{origin_of(target)}/robots.txt"))
        elif scope.kind != "seeds" and target not in scope:
            if download.attempt.ticket.route.asks("offsite"):
                return None
            if self._seeding.count > 1:
                self._say(f"{url} redirects to another site. To crawl that, add the seed {target}")
            return Skip.SCOPE
        return None


def _next_hop(download: Download, status: int, target: str) -> Route | None:
    """None for a loop."""
    was, url = download.attempt.ticket.route, download.attempt.url
    via, cookie = [*was.via, url], download.sets_cookie or was.cookie
    request = was.request and _redirected(was.request, status, url, target)
    # A form's answer often leads to a GET of the form's own URL.
    if target in via and was.asks("method") == (request or {}).get("method"):
        # Back from a page that sets a cookie, asking once more is the only way to the content.
        is_back = cookie and len(set(via)) == len(via) and identity(target) != identity(url)
        if not is_back:
            return None
    return Route(
        was.kind,
        request,
        hops=was.hops + 1,
        via=via,
        statuses=[*was.statuses, status],
        cookie=cookie,
        speculative=was.speculative,
        respelled=identity(target) in map(identity, via),
    )


def _redirected(request: Mapping[str, Any], status: int, url: str, target: str) -> dict[str, Any]:
    """The request that a browser would make next."""
    # The request's cookies are in the jar by now, where the redirect may have replaced them.
    gone, headers = {"fingerprint", "cookies"}, list[str]()
    method = request.get("method", "GET")
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        gone |= {"method", "body"}
        headers += ("content-type", "content-length")
    if origin_of(url) != origin_of(target):
        headers += _FOR_ONE_ORIGIN
    following = {key: value for key, value in request.items() if key not in gone}
    if "headers" in request:
        following["headers"] = [p for p in request["headers"] if p[0].lower() not in headers]
    return following
