import logging
import os

import pytest

from crawlproj.errors import InputError
from crawlproj.net import proxies
from crawlproj.net.proxies import (
    ProxyPool,
    environment_has_proxy,
    environment_proxy,
    parse_proxy,
    read_proxy_file,
)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" Slot.test:3128 ", "http://slot.test:3128"),
        ("HTTPS://slot.test/", "https://slot.test:443"),
        ("socks5h://[0::1]", "socks5h://[::1]:1080"),
        ("ann:p@s/s#:@slot.test:1", "http://ann:p%40s%2Fs%23%3A@slot.test:1"),
        ("http://ann:p%40s@slot.test:1", "http://ann:p%40s@slot.test:1"),
    ],
)
def test_proxies_are_normalised(text, url):
    assert parse_proxy(text) == parse_proxy(url) == url


@pytest.mark.parametrize(
    "text",
    ["", "ftp://a:s3cret@g", "g:80:a:s3cret", "a:s3cret@g:99999", "socks5://é:s3cret@g", "[1:2]"],
)
def test_a_bad_proxy_is_refused_without_its_password(text):
    with pytest.raises(InputError) as caught:
        parse_proxy(text)
    assert "s3cret" not in str(caught.value)


def test_a_proxy_file(tmp_path):
    path = tmp_path / "proxies.txt"
    path.write_bytes(b"\xef\xbb\xbf# ours\r\na:1  # fast\r\n\r\n u:p#q@b:2\r\nhttp://a:1")
    assert read_proxy_file(path) == ["http://a:1", "http://u:p%23q@b:2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"# none\n\n", "names no proxy"),
        (b"a:1\nb:x\n", "line 2"),
        (b"Proxies\na:1\n", "line 1"),
        ("a:1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_proxy_file(content, message, tmp_path):
    if content is not None:
        (tmp_path / "list").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_proxy_file(tmp_path / "list")


@pytest.fixture
def setenv(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    proxies._environment.cache_clear()
    yield monkeypatch.setenv
    proxies._environment.cache_clear()


def test_no_proxy_alone_is_no_proxy(setenv):
    setenv("no_proxy", "a.test")
    assert not environment_has_proxy()
    assert environment_proxy("http://b.test/") is None


def test_the_environment_chooses_by_scheme_and_host(setenv):
    setenv("HTTPS_PROXY", "secure:1")
    setenv("all_proxy", "socks5h://rest:2")
    setenv("no_proxy", ".own.test, b.test:81,10.0.0.0/8,::1")
    assert environment_has_proxy()
    assert environment_proxy("https://a.test/") == "http://secure:1"
    for host in ("b.test", "grown.test", "11.0.0.1"):
        assert environment_proxy(f"http://{host}/") == "socks5h://rest:2"
    for host in ("own.test", "www.own.test:8", "b.test:81", "10.1.1.1:8", "[::1]"):
        assert environment_proxy(f"http://{host}/") is None


def test_a_failing_proxy_rests_longer_each_time_until_it_works():
    url, now = "http://a:1", 0.0
    pool = ProxyPool([url], backoff_base=10, backoff_cap=40)
    for longest in (10, 20, 40, 40):
        for _ in range(5):
            pool.failed(url, now)
        assert pool.choose(now + longest / 2 - 0.01) is None
        now += longest
        assert pool.choose(now) == url
    pool.succeeded(url)
    pool.failed(url, now)
    assert (pool.choose(now + 4.99), pool.choose(now + 10)) == (None, url)


def test_logins_on_one_gateway_are_separate_and_never_logged(caplog):
    caplog.set_level(logging.DEBUG)
    first, second = urls = ["http://ann:s3cret1@slot:1", "http://ann:s3cret2@slot:1"]
    pool = ProxyPool(urls, backoff_base=10, backoff_cap=40)
    pool.failed(first, 1)
    pool.succeeded(second)
    assert {pool.choose(2) for _ in range(20)} == {second}
    assert [pool.label(url) for url in urls] == ["http://slot:1", "http://slot:1 (2)"]
    assert "slot:1" in caplog.text and "s3cret" not in caplog.text
