"""Keeps the trap budgets, and lets parked URLs go as far as they allow."""

from collections.abc import Iterable

from crawlproj.frontier.traps import Budget
from crawlproj.model import Outcome, Skip
from crawlproj.store.schema import CLAIMED, DONE, QUEUED, SKIPPED
from crawlproj.store.urls import Urls

_SUSPECT = f"u.pattern = r.pattern AND u.pattern IS NOT NULL AND u.state <> {DONE}"


def settle_budgets(urls: Urls, outcomes: Iterable[Outcome]) -> None:
    refunds: list[tuple[str, float]] = []
    for outcome in outcomes:
        ticket = outcome.ticket
        if outcome.refund >= 1:
            urls.hosts[ticket.host].novel += 1
            for pattern in ticket.extra.get("trail", ()):
                urls.patterns[pattern] = pattern.partition("/")[0]
                refunds.append((pattern, outcome.refund))
        if ticket.pattern:
            # A URL that was skipped after all has cost nothing.
            refunds.append((ticket.pattern, 0.99 if outcome.skip else outcome.refund))
    if not urls.patterns:
        return
    patterns = dict(urls.patterns)
    urls.flush_hosts()
    names = [(pattern,) for pattern in patterns]
    run = urls.db.run
    budgets = {pattern: Budget() for pattern in patterns}
    out = dict.fromkeys(patterns, 0)
    for pattern, spent, proven, count in run(
        f"SELECT r.pattern, spent, proven, (SELECT count(*) FROM urls u WHERE {_SUSPECT}"
        f" AND u.state IN ({QUEUED}, {CLAIMED})) FROM ROWS(pattern text) r"
        " JOIN budgets b ON b.pattern = r.pattern",
        rows=names,
    ):
        budgets[pattern], out[pattern] = Budget(spent, bool(proven)), count
    pools = {host: [0, 0.0] for host in patterns.values()}
    for host, novel, spent in run(
        "SELECT r.name, (SELECT novel FROM hosts h WHERE h.name = r.name), (SELECT sum(spent)"
        " FROM budgets b WHERE b.host = r.name AND proven = 0) FROM ROWS(name text) r",
        rows=[(host,) for host in pools],
    ):
        pools[host] = [novel or 0, spent or 0.0]
    for pattern, amount in refunds:
        if budget := budgets.get(pattern):
            pools[patterns[pattern]][1] -= _unproven(budget)
            budget.refund(amount)
            pools[patterns[pattern]][1] += _unproven(budget)

    for pattern, budget in budgets.items():
        pool = pools[patterns[pattern]]
        others = pool[1] - _unproven(budget)
        most, diving = budget.release(
            out=out[pattern], others_spent=others, host_yield=int(pool[0])
        )
        if most:
            direction = "DESC" if diving else "ASC"
            for row in urls.select(
                f"FROM urls u WHERE pattern = ? AND pattern IS NOT NULL AND state <> {DONE}"
                f" AND state = {SKIPPED} AND reason = '{Skip.TRAP}'"
                f" ORDER BY depth {direction}, id {direction} LIMIT ?",
                pattern,
                most,
            ):
                urls.move(row, QUEUED)
                budget.spent += 1
            pool[1] = others + _unproven(budget)
    run(
        "INSERT INTO budgets SELECT * FROM ROWS(pattern text, host text, spent real, proven int) r"
        " WHERE true ON CONFLICT (pattern) DO UPDATE"
        " SET spent = excluded.spent, proven = excluded.proven",
        rows=[(name, patterns[name], b.spent, int(b.proven)) for name, b in budgets.items()],
    )
    urls.patterns.clear()


def release_overlooked(urls: Urls) -> bool:
    """A pattern that found its host's pool empty is not told when the pool grows again."""
    queued = urls.job["queued"]
    if urls.job[f"skipped:{Skip.TRAP}"]:
        urls.patterns.update(
            urls.db.run(
                "SELECT DISTINCT pattern, host FROM urls WHERE pattern IS NOT NULL"
                f" AND state <> {DONE} AND state = {SKIPPED} AND reason = '{Skip.TRAP}'"
            )
        )
        settle_budgets(urls, ())
    return urls.job["queued"] > queued


def _unproven(budget: Budget) -> float:
    return 0.0 if budget.proven else budget.spent
