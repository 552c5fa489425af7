"""`export DIR mirror DEST`, judged by following the copy's own links."""

from urllib.parse import unquote, urljoin, urlsplit

import pytest
import turbohtml

from crawlproj.exports.filenames import file_place
from tests.crawling import read_lines
from tests.replay import chromium
from tests.sites import Answer, page, redirect

PICTURE = Answer(
    '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>', content_type="image/svg+xml"
)


def css(source):
    return Answer(source, content_type="text/css")


def mirrored(crawl, site, job="job", **arguments):
    crawl(site.url, warc="yes", assets="yes", JOBDIR=job, **arguments)
    return crawl.command("export", job, "mirror", "copy").stderr


def files(crawl):
    """Each URL's file, by the URL's path."""
    entries = [entry for entry in read_lines(crawl.cwd / "copy/index.jsonl") if entry["file"]]
    return {
        "/" + e["url"].split("/", 3)[-1]: crawl.cwd / "copy" / e["file"]
        for e in entries
        if e["url"]
    }


def links(file):
    """Where a browser would go from it."""
    found = turbohtml.parse(file.read_bytes()).select("a[href]")
    return [urljoin(file.as_uri(), link.attr("href")) for link in found]


def title_at(url):
    assert url.startswith("file:"), url
    with open(unquote(urlsplit(url).path), "rb") as file:  # noqa: PTH123
        return turbohtml.parse(file.read()).select_one("title").text


def test_each_link_leads_to_its_own_page_whatever_the_names(serve, crawl):
    paths = [
        *("/docs", "/docs/", "/docs/deep/", "/docs.html", "/Docs", "/list?p=1", "/list?p=2"),
        *("/a.png", "/a.png/b", "/" + "long" * 200, "/d" * 300, "/%2e%2e%2f%2e%2e%2fout", "/con"),
        *("/100%25", "/a%23b", "/caf%C3%A9", "/a:b", "/index.html", "/index.jsonl", "/x.php"),
    ]
    site = serve({path: page(number, "/") for number, path in enumerate(paths)})
    site.routes["/"] = page("home", *paths)
    assert "Nothing is missing." in mirrored(crawl, site)
    found = links(files(crawl)["/"])
    assert [title_at(url) for url in found] == [str(number) for number in range(len(paths))]
    for path in paths:
        assert [title_at(url) for url in links(files(crawl)[path])] == ["home"]
    assert len({url.lower() for url in found}) == len(paths)
    assert sorted(path.name for path in crawl.cwd.iterdir()) == ["copy", "job"]


def test_links_keep_fragments_pass_redirects_and_stay_absolute_without_a_file(serve, crawl):
    targets = ["../old#part", "../moved#lost", "#top", "../gone#x", "../no?a=1&b=2", "mailto:a@b"]
    site = serve(
        {
            "/": '<base href="/sub/">' + page("home", *targets),
            "/old": redirect("/older"),
            "/older": redirect("/new"),
            "/moved": redirect("/new#kept"),
            "/new": page("new"),
            "/sub/": page("sub"),
        }
    )
    summary = mirrored(crawl, site, deny="/no")
    new, sub = (files(crawl)[path].as_uri() for path in ("/new", "/sub/"))
    assert links(files(crawl)["/"]) == [
        *(f"{new}#part", f"{new}#kept", f"{sub}#top"),
        *(f"{site.url}gone#x", f"{site.url}no?a=1&b=2", "mailto:a@b"),
    ]
    assert f"1 link: HTTP 404 ({site.url}gone)" in summary
    assert "1 link: skipped by deny" in summary
    listed = [e for e in read_lines(crawl.cwd / "copy/index.jsonl") if e["missing"]]
    assert [entry["referer"] for entry in listed] == [site.url] * 2


def test_the_copy_opens_from_disk_with_nothing_failing(serve, crawl):
    html = """<!doctype html><meta http-equiv=Content-Security-Policy content="default-src https:">
        <link rel=stylesheet href="/style?v=1" integrity="sha256-x" crossorigin>
        <p>Привет <a href="/q?w=да">x</a><img srcset="/picture 1x"><img src="/moved.svg">
        <svg><use href="/icons.svg#bell"/></svg>"""
    icons = """<svg xmlns="http://www.w3.org/2000/svg"><rect id="box" width="9" height="5"/>
        <symbol id="bell"><use href="#box"/></symbol><symbol id="unused"/></svg>"""
    legacy = '@charset "koi8-r"; p::after { content: "мир"; background: url(../back.svg) }'
    site = serve(
        {
            "/": Answer(html.encode("cp1251"), content_type="text/html; charset=windows-1251"),
            "/q?w=%E4%E0": page("yes"),
            "/style?v=1": css('@import "more/legacy.css";'),
            "/more/legacy.css": Answer(
                legacy.encode("koi8-r"), content_type="text/css;charset=koi8-r"
            ),
            "/icons.svg": Answer(icons, content_type="image/svg+xml"),
            "/moved.svg": redirect("/picture"),
            **dict.fromkeys(("/picture", "/back.svg"), PICTURE),
        }
    )
    mirrored(crawl, site)
    site.stop()
    complete = """document.querySelector("use")?.getBBox().width == 9
        && getComputedStyle(document.querySelector("p"), "::after").content == '"мир"'"""
    with chromium() as visit:
        opened = visit((crawl.cwd / "copy/index.html").as_uri(), until=complete)
    assert (opened.failed, opened.image_widths) == (set(), [7, 7])
    assert "Привет" in opened.text
    assert [title_at(url) for url in opened.links] == ["yes"]
    assert "unused" not in files(crawl)["/"].read_text()


