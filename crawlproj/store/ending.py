"""The work that is left for last, and the end of a crawl."""

from crawlproj.model import Grant, Kind, Link, Skip
from crawlproj.store.backlog import admit
from crawlproj.store.candidates import WITH_SLOTS
from crawlproj.store.families import release_suspects
from crawlproj.store.intake import rejudge, take_offers
from crawlproj.store.schema import QUEUED, SKIPPED
from crawlproj.store.trials import queue_trials
from crawlproj.store.urls import Urls, halves

_OUTSIDE_PATIENCE = 20.0


def wind_up(urls: Urls, grant: Grant, now: float, known_moves: int) -> None:
    """No worker has a ticket: do what was left for last, or declare the crawl drained."""
    job, plan = urls.job, urls.plan
    if job.pages_left(plan.limits.pages) <= 0:
        grant.drained = True
        return
    if admit(urls):
        grant.more = True
        return
    if job["queued"] and "external" in job.identity:
        _skip_busy_sites(urls, now)
    if job["queued"] and _worth_waiting(urls, now):
        return
    grant.more = True
    if job[f"skipped:{Skip.SITEMAPS_FIRST}"]:
        job.sitemaps_read = True
        rejudge(urls, only=Skip.SITEMAPS_FIRST)
        return
    queued = job["queued"]
    release_suspects(urls)
    if job["queued"] > queued or queue_trials(urls) or _unpark_hosts(urls, now):
        return
    if job.moves_judged < job.moves == known_moves:
        # Links to where a seed has moved may have been seen before it did.
        job.moves_judged = job.moves
        rejudge(urls, only=Skip.SCOPE)
    elif job.moves_judged == job.moves and not _add_leftovers(urls):
        grant.more, grant.drained = False, True


def _add_leftovers(urls: Urls) -> bool:
    job = urls.job
    if urls.plan.leftovers is None or not job["reached"]:
        return False
    position = job.leftovers_added
    links, job.leftovers_added = urls.plan.leftovers(position)
    known = {row.key for row in urls.where_in("key", (_key(link) for link in links))}
    take_offers(urls, [(link, link.step, None) for link in links if _key(link) not in known])
    return job.leftovers_added > position


def _key(link: Link) -> int:
    return int(halves(link.fingerprint)[0])


def _worth_waiting(urls: Urls, now: float) -> bool:
    """Whether a host with queued URLs will be ready within the crawl's patience."""
    plan = urls.plan
    # Until some host has answered, there is no outage to sit out: the seeds are simply dead.
    outage = plan.patience if urls.job.live_origin else -1.0
    return bool(
        urls.db.run(
            f"SELECT 1 {WITH_SLOTS} AND coalesce(g.ready_at, 0) <= ?"
            " AND (h.retry_at <= ? OR h.retry_at <= coalesce(h.down_since, ?) + ?) LIMIT 1",
            now + plan.longest_wait,
            now,
            now,
            outage,
        )
    )


def _skip_busy_sites(urls: Urls, now: float) -> None:
    """Give up the outside links for which the crawl would have to wait long."""
    for row in urls.select(
        "FROM hosts h JOIN slots g ON g.name = h.slot JOIN urls u ON u.host = h.name"
        f" AND u.state = {QUEUED} WHERE h.first IS NOT NULL AND g.ready_at > ?",
        now + _OUTSIDE_PATIENCE + 2 * urls.plan.politeness.default.delay,
    ):
        if row.route().kind is Kind.OUTSIDE:
            urls.move(row, SKIPPED, Skip.BUSY)
    urls.flush_hosts()


def _unpark_hosts(urls: Urls, now: float) -> bool:
    """Let the hosts that have never answered have their last try. False if there are none."""
    return bool(urls.job["queued"]) and bool(
        urls.db.run(
            "UPDATE hosts SET retry_at = 0"
            " WHERE first IS NOT NULL AND retry_at > ? AND state LIKE ? RETURNING name",
            now,
            '%"parked":true%',
        )
    )
