import asyncio
import gzip
import resource
import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproj.errors import Error
from crawlproj.net import resolver
from crawlproj.net.client import NoTls, StaleConnection
from crawlproj.net.framing import ChunkedBody
from tests.net.wire import (
    OK,
    closed_port,
    failure,
    fetch,
    hang,
    listening,
    new_client,
    on_uvloop,
    serving,
    trusted_tls,
    until,
)

HEAD = b"HTTP/1.1 200 OK\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize("path", ["", "a?", "/a//b", "%7e%2F%zz?a=%20+|[]{}", "a|[b]?x=/?"])
@on_uvloop
async def test_the_request_is_sent_as_given(path):
    async with serving(OK) as site:
        reply = await fetch(site.url + path, headers=[("x-a", "1"), ("x-a", "é")])
    expected = f"GET /{path} HTTP/1.1\r\nHost: 127.0.0.1:{site.port}\r\nx-a: 1\r\nx-a: é\r\n\r\n"
    assert site.requests == [expected.encode()]
    assert (reply.status, reply.reason, reply.version) == (200, "OK", "HTTP/1.1")
    assert (list(reply.headers), reply.address) == ([(b"Content-Length", b"2")], "127.0.0.1")


@on_uvloop
async def test_a_request_body_gets_its_true_length():
    async def echo(reader, writer):
        writer.write(HEAD + b"\r\n" + await reader.readexactly(3))

    async with serving(echo) as site:
        headers = [("Content-Length", "9"), ("host", "other")]
        reply = await fetch(site.url, method="POST", body=b"a=1", headers=headers)
    assert site.requests == [b"POST / HTTP/1.1\r\nHost: other\r\nContent-Length: 3\r\n\r\n"]
    assert reply.body == b"a=1"


@on_uvloop
async def test_a_header_with_a_line_break_is_not_sent():
    async with serving(OK) as site:
        error = await failure(site.url, headers=[("A", "1\r\nB: 2")])
    assert (error.kind, site.connections) == (Error.CALLBACK, 0)


@on_uvloop
async def test_redirects_and_compression_are_left_to_the_caller():
    packed = gzip.compress(b"hi")
    answer = b"HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Encoding: gzip\r\n\r\n" + packed
    async with serving(answer) as site:
        reply = await fetch(site.url)
    assert (reply.status, reply.body, len(site.requests)) == (302, packed, 1)


SLOPPY = {
    "bare LF": b"HTTP/1.1 200 OK\nContent-Length: 2\n\nhi",
    "no reason": b"HTTP/1.1 200\r\n\r\nhi",
    "odd status line": b"\r\nhttp/2  200  Tr\xe8s bien\r\n\r\nhi",
    "spaces": HEAD + b"Content-Length : 2 \r\nA B: c\r\n\r\nhi",
    "not a header": HEAD + b"oops\r\n: x\r\n\r\nhi",
    "folded": HEAD + b"A: b\r\n\tc\r\n\r\nhi",
    "odd bytes": HEAD + b"A: \xff\x01\r\n\xe9: 1\r\nB: \0\r\n\r\nhi",
    "control byte": HEAD + b"A: \xff\x01\x7f\r\n\r\nhi",
    "huge cookie": HEAD + b"Set-Cookie: a=" + b"x" * 100_000 + b"\r\n\r\nhi",
    "many headers": HEAD + b"A: b\r\n" * 2000 + b"\r\nhi",
    "length twice": HEAD + b"Content-Length: 2\r\ncontent-length: 2, 2\r\n\r\nhi",
    "nonsense length": HEAD + b"Content-Length: -1\r\n\r\nhi",
    "more than the length": OK + b" there",
    "length and chunks": HEAD + b"Content-Length: 9\r\n" + CHUNKED + b"2\r\nhi\r\n0\r\n\r\n",
    "loose chunks": HEAD + CHUNKED + b"1 \r\nh\r\n1;x\r\ni\r\n0\r\nA: b\r\n\r\n",
    "spaced extensions": HEAD + CHUNKED + b'01 ; a = "b c" \r\nh\r\n1;\t\r\ni\r\n000; z\r\n\r\n',
    "chunks with bare LF": HEAD + CHUNKED + b"1\nh\n1\r\ni\n0\nA: b\n\n",
    "no line after the last chunk": HEAD + CHUNKED + b"2\r\nhi\r\n0\r\n",
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK,
}


