"""Writes the job folder of a large crawl without crawling.

python -m tests.commands.generated FOLDER PAGES
"""

import random
import sys
import time
from contextlib import closing
from pathlib import Path

import orjson

from crawlproj.items import RECORD_KEYS
from crawlproj.model import KEY_SIZE
from crawlproj.store.folder import JobFolder
from crawlproj.store.schema import DONE, JobState, create_tables, save_job
from crawlproj.store.urls import halves
from crawlproj.urls import fingerprint
from tests.sites import prose

HOST = "shop.example"
MENU = 20
"""Every page links to this many first ones, and to 30 others."""
DEAD = 7
"""A page of the menu that is broken."""


def url_of(number):
    return f"https://{HOST}/" + (f"catalogue/{number % 97}/item-{number}.html" if number else "")


def status_of(number):
    return 404 if number == DEAD else {50: 404, 60: 301, 61: 301}.get(number % 100, 200)


def generate(path, size, more=lambda number: {}):
    """`more` gives keys that replace those of a page's record."""
    folder = JobFolder(Path(path))
    folder.lock()
    folder.label.ending = "finished"
    folder.save_label()
    job = JobState(
        identity={"seed": url_of(0), "spider": "site", "extract": "markdown"},
        urls=size,
        visits=size,
    )
    urls = [url_of(number) for number in range(size)]
    keys = [fingerprint(url) for url in urls]
    chance, text = random.Random(1), prose("text", 500)
    with (
        closing(folder.connect()) as db,
        db.writing(),
        (folder.path / "pages.jsonl").open("wb") as pages,
    ):
        create_tables(db)
        for number, url in enumerate(urls):
            status, depth = status_of(number), number.bit_length() // 3
            targets = [*range(MENU), *chance.sample(range(MENU, size), 30)] * (status == 200)
            record = dict.fromkeys(RECORD_KEYS) | {
                "url": url,
                "depth": depth,
                "status": status,
                "location": url_of(number + 1) if status == 301 else None,
                "fetched_at": time.strftime("%FT%TZ", time.gmtime(1.8e9 + number**0.9)),
                "elapsed": round(chance.lognormvariate(-1.8, 1), 4),
                "size": chance.randrange(8000, 90_000),
                "title": f"{prose(number - (number % 40 == 1), 4).title()} | Shop",
                "content": text,
                "links": [urls[target] for target in targets] if targets else None,
                **more(number),
            }
            start, length = pages.tell(), pages.write(orjson.dumps(record) + b"\n")
            db.run(
                "INSERT INTO urls (id, key, tail, host, url, depth, rank, state, attempts)"
                " VALUES (?, ?, ?, ?, ?, ?, 0, ?, 0)",
                *(number + 1, *halves(keys[number]), HOST, url, depth, DONE),
            )
            credited = b"".join(keys[target][:KEY_SIZE] for target in targets)
            beside = fingerprint(record["location"])[:KEY_SIZE] if status == 301 else b""
            db.run(
                "INSERT INTO visits (number, id, status, start, length, credited, uncredited,"
                " beside) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *(number + 1, number + 1, status, start, length, credited, b"", beside),
            )
            job.count({200: "pages", 301: "redirects", 404: "failed"}[status])
        job.lengths["pages.jsonl"] = pages.tell()
        save_job(db, job)
    folder.unlock()


if __name__ == "__main__":
    generate(sys.argv[1], int(sys.argv[2]))
