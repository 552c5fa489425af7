"""Jobs that format 1's own code wrote, and was killed in, resume whole.

`python -m tests.crawls.test_format_1 CHECKOUT` makes them again, from a checkout of 29fbe6a.
"""

import csv
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlproj.store import migrations
from crawlproj.store.folder import JobFolder
from crawlproj.store.job_row import load_job
from crawlproj.store.postgres import Postgres
from tests.crawling import Crawler, environment, read_lines, wait_until
from tests.postgres import PostgresServer
from tests.sites import Answer, Site, page, redirect
from tests.store.test_postgres import unique_keys_without_host

JOBS = Path(__file__).with_name("format_1")
# The site is reached as a proxy, so that its URLs hold no port.
HOME = "http://shop.test/"
PAGES = {
    "": page("Shop", "/moved", "/gone", "/secret", "http://elsewhere.test/", "/1", "/2", "/list/1"),
    "moved": redirect("/target"),
    "gone": Answer("Gone", 404),
    "target": page("Target"),
    **{f"{n}": page(n, f"/{n + 2}" if n < 11 else "/") for n in range(1, 13)},
    # Format 1 took pages with no text of their own for a possible trap.
    **{f"list/{n}": f"<a href=/list/{min(n + 1, 8)}>Next</a>" for n in range(1, 9)},
}
ROUTES = {HOME + path: answer for path, answer in PAGES.items()}
ROBOTS = {f"{HOME}robots.txt": Answer("User-agent: *\nDisallow: /secret", content_type=None)}


def options(site, server):
    store = {"store": server.url, "job": "old"} if server else {}
    return {"proxy": site.origin, "warc": "yes", **store}


@pytest.fixture(params=["sqlite", "postgres"])
def server(request, tmp_path):
    """Unpacks the job. It is None for SQLite."""
    with tarfile.open(JOBS / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path)
    if request.param == "sqlite":
        yield None
        return
    with PostgresServer() as server:
        server.client("psql", "--set=ON_ERROR_STOP=1", "--file", tmp_path / "dump.sql")
        label = tmp_path / "job/state/job.json"
        label.write_text(label.read_text().replace(":PORT/", f":{server.port}/"))
        yield server


def test_a_killed_job_is_read_and_then_resumed(server, serve, crawl, tmp_path):
    before = crawl.command("export", "job", "jsonl", "old.jsonl")
    old = read_lines(tmp_path / "old.jsonl")
    assert 5 < len(old) < len(PAGES), before.stderr

    site = serve(ROUTES | ROBOTS)
    result = crawl(HOME, "-o", "feed.csv", **options(site, server))
    urls = [record["url"] for record in result.records]
    assert result.records[: len(old)] == old
    assert sorted(urls) == sorted(ROUTES)
    assert sorted(path for path in site.paths() if path in ROUTES) == sorted(urls[len(old) :])
    assert result.skipped == {f"{HOME}secret": "robots", "http://elsewhere.test/": "scope"}

    with (tmp_path / "feed.csv").open(encoding="utf-8-sig", newline="") as feed:
        assert [row["url"] for row in csv.DictReader(feed)] == urls
    for record in result.records:
        with (result.folder / record["warc"]["file"]).open("rb") as file:
            file.seek(record["warc"]["offset"])
            assert next(ArchiveIterator(file)).rec_headers["WARC-Target-URI"] == record["url"]


_KILLED_MIGRATION = """
import os, signal, sys
from crawlproj.__main__ import main
from crawlproj.store import migrations

def kill(db):
    db.run("SELECT 1")
    os.kill(os.getpid(), signal.SIGKILL)

steps, done = migrations._STEPS[1], int(sys.argv.pop(1))
migrations._STEPS[1] = (*steps[:done], kill)
main()
"""


def test_a_kill_during_the_migration_leaves_format_1_whole(server, serve, crawl, tmp_path):
    crawl.command("export", "job", "jsonl", "old.jsonl")
    site, steps = serve(ROUTES | ROBOTS), len(migrations._STEPS[1])
    given = [f"-a{name}={value}" for name, value in options(site, server).items()]
    for done in (1, steps // 2, steps):
        words = [sys.executable, "-c", _KILLED_MIGRATION, str(done), HOME, "-sJOBDIR=job", *given]
        run = subprocess.run(words, cwd=tmp_path, env=environment(), capture_output=True, text=True)
        assert run.returncode == -signal.SIGKILL, run.stderr
        with closing(JobFolder.existing(tmp_path / "job").connect()) as db:
            assert load_job(db).format == 1 and db.run("SELECT * FROM gates")
    old, records = read_lines(tmp_path / "old.jsonl"), crawl(HOME, **options(site, server)).records
    assert records[: len(old)] == old
    assert sorted(record["url"] for record in records) == sorted(ROUTES)
    if server:
        with closing(Postgres(server.url, "old")) as db:
            assert unique_keys_without_host(db) == []


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PostgresServer.password)


def make(checkout, name, server=None):
    """One run writes the feed and stops at a limit. The next is killed with a page in flight."""
    folder, killed = Path(tempfile.mkdtemp()), threading.Event()
    site = Site(ROUTES | ROBOTS | {f"{HOME}7": lambda asked: killed.wait() and ""})
    crawl, given = Crawler(folder), {"env": {"PYTHONPATH": checkout}, **options(site, server)}
    crawl(HOME, "-o", "feed.csv", CLOSESPIDER_PAGECOUNT=6, **given)
    crawl.start(HOME, "-o", "feed.csv", DOWNLOAD_DELAY=0.3, **given)
    wait_until(lambda: f"{HOME}7" in site.paths())
    crawl.close()
    killed.set()
    site.stop()
    (folder / "job/crawl.log").unlink()
    if server:
        server.client("pg_dump", "--no-owner", "--file", folder / "dump.sql")
        label = folder / "job/state/job.json"
        label.write_text(label.read_text().replace(f":{server.port}/", ":PORT/"))
    with tarfile.open(JOBS / f"{name}.tar.xz", "w:xz") as archive:
        archive.add(folder, ".")


if __name__ == "__main__":
    make(sys.argv[1], "sqlite")
    with PostgresServer() as postgres:
        make(sys.argv[1], "postgres", postgres)
