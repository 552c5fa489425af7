import csv
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.config.seedfile import SeedFile
from crawlproj.errors import InputError

A, B = "https://example.org/a", "https://example.org/b"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="seeds.txt", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


def refusal(path):
    with pytest.raises(InputError) as caught:
        list(SeedFile(path))
    message = str(caught.value)
    assert str(path) in message
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    "url",
    [
        "example.org/docs",
        "HTTP://Example.org:8080/A?b=c#d",
        "https://example.org/a,b;c=1|2",
        "example.org/map?at=1.5,2.5",
        "https://web.example/2020,https://example.org/",
        "https://user:p,w@example.org/",
        "user:secret@example.org",
        "bücher.example/straße",
        "localhost:8000",
        "intranet:8000/wiki",
        "http://intranet",
        "127.0.0.1/a",
        "http://[::1]:8000/",
    ],
)
def test_lines_come_as_typed(saved, url):
    assert list(SeedFile(saved(f"{url}\n{url}\n"))) == [url, url]
    assert list(SeedFile(saved(f"{url}\n{A}\n"))) == [url, A]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_blank_lines_comments_and_titles_are_counted(saved, newline):
    lines = ["\ufeffSites to crawl, 2024", "", '# a "comment', f" {A}\xa0", "\t", f"{B} # why"]
    seeds = SeedFile(saved(newline.join(lines)))
    for _ in range(2):
        assert (list(seeds), seeds.passed_over) == ([A, B], 4)


@pytest.mark.parametrize("name", ["seeds.csv", "seeds.txt"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    ("table", "passed_over"),
    [
        (f"url~title\n{A}~One\n{B}~Two\n", 1),
        (f"Adresse~Titel\n{A}~Eins\n{B}~Zwei\n", 1),
        (f"One~{A}\nTwo~{B}\n", 0),
        (f"#~Link\n1~{A}\n#2~{A}\n3~{B}\n", 2),
        (f"Export of pages~~\n~~\n~Name~URL\n~One~{A}\n~~\n~Two~{B}\n", 4),
        (f'name~url\n"Two\n# lines~ ""quoted"""~{A}\nTwo~ "{B}" \n', 1),
        (f"Referrer URL~URL\n{B}~{A}\n{A}~{B}\n", 1),
        (f"Node.js~{A}\nreport.pdf~{B}\n", 0),
        (f"name~url\nOne~{A}\nNo site~\nname~url\nTwo~{B}\n", 3),
        (f"url~note\n{A}~x\n{B}\n", 1),
    ],
)
def test_the_url_column_of_a_table(saved, name, delimiter, table, passed_over):
    seeds = SeedFile(saved(table.replace("~", delimiter), name))
    assert (list(seeds), seeds.passed_over) == ([A, B], passed_over)


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        (f"{A},1\n{B},2\n", [A, B]),
        (f"sep=;\nurl;price\n{A},x;1,5\n{B},y;2,5\n", [f"{A},x", f"{B},y"]),
        (f'"{A},x"\n{B}\n', [f"{A},x", B]),
        (f"url\n{A},x\n{B},y\n", [f"{A},x", f"{B},y"]),
        (f"{A};jsessionid=1\n{B}\n", [f"{A};jsessionid=1", B]),
        ("Jo,jo@example.org,example.org,1.5\n", ["example.org"]),
        (f"url,title\n{A} b.pdf,One\n", [f"{A} b.pdf"]),
    ],
)
def test_csv_files(saved, text, urls):
    assert list(SeedFile(saved(text, "seeds.csv"))) == urls


def test_other_columns_need_not_be_utf8(saved):
    assert list(SeedFile(saved(f"Café;{A}\n", "seeds.csv", "cp1252"))) == [A]


@pytest.mark.parametrize(
    ("text", "encoding"), [(f"{A}/café\n", "cp1252"), (f"url\tname\r\n{A}\tOne\r\n", "utf-16")]
)
def test_urls_must_be_utf8(saved, text, encoding):
    assert "line 1: this is not UTF-8" in refusal(saved(text, encoding=encoding))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "no URL"),
        ("# nothing\n\nurl,title\n", "no URL"),
        (f"{A}\n\noops\n{B}\n", "line 3: this is not an http"),
        (f"htp://example.org\n{B}\n", "line 1: this is not an http"),
        (f"{A}\nftp://user:secret@example.org/\n", "line 2: this is not an http"),
        (f"{A}\n{A} {B}\n", "line 2: a space"),
        (f'name,url\n"One\nmore",{A}\nTwo,oops\n', "line 4: column 2 is not"),
        (f"name,url\nOne,oops\nTwo,{B}\n", "line 2: column 2 is not"),
        (f"name,url\nOne,{A}\n{B}\n", "line 3: column 2 is not"),
        (f"name,url\nOne,{A}\nTwo,{B},c\n", "line 3: more cells"),
        (f'name,url\nOne,{A}\n"Two,{B}\nThree,{B}\n', "line 3: a quoted cell"),
        (f"from,to\n{A},{B}\n", "line 2: columns 1 and 2"),
        (f"{A}\n{B},x\n", "line 2: the comma"),
        pytest.param(A * 100_000, "a cell is too long", id="endless line"),
        pytest.param(f"{A}\n" * 2000 + "oops\n", "line 2001", id="late bad row"),
    ],
)
def test_refusals_name_the_line_and_cause(saved, text, expected):
    message = refusal(saved(text, "seeds.csv"))
    assert expected in message
    assert "secret" not in message


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.txt")
    assert "not a regular file" in refusal(tmp_path)


def test_memory_does_not_grow_with_the_file(saved):
    path = saved("".join(f"{A}/{'x' * 200}/{n}\n" for n in range(30_000)))
    tracemalloc.start()
    try:
        assert sum(1 for _ in SeedFile(path)) == 30_000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.tuples(st.text('ab ,;"\n\té', max_size=8), st.text("ab,;|", max_size=5)), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([1, -1]),
)
def test_any_saved_table_round_trips(tmp_path_factory, rows, delimiter, quoting, direction):
    table = [("Name", "URL"), *((name, A + tail) for name, tail in rows)]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows(row[::direction] for row in table)
    assert list(SeedFile(path)) == [url for _, url in table[1:]]
