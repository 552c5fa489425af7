"""With `external`: links that leave the scope are asked whether they exist, and nothing more.

Such a link has a row of its own beside the one that is skipped as out of scope, so a URL that the
scope later takes in is still crawled in full. Its answer goes into its visit's notes, and not into
a record: it is no page of the crawl.
"""

from dataclasses import replace

from crawlproj.frontier.scope import LinkFilter
from crawlproj.model import OUTSIDE_NOTE, Kind, Link, Outcome, Route, Skip, fingerprint_of
from crawlproj.worker.download import Download
from crawlproj.worker.redirects import Redirects
from crawlproj.worker.results import Reading

_OUTSIDE = Route(Kind.OUTSIDE)


class OutsideLinks:
    """Queues a page's links to other sites, and makes the outcome of each."""

    def __init__(self, link_filter: LinkFilter, redirects: Redirects) -> None:
        self._filter, self._redirects = link_filter, redirects

    def add(self, reading: Reading, outcome: Outcome) -> None:
        """Give each of the outcome's links that is out of scope its check."""
        record = reading.record
        if "listed" in outcome.notes or not (
            record["location"] or 0 < (record["status"] or 0) < 300
        ):
            return
        forbidden = set(reading.forbidden)
        for link in [link for link in outcome.links if link.skip is Skip.SCOPE]:
            if link.route.kind in (Kind.LINK, Kind.EMBEDDED) and not link.route.request:
                skip = Skip.NOFOLLOW if link.url in forbidden else None
                skip = self._filter.judge_anywhere(link.url) or skip
                check = Link(link.url, fingerprint_of(link.url, _OUTSIDE), skip, 0, route=_OUTSIDE)
                # A report finds a page's links in its record, and its assets by these keys.
                if link.step or link.route.speculative:
                    outcome.links.append(check)
                else:
                    outcome.add_beside(check)

    def outcome(self, download: Download, reading: Reading) -> Outcome:
        record, outcome = reading.record, Outcome(download.attempt.ticket)
        if record["location"]:
            self._redirects.follow(download, record, outcome)
        if outcome.links and (url := record["location"]) in self._filter.scope:
            # It leads back to the site, whose own crawl has the answer.
            outcome.links[0] = replace(
                outcome.links[0],
                fingerprint=fingerprint_of(url, Route()),
                skip=self._filter.judge(url),
                route=Route(),
            )
        answer = {key: record[key] for key in ("status", "error", "location")}
        outcome.notes[OUTSIDE_NOTE] = answer | {"offline": download.offline}
        outcome.tallies += () if download.attempt.ticket.route.hops else ("outside",)
        return outcome
