"""Counts of a crawl's URLs: in all, for each depth and for each host."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from crawlproj.config.secrets import Secrets, query_secrets
from crawlproj.errors import InputError
from crawlproj.items import timestamp
from crawlproj.reasons import SKIPS
from crawlproj.reports.jobs import STATES, opened, state_of
from crawlproj.reports.output import print_json, print_lines, table
from crawlproj.store import queries
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import DONE, SKIPPED

_MOST_ROWS = 20


def show_status(folder: str, *, max_age: str | None, as_json: bool) -> None:
    seconds = None if max_age is None else _seconds(max_age)
    with opened(folder) as reader:
        status = status_of(reader, seconds)
    if as_json:
        print_json(status)
    else:
        print_lines(_lines(status))


def _seconds(max_age: str) -> float:
    from crawlproj.config.arguments import duration

    try:
        return duration(max_age)
    except InputError as error:
        raise InputError(f"--max-age: {error}") from None


class _Tally:
    """Counts URLs by their outcome: in all, for each depth and for each host."""

    def __init__(self) -> None:
        self.total: Counter[str] = Counter()
        self.depths: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self.hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, host: str, depth: int, name: str, amount: int = 1) -> None:
        for counts in (self.total, self.depths[depth], self.hosts[host]):
            counts[name] += amount


def status_of(reader: JobReader, max_age: float | None) -> dict[str, Any]:
    tally = _Tally()
    oldest = timestamp(int(max(0, time.time() - (max_age or 0))))
    for host, depth, state, reason, number, failed, old in queries.count_urls(reader.db, oldest):
        if state == DONE:
            tally.add(host, depth, "fetched", number - failed)
            tally.add(host, depth, "failed", failed)
            tally.add(host, depth, "expired", old)
        else:
            tally.add(host, depth, str(reason) if state == SKIPPED else "queued", number)

    def spelled(counts: Counter[str]) -> dict[str, Any]:
        ages = {"fresh": counts["fetched"] - counts["expired"], "expired": counts["expired"]}
        return {
            "fetched": counts["fetched"],
            **({} if max_age is None else ages),
            "failed": counts["failed"],
            "queued": counts["queued"],
            "skipped": {name: n for name, n in counts.most_common() if name in SKIPS},
        }

    def busiest_first(host: str) -> tuple[int, int, str]:
        counts = tally.hosts[host]
        return -counts["fetched"] - counts["failed"] - counts["queued"], -counts.total(), host

    seed, secrets = reader.job.identity.get("seed", ""), Secrets()
    secrets.add(query_secrets(seed))
    return {
        "seed": secrets.hide(seed),
        "state": state_of(reader),
        **spelled(tally.total),
        "waiting": queries.waiting_hosts(reader.db),
        "depths": {depth: spelled(tally.depths[depth]) for depth in sorted(tally.depths)},
        "hosts": {h: spelled(tally.hosts[h]) for h in sorted(tally.hosts, key=busiest_first)},
    }


def _lines(status: dict[str, Any]) -> Iterator[str]:
    names = [name for name in ("fetched", "fresh", "expired", "failed", "queued") if name in status]
    skipped = status["skipped"]
    yield f"Crawl of {status['seed']}: {STATES[status['state']]}."
    yield ""
    yield from table(
        [(f"  {name}" if name in ("fresh", "expired") else name, status[name]) for name in names]
        + [("skipped", sum(skipped.values()))]
        + [(f"  {SKIPS[reason][0]}", number) for reason, number in skipped.items()]
    )
    for heading, groups in (("depth", status["depths"]), ("host", status["hosts"])):
        rows = [
            [str(group), *(counts[name] for name in names), sum(counts["skipped"].values())]
            for group, counts in islice(groups.items(), _MOST_ROWS)
        ]
        yield ""
        yield from table([[heading, *names, "skipped"], *rows])
        yield from _rest(len(groups))
    if waiting := status["waiting"]:
        yield ""
        for host, why in islice(waiting.items(), _MOST_ROWS):
            yield f"Waiting for {host}: {why}"
        yield from _rest(len(waiting))


def _rest(rows: int) -> Iterator[str]:
    if rows > _MOST_ROWS:
        yield f"and {rows - _MOST_ROWS:,} more, which --json lists"
