import gzip
import io
import uuid
from datetime import datetime, timedelta, timezone

import pytest
from warcio.archiveiterator import ArchiveIterator
from warcio.cli import main as warcio

from crawlproj.errors import InputError
from crawlproj.store.warc import exchange, read_response, warcinfo

DATE = datetime(2024, 5, 6, 9, 8, 7, tzinfo=timezone(timedelta(hours=2)))
PAGE = b"<p>one\r\n\r\ntwo</p>\r\n\r\n"
INJECTION = "x\r\nWARC-Truncated: forged\r\n\r\nWARC/1.1\r\n"


def members(**changes):
    usual = {
        "url": "https://example.org:8443/a?b=c",
        "date": DATE,
        "method": "GET",
        "request_headers": [("User-Agent", "test")],
        "request_body": b"",
        "version": "HTTP/1.1",
        "status": 200,
        "reason": "OK",
        "response_headers": [(b"Content-Type", b"text/html")],
        "body": PAGE,
        "address": "192.0.2.1",
    }
    return exchange(**usual | changes)


def records(*parts):
    """Each record as warcio reads it, with its decoded payload as `payload`."""
    found = []
    for record in ArchiveIterator(io.BytesIO(b"".join(parts)), check_digests="raise"):
        record.payload = record.content_stream().read()
        found.append(record)
    return found


@pytest.fixture
def stored(tmp_path):
    def stored(**changes):
        info = warcinfo("a.warc.gz", date=DATE, fields={})
        response, request = members(**changes)
        path = tmp_path / "a.warc.gz"
        path.write_bytes(info + response + request)
        return read_response(path, len(info), len(response))

    return stored


def test_warcio_check_passes_every_digest(tmp_path, capsys):
    path = tmp_path / "a.warc.gz"
    parts = [warcinfo(path.name, date=DATE, fields={"software": "test"})]
    for changes in ({}, {"body": b""}, {"body": None}, {"method": "POST", "request_body": b"a=1"}):
        parts += members(**changes)
    path.write_bytes(b"".join(parts))
    with pytest.raises(SystemExit) as ended:
        warcio(["check", "-v", str(path)])
    assert ended.value.code == 0
    assert capsys.readouterr().out.count("digest pass") == len(parts)


def test_the_pair_says_what_was_asked_and_answered():
    response, request = records(*members(method="POST", request_body=b"a=1"))
    assert response.rec_headers.protocol == "WARC/1.1"
    assert response.rec_headers["WARC-Date"] == "2024-05-06T07:08:07.000000Z"
    assert response.rec_headers["WARC-Target-URI"] == "https://example.org:8443/a?b=c"
    assert response.rec_headers["WARC-IP-Address"] == "192.0.2.1"
    assert uuid.UUID(response.rec_headers["WARC-Record-ID"].strip("<>")).version == 4
    assert response.payload == PAGE
    assert request.rec_headers["WARC-Concurrent-To"] == response.rec_headers["WARC-Record-ID"]
    assert request.http_headers.to_str().splitlines() == [
        "POST /a?b=c HTTP/1.1",
        "Host: example.org:8443",
        "User-Agent: test",
        "Content-Length: 3",
    ]
    assert request.payload == b"a=1"


def test_a_chunked_body_is_stored_whole_and_still_compressed(stored):
    body = gzip.compress(PAGE)
    headers = [(b"transfer-encoding", b"chunked"), (b"Content-Encoding", b"gzip")]
    assert records(*members(response_headers=headers, body=body))[0].payload == PAGE
    response = stored(response_headers=headers, body=body)
    assert response.body == body
    assert dict(response.headers) == {
        b"X-Crawler-transfer-encoding": b"chunked",
        b"Content-Encoding": b"gzip",
        b"Content-Length": b"%d" % len(body),
    }


def test_a_body_that_was_not_downloaded_differs_from_an_empty_one(stored):
    assert records(*members(body=None))[0].rec_headers["WARC-Truncated"] == "unspecified"
    skipped = stored(body=None, response_headers=[(b"Content-Length", b"900")])
    assert skipped.body is None
    assert skipped.headers == [(b"X-Crawler-Content-Length", b"900"), (b"Content-Length", b"0")]
    assert stored(body=b"").body == b""


@pytest.mark.parametrize(
    ("status", "headers", "body"),
    [
        (404, [(b"Content-Length", b"%d" % len(PAGE)), (b"X", b"caf\xe9: 1"), (b"X", b"")], PAGE),
        (304, [(b"Content-Length", b"900")], b""),
        (204, [], b""),
    ],
)
def test_a_response_with_true_headers_comes_back_unchanged(stored, status, headers, body):
    response = stored(status=status, reason="", response_headers=headers, body=body)
    assert (response.status, response.headers, response.body) == (status, headers, body)


def test_no_text_can_add_a_header_or_a_record(stored):
    hostile = {
        "url": f"https://example.org/é {INJECTION}",
        "reason": INJECTION + "\udce9",
        "address": INJECTION,
        "request_headers": [("Referer", INJECTION)],
        "response_headers": [(INJECTION.encode(), INJECTION.encode())],
    }
    parts = [warcinfo(INJECTION, date=DATE, fields={"seed": INJECTION}), *members(**hostile)]
    assert not any(b"\nWARC-Truncated" in gzip.decompress(part) for part in parts)
    assert [record.rec_type for record in records(*parts)] == ["warcinfo", "response", "request"]
    assert stored(**hostile).body == PAGE


def test_reading_the_wrong_place_is_a_plain_error(tmp_path):
    response, request = members()
    path = tmp_path / "a.warc.gz"
    with pytest.raises(InputError, match="Cannot read"):
        read_response(path, 0, len(response))
    path.write_bytes(request + response[:-20])
    with pytest.raises(InputError, match="no response"):
        read_response(path, 0, len(request))
    for offset in (1, len(request), 10**6):
        with pytest.raises(InputError, match="damaged"):
            read_response(path, offset, len(response))
