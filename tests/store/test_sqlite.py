"""What only the SQLite side of the store does."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from crawlproj.store import sqlite
from crawlproj.store.sqlite import Sqlite


def test_rows_fetched_in_one_step_are_exact(tmp_path):
    chance = random.Random(1)
    rows = [
        (chance.getrandbits(63), chance.uniform(-1, 1) * 10 ** chance.randint(-20, 18), text)
        for text in ('"é\\\n', "[1]", None) * 500
    ]
    with closing(Sqlite(tmp_path / "store")) as db:
        found = db.select_plain("SELECT a, b, c FROM ROWS(a int, b real, c text) r", rows=rows)
    assert list(map(tuple, found)) == rows


def test_the_log_stays_short_while_several_workers_write(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_SHORTEST_LOG", 1 << 20)
    monkeypatch.setattr(sqlite, "_CHANGES_PER_CHECKPOINT", 100)
    path = tmp_path / "store"

    def write(db):
        longest = 0
        for _ in range(300):
            with db.writing():
                db.run("UPDATE filler SET data = randomblob(2000)")
            longest = max(longest, (tmp_path / "store-wal").stat().st_size)
        return longest

    with closing(Sqlite(path)) as a, closing(Sqlite(path)) as b, closing(Sqlite(path)) as c:
        a.run("CREATE TABLE filler (data BYTES)")
        a.run("INSERT INTO filler SELECT * FROM ROWS(data int) r", rows=[(1,)] * 100)
        with ThreadPoolExecutor() as threads:
            # They write 180 MB in all.
            assert max(threads.map(write, (a, b, c))) < 50 << 20
