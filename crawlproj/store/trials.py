"""Lets the site say whether URLs that are named like files, such as /wiki/Node.js, are pages.

When all else is done, a few URLs of each folder and extension get a *trial*: they are fetched, but
keep a record only if they are HTML. If one is, all the others get a trial too.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import batched

from crawlproj.frontier.scope import extension_of
from crawlproj.frontier.traps import pattern_of
from crawlproj.model import Skip
from crawlproj.store.urls import Urls

_AT_ONCE = 20_000


@dataclass(slots=True)
class _Group:
    """The URLs of one folder and extension."""

    untried: list[int] = field(default_factory=list)
    was_tried: bool = False
    has_pages: bool = False

    def next_trials(self) -> set[int]:
        if self.has_pages or not self.untried:
            return set(self.untried)
        return set() if self.was_tried else {self.untried[n] for n in (0, -1)}


def queue_trials(urls: Urls) -> bool:
    """False if there are none left."""
    job = urls.job
    groups = _groups(urls) if job[f"skipped:{Skip.ASSET}"] else []
    ids = sorted(id_ for group in groups for id_ in group.next_trials())
    for part in batched(ids, _AT_ONCE, strict=False):
        for row in urls.where_in("id", part):
            row.pattern, row.extra = None, replace(row.route(), trial=True).to_json()
            urls.place(row)
            urls.edited(row)
        urls.flush()
    if not ids:
        job.files_tried = job.urls
    return bool(ids)


def _groups(urls: Urls) -> list[_Group]:
    groups = defaultdict[tuple[str, str | None], _Group](_Group)
    trial, deepest = '%"trial":true%', urls.plan.limits.depth or 1 << 30
    for first in range(urls.job.files_tried, urls.job.urls, _AT_ONCE):
        for id_, url, is_trial, status in urls.db.run(
            "SELECT u.id, url, extra LIKE ?, status FROM urls u LEFT JOIN visits v ON v.id = u.id"
            f" WHERE u.id > ? AND u.id <= ? AND (reason = '{Skip.ASSET}' OR extra LIKE ?)"
            " AND depth <= ? ORDER BY u.id",
            *(trial, first, first + _AT_ONCE, trial, deepest),
        ):
            group = groups[pattern_of(url), extension_of(url)]
            if is_trial:
                group.was_tried = True
                group.has_pages |= status is not None and status < 300
            else:
                group.untried.append(id_)
    return list(groups.values())
