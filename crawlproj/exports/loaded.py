"""What a browser loaded for a crawl's pages. It is in the archive, but has no records."""

from collections.abc import Iterator

import orjson

from crawlproj.content.media import media_type
from crawlproj.reports.bodies import archived_at
from crawlproj.reports.jobs import Record
from crawlproj.store.reader import JobReader
from crawlproj.urls import resolve


def loaded_files(reader: JobReader) -> Iterator[Record]:
    """Each archived response of a crawl that renders, with the keys that a mirror reads."""
    if "render" not in reader.job.identity or reader.job.format == 1:
        return
    places = [orjson.loads(place) for (place,) in reader.db.run("SELECT place FROM captures")]
    for place in sorted(places, key=lambda place: (place["file"], place["offset"])):
        archived = archived_at(reader, place)
        if archived.fields["WARC-Type"] != "response":
            continue
        status_line, pairs, body = archived.http()
        headers = {name.lower(): value.decode("latin-1") for name, value in pairs}
        url, status = archived.fields["WARC-Target-URI"], int(status_line.split()[1])
        location = headers.get(b"location") if 300 <= status < 400 else None
        yield {
            "url": url,
            "status": status,
            "location": location and resolve(location, url),
            "content_type": media_type(headers.get(b"content-type", ""))[0],
            "size": len(body),
            "content_hash": None,
            "warc": place,
        }
