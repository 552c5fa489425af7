"""Turns an attempt's result into its outcome: the record, and where the crawl goes from there."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import filterfalse

from crawlproj.content.references import Role
from crawlproj.content.sitemap import is_named_like_a_sitemap
from crawlproj.errors import Error
from crawlproj.frontier.robots import Robots
from crawlproj.frontier.scope import LinkFilter
from crawlproj.items import RECORD_KEYS, PageRecord
from crawlproj.model import (
    KEY_SIZE,
    PLAIN,
    Kind,
    Link,
    Outcome,
    Route,
    Skip,
    Ticket,
    fingerprint_of,
)
from crawlproj.urls import origin_of, path_of, resolve
from crawlproj.worker.download import Download
from crawlproj.worker.outside import OutsideLinks
from crawlproj.worker.redirects import Redirects
from crawlproj.worker.results import Reading, Scraped
from crawlproj.worker.seeding import sitemap_link
from crawlproj.worker.sitemap_places import USUAL_PLACES, place_after

logger = logging.getLogger(__name__)

_KEYS = frozenset(RECORD_KEYS)
_EMBEDDED = Route(Kind.EMBEDDED)


class Outcomes:
    """Judges each link of a result, and packs what the store must commit."""

    def __init__(
        self,
        link_filter: LinkFilter,
        redirects: Redirects,
        *,
        pick_links: Callable[[list[str]], list[str]] | None,
        links_insist: bool,
        traps: bool,
        external: bool = False,
    ) -> None:
        """With `pick_links`, a page's links are followed without a Request for each."""
        self._filter, self._redirects = link_filter, redirects
        self._pick_links, self._traps = pick_links, traps
        self._links_insist = links_insist
        self._outside = OutsideLinks(link_filter, redirects) if external else None

    def of_skip(self, download: Download, skip: Skip, scraped: Scraped) -> Outcome:
        """An errback may have yielded something all the same."""
        outcome = Outcome(download.attempt.ticket, skip, items=scraped.items)
        self._add_links(download, Reading(PageRecord(status=None, links=None)), scraped, outcome)
        return outcome

    def of_robots(self, download: Download) -> Outcome:
        """For the ticket that stands for the sitemaps in a robots.txt."""
        ticket, url = download.attempt.ticket, download.attempt.url
        outcome = Outcome(ticket)
        rules = download.session.frontier.robots.get(origin_of(url), time.monotonic())
        if isinstance(rules, Robots):
            named = (resolve(sitemap, url) for sitemap in rules.sitemaps or USUAL_PLACES[:1])
            self._add_listed(ticket, [], list(filter(None, named)), outcome)
        return outcome

    def of(self, download: Download, reading: Reading, scraped: Scraped) -> Outcome:
        ticket, record = download.attempt.ticket, reading.record
        if ticket.route.trap_test:
            evidence = download.session.suspects.read_test(ticket, record, reading.html)
            return Outcome(ticket, evidence=evidence)
        if self._outside and ticket.route.kind is Kind.OUTSIDE:
            return self._outside.outcome(download, reading)
        if ticket.route.trial and not ticket.gets_record(record):
            return Outcome(ticket, skip=Skip.ASSET)
        if not record.keys() >= _KEYS:  # A pipeline has deleted some.
            record.update(dict.fromkeys(_KEYS - record.keys()))
        outcome = Outcome(
            ticket, items=scraped.items, notes=reading.notes, archive=download.archive
        )
        outcome.captures = download.captures or ()
        if ticket.route.speculative:
            outcome.notes["was_speculative"] = True
        if reading.listed:
            self._add_listed(ticket, reading.links, reading.sitemaps, outcome)
            reading = Reading(record, tallies=reading.tallies, notes=reading.notes)
        elif record["location"] and not scraped.keeps_redirect:
            self._redirects.follow(download, record, outcome)
        self._add_links(download, reading, scraped, outcome)
        if self._outside:
            self._outside.add(reading, outcome)
        if ticket.route.kind is Kind.SITEMAP:
            if "listed" not in outcome.notes:
                self._add_other_places(download, record, outcome)
            return outcome
        if error := download.error or (scraped.raised and Error.CALLBACK):
            record["error"] = record["error"] or error.value
        if scraped.callback:
            outcome.tallies.append(f"{'raised' if scraped.raised else 'ran'}:{scraped.callback}")
        if ticket.route.again and not record["error"] and record["status"] < 400:
            return outcome  # The URL has its record.
        outcome.record = record
        outcome.tallies += reading.tallies
        outcome.tallies += [
            f"field:{name}" for name in reading.notes.get("fields", ()) if record.get(name)
        ]
        if record["error"] == Error.CALLBACK:
            outcome.tallies.append("raised")
        elif record["error"] in (None, Error.WAIT) and (
            scraped.items or 200 <= (record["status"] or 0) < 300
        ):
            outcome.tallies += ("reached", "content") if record["content"] else ("reached",)
        return outcome

    def _add_links(
        self, download: Download, reading: Reading, scraped: Scraped, outcome: Outcome
    ) -> None:
        ticket, url, seen = download.attempt.ticket, download.attempt.url, download.session.seen
        depth = ticket.depth + 1
        for link in scraped.requests:
            anywhere = link.route.asks("offsite")
            judge = self._filter.judge_anywhere if anywhere else self._filter.judge_request
            link.skip = judge(link.url)
            outcome.links.append(link)
            outcome.credited += b"" if link.skip else link.fingerprint[:KEY_SIZE]
        picks = self._pick_links and not ticket.route.asks("callback")
        followed = self._pick_links(reading.links) if picks and self._pick_links else []
        if scraped.followed and not reading.forbidden:
            followed = [*followed, *scraped.followed]
        if ticket.route is PLAIN:
            # Most pages link to themselves, which is no news though another worker found them.
            seen.offer(seen.news([url], depth), depth)
        links = seen.offer(seen.news(followed, depth), depth)
        for link in links if scraped.followed else ():
            if route_of := scraped.followed.get(link.url):
                link.route, link.insists = route_of(), self._links_insist
        if reading.speculative:
            links += self._speculative_links(download, reading, outcome)
        if self._traps and 200 <= (reading.record["status"] or 0) < 300:
            suspects = download.session.suspects
            suspects.judge(outcome, links, reading.record["links"] or [], reading.html)
        if reading.uncredited:
            is_uncredited = set(reading.uncredited).__contains__
            outcome.uncredited = seen.pack(filter(is_uncredited, followed))
            outcome.credited += seen.pack(filterfalse(is_uncredited, followed))
        else:
            outcome.credited += seen.pack(followed)
        outcome.links += links
        if followed is not reading.links:
            outcome.links += seen.refuse(reading.links, depth, Skip.RULES)
        if reading.forbidden:
            outcome.links += seen.refuse(reading.forbidden, depth, Skip.NOFOLLOW)
        if (reading.record["status"] or 0) >= 300:
            outcome.links += seen.refuse(reading.record["links"] or (), depth, Skip.ERROR_PAGE)
        for embed in reading.embeds:
            skip = self._filter.judge_embedded(embed, url)
            key = fingerprint_of(embed, _EMBEDDED)
            outcome.add_beside(Link(embed, key, skip, 0, route=_EMBEDDED))

    def _add_other_places(self, download: Download, record: PageRecord, outcome: Outcome) -> None:
        """For a URL that was asked for as a sitemap, and has not answered with one."""
        ticket, url, location = download.attempt.ticket, download.attempt.url, record["location"]
        first, indexes = (*ticket.route.via, url)[0], ticket.route.hops - len(ticket.route.via)
        if location and "sitemap" in location.lower():
            return
        logger.info("No sitemap at %s (%s)", url, record["error"] or record["status"])
        if indexes == 1 and (place := place_after(first)):
            outcome.add_beside(sitemap_link(place, self._filter.judge_anywhere(place), hops=1))
        elif location or not indexes:
            pass  # The redirect is followed, and a guess in a seed's folder is not missed.
        elif record["status"] == 200 and _was_taken_for_a_sitemap(first, ticket.referer):
            outcome.add_beside(Link(url, fingerprint_of(url, PLAIN), self._filter.judge(url)))
        else:
            outcome.tallies.append("sitemaps_unread")

    def _speculative_links(
        self, download: Download, reading: Reading, outcome: Outcome
    ) -> list[Link]:
        """Adds the files that scripts name, and returns the pages that they seem to lead to."""
        found, url, seen = reading.speculative, download.attempt.url, download.session.seen
        imports = dict.fromkeys(found.get(Role.IMPORT, ()))
        for file in (*imports, *found.get(Role.GUESS, ())):
            # What is named like a file may be a page, as /wiki/Node.js is.
            may_be_page = file not in imports and not self._filter.judge(file)
            route = Route(Kind.LINK if may_be_page else Kind.EMBEDDED, speculative=True)
            skip = self._filter.judge_embedded(file, url)
            outcome.links.append(Link(file, fingerprint_of(file, route), skip, 0, route=route))
        depth, jumps = download.attempt.ticket.depth + 1, found.get(Role.JUMP, [])
        if "nofollow" in reading.notes or not self._pick_links:
            skip = Skip.NOFOLLOW if self._pick_links else Skip.RULES
            outcome.links += seen.refuse(jumps, depth, skip)
            return []
        links = seen.offer(seen.news(self._pick_links(jumps), depth), depth)
        for link in links:
            link.route = replace(link.route, speculative=True)
        return links

    def _add_listed(
        self, ticket: Ticket, pages: list[str], sitemaps: list[str], outcome: Outcome
    ) -> None:
        """What a sitemap or a robots.txt lists. The sitemaps themselves may be on any host."""
        only_seeds = self._filter.scope.kind == "seeds"
        judge = self._filter.judge_anywhere if only_seeds else self._filter.judge
        links = [Link(url, fingerprint_of(url, PLAIN), judge(url)) for url in pages]
        outcome.links += links
        outcome.credited += b"".join(link.fingerprint[:KEY_SIZE] for link in links if not link.skip)
        outcome.notes["listed"] = True
        hops = ticket.route.hops + 1
        for url in sitemaps if hops <= self._redirects.limit else ():
            outcome.add_beside(sitemap_link(url, self._filter.judge_anywhere(url), hops=hops))


def _was_taken_for_a_sitemap(url: str, referer: str | None) -> bool:
    """Whether only its name said so, as with the page /wiki/Sitemap.xml."""
    is_named_by_robots = referer is None or referer.endswith("/robots.txt")
    return is_named_like_a_sitemap(url) and not (is_named_by_robots or path_of(url) in USUAL_PLACES)
