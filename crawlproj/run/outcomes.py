"""Turns a finished visit into its outcome: the record, and where the crawl goes from there."""

import logging

from scrapy import Request, Spider

from crawlproj.content.suspects import Suspects
from crawlproj.errors import Error, InputError
from crawlproj.frontier.seen import SeenCache
from crawlproj.items import RECORD_KEYS
from crawlproj.model import KEY_SIZE, Extra, Link, Outcome, Skip, Ticket, fingerprint_of
from crawlproj.run.payloads import to_payload
from crawlproj.run.redirects import Redirects
from crawlproj.run.territory import Territory, sitemap_link
from crawlproj.run.visit import Reading, Visit
from crawlproj.urls import resolve

logger = logging.getLogger(__name__)

_KEYS = frozenset(RECORD_KEYS)


class Outcomes:
    def __init__(
        self,
        spider: Spider,
        territory: Territory,
        redirects: Redirects,
        *,
        traps: bool,
    ) -> None:
        self._spider, self._territory, self._filter = spider, territory, territory.filter
        self._traps, self._redirects = traps, redirects
        self.offers = SeenCache(territory.filter.judge)
        self._suspects = Suspects(self.offers)

    def of(self, visit: Visit) -> Outcome:
        ticket, reading = visit.ticket, visit.reading
        if visit.skip or reading is None:
            return Outcome(ticket, skip=visit.skip or Skip.MIDDLEWARE)
        record = reading.record
        if "probe" in ticket.extra:
            return Outcome(ticket, evidence=self._suspects.read_probe(ticket, record, reading.html))
        if "trial" in ticket.extra and not ticket.gets_record(record):
            return Outcome(ticket, skip=Skip.ASSET)
        if not record.keys() >= _KEYS:  # A pipeline has deleted some.
            record.update(dict.fromkeys(_KEYS - record.keys()))
        outcome = Outcome(ticket, items=visit.items, notes=reading.notes, archive=visit.archive)
        by_rules = self._add_requests(visit, outcome) if visit.requests else {}
        if record["location"]:
            if not visit.keeps_redirect:
                self._redirects.follow(visit, record, outcome)
        elif reading.listed:
            self.add_listed(ticket, reading.links, reading.sitemaps, outcome)
        else:
            self._add_links(visit, reading, by_rules, outcome)
        if "sitemap" in ticket.extra:
            if not (reading.listed or record["location"]):
                logger.info("No sitemap at %s (%s)", visit.url, record["error"] or record["status"])
                outcome.tallies.append("sitemaps_unread")
            return outcome
        if visit.error and not record["error"]:
            record["error"] = visit.error.value
        if "again" in ticket.extra and not record["error"] and record["status"] < 400:
            return outcome  # The URL has its record.
        outcome.record, outcome.tallies = record, reading.tallies
        outcome.tallies += [
            f"field:{name}" for name in reading.notes.get("fields", ()) if record.get(name)
        ]
        if record["error"] == Error.CALLBACK:
            outcome.tallies.append("raised")
        elif not record["error"] and 200 <= (record["status"] or 0) < 300:
            outcome.tallies += ("reached", "content") if record["content"] else ("reached",)
        return outcome

    def root(self, request: Request, number: int) -> Link:
        """A request from outside any page, such as the spider's `start`, is a seed."""
        link = self._link_for(request, f"start {number}")
        link.step, link.extra = 0, {"seed": True, **(link.extra or {})}
        return link

    def _link_for(self, request: Request, place: str) -> Link:
        url = resolve(request.url)
        if url is None:
            raise InputError(f"{request} cannot be crawled: it is not an http or https URL")
        payload = to_payload(request, self._spider)
        if request.dont_filter:
            payload["unique"] = place
        extra = Extra(request=payload) if payload else Extra()
        return Link(url, fingerprint_of(url, extra), extra=extra)

    def _add_requests(self, visit: Visit, outcome: Outcome) -> dict[str, Extra | None]:
        """Adds what callbacks asked for by name. Returns the links that the rules chose."""
        by_rules: dict[str, Extra | None] = {}
        for number, request in enumerate(visit.requests):
            try:
                link = self._link_for(request, f"{visit.ticket.id} {number}")
            except InputError as error:
                # Scrapy's own link extractor lets file: and ftp: links through.
                if "rule" not in request.meta or resolve(request.url):
                    logger.error("%s (on %s)", error, visit.url)
                    visit.error = Error.CALLBACK
                continue
            if "rule" in request.meta and request.method == "GET" and not request.dont_filter:
                by_rules.setdefault(link.url, link.extra)
                continue
            link.skip = self._filter.judge_request(link.url)
            outcome.links.append(link)
            outcome.credited += b"" if link.skip else link.fingerprint[:KEY_SIZE]
        return by_rules

    def _add_links(
        self, visit: Visit, reading: Reading, by_rules: dict[str, Extra | None], outcome: Outcome
    ) -> None:
        ticket, offers = visit.ticket, self.offers
        depth = ticket.depth + 1
        followed = visit.follows(reading.links) if visit.follows else []
        if by_rules and not reading.forbidden:
            followed = [*followed, *by_rules]
        if not ticket.extra:
            # Most pages link to themselves, which is no news though another worker found them.
            offers.offer(offers.news([visit.url], depth), depth)
        links = offers.offer(offers.news(followed, depth), depth)
        if by_rules:
            for link in links:
                link.extra = by_rules.get(link.url)
        if self._traps and 200 <= (reading.record["status"] or 0) < 300:
            self._suspects.judge(outcome, links, reading.record["links"] or [], reading.html)
        if reading.uncredited:
            uncredited = set(reading.uncredited)
            outcome.uncredited = offers.pack(url for url in followed if url in uncredited)
            outcome.credited += offers.pack(url for url in followed if url not in uncredited)
        else:
            outcome.credited += offers.pack(followed)
        outcome.links += links
        if followed is not reading.links:
            outcome.links += offers.refuse(reading.links, depth, Skip.RULES)
        if reading.forbidden:
            outcome.links += offers.refuse(reading.forbidden, depth, Skip.NOFOLLOW)
        if (reading.record["status"] or 0) >= 300:
            outcome.links += offers.refuse(reading.record["links"] or (), depth, Skip.ERROR_PAGE)
        for url in reading.embeds:
            extra = Extra(embedded=True)
            skip = self._filter.judge_embedded(url, visit.url)
            outcome.add_beside(Link(url, fingerprint_of(url, extra), skip, 0, extra=extra))

    def add_listed(
        self, ticket: Ticket, pages: list[str], sitemaps: list[str], outcome: Outcome
    ) -> None:
        """What a sitemap or a robots.txt lists. The sitemaps themselves may be on any host."""
        only_seeds = self._territory.scope.kind == "seeds"
        judge = self._filter.judge_anywhere if only_seeds else self._filter.judge
        links = [Link(url, fingerprint_of(url, {}), judge(url)) for url in pages]
        outcome.links += links
        outcome.credited += b"".join(link.fingerprint[:KEY_SIZE] for link in links if not link.skip)
        outcome.notes["listed"] = True
        hops = ticket.extra.get("hops", 0) + 1
        for url in sitemaps if hops <= self._redirects.limit else ():
            outcome.add_beside(sitemap_link(url, {"hops": hops}, self._filter.judge_anywhere(url)))
