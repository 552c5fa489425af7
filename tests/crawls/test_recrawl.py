"""`since` and `max_age`: what is asked for again, and what counts as a change."""

import hashlib
import json
import shutil
import tarfile
from collections import Counter
from itertools import cycle

import pytest

from crawlproj.store.folder import JobFolder
from tests.crawls.test_format_1 import HOME, JOBS, ROBOTS, ROUTES
from tests.sites import Answer, Raw, graph, page, prose, redirect, tree

MODIFIED = "Wed, 01 Jan 2020 00:00:00 GMT"
OF_THE_VISIT = ("fetched_at", "elapsed", "change")


class Validated:
    """Serves `pages` with validators, and notes the ones whose bodies it sent."""

    def __init__(self, pages, by="ETag"):
        self.pages, self.by, self.sent = pages, by, []

    def __call__(self, asked):
        body = self.pages.get(asked.path)
        if not isinstance(body, str):
            return body
        if self.by == "ETag":
            value, question = f'W/"{hashlib.sha1(body.encode()).hexdigest()}"', "If-None-Match"
        else:
            value, question = MODIFIED, "If-Modified-Since"
        if asked.headers[question] == value:
            return Answer(status=304, content_type=None)
        self.sent.append(asked.path)
        return Answer(body, headers={self.by: value})


def changes(result):
    return {path: record["change"] for path, record in result.by_path.items()}


def lasting(result):
    return {
        path: {key: value for key, value in record.items() if key not in OF_THE_VISIT}
        for path, record in result.by_path.items()
    }


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


@pytest.mark.parametrize("by", ["ETag", "Last-Modified"])
def test_an_unchanged_site_sends_no_body_and_gives_whole_records(serve, crawl, by):
    server = Validated(tree(20), by)
    site, field = serve(fallback=server), {"css.name": "title"}
    first = crawl(site.url, JOBDIR="first", **field)
    assert set(changes(first).values()) == {None}
    before = snapshot(first.folder)
    server.sent.clear()

    for earlier, folder in (("first", "second"), ("second", "third")):
        site.log.clear()
        again = crawl(site.url, since=earlier, JOBDIR=folder, **field)
        assert sorted(site.paths()) == sorted(server.pages)
        assert server.sent == []
        assert lasting(again) == lasting(first)
        assert set(changes(again).values()) == {"same"}
        assert "20 same" in again.stderr
    assert snapshot(first.folder) == before


def test_each_kind_of_change(serve, crawl):
    def dated(day, price=1):
        main = f"<main><p>{prose('dated', 80)}</p></main>"
        return f"{main}<footer>Made on day {day} <b class=price>{price}</b></footer>"

    kept = "/same /edited /dated /priced /removed /withdrawn /failing /silent /mended /lost".split()
    kept += ["/moved", "/rerouted", "/now-moved"]
    pages = {path: page(path) for path in [*kept, "/orphan", "/dead-orphan"]}
    pages |= {"/": page("home", *pages), "/dated": dated(1), "/priced": dated(1)}
    pages |= {"/mended": None, "/lost": None}
    pages |= {"/moved": redirect("/same"), "/rerouted": redirect("/same")}
    site = serve(fallback=Validated(pages))
    arguments = {"css.price": ".price", "RETRY_TIMES": 0}
    crawl(site.url, JOBDIR="first", **arguments)

    pages |= {
        "/": page("another home", *kept, "/new"),
        "/new": page("new"),
        "/edited": page("other words"),
        "/dated": dated(2),
        "/priced": dated(1, price=2),
        "/removed": None,
        "/withdrawn": Answer(status=410),
        "/dead-orphan": None,
        "/failing": Answer(status=500),
        "/silent": Raw(),
        "/mended": page("mended"),
        "/rerouted": redirect("/edited"),
        "/now-moved": redirect("/same"),
    }
    result = crawl(site.url, since="first", **arguments)

    assert changes(result) == {
        **dict.fromkeys(["/same", "/dated", "/orphan", "/moved"], "same"),
        **dict.fromkeys(["/", "/edited", "/priced", "/rerouted", "/now-moved"], "changed"),
        **dict.fromkeys(["/new", "/mended"], "new"),
        **dict.fromkeys(["/removed", "/withdrawn", "/dead-orphan"], "gone"),
        **dict.fromkeys(["/failing", "/silent", "/lost"]),
    }
    assert "2 new, 5 changed, 4 same, 3 gone" in result.stderr


