"""Takes links into the store: new URLs, shorter ways to known ones, and the order's credit."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from crawlproj.frontier.orders import Source
from crawlproj.model import Kind, Link, Outcome, Skip
from crawlproj.store.database import Database
from crawlproj.store.schema import BACKLOG, CLAIMED, DONE, QUEUED, SKIPPED
from crawlproj.store.urls import WAITING, Row, Urls, halves, rank_bonus, unpack_keys
from crawlproj.urls import fingerprint

# These say something of one link, not of its URL.
_UNFOLLOWED = (Skip.RULES, Skip.NOFOLLOW, Skip.ERROR_PAGE)
# A redirect, a seed or the user's own Request may be let through where a plain link was not.
_OVERRULABLE = (*_UNFOLLOWED, Skip.SCOPE, Skip.ALLOW, Skip.DENY, Skip.ASSET, Skip.LOGOUT)
_OFFERS_AT_ONCE = 2048
_REJUDGED_AT_ONCE = 20_000

Offer = tuple[Link, int, int | None]
"""A link, the depth that it gives, and the id of its page."""


def ask_known(urls: Urls, links: Iterable[Link]) -> Callable[[], list[Row]]:
    """The stored rows of as many of the links as are taken in at once."""
    keys = {halves(link.fingerprint)[0] for link in islice(links, _OFFERS_AT_ONCE)}
    return urls.ask_in("key", keys)


def take_offers(
    urls: Urls, offers: Iterable[Offer], asked: Callable[[], list[Row]] | None = None
) -> list[Row]:
    """Returns the fetched URLs whose depth has shrunk. `asked` is from `ask_known`."""
    shallower = []
    rest = iter(offers)
    while part := list(islice(rest, _OFFERS_AT_ONCE)):
        found = (asked or ask_known(urls, (link for link, _, _ in part)))()
        shallower += _take_part(urls, part, found)
        asked = None
    return shallower


def _take_part(urls: Urls, offers: list[Offer], found: list[Row]) -> list[Row]:
    known = {(row.key, row.tail): row for row in found}
    shallower, missed = [], []
    for link, depth, referer in offers:
        row = known.get(halved := halves(link.fingerprint))
        if row is None:
            known[halved] = urls.add(link, depth, referer)
        elif link.skip not in _UNFOLLOWED:
            if link.insists and _misses_callback(row, link):
                again = replace(link.route, again=True)
                key = fingerprint(link.url, "again")
                missed.append((replace(link, fingerprint=key, route=again), depth, referer))
            elif link.skip is None and row.state in (QUEUED, BACKLOG, SKIPPED):
                _revise(urls, row, link, depth, referer)
            if _lower(urls, row, depth):
                shallower.append(row)
        if row and row.key in urls.credit:
            urls.reranked(row.host)
    urls.flush()
    return shallower + take_offers(urls, missed)


def _misses_callback(row: Row, link: Link) -> bool:
    """Whether the URL's row is too far on, or too much a seed, to take the link's callback."""
    route = row.route()
    if link.skip or route.asks("callback") == link.route.asks("callback"):
        return False
    if route.request:
        return route.kind is Kind.SEED and not route.again
    return row.state in (CLAIMED, DONE)


def _revise(urls: Urls, row: Row, link: Link, depth: int, referer: int | None) -> None:
    """A URL that is not fetched yet has been found in a better way."""
    found = link.route
    if row.reason in _OVERRULABLE:
        if row.reason in _UNFOLLOWED:
            row.referer, row.depth = referer, depth + 1  # Lowered next, which sets the rank.
        row.pattern, row.extra = link.pattern, found.to_json()
        urls.place(row, waits=link.waits)
        urls.edited(row)
        return
    if found.kind is Kind.SEED or found.request:
        known = row.route()
        kind = Kind.SEED if found.kind is Kind.SEED else known.kind
        request = known.request or found.request
        row.rank -= 0 if known.request else rank_bonus(found)
        row.extra = replace(known if row.extra else found, kind=kind, request=request).to_json()
        urls.edited(row)
    if row.pattern and not link.pattern and row.state == SKIPPED:
        row.pattern = None
        urls.edited(row)
        if row.reason in WAITING:
            urls.place(row)


def _lower(urls: Urls, row: Row, depth: int) -> bool:
    if depth >= row.depth:
        return False
    row.depth = depth
    if urls.plan.order.by_depth:
        row.rank = depth - rank_bonus(row.route())
    if row.reason in (Skip.DEPTH, Skip.MAX_PER_LEVEL):
        urls.place(row)
    urls.edited(row)
    return row.state == DONE


def spread_depths(urls: Urls, shallower: list[Row]) -> None:
    """Pass smaller depths on through the stored links, so that the depth limit stays exact."""
    while shallower:
        depths = {row.id: row.depth for row in sorted(shallower, key=lambda row: -row.depth)}
        urls.flush()
        reached: dict[int, int] = {}
        for id_, credited, uncredited, beside in urls.db.run(
            "SELECT v.id, credited, uncredited, beside FROM ROWS(id int) r"
            " JOIN visits v ON v.id = r.id",
            rows=[(id_,) for id_ in depths],
        ):
            for packed, depth in ((credited + uncredited, depths[id_] + 1), (beside, depths[id_])):
                for key in unpack_keys(packed):
                    if depth < reached.get(key, depth + 1):
                        reached[key] = depth
        rows = urls.select(
            "FROM ROWS(key int, depth int) r JOIN urls u ON u.key = r.key AND u.depth > r.depth",
            rows=list(reached.items()),
        )
        shallower = [row for row in rows if _lower(urls, row, reached[row.key])]


def credited_hosts(db: Database, outcomes: list[Outcome]) -> set[str]:
    """Those whose queues the pages' links may reorder, but for the hosts of the offered links."""
    packed = b"".join(part for o in outcomes for part in (o.credited, o.uncredited, o.beside))
    offered = {halves(link.fingerprint)[0] for outcome in outcomes for link in outcome.links}
    # The "+ 0" keeps PostgreSQL off an index that it would read from end to end.
    found = db.select_plain(
        "SELECT DISTINCT host FROM ROWS(key int) r JOIN urls u ON u.key = r.key"
        f" AND state + 0 <> {DONE}",
        rows=[(key,) for key in set(unpack_keys(packed)) - offered],
    )
    return {host for (host,) in found}


