import time
from datetime import UTC, datetime

import pytest

from crawlproj.errors import InputError
from crawlproj.net import cookies as module
from crawlproj.net.cookies import Cookies
from crawlproj.net.heads import request_head
from crawlproj.net.set_cookie import parse_cookie_date

EXPORT = (
    "# Netscape HTTP Cookie File\n"
    "\n"
    ".example.org\tTRUE\t/\tFALSE\t4102444800\ttheme\tdark blue\n"
    "#HttpOnly_www.example.org\tFALSE\t/app\tTRUE\t0\tsid\ts3cret\n"
    "www.example.org\tFALSE\t/\tFALSE\t1000\told\tstale\n"
    "www.example.org\tFALSE\t/\tFALSE\t-1\tempty\t\n"
)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "cookies.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        jar = Cookies()
        jar.load(path)
        return jar

    return load


@pytest.mark.parametrize(
    "content",
    [
        EXPORT,
        EXPORT.split("\n", 2)[2],
        EXPORT.replace("\n", "\r\n"),
        EXPORT.replace("\n", "\r"),
        EXPORT.encode("utf-8-sig"),
        EXPORT.replace("\t", "    "),
        EXPORT.replace("TRUE", "true").replace("4102444800", "4102444800.25"),
        EXPORT.replace("www.example.org", "WWW.example.org:8443"),
        ("# café\n" + EXPORT).encode("cp1252"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, content):
    jar = load(content)
    assert jar.header_for("https://www.example.org/app/x") == "sid=s3cret; empty=; theme=dark blue"


def test_a_file_that_is_not_utf8_is_refused_as_such(load):
    with pytest.raises(InputError, match="save the file as UTF-8"):
        load(EXPORT.encode("utf-16"))


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://www.example.org:8443/app?q", True),
        ("http://www.example.org/app", False),
        ("https://www.example.org/apple", False),
        ("https://sub.www.example.org/app", False),
        ("https://example.org/app", False),
    ],
)
def test_a_cookie_keeps_to_its_host_path_and_scheme(load, url, sent):
    assert ("s3cret" in load(EXPORT).header_for(url)) is sent


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"sid=s3cret; other=1", "7 fields"),
        (b'[{"name": "sid", "value": "s3cret"}]', "JSON"),
        (b"a.org\ts3cret\t/\tFALSE\t0\tsid\ts3cret", "second field"),
        (b"a.org\tTRUE\ts3cret\tFALSE\t0\tsid\ts3cret", "path"),
        (b"a.org\tTRUE\t/\tFALSE\ts3cret\tsid\ts3cret", "expiry"),
        (b"https://a.org/\tTRUE\t/\tFALSE\t0\tsid\ts3cret", "host name"),
        ("a.org\tTRUE\t/\tFALSE\t0\tsid\ts3cret\ufffd".encode(), "UTF-8"),
        (b"a.org\tTRUE\t/\tFALSE\t0\tsid\ts3cret\x00", "control character"),
    ],
)
def test_a_bad_line_is_named_but_not_quoted(load, line, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}") as caught:
        load(b"# comment\n" + line)
    assert "s3cret" not in str(caught.value)


def test_a_file_that_cannot_log_anyone_in_is_refused(load, tmp_path):
    with pytest.raises(InputError, match="no cookies"):
        load("# Netscape HTTP Cookie File\n")
    with pytest.raises(InputError, match="expired"):
        load("a.org\tTRUE\t/\tFALSE\t1000\tsid\tx")
    with pytest.raises(InputError, match="No such file"):
        Cookies().load(tmp_path / "absent.txt")


@pytest.mark.parametrize(
    "host", ["localhost", "127.0.0.1", "[::1]", "intranet", "xn--bcher-kva.de"]
)
def test_any_kind_of_host_has_cookies(load, host):
    jar = load(f"{host}\tTRUE\t/\tFALSE\t0\ta\t1")
    jar.receive(f"http://{host}:8000/", ["b=2"])
    assert sorted(jar.header_for(f"http://{host}:8000/").split("; ")) == ["a=1", "b=2"]
    jar.receive(f"http://{host}:8000/", ["b=; Max-Age=0"])
    assert jar.header_for(f"http://{host}:8000/") == "a=1"


@pytest.mark.parametrize(
    ("setter", "domain", "reader", "sent"),
    [
        ("a.example.co.uk", "example.co.uk", "b.example.co.uk", True),
        ("a.example.co.uk", "co.uk", "other.co.uk", False),
        ("a.example.co.uk", "b.example.co.uk", "b.example.co.uk", False),
        ("me.github.io", "github.io", "you.github.io", False),
        ("github.io", "github.io", "you.github.io", False),
        ("badexample.org", "example.org", "example.org", False),
        ("127.0.0.1", "0.0.1", "127.0.0.1", False),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1", True),
        ("localhost", "localhost", "localhost", True),
    ],
)
def test_a_site_sets_cookies_only_within_its_own_domain(setter, domain, reader, sent):
    jar = Cookies()
    jar.receive(f"https://{setter}/", [f"a=1; Domain={domain}"])
    assert jar.header_for(f"https://{reader}/") == ("a=1" if sent else None)


