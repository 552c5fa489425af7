"""The far end of a long queue, which is kept in order of rank and not by host.

To queue a URL rewrites a random page of the queue's index and one of `hosts`, while the backlog
only grows at its end. A URL moves to its host's queue when the crawl reaches its depth, or when a
worker is short of work. Most URLs of a very long queue never get that far.
"""

from math import inf

from crawlproj.model import Batch
from crawlproj.store.candidates import Choice, ask_choice
from crawlproj.store.schema import BACKLOG, QUEUED
from crawlproj.store.urls import Urls

_AT_ONCE = 1024


def choose(urls: Urls, worker: int, batch: Batch, now: float) -> Choice:
    """The best hosts, with the backlog taken into account."""
    choice = ask_choice(urls, worker, batch, now)()
    if admitted := admit(urls, choice.reach):
        choice = ask_choice(urls, worker, batch, now)()
        choice.more |= admitted == _AT_ONCE and choice.reach == inf
    return choice


def admit(urls: Urls, up_to_rank: float = inf) -> int:
    """Queue the best URLs of the backlog. Returns how many."""
    if not urls.has_backlog:
        return 0
    rest = f"FROM urls u WHERE state = {BACKLOG} AND rank <= ? ORDER BY rank, id LIMIT ?"
    rows = urls.select(rest, up_to_rank, _AT_ONCE)
    for row in rows:
        urls.move(row, QUEUED)
    return len(rows)