def test_an_update_replaces_only_its_own_untouched_files(serve, crawl):
    site = serve({path: page(path) for path in ("/edited", "/taken", "/gone", "/linked/a")})
    site.routes["/"] = page("old", *site.routes)
    copy, outside = crawl.cwd / "copy", crawl.cwd / "outside"
    host = copy / site.host.replace(":", "_")
    host.mkdir(parents=True)
    outside.mkdir()
    (host / "linked").symlink_to(outside)
    mine = [copy / "index.html", host / "taken.html"]
    for file in mine:
        file.write_text("mine")
    mirrored(crawl, site)
    mine.append(files(crawl)["/edited"])
    mine[-1].write_text("mine")
    before = set(copy.rglob("*"))

    site.routes["/"] = site.routes["/"].replace("old", "new")
    del site.routes["/gone"]
    summary = mirrored(crawl, site, job="later")
    assert title_at(files(crawl)["/"].as_uri()) == "new"
    assert [file.read_text() for file in mine] == ["mine"] * 3
    assert [title_at(url) for url in links(files(crawl)["/"])[1:]] == [
        "/taken",
        "/gone",
        "/linked/a",
    ]
    assert (set(copy.rglob("*")), list(outside.iterdir())) == (before, [])
    assert "Did not replace 1 file that you have changed." in summary
    assert "Kept 1 file that only an earlier crawl has fetched." in summary


def test_a_crawl_without_an_archive_is_refused(serve, crawl):
    crawl(serve({"/": page("home")}).url)
    for form in ("mirror", "wacz"):
        assert "-a warc=yes" in crawl.command("export", "job", form, "copy", code=2).stderr
    assert not (crawl.cwd / "copy").exists()


@pytest.mark.parametrize(
    ("path", "media_type", "name"),
    [
        ("a.min.js?v=1", "application/x-javascript", "a.min_v=1.js"),
        ("load.php?only=styles", "text/css", "load.php_only=styles.css"),
        ("photo.JPEG", "image/jpeg", "photo.JPEG"),
        ("photo.png", "image/jpeg", "photo.png.jpg"),
        ("a.tar.gz", "application/octet-stream", "a.tar.gz"),
        ("font.woff2", "application/font-woff2", "font.woff2"),
        ("shell.php", "text/plain", "shell.php.txt"),
        ("feed/", "application/rss+xml", "index.xml"),
    ],
)
def test_a_files_name_tells_its_type(path, media_type, name):
    assert "".join(file_place(f"https://a.test/{path}", media_type)[1:]) == name


def test_one_command_mirrors_with_other_hosts_assets_and_updates_later(serve, crawl):
    rules = Answer("User-agent: *\nDisallow: /private", content_type="text/plain")
    other = serve(
        {"/robots.txt": rules, "/a.svg": PICTURE, "/private.svg": PICTURE}, address="127.0.0.2"
    )
    images = f'<img src="{other.url}a.svg"><img src="{other.url}private.svg">'
    site = serve({"/": page("old", "/next", f"{other.url}page") + images, "/next": page("next")})
    words = ("mirror", site.url, "copy", "-a", "render=never", "-s", "DOWNLOAD_DELAY=0")
    assert "still queued" in crawl.command(*words, "-s", "CLOSESPIDER_PAGECOUNT=1").stderr
    summary = crawl.command(*words).stderr
    assert f"1 asset: skipped by robots.txt ({other.url}private.svg)" in summary
    assert (site.paths(), other.paths()) == (["/", "/next"], ["/a.svg"])
    assert 'src="../127.0.0.2_' in files(crawl)["/"].read_text()

    site.routes["/next"] = page("newer")
    crawl.command(*words)
    assert title_at(links(files(crawl)["/"])[0]) == "newer"
    assert "is a file" in crawl.command("mirror", site.url, "copy/index.html", code=2).stderr
