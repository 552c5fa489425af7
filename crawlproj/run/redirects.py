"""Where a redirect leads the crawl. Its target goes through the frontier like any link."""

from collections.abc import Callable
from typing import Any

from crawlproj.errors import Error
from crawlproj.frontier.scope import same_domain
from crawlproj.model import Extra, Link, Outcome, Skip, fingerprint_of
from crawlproj.run.payloads import redirected
from crawlproj.run.territory import Territory, sitemap_link
from crawlproj.run.visit import Visit
from crawlproj.urls import identity, origin_of


class Redirects:
    def __init__(
        self,
        territory: Territory,
        *,
        limit: int,
        sitemaps: bool,
        move: Callable[[str, str], None],
        say: Callable[[str], None],
    ) -> None:
        self._territory, self._filter = territory, territory.filter
        self.limit, self._sitemaps = limit, sitemaps
        self._move, self._say = move, say

    def follow(self, visit: Visit, record: dict[str, Any], outcome: Outcome) -> None:
        ticket, url, target = visit.ticket, visit.url, record["location"]
        was = ticket.extra
        extra = _next_hop(visit, target)
        if extra is None or extra["hops"] > self.limit:
            record["error"] = Error.TOO_MANY_REDIRECTS.value
            return
        if "request" in was:
            extra["request"] = redirected(was["request"], record["status"], url, target)
        skip = self._filter.judge_anywhere(target)
        if "sitemap" in was:
            extra["sitemap"] = True
        elif "seed" in was:
            extra["seed"] = True
            skip = self._follow_seed(url, target, outcome) or skip
        elif "embedded" in was:
            extra["embedded"] = True
            skip = self._filter.judge_embedded(target, url)
        elif self._territory.scope.kind != "seeds":
            judge = self._filter.judge_request if "request" in was else self._filter.judge
            skip = judge(target)
        link = Link(target, fingerprint_of(target, extra), skip, 0, extra=extra)
        # The redirect is no page of its own, so its target takes over the suspicion.
        link.pattern, link.waits = ticket.pattern, bool(ticket.pattern)
        outcome.add_beside(link)

    def _follow_seed(self, url: str, target: str, outcome: Outcome) -> Skip | None:
        scope = self._territory.scope
        if same_domain(url, target):
            self._move(url, target)
            if self._sitemaps and origin_of(url) != origin_of(target):
                outcome.links.append(sitemap_link(f"{origin_of(target)}/robots.txt", {}))
        elif scope.kind != "seeds" and target not in scope:
            if self._territory.count > 1:
                self._say(f"{url} redirects to another site. To crawl that, add the seed {target}")
            return Skip.SCOPE
        return None


def _next_hop(visit: Visit, target: str) -> Extra | None:
    """None for a loop."""
    was = visit.ticket.extra
    via = [*was.get("via", ()), visit.url]
    extra = Extra(hops=was.get("hops", 0) + 1, via=via)
    if visit.got_cookie or "cookie" in was:
        extra["cookie"] = True
    if target not in via:
        if identity(target) in map(identity, via):
            extra["respelled"] = True
        return extra
    if "cookie" in extra and len(set(via)) == len(via) and identity(target) != identity(visit.url):
        # Back from a page that sets a cookie. Asking once more is the only way to the content.
        return {**extra, "respelled": True}
    return None
