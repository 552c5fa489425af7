import csv
import json
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.errors import InputError
from crawlproj.exports.filenames import place_of
from crawlproj.exports.page_folder import page_folder
from crawlproj.items import RECORD_KEYS
from crawlproj.urls import resolve
from tests.commands.untidy import HOSTILE, RUSSIAN, ZIPPED
from tests.crawling import read_lines
from tests.sites import graph, prose


def exported(folder):
    return {e["url"]: folder / e["file"] for e in read_lines(folder / "index.jsonl")}


def write(folder, urls):
    with page_folder(folder, ".md") as pages:
        for url in urls:
            pages.add({"url": url, "depth": 1}, url.encode())
    return exported(folder)


def test_jsonl_is_the_records(untidy, tmp_path):
    result = untidy.json("export", "jsonl", tmp_path / "new" / "all.jsonl")
    assert result["written"] == len(untidy.records)
    records = (untidy.folder / "pages.jsonl").read_bytes()
    assert (tmp_path / "new" / "all.jsonl").read_bytes() == records


def test_csv_runs_no_formula(untidy, tmp_path):
    for _ in range(2):  # An earlier export is replaced.
        untidy.run("export", "CSV", tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["url"]: row for row in csv.DictReader(file)}
    assert len(rows) == len(untidy.records)
    assert tuple(rows[untidy.site.url]) == RECORD_KEYS
    assert rows[untidy.url("/hostile")]["title"] == f"'{HOSTILE}"
    assert rows[untidy.url("/russian")]["title"] == "Привет"


def test_an_unrelated_file_is_replaced_only_by_force(untidy, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    assert "--force" in untidy.run("export", "jsonl", path, code=2).stderr
    assert "--force" in untidy.run("report", "--html", path, code=2).stderr
    assert path.read_text() == "mine"
    untidy.run("export", "jsonl", path, "--force")
    assert len(read_lines(path)) == len(untidy.records)
    assert list(tmp_path.iterdir()) == [path]


def test_a_crawls_own_files_are_never_replaced(untidy, tmp_path):
    (tmp_path / "link").symlink_to(untidy.folder / "pages.jsonl")
    for words in (("csv", tmp_path / "link", "--force"), ("html", untidy.folder / "state")):
        assert "belongs to a crawl" in untidy.run("export", *words, code=2).stderr


def test_html_and_markdown_from_the_archive_share_a_folder(untidy, tmp_path):
    untidy.run("export", "html", tmp_path)
    files = exported(tmp_path)
    good = [r for r in untidy.records.values() if r["status"] == 200 and not r["error"]]
    index = read_lines(tmp_path / "index.jsonl")
    assert [(e["url"], e["depth"]) for e in index] == [(r["url"], r["depth"]) for r in good]
    assert files[untidy.site.url] == tmp_path / untidy.site.host.replace(":", "_") / "index.html"
    assert files[untidy.url("/zipped")].read_text() == ZIPPED
    assert files[untidy.url("/russian")].read_bytes() == RUSSIAN.encode("utf-8-sig")

    untidy.run("export", "markdown", tmp_path)
    assert len(read_lines(tmp_path / "index.jsonl")) == 2 * len(good)
    markdown = exported(tmp_path)[untidy.url("/russian")].read_text()
    assert "Съешь ещё" in markdown
    assert "<p>" not in markdown


def test_markdown_is_the_content_of_the_matching_pages(serve, crawl, tmp_path):
    site = serve(graph({"/": ["/docs/a.html", "/other"]}))
    site.routes["/docs/a.html"] = f"<h1>Heading</h1><p>{prose('a')}"
    record = crawl(site.url, extract="markdown", match="/docs/").by_path["/docs/a.html"]
    crawl.command("export", "job", "markdown", "out")
    (path,) = exported(tmp_path / "out").values()
    assert (path.parts[-2:], path.read_text().strip()) == (
        ("docs", "a.md"),
        record["content"].strip(),
    )
    assert json.loads(crawl.command("export", "job", "jsonl", "-").stdout) == record


def test_urls_that_would_collide_get_a_file_each(tmp_path):
    paths = [
        *("", "index", "index.html", "?", "a", "A", "a/", "a//", "a.html", "a.md", "a.md/b", "A/b"),
        *("a/b", "a%2Fb", "a_b", "a?b", "caf%C3%A9", "cafe%CC%81", "con", "nul.txt", "%00", "%ff"),
        *("..%2F..%2F..%2Fout", "%2e%2e%5c", "...", "-rf", "x" * 900, "x" * 901, "d/" * 3000),
        "%E2%82%AC" * 200,
    ]
    urls = [f"http://h/{path}" for path in paths] + ["http://index.jsonl/", "http://../x"]
    files = write(tmp_path / "out", urls)
    assert {url: path.read_text() for url, path in files.items()} == {url: url for url in urls}
    assert len({str(path).casefold() for path in files.values()}) == len(urls)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert write(tmp_path / "out", urls) == files
    assert len(list(tmp_path.rglob("*.md"))) == len(urls)


def test_requests_to_one_url_get_a_file_each(tmp_path):
    write(tmp_path, ["http://h/search"] * 4)
    assert len(list(tmp_path.rglob("*.md"))) == 4


def test_files_and_links_in_the_way_are_left_alone(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    (out / "h" / "folder.md").mkdir(parents=True)
    outside.mkdir()
    (out / "h" / "mine.md").write_text("mine")
    (out / "h" / "file").write_text("mine")
    (out / "h" / "linked").symlink_to(outside)
    (out / "h" / "dangling.md").symlink_to(outside / "target")
    urls = [f"http://h/{path}" for path in ("mine", "file/a", "linked/a", "dangling", "folder")]
    assert [path.read_text() for path in write(out, urls).values()] == urls
    assert (out / "h" / "mine.md").read_text() == (out / "h" / "file").read_text() == "mine"
    assert not list(outside.iterdir())

    (outside / "index.jsonl").write_text('{"mine": true}\n')
    with pytest.raises(InputError, match="not the index of an export"):
        write(outside, urls)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text(max_size=150) | st.sampled_from(["/", "%2e", "%2F", ".", "?", "%5C", " "])))
def test_every_name_is_plain(pieces):
    folders, stem = place_of(resolve("http://h/" + "".join(pieces)))
    assert PurePosixPath(*folders, stem).parts == (*folders, stem)
    for name in (*folders, stem):
        assert name.isprintable()
        assert 0 < len(name.encode()) <= 101
        assert not set(name) & set('\\:*?"<>| ')
        assert "." not in (name[0], name[-1])
