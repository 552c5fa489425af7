"""A login belongs to the job: `-a login`, and a spider that sends a form itself."""

import secrets
import signal
import stat
from urllib.parse import parse_qsl

import pytest

from tests.crawling import wait_until
from tests.crawls.origins import leaks
from tests.crawls.spider_files import spider_file
from tests.sites import Answer, in_turn, page, redirect, tree

PASSWORD = "s3same & öpen"
FORM = """<title>Log in</title><form action=/search><input name=q></form>
<form method=post action=/enter><input type=hidden name=csrf value={token}>
<input name=who><input type=password name=kw><button name=go value=1>Go</button></form>"""


class Members:
    """A site whose pages need a session. `turn_away` is what they answer without one."""

    def __init__(self, serve, size=40, turn_away="redirect", lifetime=None):
        self.pages, self.sessions, self.logins = tree(size), {}, 0
        self._turn_away, self._lifetime, self._token = turn_away, lifetime, secrets.token_hex(4)
        self.site = serve({"/robots.txt": "User-agent: *\nDisallow: /enter"}, fallback=self)
        self.login = {
            "login": f"{self.site.url}enter",
            "login.who": "ann",
            "login.kw": PASSWORD,
        }

    def __call__(self, asked):
        path, cookie = asked.path.partition("?")[0], asked.headers["Cookie"]
        form = FORM.format(token=self._token)
        if path == "/enter":
            given = dict(parse_qsl(asked.body.decode()))
            if given != {"csrf": self._token, "go": "1", "who": "ann", "kw": PASSWORD}:
                return form
            self.logins += 1
            self.sessions[cookie := f"id={secrets.token_hex(8)}"] = 0
            return redirect("/welcome", **{"Set-Cookie": f"{cookie}; Path=/"})
        if path == "/bye":
            self.sessions.pop(cookie, None)
        if self._lifetime and self.sessions.get(cookie, 0) >= self._lifetime:
            del self.sessions[cookie]
        if cookie not in self.sessions:
            away = {"redirect": redirect(f"/enter?next={path}"), "form": form}
            away["link"] = page("Login required", f"/index?title=enter&back={path}")
            return away.get(self._turn_away) or Answer(status=self._turn_away)
        self.sessions[cookie] += 1
        return Answer(self.pages.get(path, page("welcome")), wait=0.02)

    def assert_all_read(self, result):
        titles = {path: record["title"] for path, record in result.by_path.items()}
        assert titles.items() >= {path: path for path in self.pages}.items()


def test_the_form_keeps_its_hidden_fields_and_its_values_are_written_nowhere(serve, crawl):
    members = Members(serve)
    result = crawl(members.site.url, "-L", "DEBUG", warc="yes", **members.login)
    members.assert_all_read(result)
    assert result.by_path.keys() == members.pages.keys()
    assert members.logins == 1
    assert leaks(result, PASSWORD, "s3same") == []
    (session,) = members.sessions
    holders = [name for name, _ in leaks(result, session.removeprefix("id="))]
    assert holders == ["store.sqlite"]
    assert stat.S_IMODE((result.folder / "state" / "store.sqlite").stat().st_mode) == 0o600


@pytest.mark.parametrize("turn_away", ["redirect", "form", "link", 403])
def test_a_session_that_expires_is_renewed_and_costs_no_page(serve, crawl, turn_away):
    members = Members(serve, turn_away=turn_away, lifetime=15)
    members.assert_all_read(crawl(members.site.url, **members.login))
    assert 3 <= members.logins <= 8


def test_a_logout_link_by_any_name_costs_no_page(serve, crawl):
    members = Members(serve)
    members.pages["/2"] = members.pages["/2"].replace("<ul>", '<ul><a href="/bye">Tschüss</a>')
    members.assert_all_read(crawl(members.site.url, **members.login))


def test_a_login_link_on_every_page_does_not_cost_a_login_for_each(serve, crawl):
    members = Members(serve)
    members.pages = {path: f'{html}<a href="/enter">' for path, html in members.pages.items()}
    members.assert_all_read(crawl(members.site.url, **members.login))
    assert members.logins < 12


def test_a_stale_token_does_not_end_a_crawl_that_has_logged_in(serve, crawl):
    members = Members(serve, lifetime=15)
    stale = FORM.format(token="stale")
    members.site.routes["/enter"] = in_turn(members, members, stale, members)
    members.assert_all_read(crawl(members.site.url, **members.login))