def test_a_loaded_cookie_for_a_public_suffix_reaches_no_site_below_it(load):
    assert load(".co.uk\tTRUE\t/\tFALSE\t0\ta\t1").header_for("https://example.co.uk/") is None


def test_values_go_back_as_they_came_to_the_folder_they_came_from():
    jar = Cookies()
    jar.receive("https://a.org/caf%c3%a9/page", ['q="a b"', 'j={"k":[1,2]}; SameSite=Lax'])
    assert jar.header_for("https://a.org/caf%C3%A9/other") == 'q="a b"; j={"k":[1,2]}'
    assert jar.header_for("https://a.org/") is None


def test_a_site_replaces_and_deletes_a_loaded_cookie(load):
    jar = load(".a.org\tTRUE\t/\tFALSE\t0\tsid\tfirst")
    jar.receive("https://a.org/", ["sid=second; Domain=a.org"])
    assert jar.header_for("https://a.org/") == "sid=second"
    jar.receive("https://a.org/", ["sid=; Domain=a.org; Expires=Thu, 01 Jan 1970 00:00:00 GMT"])
    assert jar.header_for("https://a.org/") is None


def test_cookies_expire(monkeypatch):
    jar = Cookies()
    jar.receive("https://a.org/", ["brief=1; Max-Age=60", "session=2"])
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert jar.header_for("https://a.org/") == "session=2"


@pytest.mark.parametrize(
    "date",
    [
        "Wed, 09 Mar 1988 07:05:03 GMT",
        "Wednesday, 09-Mar-88 07:05:03 GMT",
        "Wed Mar  9 07:05:03 1988",
        "Wed Mar 09 1988 07:05:03 GMT+0100 (CET)",
        '"9 MARCH 1988 7:5:3"',
        "07:05:03 1988/mar/09",
    ],
)
def test_a_date_is_read_in_any_form(date):
    assert parse_cookie_date(date) == datetime(1988, 3, 9, 7, 5, 3, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("attributes", "kept"),
    [
        ("expires=Fri, 02-Jan-70 00:00:00 GMT", False),
        ("expires=Tue, 01-Jan-69 00:00:00 GMT", True),
        ("Expires=Mon, 01 Jan 0001 00:00:00 GMT; Expires=Mon, 01 Jan 1900 00:00:00 GMT", False),
        ("Expires=Mon, 01 Jux 1999 00:00:00 GMT", True),
        ("Expires=Wed, 31 Feb 1999 00:00:00 GMT", True),
        ("Expires=0", True),
        ("Max-Age=60; Expires=Fri, 01 Jan 1999 00:00:00 GMT", True),
        ("Max-Age=-1; Expires=Thu, 01 Jan 2099 00:00:00 GMT", False),
        ("Max-Age=soon", True),
        ("Max-Age=" + "9" * 4500, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_which_expiries_delete_a_cookie(attributes, kept):
    jar = Cookies()
    jar.receive("https://a.org/", ["a=old", f"a=new; {attributes}"])
    assert jar.header_for("https://a.org/") == ("a=new" if kept else None)


@pytest.mark.parametrize("cookie", ["größe=à".encode(), "größe=à".encode("latin-1"), b"\x85=\xa0"])
def test_bytes_beyond_ascii_go_back_as_they_came(cookie):
    jar = Cookies()
    jar.receive("https://a.org/", [cookie + b"; Path=/"])
    head = request_head("GET", "/", "a.org", [("Cookie", jar.header_for("https://a.org/"))], 0)
    assert b"\r\nCookie: %b\r\n" % cookie in head


@pytest.mark.parametrize(
    "bad", ["", "=", "a=1\r\nX: y", pytest.param("a=" + "x" * 6000, id="long")]
)
def test_a_bad_cookie_costs_no_other(bad):
    jar = Cookies()
    jar.receive("https://a.org/", [bad, "good=1"])
    assert jar.header_for("https://a.org/") == "good=1"


def test_a_full_jar_forgets_idle_hosts_but_no_loaded_cookie(load, monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 20_000)
    jar = load("mine.org\tFALSE\t/\tFALSE\t0\tsid\tkept")
    jar.receive("https://busy.org/", ["a=1"])
    for number in range(300):
        jar.receive(f"https://host{number}.org/", ["a=1"])
        jar.receive("https://mine.org/", [f"filler{number}=1"])
        assert jar.header_for("https://busy.org/") == "a=1"
    assert jar.header_for("https://host0.org/") is None
    assert jar.header_for("https://host299.org/") == "a=1"
    mine = jar.header_for("https://mine.org/").split("; ")
    assert mine[0] == "sid=kept"
    assert len(mine) == 1 + module.MAX_COOKIES_PER_DOMAIN