def test_pages_younger_than_max_age_are_carried_over_unasked(serve, crawl):
    server = Validated(tree(12) | {"/2": redirect("/3"), "/4": None})
    site = serve(fallback=server)
    first = crawl(site.url, JOBDIR="first")
    server.pages |= {"/4": page("mended"), "/5": page("edited")}

    site.log.clear()
    young = crawl(site.url, since="first", max_age="1h", JOBDIR="young")
    assert site.paths() == ["/4"]
    assert changes(young) == dict.fromkeys(first.by_path, "same") | {"/4": "new"}
    assert young.by_path["/5"] == first.by_path["/5"] | {"change": "same"}

    site.log.clear()
    server.sent.clear()
    expired = crawl(site.url, since="young", max_age="0.001s", JOBDIR="expired")
    assert sorted(site.paths()) == sorted(first.by_path)
    assert server.sent == ["/5"]
    assert changes(expired)["/5"] == "changed"


@pytest.mark.parametrize("other", [{"extract": "markdown"}, {"warc": "yes"}])
def test_a_crawl_that_needs_what_the_earlier_lacks_fetches_in_full(serve, crawl, other):
    server = Validated(tree(4))
    site = serve(fallback=server)
    crawl(site.url, JOBDIR="first")
    server.pages["/3"] = page("edited")
    server.sent.clear()

    result = crawl(site.url, since="first", max_age="7d", **other)
    assert sorted(server.sent) == sorted(server.pages)
    assert changes(result) == {"/": "same", "/1": "same", "/2": "same", "/3": "changed"}
    assert "in full" in result.stderr


def test_a_304_still_leads_to_assets_and_keeps_nofollow(serve, crawl):
    closed = '<meta name="robots" content="nofollow"><a href="/private">x</a>'
    pages = {"/": page("home", "/closed") + "<img src=/late.png>", "/closed": closed}
    site = serve(fallback=Validated(pages))
    crawl(site.url, assets="yes", JOBDIR="first")
    pages["/late.png"] = Answer(b"\x89PNG", content_type="image/png")

    result = crawl(site.url, assets="yes", since="first")
    assert changes(result) == {"/": "same", "/closed": "same", "/late.png": "new"}
    assert result.skipped == {f"{site.url}private": "nofollow"}


def test_todays_rules_hold_for_the_earlier_crawls_pages(serve, crawl):
    site = serve(tree(8))
    crawl(site.url, JOBDIR="first")
    site.routes["/robots.txt"] = Answer("User-agent: *\nDisallow: /3", content_type="text/plain")
    site.log.clear()

    result = crawl(site.url, since="first", deny="/2$", DEPTH_LIMIT=1)
    assert sorted(site.paths()) == ["/", "/1", "/4", "/5"]
    assert changes(result) == dict.fromkeys(site.paths(), "same")


def test_a_recrawl_resumes_and_asks_for_each_page_once(serve, crawl):
    site = serve(tree(30))
    first = crawl(site.url, JOBDIR="first")
    site.routes["/"] = page("no links any more")
    site.log.clear()

    assert len(crawl(site.url, since="first", CLOSESPIDER_PAGECOUNT=9).records) == 9
    result = crawl(site.url, since="first")
    assert changes(result) == dict.fromkeys(first.by_path, "same") | {"/": "changed"}
    assert len(site.paths()) == 30


def test_since_must_name_another_job_folder(serve, crawl):
    site = serve(tree(1))
    for arguments in ({"since": "nowhere"}, {"since": "job"}, {"max_age": "1h"}):
        (line,) = crawl(site.url, code=2, **arguments).stderr.splitlines()
        assert "-a since" in line
    assert not site.log
    assert not (crawl.cwd / "nowhere").exists()


def test_a_page_that_is_now_refused_has_changed(serve, crawl):
    site = serve(tree(2))
    crawl(site.url, JOBDIR="first")
    site.routes["/1"] = Answer(status=403)
    assert changes(crawl(site.url, since="first")) == {"/": "same", "/1": "changed"}


def test_an_unlinked_page_is_found_gone_after_a_crawl_in_which_it_failed(serve, crawl):
    site = serve(tree(2))
    crawl(site.url, JOBDIR="first")
    site.routes = {"/": page("home"), "/1": Answer(status=500)}
    crawl(site.url, since="first", JOBDIR="second", RETRY_TIMES=0)
    del site.routes["/1"]
    assert changes(crawl(site.url, since="second")) == {"/": "same", "/1": "gone"}


def test_a_page_that_has_left_a_sitemap_seed_is_found_gone(serve, crawl):
    site = serve({"/a": page("a"), "/b": page("b")})
    listing = site.routes["/sitemap.txt"] = Answer(content_type="text/plain")
    listing.body = f"{site.url}a\n{site.url}b"
    crawl(f"{site.url}sitemap.txt", scope="seeds", JOBDIR="first")
    listing.body, site.routes["/b"] = f"{site.url}a", None
    assert changes(crawl(f"{site.url}sitemap.txt", scope="seeds", since="first"))["/b"] == "gone"


