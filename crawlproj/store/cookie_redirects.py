"""Finds cookie checks that several pages share, and asks for those pages a second time.

A cookie check is a redirect that sets a cookie and leads back to a page that was sent to it. It
is fetched once, like any URL, so it brings back only one of its pages.
"""

from crawlproj.model import KEY_SIZE, Extra, Link, Outcome, fingerprint_of
from crawlproj.store.intake import Offer
from crawlproj.store.schema import IS_REDIRECT, to_json
from crawlproj.store.urls import Row, Urls, halves, unpack_keys

Bounce = tuple[Row, list[str]]
"""A page, and the URLs of the check that it was sent to."""


def second_tries(urls: Urls, done: list[tuple[Outcome, Row]]) -> list[Offer]:
    """`done` must be in the visits table."""
    hops = [
        (row, link)
        for outcome, row in done
        if outcome.record and outcome.record["location"]
        for link in outcome.links
        if link.extra and "via" in link.extra and not link.skip
    ]
    if not hops:
        return []
    urls.flush()
    bounces = _at_known_checks(urls, hops)
    for _, link in hops:
        bounces += _at_new_check(urls, link)
    return [
        (_second_try(row, check), row.depth, row.referer)
        for row, check in bounces
        if "method" not in row.extras().get("request", ())  # A form is never sent twice.
    ]


def _at_known_checks(urls: Urls, hops: list[tuple[Row, Link]]) -> list[Bounce]:
    targets = {row: halves(link.fingerprint)[0] for row, link in hops}
    found = urls.where_in("key", set(targets.values()))
    checks = {row.key: check for row in found if (check := row.extras().get("check"))}
    return [(row, checks[key]) for row, key in targets.items() if key in checks]


def _at_new_check(urls: Urls, link: Link) -> list[Bounce]:
    """If the hop is the last of a check, marks that, and gives the pages that it leaves behind."""
    extra = link.extra or {}
    if "cookie" not in extra or len(extra["via"]) < 2:
        return []
    plain, route = extra.copy(), extra["via"][1:]
    brings_back = plain.pop("respelled", False)
    target, *steps = (fingerprint_of(url, plain)[:KEY_SIZE] for url in (link.url, *route))
    (target_key,) = unpack_keys(target)
    found = urls.db.run(
        "SELECT beside FROM urls u JOIN visits v ON v.id = u.id WHERE u.key = ?", target_key
    )
    if not found or (entrance := bytes(found[0][0])) not in steps:
        return []
    check = route[steps.index(entrance) :]
    for row in urls.where_in("key", unpack_keys(entrance)):
        row.extra = to_json({**row.extras(), "check": check})
        urls.edited(row)
    sent_there = f"FROM visits v JOIN urls u ON u.id = v.id WHERE beside = ? AND {IS_REDIRECT}"
    pages = urls.select(f"{sent_there} ORDER BY v.number", entrance)
    return [(row, check) for row in pages if not (brings_back and row.key == target_key)]


def _second_try(row: Row, check: list[str]) -> Link:
    was = row.extras()
    via = [*was.get("via", ()), row.url, *check]
    extra: Extra = {**was, "via": via, "hops": len(via), "cookie": True, "respelled": True}
    return Link(row.url, fingerprint_of(row.url, extra), extra=extra)
