"""Mistakes in arguments and settings are caught before any request."""

import pytest

from crawlproj import __version__
from tests.sites import graph, tree

MISTAKES = [
    ({"scop": "path"}, ["-a scop", "scope?"]),
    ({"depth": 2}, ["-a depth", "DEPTH_LIMIT"]),
    ({"scope": "domian"}, ["-a scope", "domain?"]),
    ({"traps": "maybe"}, ["-a traps", "maybe"]),
    ({"deny": "("}, ["-a deny", "regular expression"]),
    ({"max_per_host": -1}, ["-a max_per_host", "-1"]),
    ({"css.price": "p["}, ["css.price"]),
    ({"xpath.price": "//p["}, ["xpath.price"]),
    ({"content": "main >"}, ["content", "main >"]),
    ({"css.url": "a"}, ["css.url"]),
    ({"seed": None}, ["-a seed="]),
    ({"seed": "ftp://user:swordfish@files.test/"}, ["-a seed", "files.test"]),
    ({"seeds": "missing.txt"}, ["missing.txt"]),
    ({"DOWNLOAD_DELAY": "soon"}, ["DOWNLOAD_DELAY", "soon"]),
    ({"CLOSESPIDER_PAGECOUNT": "ten"}, ["CLOSESPIDER_PAGECOUNT", "ten"]),
    ({"CLOSESPIDER_TIMEOUT": "1h"}, ["CLOSESPIDER_TIMEOUT", "1h"]),
    ({"POLITENESS_KEY": "domian"}, ["POLITENESS_KEY", "domain?"]),
    ({"DOWNLOAD_SLOTS": "{"}, ["DOWNLOAD_SLOTS"]),
    ({"LOG_LEVEL": "LOUD"}, ["LOUD"]),
]


@pytest.mark.parametrize(("given", "named"), MISTAKES, ids=[str(given) for given, _ in MISTAKES])
def test_a_mistake_gets_one_line_and_code_2(serve, crawl, given, named):
    site = serve(tree(2))
    result = crawl(**{"seed": site.url, **given}, code=2)
    (line,) = result.stderr.splitlines()
    assert [word for word in named if word not in line] == [], line
    assert "swordfish" not in line
    assert site.log == []
    assert not result.folder.exists()


def test_a_misspelt_spider_is_named(crawl):
    assert "Did you mean site?" in crawl.command("crawl", "sight", code=2).stderr


@pytest.mark.parametrize(
    ("yes", "no"), [("YES", "No"), ("True", "FALSE"), ("oN", "off"), ("1", "0")]
)
def test_yes_and_no_have_several_spellings(serve, crawl, yes, no):
    site = serve(graph({"/": ["/paper.pdf"]}))
    crawl(site.url, assets=yes, sitemap=no)
    assert site.paths() == ["/", "/paper.pdf"]


def test_a_misspelt_setting_gets_a_warning_and_an_unhonoured_one_is_refused(serve, crawl):
    site = serve(tree(2))
    result = crawl(site.url, DEPTH_LIMT=1, MY_OWN_SETTING=1, DEPTH_PRIORITY=1, DNS_TIMEOUT=60)
    (warning,) = (line for line in result.stderr.splitlines() if line.startswith("Warning"))
    assert "DEPTH_LIMT" in warning and "DEPTH_LIMIT?" in warning
    assert len(result.records) == 2
    assert "DNS_TIMEOUT cannot be honoured" in crawl(site.url, DNS_TIMEOUT=5, code=2).stderr


def test_defaults_name_the_crawler_and_load_nothing_that_listens(serve, crawl):
    site = serve(tree(2))
    log = (crawl(site.url).folder / "crawl.log").read_text().lower()
    assert {asked.headers["User-Agent"] for asked in site.log} == {f"crawlproj/{__version__}"}
    assert "enabled extensions" in log
    assert "extensions.telnet" not in log
    assert "remotecontrol" not in log


def test_a_job_refuses_another_seed_or_scope(serve, crawl):
    site = serve(tree(3))
    crawl(site.url, CLOSESPIDER_PAGECOUNT=1)
    assert "seed=" in crawl(f"{site.url}1", code=2).stderr
    assert "scope=host" in crawl(site.url, scope="path", code=2).stderr
    assert site.paths() == ["/"]