def test_a_304_may_bring_new_robots_directives(serve, crawl):
    site = serve(fallback=Validated(tree(2)))
    crawl(site.url, JOBDIR="first")
    site.routes["/"] = Answer(status=304, headers={"X-Robots-Tag": "noindex"}, content_type=None)
    assert crawl(site.url, since="first").by_path["/"]["noindex"] is True


def diff(crawl, *folders):
    return json.loads(crawl.command("diff", *folders, "--json").stdout)


def test_metadata_counts_and_noise_does_not(serve, crawl):
    def story(head="", middle="", title="Bridge"):
        return f"<title>{title}</title>{head}<main><p>{prose(1, 60)}</p>{middle}</main>"

    def picture(address):
        return story(middle=f'<p><img src="{address}" alt="The deck"></p>')

    plain = ["/title", "/description", "/noindex", "/header", "/canonical"]
    pages = dict.fromkeys(plain, story()) | {
        "/indexed": Answer(story(), headers={"X-Robots-Tag": "noindex", "ETag": '"1"'}),
        "/buster": picture("/deck.jpg?v=1"),
        "/host": picture("https://img1.example.net/deck"),
        "/counter": story(middle="<p>This page has had 41 visitors so far.</p>"),
        "/permanent": redirect("/title"),
    }
    site = serve(pages | {"/": page("home", *pages)})
    crawl(site.url, JOBDIR="first", extract="markdown")
    site.routes |= {
        "/title": story(title="Bridge reopens"),
        "/description": story('<meta name="description" content="At last">'),
        "/noindex": story('<meta name="robots" content="noindex">'),
        "/header": Answer(story(), headers={"X-Robots-Tag": "noindex"}),
        "/indexed": lambda asked: Answer(status=304) if asked.headers["If-None-Match"] else story(),
        "/canonical": story('<link rel="canonical" href="/">'),
        "/buster": picture("/deck.jpg?v=2"),
        "/host": picture("https://img2.example.net/deck"),
        "/counter": story(middle="<p>This page has had 42 visitors so far.</p>"),
        "/permanent": redirect("/title", 301),
    }
    result = crawl(site.url, since="first", extract="markdown", ignore=r"\d+ visitors")
    changed = [*plain, "/indexed", "/permanent"]
    assert changes(result) == dict.fromkeys(site.routes, "same") | dict.fromkeys(changed, "changed")
    assert len(diff(crawl, "job")["changed"]) == len(changed)


def test_a_redirect_to_a_random_page_is_no_change_until_it_leads_elsewhere(serve, crawl):
    targets = cycle(["/wiki/a", "/wiki/b", "/wiki/c"])
    site = serve({"/random": lambda asked: redirect(next(targets))}, fallback=page("a", "/random"))
    crawl(site.url, JOBDIR="1")
    assert changes(crawl(site.url, since="1", JOBDIR="2"))["/random"] == "same"
    site.log.clear()
    assert changes(crawl(site.url, since="2", JOBDIR="3"))["/random"] == "same"
    assert site.paths().count("/random") == 1
    site.routes["/random"] = redirect("/login")
    assert changes(crawl(site.url, since="3", JOBDIR="4"))["/random"] == "changed"


def test_rows_are_compared_word_by_word(serve, crawl):
    site = serve({"/": "<ul><li><b>Tea</b><i>3.50</i><li><b>Jam</b><i>4.10</i></ul>"})
    arguments = {"since": "last", "extract": "none", "each": "li", "css.a": "b", "css.b": "i"}
    crawl(site.url, JOBDIR="1", **arguments)
    site.routes["/"] = site.routes["/"].replace("4.10", "4.20")
    crawl(site.url, JOBDIR="2", **arguments)
    assert "  rows: Jam | [-4.10-]{+4.20+}\n\n" in crawl.command("diff", "2").stdout


def test_a_page_that_fails_or_is_not_reached_keeps_its_copy(serve, crawl):
    site = serve(graph({"/": ["/a"], "/a": ["/b"], "/b": ["/c"]}))
    crawl(site.url, JOBDIR="first")
    well, site.routes = site.routes, site.routes | {"/a": Answer(status=500)}
    crawl(site.url, since="first", JOBDIR="second", CLOSESPIDER_PAGECOUNT=2, RETRY_TIMES=0)
    found = diff(crawl, "second")
    assert (found["gone"], found["same"], found["unchecked"]) == ([], 1, 3)

    shutil.rmtree(crawl.cwd / "first")
    site.routes = well | {"/a": page("edited"), "/c": page("edited too")}
    result = crawl(site.url, since="second")
    assert changes(result) == {"/": "same", "/a": "changed", "/b": "same", "/c": "changed"}
    assert prose("/a").split()[0] in crawl.command("diff", "job").stdout


