"""Finds cookie checks that several pages share, and asks for those pages a second time.

A cookie check is a redirect that sets a cookie and leads back to a page that was sent to it. It
is fetched once, like any URL, so it brings back only one of its pages.
"""

from collections.abc import Sequence
from dataclasses import replace

from crawlproj.model import KEY_SIZE, Link, Outcome, fingerprint_of
from crawlproj.store.intake import Offer
from crawlproj.store.schema import IS_REDIRECT
from crawlproj.store.urls import Row, Urls, halves, unpack_keys

type Diverted = tuple[Row, Sequence[str]]
"""A page, and the URLs of the check that it was sent to."""


def second_tries(urls: Urls, done: list[tuple[Outcome, Row]]) -> list[Offer]:
    """`done` must be in the visits table."""
    hops = [
        (row, link)
        for outcome, row in done
        if outcome.record and outcome.record["location"]
        for link in outcome.links
        if link.route.via and not link.skip
    ]
    if not hops:
        return []
    urls.flush()
    diverted = _at_known_checks(urls, hops)
    for _, link in hops:
        diverted += _at_new_check(urls, link)
    return [
        (_second_try(row, check), row.depth, row.referer)
        for row, check in diverted
        if not row.route().asks("method")  # A form is never sent twice.
    ]


def _at_known_checks(urls: Urls, hops: list[tuple[Row, Link]]) -> list[Diverted]:
    targets = {row: halves(link.fingerprint)[0] for row, link in hops}
    found = urls.where_in("key", set(targets.values()))
    checks = {row.key: check for row in found if (check := row.route().check)}
    return [(row, checks[key]) for row, key in targets.items() if key in checks]


def _at_new_check(urls: Urls, link: Link) -> list[Diverted]:
    """If the hop is the last of a check, marks that, and gives the pages that it leaves behind."""
    if not link.route.cookie or len(link.route.via) < 2:
        return []
    plain, hops = replace(link.route, respelled=False), link.route.via[1:]
    brings_back = link.route.respelled
    target, *steps = (fingerprint_of(url, plain)[:KEY_SIZE] for url in (link.url, *hops))
    (target_key,) = unpack_keys(target)
    found = urls.db.run(
        "SELECT beside FROM urls u JOIN visits v ON v.id = u.id WHERE u.key = ?", target_key
    )
    if not found or (entrance := bytes(found[0][0])) not in steps:
        return []
    check = hops[steps.index(entrance) :]
    for row in urls.where_in("key", unpack_keys(entrance)):
        row.extra = replace(row.route(), check=check).to_json()
        urls.edited(row)
    sent_there = f"FROM visits v JOIN urls u ON u.id = v.id WHERE beside = ? AND {IS_REDIRECT}"
    pages = urls.select(f"{sent_there} ORDER BY v.number", entrance)
    return [(row, check) for row in pages if not (brings_back and row.key == target_key)]


def _second_try(row: Row, check: Sequence[str]) -> Link:
    was = row.route()
    via = [*was.via, row.url, *check]
    route = replace(was, via=via, hops=len(via), cookie=True, respelled=True)
    return Link(row.url, fingerprint_of(row.url, route), route=route)
