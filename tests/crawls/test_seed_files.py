import json

import pytest

from tests.sites import graph, page

FILES = {
    "list.txt": ("# mine\n{0}\n\n  {1}  \n{0}#again\n", "utf-8", 2),
    "excel.csv": ('Name,URL\r\n"Oak, old",{0}\r\nElm,{1}\r\n', "utf-8-sig", 1),
    "german.csv": ("Größe;Adresse\r\n1,5;{0}\r\n2,5;{1}\r\n", "cp1252", 1),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(serve, crawl, name):
    site = serve(graph({"/a": ["/linked"], "/b": []}))
    text, encoding, passed_over = FILES[name]
    (crawl.cwd / name).write_bytes(text.format(f"{site.url}a", f"{site.url}b").encode(encoding))
    result = crawl(seeds=name, scope="seeds")
    assert sorted(result.by_path) == sorted(site.paths()) == ["/a", "/b"]
    assert f"Passed over {passed_over} " in result.stderr


def test_a_file_adds_to_seed_and_the_scope_is_the_union(serve, crawl):
    outside = serve()
    first, second = (serve(graph({"/": ["/more", outside.url]})) for _ in range(2))
    (crawl.cwd / "seeds.txt").write_text(f"{second.host}\n")
    result = crawl(first.url, seeds="seeds.txt")
    assert first.paths() == second.paths() == ["/", "/more"]
    assert result.skipped == {outside.url: "scope"}


def test_a_bad_line_or_a_missing_file_stops_the_run_before_any_request(serve, crawl):
    site = serve()
    (crawl.cwd / "seeds.txt").write_text(f"{site.url}\n" * 500 + "ftp://files/\n")
    for name, words in (("seeds.txt", "line 501"), ("absent.txt", "absent.txt")):
        (line,) = crawl(seeds=name, code=2).stderr.splitlines()
        assert words in line
    assert site.log == []


def test_a_long_file_is_queued_whole_and_resumes_only_with_the_same_seeds(serve, crawl):
    site, file = serve(fallback=lambda asked: page(asked.path)), crawl.cwd / "seeds.txt"
    urls = [f"{site.url}{n}" for n in range(25_000)]
    file.write_text("\n".join(urls))
    crawl(seeds=file, CLOSESPIDER_PAGECOUNT=10)
    assert json.loads(crawl.command("status", "job", "--json").stdout)["queued"] == 24_990

    file.write_text("\n".join(reversed(urls)))
    result = crawl(seeds=file, CLOSESPIDER_PAGECOUNT=20)
    assert sorted(record["url"] for record in result.records) == sorted(urls[:20])
    assert len(site.paths()) == 20

    file.write_text("\n".join(urls[1:]))
    assert "cannot change" in crawl(seeds=file, code=2).stderr
