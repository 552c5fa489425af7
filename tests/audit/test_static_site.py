import pytest

from crawlproj.errors import InputError
from crawlproj.net.static_site import NO_BASE_URL, Served, StaticSite
from tests.audit.pages import build

BASE = "https://site.example/docs/"
FILES = ("index.html", "a.html", "guide/index.html", "both.html", "both/x.html", "é #1.html")


@pytest.fixture
def site(tmp_path):
    build(tmp_path / "site", dict.fromkeys((*FILES, ".git/x.html", "logo.png"), ""))
    build(tmp_path, {"secret.html": "", "private/index.html": ""})
    (tmp_path / "site/out.html").symlink_to("../secret.html")
    (tmp_path / "site/away").symlink_to("../private")
    (tmp_path / "site/same.png").symlink_to("logo.png")
    return StaticSite(tmp_path / "site", BASE.rstrip("/"))


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("", "index.html"),
        ("a", "a.html"),
        ("a.html?v=2", "a.html"),
        ("guide/", "guide/index.html"),
        ("both", "both.html"),
        ("%C3%A9%20%231.html", "é #1.html"),
        ("same.png", "same.png"),
    ],
)
def test_urls_that_name_a_file(site, path, file):
    assert site.serve(BASE + path) == Served(site.folder / file)


@pytest.mark.parametrize(
    "path", ["gone", "a.html/", "both/", "..%2Fsecret.html", "a%00.html", "x" * 5000]
)
def test_urls_that_name_none(site, path):
    assert site.serve(BASE + path) == Served()


def test_a_folder_gets_its_slash_and_a_doubled_one_goes(site):
    assert site.serve(f"{BASE}guide?q=1").location == f"{BASE}guide/?q=1"
    assert site.serve(BASE.rstrip("/")).location == BASE
    assert site.serve(f"{BASE}guide//index.html").location == f"{BASE}guide/index.html"


@pytest.mark.parametrize(
    "path", ["docs/out.html", "docs/out", "docs/away/", "secret.html", "docs2/"]
)
def test_nothing_outside_the_folder_is_given(site, path):
    assert site.serve(f"https://site.example/{path}") is None


def test_every_page_is_listed_under_a_url_that_serves_it(site):
    served = [site.serve(url) for url in site.pages()]
    assert {answer.file for answer in served if answer} == {site.folder / file for file in FILES}
    assert next(site.pages()) == BASE


@pytest.mark.parametrize(
    ("canonical", "base"),
    [
        (f"{BASE}index.html", BASE),
        ("https://site.example", "https://site.example/"),
        ("https://site.example/guide/", NO_BASE_URL),
        ("https://site.example/welcome.html", NO_BASE_URL),
        ("/", NO_BASE_URL),
    ],
)
def test_the_home_page_may_name_the_base_url(site, canonical, base):
    (site.folder / "index.html").write_text(f'<link rel="canonical" href="{canonical}">')
    assert StaticSite(site.folder).base_url == base


def test_a_base_url_is_a_url_or_a_path(site):
    assert StaticSite(site.folder, "/docs").base_url == f"{NO_BASE_URL}docs/"
    with pytest.raises(InputError, match="base URL"):
        StaticSite(site.folder, "docs")
