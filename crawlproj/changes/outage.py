"""Tells an outage that looks like an answer from a change of the site.

A broken server may answer every URL with 404, a redirect or one maintenance page. A site that
really removes many pages also stops linking to them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

PATIENCE = 86_400
"""Seconds after which such answers are taken for the truth."""
MANY = 10

type Record = Mapping[str, Any]


def pages_in_outage[K](asked: Iterable[tuple[K, Record, Record]]) -> set[K]:
    """`asked` has the old and the new record of each page that was good, and was asked for again.

    It is an outage if many different pages give one answer now, and most of the linked pages do.
    """
    alike: defaultdict[object, list[tuple[K, object, bool]]] = defaultdict(list)
    linked = 0
    for key, was, now in asked:
        is_linked = bool(now["referer"]) or now["depth"] == 0
        linked += is_linked
        if now["change"] != "same":
            alike[_answer(now)].append((key, was["content_hash"] or key, is_linked))
    # The spellings of one page change together, and are not many pages.
    lost = [
        page
        for group in alike.values()
        if len({content for _, content, _ in group}) >= MANY
        for page in group
    ]
    is_outage = 2 * sum(is_linked for _, _, is_linked in lost) > linked
    return {key for key, _, _ in lost} if is_outage else set()


def _answer(record: Record) -> object:
    if record["location"]:
        return record["location"].partition("?")[0]
    return record["status"] if record["status"] >= 400 else record["content_hash"] or record["url"]
