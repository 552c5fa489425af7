"""What only the SQLite side of the store does."""

import os
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from crawlproj.errors import InputError
from crawlproj.store import mounts, sqlite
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


@pytest.mark.parametrize("is_fixed", [True, False])
def test_the_log_stays_short_while_several_workers_write(tmp_path, monkeypatch, is_fixed):
    monkeypatch.setattr(sqlite, "_MAY_CHECKPOINT_DURING_WRITES", is_fixed)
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


def fill(path, rows):
    with closing(Sqlite(path)) as db, db.writing():
        db.run("CREATE TABLE IF NOT EXISTS filler (data BYTES)")
        db.run("DELETE FROM filler")
        db.run("INSERT INTO filler SELECT randomblob(n) FROM ROWS(n int) r", rows=[(900,)] * rows)


def count(db):
    return db.run("SELECT count(data) FROM filler")[0][0]


def test_an_sqlite_with_the_wal_reset_bug_checkpoints_only_under_the_write_lock(
    tmp_path, monkeypatch
):
    path, checkpoint, refusals = tmp_path / "store", Sqlite._checkpoint, []

    def watched(db):
        with closing(sqlite3.connect(path, timeout=0)) as other:
            try:
                refusals.append(not other.execute("BEGIN IMMEDIATE"))
            except sqlite3.OperationalError:
                refusals.append(True)
        return checkpoint(db)

    monkeypatch.setattr(sqlite, "_MAY_CHECKPOINT_DURING_WRITES", False)
    monkeypatch.setattr(sqlite, "_SHORTEST_LOG", 1 << 20)
    monkeypatch.setattr(sqlite, "_CHANGES_PER_CHECKPOINT", 10)
    monkeypatch.setattr(Sqlite, "_checkpoint", watched)
    fill(path, 100)
    fill(path, 2000)
    assert refusals == [True]


def test_a_reader_of_a_stopped_job_is_not_upset_when_it_resumes(tmp_path):
    fill(path := tmp_path / "store", 100)
    with closing(Sqlite(path, read_only=True)) as reader:
        with reader.reading():
            reader.has_tables()
            fill(path, 2000)
            assert count(reader) == 100
        assert count(reader) == 2000
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            reader.run("DELETE FROM filler")
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture
def mount_as(tmp_path, tmp_path_factory, monkeypatch):
    def mount(kind):
        device, table = tmp_path.stat().st_dev, tmp_path_factory.mktemp("proc") / "mountinfo"
        table.write_text(
            "26 32 999:0 / /other rw shared:1 - cifs //server/share rw\n"
            f"32 2 {os.major(device)}:{os.minor(device)} / /home rw - {kind} server:/home rw\n"
        )
        monkeypatch.setattr(mounts, "_MOUNTS", table)

    return mount


@pytest.mark.parametrize("kind", ["nfs4", "fuse.sshfs"])
def test_a_network_file_system_is_refused_to_a_writer_only(tmp_path, mount_as, kind):
    mount_as("ext4")
    fill(path := tmp_path / "store", 3)
    mount_as(kind)
    with pytest.raises(InputError, match=r"network file system.*local disk"):
        Sqlite(path)
    with closing(Sqlite(path, read_only=True)) as reader:
        assert count(reader) == 3
        assert list(tmp_path.iterdir()) == [path]


def test_a_reader_that_may_not_write_to_the_folder_reads_a_copy(tmp_path, monkeypatch):
    fill(path := tmp_path / "store", 100)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with closing(Sqlite(path, read_only=True)) as reader:
        fill(path, 2000)
        assert count(reader) == 100

    copy = sqlite.shutil.copyfile
    monkeypatch.setattr(sqlite.shutil, "copyfile", lambda *paths: (copy(*paths), fill(path, 4000)))
    with pytest.raises(InputError, match="is being written"):
        Sqlite(path, read_only=True)
