"""Digest answers, against the worked example of RFC 7616."""

from hashlib import md5
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from crawlproj.net.digest import DigestLogin

NONCE = b"7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"
CHALLENGE = b'Digest realm="http-auth@example.org", qop="auth, auth-int", nonce="%b", ' % NONCE


def fields(login, *request):
    header = login.authorization(*request or ("GET", "/dir/index.html")).decode()
    return parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))


def hashed(*parts):
    return md5(":".join(parts).encode()).hexdigest()


@pytest.mark.parametrize(
    ("offered", "response"),
    [
        ([b"MD5"], "8ca523f5e9506fed4657c9700eebdbec"),
        ([b"MD5", b"SHA-256"], "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ],
)
def test_the_strongest_challenge_is_answered(offered, response, monkeypatch):
    own_nonce = "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ"
    monkeypatch.setattr("secrets.token_hex", lambda _: own_nonce)
    login = DigestLogin(b"Mufasa:Circle of Life")
    challenges = [CHALLENGE + b'opaque="a\\"b", algorithm=' + name for name in offered]
    assert login.accept([b", ".join([b'Basic realm="a, Digest b"', *challenges])])
    first, second = fields(login), fields(login)
    assert (first["response"], first["opaque"]) == (response, 'a"b')
    assert (first["nc"], second["nc"]) == ("00000001", "00000002")


def test_a_challenge_without_qop():
    login = DigestLogin("zoë:a:b".encode())
    assert login.accept([b'digest realm="r", nonce=n'])
    said = fields(login, "GET", "/?a=1")
    assert said["response"] == hashed(hashed("zoë", "r", "a:b"), "n", hashed("GET", "/?a=1"))
    assert said.keys() == {"username", "realm", "nonce", "uri", "response"}


def test_a_session_key_a_hashed_user_and_a_covered_body():
    login = DigestLogin(b"ann:pw")
    login.accept(
        [b'Digest realm="r", nonce="n", qop="auth-int", algorithm=MD5-sess, userhash=true']
    )
    said = fields(login, "POST", "/", b"a=1")
    key = hashed(hashed("ann", "r", "pw"), "n", said["cnonce"])
    request = hashed("POST", "/", hashed("a=1"))
    assert said["response"] == hashed(key, "n", "00000001", said["cnonce"], "auth-int", request)
    assert said["username"] == hashed("ann", "r")


@pytest.mark.parametrize(
    "header",
    [b"", b'Basic realm="r", nonce="n"', b'Digest realm="r"', b"Digest nonce=n, algorithm=ROT13"],
)
def test_what_cannot_be_answered(header):
    login = DigestLogin(b"ann:pw")
    assert not login.accept([header])
    assert login.authorization("GET", "/") is None