@pytest.mark.parametrize("pieces", [1, 40])
@pytest.mark.parametrize("name", SLOPPY)
@on_uvloop
async def test_sloppy_answers_are_read(name, pieces):
    async def answer(reader, writer):
        step = max(len(SLOPPY[name]) // pieces, 1)
        for start in range(0, len(SLOPPY[name]), step):
            if not writer.is_closing():
                writer.write(SLOPPY[name][start : start + step])
            await asyncio.sleep(0.001)

    async with serving(answer) as site:
        reply = await fetch(site.url)
    assert (reply.status, reply.body) == (200, b"hi")


BROKEN = {
    "nothing": (b"", Error.CONNECT, None),
    "not HTTP": (b"SSH-2.0-OpenSSH\r\n", Error.DECODING, None),
    "no status": (b"HTTP/1.1 fine\r\n\r\n", Error.DECODING, None),
    "half a head": (HEAD + b"A: b", Error.TRUNCATED, None),
    "endless head": (HEAD + b"A: b\r\n" * 50_000, Error.TOO_LARGE, None),
    "two lengths": (HEAD + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", Error.DECODING, 200),
    "short body": (OK[:-1], Error.TRUNCATED, 200),
    "no last chunk": (HEAD + CHUNKED + b"2\r\nhi\r\n", Error.TRUNCATED, 200),
    "bad chunk": (HEAD + CHUNKED + b"2\r\nhi\r\nzz\r\n", Error.TRUNCATED, 200),
    "overlong chunk": (HEAD + CHUNKED + b"1\r\nhi\r\n0\r\n\r\n", Error.TRUNCATED, 200),
    "endless chunk size": (HEAD + CHUNKED + b"0" * 20_000, Error.TRUNCATED, 200),
    "declared too large": (HEAD + b"Content-Length: 101\r\n\r\n", Error.TOO_LARGE, 200),
    "too large": (HEAD + b"\r\n" + b"x" * 101, Error.TOO_LARGE, 200),
}


@pytest.mark.parametrize("name", BROKEN)
@on_uvloop
async def test_broken_answers_are_named(name):
    answer, kind, status = BROKEN[name]
    async with serving(answer) as site:
        error = await failure(site.url, max_size=100)
    assert (error.kind, error.status, len(site.requests)) == (kind, status, 1)
    assert not isinstance(error, StaleConnection)


@given(st.lists(st.binary(min_size=1, max_size=20)), st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_chunks_are_read_wherever_the_packets_end(chunks, eol, data):
    wire = b"".join(b"%x%b%b%b" % (len(chunk), eol, chunk, eol) for chunk in [*chunks, b""])
    body = ChunkedBody()
    while wire:
        assert not body.has_ended
        size = data.draw(st.integers(1, len(wire)))
        body.feed(wire[:size])
        wire = wire[size:]
    assert (b"".join(body.parts), body.has_ended, body.has_surplus) == (
        b"".join(chunks),
        True,
        False,
    )


@pytest.mark.parametrize("status", [302, 404, 503])
@pytest.mark.parametrize("framing", [b"Content-Length: 50\r\n\r\n", CHUNKED + b"32\r\n"])
@pytest.mark.parametrize("then", ["closes", "hangs"])
@on_uvloop
async def test_a_redirect_or_error_stands_though_its_body_is_short(
    status, framing, then, monkeypatch
):
    async def answer(reader, writer):
        writer.write(b"HTTP/1.1 %d No\r\n%bhalf" % (status, framing))
        if then == "hangs":
            await reader.read()

    monkeypatch.setattr("crawlproj.net.client.REDIRECT_BODY_SECONDS", 0.05)
    async with serving(answer) as site:
        reply = await fetch(site.url, timeout=600 if status == 302 else 0.5)
    assert (reply.status, reply.body) == (status, None)


@on_uvloop
async def test_connections_fit_into_the_limit_on_open_files(monkeypatch):
    async def slowly(reader, writer):
        busy.append(writer)
        peaks.append(len(busy))
        await asyncio.sleep(0.01)
        busy.remove(writer)
        writer.write(OK)

    busy, peaks = [], []
    monkeypatch.setattr(resource, "getrlimit", lambda _: (74, 74))
    async with serving(slowly, OK) as site, new_client() as client:
        urls = [f"http://h{number}.localhost:{site.port}/" for number in range(20)]
        await asyncio.gather(*(fetch(url, client) for url in urls))
        await until(lambda: len(site.open) == 2)
    assert len(peaks) == 20 and max(peaks) <= 4


@on_uvloop
async def test_a_reset_does_not_pass_for_the_end_of_a_body():
    head_seen = asyncio.Event()

    async def reset(reader, writer):
        writer.write(HEAD + b"\r\nhalf")
        await head_seen.wait()
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        writer.transport.abort()

    async with serving(reset) as site:
        error = await failure(site.url, wants_body=lambda *_: head_seen.set() or True)
    assert (error.kind, error.status) == (Error.TRUNCATED, 200)


@pytest.mark.parametrize("chunked", [True, False])
@on_uvloop
async def test_a_large_body_just_before_a_tls_close_is_whole(chunked, monkeypatch, tmp_path):
    piece = b"x" * 1000
    chunks = CHUNKED + b"3e8\r\n%b\r\n" % piece * 5000 + b"0\r\n\r\n"
    answer = HEAD + (chunks if chunked else b"\r\n" + piece * 5000)
    async with serving(answer, tls=trusted_tls(monkeypatch, tmp_path)) as site:
        assert len((await fetch(site.url)).body) == 5_000_000


@on_uvloop
async def test_the_timeout_covers_an_endless_drip():
    async def drip(reader, writer):
        writer.write(HEAD + b"\r\n")
        while not writer.is_closing():
            writer.write(b"x")
            await asyncio.sleep(0.01)

    async with serving(drip) as site:
        error = await failure(site.url, timeout=0.5)
    assert (error.kind, error.status) == (Error.TIMEOUT, 200)


@on_uvloop
async def test_an_unwanted_body_is_not_waited_for():
    async def start_only(reader, writer):
        writer.write(HEAD + b"Content-Type: video/mp4\r\nContent-Length: 999999999\r\n\r\n")
        await reader.read()

    asked = []
    async with serving(start_only) as site, new_client() as client:
        reply = await fetch(site.url, client, wants_body=asked.append)
        await until(lambda: not site.open)
    assert (reply.body, asked) == (None, ["video/mp4"])


@on_uvloop
async def test_one_connection_carries_answers_of_every_shape():
    big = b"x" * 3_000_000
    answers = [
        HEAD + b"Content-Length: 999999999\r\n\r\n",
        b"HTTP/1.1 304 Not Modified\r\nContent-Length: 999999999\r\n\r\n",
        HEAD + b"Content-Length: 3000000\r\n\r\n" + big,
        HEAD + CHUNKED + b"2\r\nhi\r\n0\r\n\r\n",
        OK,
        OK,
    ]
    options = [{"method": "HEAD"}, {}, {}, {}, {"wants_body": lambda *_: False}, {}]
    async with serving(*answers) as site, new_client() as client:
        bodies = [(await fetch(site.url, client, **each)).body for each in options]
    assert bodies == [b"", b"", big, b"hi", None, b"hi"]
    assert site.connections == 1


@pytest.mark.parametrize(("second", "stale"), [(b"", True), (b"HTT", False)])
@on_uvloop
async def test_a_dropped_reused_connection_is_reported_and_not_retried(second, stale):
    async with serving(OK, second) as site, new_client() as client:
        await fetch(site.url, client)
        error = await failure(site.url, client)
    assert (isinstance(error, StaleConnection), len(site.requests)) == (stale, 2)


@on_uvloop
async def test_what_arrives_on_an_idle_connection_is_not_the_next_answer():
    idle = asyncio.Event()

    async def answer_twice(reader, writer):
        writer.write(OK)
        await idle.wait()
        writer.write(b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n")
        await reader.read()

    async with serving(answer_twice) as site, new_client() as client:
        await fetch(site.url, client)
        idle.set()
        await until(lambda: not site.open)
        idle.clear()
        assert (await fetch(site.url, client)).status == 200


@pytest.mark.parametrize(("keep_alive", "left"), [(60, 3), (0.05, 0)])
@on_uvloop
async def test_idle_connections_are_bounded(keep_alive, left):
    client = new_client(max_idle_connections=3, keep_alive=keep_alive)
    async with serving(OK, OK) as site, client as client:
        for number in range(10):
            await fetch(f"http://h{number}.localhost:{site.port}/", client)
        await until(lambda: len(site.open) == left)
    assert site.connections == 10


@on_uvloop
async def test_a_cancelled_fetch_closes_its_connection():
    async with serving(hang) as site, new_client() as client:
        task = asyncio.create_task(fetch(site.url, client))
        await until(lambda: site.requests)
        task.cancel()
        await until(lambda: not site.open)
    assert task.cancelled()


@on_uvloop
async def test_on_send_is_called_only_once_connected(monkeypatch, tmp_path):
    seen = []
    async with serving(OK, tls=trusted_tls(monkeypatch, tmp_path)) as site:
        reply = await fetch(site.url, on_send=lambda: seen.append(len(site.requests)))
    with closed_port() as port:
        error = await failure(f"http://127.0.0.1:{port}/", on_send=lambda: seen.append("refused"))
    assert (reply.body, reply.address, error.kind, seen) == (b"hi", "127.0.0.1", Error.CONNECT, [0])


@pytest.mark.parametrize("fault", ["wrong name", "unknown authority"])
@on_uvloop
async def test_certificates_are_checked_unless_turned_off(fault, monkeypatch, tmp_path):
    name = "other.test" if fault == "wrong name" else "127.0.0.1"
    tls = trusted_tls(monkeypatch, tmp_path, [name])
    if fault == "unknown authority":
        monkeypatch.delenv("SSL_CERT_FILE")
    async with serving(OK, tls=tls) as site, new_client(verify_certificates=False) as trusting:
        error = await failure(site.url)
        assert (await fetch(site.url, trusting)).body == b"hi"
    assert error.kind is Error.TLS and "certificate" in str(error)
    assert not isinstance(error, NoTls)


@on_uvloop
async def test_plain_http_in_answer_to_a_handshake():
    async def refuse(reader, writer):
        await reader.read(4096)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    async with listening(refuse) as site:
        assert isinstance(await failure(f"https://127.0.0.1:{site.port}/"), NoTls)


@on_uvloop
async def test_a_hanging_handshake_times_out_and_is_closed():
    async with listening(hang) as site:
        error = await failure(f"https://127.0.0.1:{site.port}/", timeout=0.2)
        await until(lambda: not site.open)
    assert error.kind is Error.TIMEOUT


@on_uvloop
async def test_dns_answers_are_shared_and_bounded(monkeypatch):
    asked = []

    def look_up(host):
        asked.append(host)
        if host == "gone.test":
            raise socket.gaierror(socket.EAI_NONAME, "not known")
        return ("127.0.0.1",)

    monkeypatch.setattr(resolver, "look_up", look_up)
    monkeypatch.setattr(resolver, "CACHED_NAMES", 1)
    async with serving(OK) as site, new_client() as client:
        found = await asyncio.gather(client.address_of("a.test"), client.address_of("a.test"))
        await fetch(f"http://a.test:{site.port}/", client)
        await client.address_of("b.test")
        await client.address_of("a.test")
        for host in ("gone.test", "hidden.onion"):
            assert (await failure(f"http://{host}/", client)).kind is Error.DNS
    assert found == ["127.0.0.1"] * 2
    assert asked == ["a.test", "b.test", "a.test", "gone.test"]
