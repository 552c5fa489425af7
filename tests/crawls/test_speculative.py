"""Addresses that are only read out of scripts: tried, but never blamed on the site."""

import json

from tests.sites import Answer, page, prose, redirect


def script(source):
    return Answer(source, content_type="text/javascript")


def test_a_wrong_guess_is_broken_only_if_a_page_links_to_it_too(serve, crawl):
    buttons = "".join(
        f"""<p onclick="location='{to}'">""" for to in ("/a", "/no", "/moved", "/both")
    )
    site = serve(
        {
            "/": page("home") + buttons + "<script src=/main.js></script>",
            "/a": page("a", "/both"),
            "/moved": redirect("/nowhere"),
            "/main.js": script('import "./gone.js"; load("/maybe.png")'),
        }
    )
    crawl(site.url, assets="yes")
    assert set(site.paths()) == {*site.routes, "/no", "/both", "/nowhere", "/gone.js"}
    report = json.loads(crawl.command("report", "job", "--json", code=1).stdout)
    assert [link["url"] for link in report["broken_links"]] == [f"{site.url}both"]


def test_an_archive_tries_file_names_and_reads_one_that_is_a_page(serve, crawl):
    names = '<script>load("/Node.js", "/picture.png")</script>'
    site = serve({"/": page("home") + names, "/Node.js": page("node")})
    records = crawl(site.url, assets="yes", warc="yes").by_path
    assert records.keys() == {"/", "/Node.js", "/picture.png"}
    assert prose("node") in records["/Node.js"]["content"]


def test_nofollow_holds_for_click_handlers(serve, crawl):
    site = serve({"/": """<meta name=robots content=nofollow><p onclick="location='/a'">"""})
    assert crawl(site.url).skipped == {f"{site.url}a": "nofollow"}