def test_a_refusal_without_a_form_is_noticed(serve, crawl):
    members = Members(serve)
    members.site.routes["/enter"] = lambda asked: page("No") if asked.body else members
    assert "was refused" in crawl(members.site.url, code=1, **members.login).stderr
    assert (
        "needs cookies"
        in crawl(members.site.url, code=2, COOKIES_ENABLED=0, **members.login).stderr
    )


def test_a_forbidden_area_does_not_cost_a_login_for_each_page(serve, crawl):
    members = Members(serve, size=10)
    forbidden = [f"/admin/{number}" for number in range(60)]
    members.pages["/9"] = page("/9", *forbidden)
    members.site.routes |= dict.fromkeys(forbidden, Answer(status=403))
    members.assert_all_read(crawl(members.site.url, **members.login))
    assert members.logins < 25


def test_the_session_holds_across_a_kill_and_across_workers(serve, crawl):
    members = Members(serve, size=300)
    running = crawl.start(members.site.url, workers=2, **members.login)
    wait_until(lambda: len(members.site.log) > 100)
    running.process.send_signal(signal.SIGKILL)
    running.finish(None)
    members.assert_all_read(crawl(members.site.url, workers=2, **members.login))
    assert members.logins == 1


def test_a_refused_login_and_a_wrong_field_are_named(serve, crawl):
    members = Members(serve)
    wrong = members.login | {"login.kw": "not-the-password"}
    result = crawl(members.site.url, code=1, **wrong)
    assert "was refused: the site showed its form again" in result.stderr
    assert "not-the-password" not in result.stderr
    assert not result.records
    misnamed = {"login": members.login["login"], "login.password": PASSWORD}
    assert "Its fields are: q, who, kw." in crawl(members.site.url, code=2, **misnamed).stderr
    assert "needs -a login=" in crawl(members.site.url, code=2, **{"login.kw": "x"}).stderr
    members.assert_all_read(crawl(members.site.url, **members.login))


def test_a_spiders_own_login_holds_across_a_kill_and_past_a_logout_link(serve, crawl):
    members = Members(serve, size=200)
    members.pages["/welcome"] = page("/welcome", "/", "/logout")
    source = f"""
        class Mine(SiteSpider):
            custom_settings = dict(ROBOTSTXT_OBEY=False)

            async def start(self):
                token = (await Request("{members.site.url}enter")).css("[name=csrf]::attr(value)")
                form = dict(csrf=token.get(), go="1", who="ann", kw="{PASSWORD}")
                if not os.path.exists("sent"):
                    open("sent", "w").close()
                    yield scrapy.FormRequest("{members.site.url}enter", formdata=form)
    """
    running = crawl.start(spider=spider_file(crawl, source), env={"PYTHONWARNINGS": ""})
    wait_until(lambda: len(members.site.log) > 80)
    running.process.send_signal(signal.SIGKILL)
    running.finish(None)
    result = crawl(spider=spider_file(crawl, source), env={"PYTHONWARNINGS": ""})
    members.assert_all_read(result)
    assert result.skipped == {f"{members.site.url}logout": "logout"}


def test_a_new_cookie_file_overrules_what_the_site_made_of_the_old_one(serve, crawl):
    site = serve(tree(3))
    site.routes["/"] = Answer(site.routes["/"], headers={"Set-Cookie": "id=renewed; Path=/"})
    file = crawl.cwd / "cookies.txt"
    for value, limit, sent in [("old", 1, "old"), ("old", 2, "renewed"), ("new", 3, "new")]:
        file.write_text(f"127.0.0.1\tFALSE\t/\tFALSE\t0\tid\t{value}\n")
        crawl(site.url, cookies=file, CLOSESPIDER_PAGECOUNT=limit)
        assert site.log[-1].headers["Cookie"] == f"id={sent}"


def test_keys_in_a_seed_and_in_default_headers_are_hidden(serve, crawl):
    key, token = "Zk29fjq0aLx81mmP", "tok-of-ann"
    site = serve(tree(200), latency=0.02)
    site.routes[f"/?k={key}&page=1"] = site.routes["/"]
    headers = f'{{"X-Team-Key": "{token}", "Accept-Language": "sv"}}'
    running = crawl.start(f"{site.url}?k={key}&page=1", warc="yes", DEFAULT_REQUEST_HEADERS=headers)
    wait_until(lambda: len(site.log) > 20)
    running.process.terminate()
    result = running.finish(143)
    assert site.log[-1].headers["X-Team-Key"] == token
    assert "k=***&page=1" in result.stderr
    assert '"Accept-Language":"sv"' in result.stderr
    assert {name for name, _ in leaks(result, key, token)} == {"pages.jsonl", "store.sqlite"}
    assert "put your secret back" in crawl(f"{site.url}?k=***", code=2).stderr
