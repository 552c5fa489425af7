"""--baseline, --fail-on, --ignore, and the files that CI services read."""

import csv
import json
from xml.etree import ElementTree

import pytest

from crawlproj.errors import InputError
from crawlproj.reports.policy import Policy
from tests.audit.pages import audit, build, sound
from tests.crawling import Crawler

HOSTILE = "=cmd|' /C calc'!A0 \x1b[2J\uffff<b>"
FOOTER = '<a href="/imprint">Imprint</a>'
FILES = {
    "index.html": sound("home", "a.html", "b.html", "gone.html", "a.html#lost", body=FOOTER),
    "a.html": sound(
        "a", h1=False, body=f'{FOOTER}<a href="odd">{HOSTILE.replace("<", "&lt;")}</a>'
    ),
    "b.html": sound("b", body=FOOTER),
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """An audit of FILES, with its report in baseline.json."""
    crawler = Crawler(tmp_path_factory.mktemp("ci"))
    report = audit(crawler, build(crawler.cwd / "site", FILES), "-s", "JOBDIR=job", code=1)
    (crawler.cwd / "baseline.json").write_text(json.dumps(report), "utf-16")
    return crawler


def test_known_faults_pass_on_another_port_and_path_and_new_ones_fail(job, serve, crawl):
    pages = {f"/v2/{name}": text.replace('"/imprint', '"imprint') for name, text in FILES.items()}
    pages["/v2/index.html"] += '<a href="c.html">New</a>'
    site = serve(pages | {"/v2/c.html": sound("c", "imprint")})
    words = (f"{site.url}v2/index.html", "--baseline", job.cwd / "baseline.json")
    report = audit(crawl, *words, "--fail-on", "notice")
    assert [link["new"] for link in report["broken_links"]] == [False] * 3

    site.routes["/v2/c.html"] = sound("c", "gone.html", "b.html#lost")
    said = crawl.command("audit", *words, "-s", "DOWNLOAD_DELAY=0", code=1).stdout
    said = said.replace(site.origin, "")
    assert '/v2/gone.html\n    linked from /v2/c.html, line 4: "to gone.html"\n\n' in said
    assert "1 broken link, 1 broken fragment. Not shown: 4 in the baseline." in said


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("--fail-on title_missing,alt_missing", 0),
        ("--ignore broken_links,broken_fragments --fail-on error", 0),
        ("--ignore broken_links,broken_fragments --fail-on warning", 1),
        ("--ignore imprint|gone --ignore /a.html", 0),
        ("--ignore imprint|gone --ignore /odd", 1),
    ],
)
def test_what_fails_can_be_chosen(job, words, code):
    job.command("report", "job", *words.split(), code=code)


def test_what_is_ignored_is_left_out_and_counted(job):
    words = ("--ignore", "h1_missing", "--ignore", r"/b\.html", "--ignore", "gone", "--json")
    report = json.loads(job.command("report", "job", *words, code=1).stdout)
    assert [len(link["linked_from"]) for link in report["broken_links"]] == [2, 1]
    assert (report["findings"], report["counts"]["ignored"]) == ([], 2)


def test_csv_and_junit_hold_the_findings_as_text(job):
    for _ in range(2):  # The second run replaces the files of the first.
        result = job.command("report", "job", "--csv", "f.csv", "--junit", "f.xml", code=1)
    assert "\x1b" not in result.stdout
    with (job.cwd / "f.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["check"] for row in rows] == [
        *["broken_links"] * 5,
        "broken_fragments",
        "h1_missing",
    ]
    assert (rows[4]["line"], rows[4]["text"]) == ("4", f"'{HOSTILE}")

    suites = ElementTree.parse(job.cwd / "f.xml").getroot()
    assert suites.get("failures") == "4"
    assert 'line 4: "=cmd|' in suites.findall("*/*/failure")[2].text
    assert suites.find("testsuite[@name='h1_missing']/testcase/skipped") is not None
    assert not len(suites.find("testsuite[@name='title_missing']/testcase"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"fail_on": ["warnings"]}, "Did you mean warning"),
        ({"ignore": ["title_mising"]}, "Did you mean title_missing"),
        ({"ignore": ["*.pdf"]}, "neither a check nor a regular expression"),
        ({"ignore": [""]}, "no value"),
        ({"baseline": "no-such-file"}, "cannot read no-such-file"),
        ({"baseline": __file__}, "is not the output of --json"),
    ],
)
def test_a_bad_option_is_named(options, said):
    with pytest.raises(InputError, match=said):
        Policy(**{"fail_on": [], "ignore": [], "baseline": None} | options)
