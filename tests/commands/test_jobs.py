"""What the four commands share: errors, pipes, terminals, running jobs and PostgreSQL."""

import json
import os
import pty
import shutil
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from crawlproj import Job
from crawlproj.commands.jobs import run_directly
from crawlproj.reports.jobs import opened, visits
from crawlproj.reports.status import status_of
from crawlproj.store import queries
from crawlproj.store.folder import JobFolder
from tests.commands.generated import generate, url_of
from tests.crawling import environment, wait_until
from tests.postgres import PostgresServer
from tests.sites import Answer, graph, page


def scrapy(*words, stdout):
    line = [sys.executable, "-m", "scrapy", *map(str, words)]
    return subprocess.run(line, env=environment(), stdout=stdout, stderr=subprocess.PIPE, text=True)


def one_line(result):
    assert (result.stdout, result.stderr.count("\n")) == ("", 1), result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("status nowhere", "nowhere is not a job folder"),
        ("status JOB --max-age soon", "--max-age: 'soon' is not a length of time"),
        ("report JOB --jsno", "no option --jsno"),
        ("report JOB --html .", "is a folder"),
        ("page JOB", "expected page DIR URL"),
        ("page JOB ftp://host/", "not an http or https URL"),
        ("export JOB markdwn out", "Did you mean markdown?"),
        ("export JOB csv /dev/full", "cannot write /dev/full"),
    ],
)
def test_a_mistake_gets_one_line(untidy, crawl, words, said):
    line = [untidy.folder if word == "JOB" else word for word in words.split()]
    assert said in one_line(crawl.command(*line, code=2))


def test_a_command_names_the_argument_that_it_needs(serve, crawl, tmp_path):
    site = serve(graph({"/": []}))
    crawl(site.url)
    assert "-a warc=yes" in one_line(crawl.command("page", "job", site.url, "--body", code=2))
    assert "-a extract=html" in one_line(crawl.command("export", "job", "html", "out", code=2))
    assert "extract=markdown" in one_line(crawl.command("export", "job", "markdown", "out", code=2))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "damage", "said"),
    [
        ("pages.jsonl", lambda data: data[:-9], "shorter than the crawl left it"),
        ("pages.jsonl", lambda data: b"x" + data, "not as the crawl left it"),
        ("state/store.sqlite", lambda data: data[:5000], "malformed"),
    ],
)
def test_a_damaged_job_gets_one_line(untidy, crawl, tmp_path, name, damage, said):
    path = shutil.copytree(untidy.folder, tmp_path / "job") / name
    path.write_bytes(damage(path.read_bytes()))
    assert said in one_line(crawl.command("report", "job", "--html", "r.html", code=2))
    assert [path.name for path in tmp_path.iterdir()] == ["job"]