def test_what_looked_like_an_outage_counts_after_a_day(serve, crawl):
    site = serve(tree(14))
    crawl(site.url, JOBDIR="1")
    site.routes = {"/": site.routes["/"]}
    assert "looks like an outage" in crawl(site.url, since="1", JOBDIR="2").stderr
    assert diff(crawl, "2")["gone"] == []

    second = JobFolder(crawl.cwd / "2")
    second.label.outage_since -= 86_400
    second.save_label()
    crawl(site.url, since="2", JOBDIR="3")
    assert len(diff(crawl, "3")["gone"]) == 13


def test_since_last_finds_the_latest_finished_crawl_with_the_same_arguments(serve, crawl):
    site = serve(tree(3))
    assert set(changes(crawl(site.url, since="last", JOBDIR="crawls/z")).values()) == {None}
    site.routes["/1"] = page("edited")
    crawl(site.url, JOBDIR="crawls/y")
    site.routes["/2"] = page("edited too")
    crawl(site.url, deny="nothing", JOBDIR="crawls/x")

    assert "Comparing with crawls/y." in crawl(site.url, since="last", JOBDIR=None).stderr
    (folder,) = crawl.cwd.glob("crawls/127*")
    assert [page["url"] for page in diff(crawl, folder)["changed"]] == [f"{site.url}2"]


def test_revisit_asks_for_few_pages_learns_which_and_starves_none(serve, crawl):
    paths = [f"/{n}" for n in range(10)]
    site = serve(graph({"/": [*paths, "/broken"]}) | {"/broken": None})
    known, asked = crawl(site.url, JOBDIR="0").by_path.keys(), Counter()
    for run in range(1, 9):
        site.routes["/7"] = page(f"news {run}")
        site.log.clear()
        result = crawl(site.url, since=run - 1, JOBDIR=str(run), revisit=4, workers=1 + (run == 5))
        assert len(site.paths()) == 4
        assert result.by_path.keys() == known
        asked.update(site.paths())
        shutil.rmtree(crawl.cwd / str(run - 1))
    assert asked.keys() == known
    (busiest, visits), (_, fewer) = asked.most_common(2)
    assert (busiest, visits > fewer) == ("/7", True)


@pytest.mark.parametrize("seed", ["", "sitemap.xml"])
def test_revisit_follows_lastmod_only_while_it_is_honest(serve, crawl, seed):
    dates = dict.fromkeys((f"/{n}" for n in range(30)), 0)

    def sitemap(asked):
        entries = (
            f"<url><loc>{site.origin}{path}</loc><lastmod>2026-01-{day + 1:02}</lastmod></url>"
            for path, day in dates.items()
        )
        return Answer(f"<urlset>{''.join(entries)}</urlset>", content_type="text/xml", wait=0.2)

    def run(number, announced):
        dates.update(dict.fromkeys(announced, number))
        site.log.clear()
        crawl(site.url + seed, since=number - 1, JOBDIR=str(number), revisit=4, **arguments)
        return set(site.paths()) - {"/sitemap.xml"}

    site = serve(graph({"/": list(dates)}) | {"/sitemap.xml": sitemap})
    arguments = {} if seed else {"sitemap": "yes"}
    crawl(site.url + seed, JOBDIR="0", **arguments)
    site.routes["/29"] = page("edited")
    assert len(asked := run(1, ["/29"])) == (3 if seed else 4)
    assert "/29" in asked
    assert run(2, ["/26", "/27", "/28"]) >= {"/26", "/27", "/28"}
    assert "/25" not in run(3, ["/25"])


def test_revisit_is_refused_where_pages_cannot_be_carried_forward(serve, crawl):
    site = serve(tree(1))
    crawl(site.url, JOBDIR="first")
    for arguments in ({}, {"since": "first", "extract": "markdown"}):
        (line,) = crawl(site.url, code=2, revisit=5, **arguments).stderr.splitlines()
        assert "-a revisit" in line


def test_a_job_of_format_1_differs_only_where_the_site_does(serve, crawl):
    with tarfile.open(JOBS / "sqlite.tar.xz") as archive:
        archive.extractall(crawl.cwd)
    noisy = {
        url: f"{answer}<!-- served in 12 ms -->" if isinstance(answer, str) else answer
        for url, answer in ROUTES.items()
    }
    noisy[f"{HOME}2"] = noisy[f"{HOME}2"].replace(prose(2).split()[3], "edited")
    site = serve(noisy | ROBOTS)
    result = crawl(HOME, proxy=site.origin, since="job", JOBDIR="today")
    found = changes(result)
    assert (found["/"], found["/1"], found["/moved"]) == ("same",) * 3
    assert [path for path, change in found.items() if change == "changed"] == ["/2"]
