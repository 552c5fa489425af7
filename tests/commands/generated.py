"""Writes the job folder of a large crawl without crawling.

python -m tests.commands.generated FOLDER PAGES [audit]
"""

import random
import sys
import time
from contextlib import closing
from pathlib import Path

import orjson

from crawlproj.content.document import Document
from crawlproj.content.facts import LINK, NOTE, read_facts
from crawlproj.items import RECORD_KEYS
from crawlproj.model import KEY_SIZE
from crawlproj.store.folder import JobFolder
from crawlproj.store.job_row import save_job
from crawlproj.store.schema import DONE, JobState, create_tables
from crawlproj.store.urls import halves
from crawlproj.urls import fingerprint, path_of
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


def _facts(url, links):
    """Notes for a page with a logo that has no alt text. Every tenth link has a fragment."""
    facts = read_facts(Document("<h1 id=name>Item</h1><img src=/logo.png>", url))
    facts.references = [
        (path_of(link) + "#name" * (line % 10 == 0), line, link[-12:], LINK)
        for line, link in enumerate(links, 1)
    ]
    return orjson.dumps({NOTE: facts.packed()}).decode()


def generate(path, size, more=lambda number: {}, *, audited=False, id_step=1):
    """`more` gives keys that replace those of a page's record. `id_step` leaves gaps in the ids."""
    folder = JobFolder(Path(path))
    folder.lock()
    folder.label.ending = "finished"
    folder.save_label()
    job = JobState(
        identity={"seed": url_of(0), "spider": "site", "extract": "markdown"}
        | ({"audit": "yes"} if audited else {}),
        urls=size * id_step,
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
                *((number + 1) * id_step, *halves(keys[number]), HOST, url, depth, DONE),
            )
            credited = b"".join(keys[target][:KEY_SIZE] for target in targets)
            beside = fingerprint(record["location"])[:KEY_SIZE] if status == 301 else b""
            db.run(
                "INSERT INTO visits (number, id, status, start, length, credited, uncredited,"
                " beside, notes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(number + 1, (number + 1) * id_step, status, start, length, credited, b"", beside),
                _facts(url, [urls[target] for target in targets]) if audited and targets else None,
            )
            job.count({200: "pages", 301: "redirects", 404: "failed"}[status])
        job.lengths["pages.jsonl"] = pages.tell()
        save_job(db, job)
    folder.unlock()


if __name__ == "__main__":
    generate(sys.argv[1], int(sys.argv[2]), audited="audit" in sys.argv[3:])
