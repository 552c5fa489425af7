"""Puts the pages' WARC records into the files. What pages share goes in once for the whole job."""

from typing import Any

import orjson

from crawlproj.model import Outcome
from crawlproj.store.database import Database
from crawlproj.store.files import Files
from crawlproj.store.schema import JobState, to_json
from crawlproj.store.urls import halves


def write_captures(
    db: Database, files: Files, job: JobState, worker: int, outcomes: list[Outcome]
) -> None:
    """Tells each record where its own response is, and its page as the browser left it."""
    captures = {each.key: each for outcome in outcomes for each in outcome.captures}
    if not captures:
        return
    keys = {halves(key): key for key in captures}
    places: dict[bytes, Any] = {
        keys[key, tail]: orjson.loads(place)
        for key, tail, place in db.select_plain(
            "SELECT c.key, c.tail, place FROM ROWS(key int, tail int) r"
            " JOIN captures c ON c.key = r.key AND c.tail = r.tail",
            rows=list(keys),
        )
    }
    new = [each for key, each in captures.items() if key not in places]
    written = files.append_warc(job, worker, [each.members for each in new])
    places.update(zip((each.key for each in new), written, strict=True))
    db.run(
        "INSERT INTO captures SELECT * FROM ROWS(key int, tail int, place text) r",
        rows=[(*halves(each.key), to_json(places[each.key])) for each in new],
    )
    for outcome in outcomes:
        own = {each.part: places[each.key] for each in outcome.captures if each.part}
        if outcome.record and own:
            outcome.record["warc"] = own.pop("response") | own