def test_uncommitted_bytes_are_passed_over_and_nothing_is_changed(untidy, crawl, tmp_path):
    folder = shutil.copytree(untidy.folder, tmp_path / "job")
    committed = (folder / "pages.jsonl").read_text()
    (folder / "pages.jsonl").write_text(committed + '{"url":"http://torn')
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert crawl.command("export", "job", "jsonl", "-").stdout == committed
    assert "torn" not in crawl.command("report", "job", code=1).stdout
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("words", [["report"], ["export", "csv", "-"]])
def test_a_closed_pipe_ends_a_command_quietly(untidy, words):
    reading, writing = os.pipe()
    os.close(reading)
    result = scrapy(words[0], untidy.folder, *words[1:], stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


def test_a_full_disk_behind_standard_output_gets_one_line(untidy):
    with Path("/dev/full").open("wb") as full:
        result = scrapy("status", untidy.folder, stdout=full)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_a_body_on_a_terminal_is_escaped(untidy):
    screen, terminal = pty.openpty()
    result = scrapy("page", untidy.folder, untidy.url("/hostile"), "--body", stdout=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert result.returncode == 0
    assert b"\\x1b[2J" in shown
    assert b"\x1b" not in shown


def test_a_crawl_that_reached_nothing_is_not_called_sound(serve, crawl):
    site = serve({"/robots.txt": Answer("User-agent: *\nDisallow: /", content_type="text/plain")})
    crawl(site.url, code=1)
    assert "No page has been crawled" in crawl.command("report", "job", "--html", "r.html").stderr


def test_other_commands_load_none_of_this():
    names = ", ".join(f"crawlproj.commands.{n}" for n in ("status", "page", "report", "export"))
    code = f"import sys, {names}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True)
    heavy = {"numpy", "jinja2", "crawlproj.store", "crawlproj.reports.jobs"}
    assert not heavy & set(loaded.split())


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, monkeypatch):
    if request.param == "sqlite":
        yield None
        return
    with PostgresServer() as server:
        monkeypatch.setenv("PGPASSWORD", server.password)
        yield server.url


def test_a_running_job_is_seen_at_one_commit(serve, crawl, tmp_path, store):
    go_on = threading.Event()
    site = serve(graph({"/": ["/held", "/missing"], "/later": []}) | {"/missing": None})
    site.routes["/held"] = lambda asked: go_on.wait(100) and page("held", "/later")
    running = crawl.start(site.url, store=store, warc="yes", DOWNLOAD_TIMEOUT=100)

    def ask(*words, code=0):
        return json.loads(crawl.command(words[0], "job", *words[1:], "--json", code=code).stdout)

    try:
        wait_until(lambda: {"/held", "/missing"} <= set(site.paths()))
        wait_until(lambda: ask("status")["failed"])
        status = ask("status")
        assert (status["state"], status["fetched"], status["queued"]) == ("running", 1, 1)
        assert ask("page", f"{site.url}held")["why"] == "Queued: a worker has it in hand."
        assert crawl.command("page", "job", site.url, "--body").stdout == site.routes["/"]
        assert ask("report", code=1)["broken_links"][0]["linked_from"] == [site.url]
        assert ask("export", "csv", "early.csv")["written"] == 2
        with opened(tmp_path / "job") as reader:
            go_on.set()
            wait_until(lambda: ask("status")["fetched"] == 3)
            assert len(list(visits(reader))) == 2
            assert status_of(reader, None)["hosts"] == status["hosts"]
    finally:
        go_on.set()
    assert len(running.finish().records) == 4
    assert ask("status")["state"] == "finished"
    if store:
        refused = crawl.command("status", "job", env={"PGPASSWORD": "wrong"}, code=2)
        assert "password" in one_line(refused)


@pytest.mark.parametrize(
    "words", ["status", "report --csv out", "diff JOB", "export xlsx out", "export mirror out"]
)
def test_a_command_that_only_reads_needs_no_scrapy(untidy, tmp_path, words):
    name, *rest = (str(untidy.folder) if word == "JOB" else word for word in words.split())
    code = (
        "import sys; from crawlproj.commands.jobs import run_directly;"
        " assert run_directly(sys.argv[1:]) in (0, 1); assert 'scrapy' not in sys.modules"
    )
    line = [sys.executable, "-c", code, name, untidy.folder, *rest]
    subprocess.run(line, cwd=tmp_path, env=environment(), check=True, capture_output=True)


@pytest.mark.parametrize(
    "words", ["crawl site", "status job -h", "status job --nolog", "report --csv"]
)
def test_scrapy_gets_the_lines_that_only_it_understands(words):
    assert run_directly(words.split()) is None


def test_gaps_in_the_ids_of_urls_change_nothing(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(queries, "_VISITS_AT_ONCE", 7)
    seen = []
    for step in (1, 10**12):
        monkeypatch.chdir(tmp_path)
        shutil.rmtree("job", ignore_errors=True)
        generate("job", 70, audited=True, id_step=step)
        with closing(JobFolder(Path("job")).connect()) as db, db.writing():
            db.run("UPDATE urls SET reason = 'depth' WHERE id > ?", 50 * step)
        for words in ("status job", f"page job {url_of(9)}", "report job --json", "diff job job"):
            assert run_directly(words.split()) in (0, 1)
        seen.append((capfd.readouterr().out, [skip.url for skip in Job("job").skipped()]))
    assert seen[0] == seen[1]
    assert seen[1][1] == [url_of(number) for number in range(50, 70)]