def sum_credit(urls: Urls, visits: Iterable[tuple[Outcome, float, int]]) -> None:
    """`visits` have the rank and number of each page. Call it before their links are offered."""
    for outcome, rank, number in visits:
        redirects = bool(outcome.record and outcome.record["location"])
        targets = unpack_keys(outcome.beside if redirects else outcome.credited)
        source = Source(rank, number, targets, unpack_keys(outcome.uncredited), redirects)
        urls.plan.order.pass_on(source, urls.credit)


def give_credit(urls: Urls, hosts: Iterable[str]) -> None:
    """To the URLs that were known before. `hosts` are from `credited_hosts`."""
    order = urls.plan.order
    urls.flush()
    # Between rankings, only the URLs that the last one did not know get credit.
    newer_than = urls.job.ranked_urls if order.reranks else 0
    rank = "urls.rank + r.effect" if order.additive else "r.effect"
    urls.db.run(
        f"UPDATE urls SET rank = {rank} FROM ROWS(key int, effect real) r"
        f" WHERE urls.key = r.key AND urls.state <> {DONE} AND urls.id + 0 > ?",
        newer_than,
        rows=[(key, float(effect)) for key, effect in urls.credit.items()],
    )
    urls.credit.clear()
    for host in hosts:
        urls.reranked(host)


def rejudge(urls: Urls, only: Skip | None = None) -> None:
    """Apply today's rules and limits to the URLs that are not fetched yet."""
    for first in range(1, urls.job.urls + 1, _REJUDGED_AT_ONCE):
        rest = f"FROM urls u WHERE id BETWEEN ? AND ? AND state NOT IN ({CLAIMED}, {DONE})"
        rest += f" AND reason = '{only}'" if only else ""
        for row in urls.select(rest, first, first + _REJUDGED_AT_ONCE - 1):
            route = row.route()
            if row.reason not in (*_UNFOLLOWED, Skip.MIDDLEWARE):
                skip = None if route.trap_test else urls.plan.judge(row.url, route, row.reason)
                awaits_trial = skip == Skip.ASSET != row.reason and route.trial
                urls.place(row, None if awaits_trial else skip)
        urls.flush_hosts()
