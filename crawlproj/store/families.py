"""Keeps the account of each family of suspects, and queues its URLs when their turn has come."""

from collections import Counter
from collections.abc import Iterable

import orjson

from crawlproj.frontier.traps import Family
from crawlproj.model import PLAIN, Evidence, Outcome, Skip, link_for_test
from crawlproj.store.schema import CLAIMED, DONE, QUEUED, SKIPPED, to_json
from crawlproj.store.urls import Row, Urls

_AT_ONCE = 64
_IN_FAMILY = f"pattern IS NOT NULL AND state <> {DONE} AND pattern = "


def settle_families(urls: Urls, outcomes: Iterable[Outcome]) -> None:
    """Books the suspects that have joined, and what the outcomes say of their families."""
    told = []
    for outcome in outcomes:
        ticket, evidence = outcome.ticket, outcome.evidence or Evidence(news=bool(outcome.skip))
        test = ticket.route.trap_test
        if evidence.noise:
            _learn_noise(urls, ticket.host, evidence.noise)
        elif pattern := test.get("family") if test else ticket.pattern:
            told.append((pattern, evidence, bool(test)))
    names = {*urls.suspects, *(pattern for pattern, _, _ in told)}
    rest = "ROWS(name text) r JOIN families f ON f.pattern = r.name"
    families = {name: Family.of(name) for name in names} | _load(urls, rest, names)
    for pattern, count in urls.suspects.items():
        families[pattern].found += count if families[pattern].fetched else 0
    urls.suspects.clear()
    for pattern, evidence, is_answer in told:
        (Family.learn_answer if is_answer else Family.learn)(families[pattern], evidence)
    _save(urls, families.values(), waiting=True)


def release_suspects(urls: Urls, hosts: Iterable[str] | None = None) -> None:
    """For those of the hosts, or of all, that have nothing else to fetch."""
    urls.flush_hosts()
    which = "true" if hosts is None else "f.host = r.name"
    rest = (
        f"ROWS(name text) r JOIN families f ON {which} LEFT JOIN hosts h ON h.name = f.host"
        " WHERE f.waiting = 1 AND coalesce(h.waiting + h.claimed, 0) = 0 AND NOT EXISTS"
        f" (SELECT 1 FROM urls WHERE {_IN_FAMILY} f.pattern AND state IN ({QUEUED}, {CLAIMED}))"
    )
    families = _load(urls, rest, [""] if hosts is None else hosts)
    idle = [family for family in families.values() if not _release(urls, family)]
    _save(urls, families.values(), waiting=True)
    _save(urls, idle, waiting=False)


def _release(urls: Urls, family: Family) -> bool:
    """False if the family has nothing to fetch until it hears of more."""
    if family.state == "open":
        _relabel(urls, family.pattern, Skip.TRAP, Skip.SUSPECT)
    # The nearest pages are the likeliest to be real, but real ones may lie below many indexes.
    nearest = _rows(urls, family.pattern, Skip.SUSPECT, "ASC", _AT_ONCE // 2)
    deepest = nearest and _rows(urls, family.pattern, Skip.SUSPECT, "DESC", _AT_ONCE // 2)
    if not nearest:
        return False
    if was_open := family.state == "open":
        family.review()
    if family.state == "cut":
        _relabel(urls, family.pattern, Skip.SUSPECT, Skip.TRAP)
    elif was_open and family.test and family.state == "testing":
        link = link_for_test(family.test, f"{urls.job.urls}")
        if urls.plan.judge(link.url, PLAIN, None):  # The user's rules forbid asking.
            family.learn_answer(Evidence())
        else:
            urls.add(link, 0, None)
    if family.state != "open":
        return False
    for row in list(dict.fromkeys(nearest + deepest))[: int(family.credit)]:
        family.credit, family.fetched = family.credit - 1, family.fetched + 1
        urls.move(row, QUEUED)
    return True


def _rows(urls: Urls, pattern: str, reason: Skip, direction: str, most: int) -> list[Row]:
    rest = f"FROM urls u WHERE {_IN_FAMILY} ? AND state = {SKIPPED} AND reason = '{reason}'"
    return urls.select(f"{rest} ORDER BY depth {direction}, id {direction} LIMIT ?", pattern, most)


def _relabel(urls: Urls, pattern: str, old: Skip, new: Skip) -> None:
    while rows := _rows(urls, pattern, old, "ASC", 5000):
        for row in rows:
            urls.move(row, SKIPPED, new)
        urls.flush()


def _learn_noise(urls: Urls, host: str, noise: dict[str, int]) -> None:
    ((stored,),) = urls.db.run("SELECT noise FROM hosts WHERE name = ?", host)
    known = Counter(orjson.loads(stored or "{}")) | Counter(noise)
    urls.db.run("UPDATE hosts SET noise = ? WHERE name = ?", to_json(dict(known)), host)
    # The credit that they have earned may all be for noise.
    families = _load(urls, "ROWS(name text) r JOIN families f ON f.host = r.name", [host])
    for family in families.values():
        family.credit = min(family.credit, Family.of(family.pattern).credit)
    _save(urls, families.values(), waiting=True)


def _load(urls: Urls, rest: str, names: Iterable[str]) -> dict[str, Family]:
    found = urls.db.run(f"SELECT f.pattern, f.account FROM {rest}", rows=[(n,) for n in names])
    return {name: Family(**orjson.loads(text) | {"pattern": name}) for name, text in found}


def _save(urls: Urls, families: Iterable[Family], *, waiting: bool) -> None:
    urls.db.run(
        "INSERT INTO families SELECT * FROM"
        " ROWS(pattern text, host text, waiting int, account text) r"
        " WHERE true ON CONFLICT (pattern, host) DO UPDATE"
        " SET waiting = excluded.waiting, account = excluded.account",
        rows=[(f.pattern, f.pattern.partition("/")[0], int(waiting), to_json(f)) for f in families],
    )
