import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.content.compression import ACCEPT_ENCODING, MAX_MEMBERS, decompress, zstd
from crawlproj.errors import Error, FetchError

PAGE = b"<html>" + b"".join(b"<p>Paragraph %d</p>\n" % n for n in range(300))
NOISE = random.Random(1).randbytes(100_000)
LIMIT = 1 << 20
CODINGS = {
    "gzip": ("gzip", gzip.compress),
    "zlib": ("deflate", zlib.compress),
    "raw deflate": ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    "br": ("br", lambda data: brotli.compress(data, quality=2)),
    "zstd": ("zstd", zstd.compress),
}
LABELS = ACCEPT_ENCODING.split(", ")
each_coding = pytest.mark.parametrize(("label", "compress"), CODINGS.values(), ids=CODINGS)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def failure(body, label, limit=LIMIT):
    with pytest.raises(FetchError) as caught:
        decompress(body, label, limit)
    return caught.value.kind


@each_coding
@pytest.mark.parametrize("data", [PAGE, NOISE, b"a", b""], ids=["page", "noise", "byte", "empty"])
def test_every_offered_coding_is_undone(label, compress, data):
    assert label in LABELS
    assert decompress(compress(data), label.upper(), LIMIT) == data


@each_coding
@pytest.mark.parametrize("wrong", LABELS)
def test_one_coding_labelled_as_another(label, compress, wrong):
    assert decompress(compress(PAGE), wrong, LIMIT) == PAGE


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
@pytest.mark.parametrize("label", ["", "identity", "gzip"])
def test_codings_with_a_signature_undeclared_twice_in_members_or_with_a_tail(compress, label):
    assert decompress(compress(PAGE), label, LIMIT) == PAGE
    assert decompress(compress(compress(PAGE)), label, LIMIT) == PAGE
    assert decompress(compress(NOISE) + compress(PAGE), label, LIMIT) == NOISE + PAGE
    assert decompress(compress(PAGE) + b"\n<!-- cached -->", label, LIMIT) == PAGE


@pytest.mark.parametrize("label", [*LABELS, "gzip, br", "", "none", "UTF-8", "compress"])
@pytest.mark.parametrize(
    "body",
    [PAGE, b"", b"ok", b'{"a": 1}', "Привет".encode("utf-16"), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"],
    ids=["page", "empty", "word", "json", "utf-16", "png"],
)
def test_plain_bytes_stay_whatever_the_label(body, label):
    assert decompress(body, label, LIMIT) == body


def test_a_label_that_is_no_coding_leaves_binary_bytes_alone():
    assert decompress(NOISE, "binary", LIMIT) == NOISE


def test_without_sniffing_an_archive_stays_compressed():
    archive = gzip.compress(PAGE)
    assert decompress(archive, "", LIMIT, sniff=False) == archive
    assert decompress(archive, "identity", LIMIT, sniff=False) == archive
    assert decompress(gzip.compress(archive), "gzip", LIMIT, sniff=False) == archive


@each_coding
def test_a_cut_off_stream_is_truncated(label, compress):
    body = compress(PAGE)
    kinds = {failure(body[:end], label) for end in range(40, len(body))}
    assert kinds == {Error.TRUNCATED}


def test_gzip_cut_off_in_its_signature_or_second_member_is_truncated():
    assert failure(b"\x1f\x8b", "gzip") is Error.TRUNCATED
    assert failure(gzip.compress(PAGE) + gzip.compress(PAGE)[:50], "gzip") is Error.TRUNCATED


def test_a_wrong_checksum_is_a_decoding_error():
    assert failure(gzip.compress(PAGE)[:-8] + bytes(8), "gzip") is Error.DECODING


@pytest.mark.parametrize("label", [*LABELS, "compress"])
def test_unreadable_bytes_are_a_decoding_error(label):
    assert failure(b"\x11\x00\x01\x02" * 50, label) is Error.DECODING


@each_coding
def test_the_limit_is_exact_and_zero_lifts_it(label, compress):
    assert decompress(compress(PAGE), label, len(PAGE)) == PAGE
    assert decompress(compress(PAGE), label, 0) == PAGE
    assert failure(compress(PAGE), label, len(PAGE) - 1) is Error.TOO_LARGE


def test_the_limit_holds_for_plain_bodies_and_over_members():
    assert failure(PAGE, "", 100) is Error.TOO_LARGE
    assert failure(gzip.compress(PAGE) * 3, "gzip", 2 * len(PAGE)) is Error.TOO_LARGE


@each_coding
def test_a_bomb_stops_in_bounded_memory(label, compress):
    bomb = compress(bytes(32 * LIMIT))
    tracemalloc.start()
    try:
        assert failure(bomb, label) is Error.TOO_LARGE
        assert tracemalloc.get_traced_memory()[1] < 4 * LIMIT
    finally:
        tracemalloc.stop()


def test_endless_layers_and_members_are_refused():
    body = PAGE
    for _ in range(10):
        body = gzip.compress(body)
    assert failure(body, "gzip") is Error.DECODING
    assert failure(gzip.compress(b"") * (MAX_MEMBERS + 1), "gzip") is Error.TOO_LARGE


@seeded
@given(st.text(), st.lists(st.sampled_from(list(CODINGS.values())), max_size=3))
def test_stacked_codings_round_trip(text, codings):
    body = data = text.encode()
    for _, compress in codings:
        body = compress(body)
    assert decompress(body, ", ".join(label for label, _ in codings), LIMIT) == data


@seeded
@given(st.text(st.characters(codec="ascii", min_codepoint=32), min_size=8), st.sampled_from(LABELS))
def test_any_mislabelled_text_comes_through(text, label):
    assert decompress(text.encode(), label, LIMIT) == text.encode()
