"""What a batch must lock to be committed beside other workers' batches.

A host's lock covers its row, its URLs and their visits, its robots.txt and its families.
"""

from collections.abc import Iterable

from crawlproj.model import Batch, Outcome
from crawlproj.store.retry import has_failed
from crawlproj.urls import host_of

PAGE_LIMIT = "page limit"
"""Claims take turns under this lock, so that together they stay within the limit."""


def slot_locks(slots: Iterable[str]) -> set[str]:
    return {f"slot {name}" for name in slots}


def needs_whole_crawl(batch: Batch) -> bool:
    """For the rare changes whose reach is not known beforehand."""
    return bool(
        batch.leaving or batch.moves or batch.started or any(map(_reaches_far, batch.outcomes))
    )


def _reaches_far(outcome: Outcome) -> bool:
    """A failure's notes say where its items are, and a cookie check may send back any page."""
    if outcome.items and has_failed(outcome):
        return True
    is_redirect = outcome.record and outcome.record["location"]
    return bool(is_redirect and any(link.route.cookie for link in outcome.links))


def locks_for(batch: Batch) -> set[str]:
    names = slot_locks(info.name for info in batch.slots)
    names.update(info.name for info in batch.hosts)
    names.update(host_of(file.origin) for file in batch.robots)
    names.update(ticket.host for ticket in batch.returned)
    links, families = list(batch.roots), set[str | None]()
    for outcome in batch.outcomes:
        ticket = outcome.ticket
        names.add(ticket.host)
        links += outcome.links
        test = ticket.route.trap_test
        families.add(test.get("family") if test else ticket.pattern)
        # Pages of different hosts may have the same text, or load the same script.
        if outcome.record and outcome.record["content_hash"]:
            names.add(outcome.record["content_hash"][:16])
        names.update(capture.key.hex() for capture in outcome.captures)
    names.update(host_of(link.url) for link in links)
    families.update(link.pattern for link in links)
    return names | {pattern.partition("/")[0] for pattern in families if pattern}
