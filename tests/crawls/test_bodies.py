"""Compression, charsets, and bodies that are too large, too slow or cut off."""

import gzip
import time
import zlib
from compression import zstd

import brotli

from tests.crawls.stagecraft import statuses
from tests.sites import Answer, Raw, page, prose

TEXTS = {
    "windows-1252": "Le cœur déçu mais l'âme plutôt naïve, Louÿs rêva d'aller près des îles.",
    "windows-1251": "Вчера вечером мы долго гуляли по старому городу и говорили о книгах.",
    "shift_jis": "昨日は天気が良かったので、友達と一緒に近くの公園まで散歩に行きました。",
    "euc-kr": "어제는 날씨가 좋아서 친구와 함께 가까운 공원까지 산책을 다녀왔습니다.",
}
RUSSIAN, FRENCH = TEXTS["windows-1251"], TEXTS["windows-1252"]


def site_of(serve, routes):
    return serve({"/": page("home", *routes), **routes})


def packed(body, label):
    return Answer(body, headers={"Content-Encoding": label} if label else {})


def document(words, head=""):
    return f"<!doctype html>{head}<title>{words}</title>" + f"<p>{words}</p>" * 5


def labelled(body, charset=None):
    return Answer(body, content_type=f"text/html; charset={charset}" if charset else "text/html")


def head(*lines):
    return "\r\n".join(["HTTP/1.1 200 OK", "Content-Type: text/html", *lines, "", ""]).encode()


def test_the_bytes_are_believed_over_the_compression_header(serve, crawl):
    html = page("packed")
    body = html.encode()
    routes = {
        "/gzip": packed(gzip.compress(body), "gzip"),
        "/zlib": packed(zlib.compress(body), "deflate"),
        "/raw-deflate": packed(zlib.compress(body, wbits=-15), "deflate"),
        "/br": packed(brotli.compress(body), "br"),
        "/zstd": packed(zstd.compress(body), "zstd"),
        "/stacked": packed(brotli.compress(gzip.compress(body)), "gzip, br"),
        "/undeclared": packed(gzip.compress(body), None),
        "/twice": packed(gzip.compress(gzip.compress(body)), "gzip"),
        "/tail": packed(gzip.compress(body) + b"<!-- 0.2 s -->", "gzip"),
        "/plain": packed(body, "gzip"),
        "/mislabelled": packed(gzip.compress(body), "br"),
        "/nonsense-label": packed(body, "utf-8"),
    }
    site = site_of(serve, routes)
    records = crawl(site.url, extract="html").by_path
    read = {path: (records[path]["content"], records[path]["size"]) for path in routes}
    assert read == dict.fromkeys(routes, (html, len(body)))
    offered = site.log[-1].headers["Accept-Encoding"].replace(" ", "").split(",")
    assert sorted(offered) == ["br", "deflate", "gzip", "zstd"]


def test_cut_off_and_corrupt_bodies_are_errors(serve, crawl):
    body = f"<p>{prose('long', 3000)}".encode()
    packers = {"gzip": gzip, "deflate": zlib, "br": brotli, "zstd": zstd}
    cut = {f"/{name}": packed(way.compress(body)[:4000], name) for name, way in packers.items()}
    cut["/short"] = Raw(head("Content-Length: 5000") + b"<p>a start")
    cut["/chunked"] = Raw(head("Transfer-Encoding: chunked") + b"3\r\n<p>\r\n")
    others = {
        "/corrupt": packed(gzip.compress(body)[:10] + b"\xff" * 500, "gzip"),
        "/until-closed": Raw(head() + body),
        "/empty": packed(b"", "gzip"),
    }
    result = crawl(site_of(serve, cut | others).url, RETRY_TIMES=0)
    assert statuses(result) == dict.fromkeys(cut, "truncated") | {
        "/": 200,
        "/corrupt": "decoding",
        "/until-closed": 200,
        "/empty": 200,
    }
    assert [result.by_path[path]["content"] for path in cut] == [None] * len(cut)


def read_as(serve, crawl, routes):
    records = crawl(site_of(serve, routes).url, extract="none").by_path
    return {path: (records[path]["title"], records[path]["encoding"]) for path in routes}


def test_the_charset_is_the_marks_then_the_headers_then_the_pages(serve, crawl):
    koi8 = document(RUSSIAN, '<meta charset="windows-1251">').encode("koi8-r")
    equiv = '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">'
    routes = {
        "/mark": labelled(document(RUSSIAN).encode("utf-8-sig"), "koi8-r"),
        "/wide-mark": labelled(b"\xff\xfe" + document(RUSSIAN).encode("utf-16-le"), "utf-8"),
        "/header": labelled(koi8, "koi8-r"),
        "/meta": labelled(document(RUSSIAN, "<meta charset=cp866>").encode("cp866")),
        "/equiv": labelled(document(RUSSIAN, equiv).encode("koi8-r")),
        "/latin1": labelled(document("“5 €”").encode("cp1252"), '"ISO-8859-1"'),
        "/gb2312": labelled(document("朱镕基").encode("gbk"), "gb2312"),
        "/meta-utf16": labelled(document(RUSSIAN, "<meta charset=utf-16>").encode()),
    }
    assert read_as(serve, crawl, routes) == {
        "/mark": (RUSSIAN, "utf-8"),
        "/wide-mark": (RUSSIAN, "utf-16le"),
        "/header": (RUSSIAN, "koi8-r"),
        "/meta": (RUSSIAN, "ibm866"),
        "/equiv": (RUSSIAN, "koi8-r"),
        "/latin1": ("“5 €”", "windows-1252"),
        "/gb2312": ("朱镕基", "gbk"),
        "/meta-utf16": (RUSSIAN, "utf-8"),
    }


def test_a_missing_or_contradicted_charset_is_worked_out(serve, crawl):
    routes, expected = {}, {}
    for charset, words in TEXTS.items():
        for name, real, label in (
            ("undeclared", charset, None),
            ("undeclared-utf8", "utf-8", None),
            ("unknown-label", charset, "klingon"),
            ("said-to-be-utf8", charset, "utf-8"),
            ("really-utf8", "utf-8", charset),
            ("said-to-be-latin1", "utf-8", "iso-8859-1"),
        ):
            routes[f"/{charset}/{name}"] = labelled(document(words).encode(real), label)
            expected[f"/{charset}/{name}"] = (words, real)
    assert read_as(serve, crawl, routes) == expected


def test_a_few_bad_bytes_do_not_overturn_a_declaration(serve, crawl):
    japanese = TEXTS["shift_jis"]
    routes = {
        "/utf8": labelled(document(FRENCH).encode() + b"<p>caf\xe9 \xff</p>", "utf-8"),
        "/sjis": labelled(document(japanese).encode("shift_jis") + b"<p>\x81 </p>", "shift_jis"),
        "/ends-in-meta": labelled(b"<title>cut</title><meta"),
    }
    assert read_as(serve, crawl, routes) == {
        "/utf8": (FRENCH, "utf-8"),
        "/sjis": (japanese, "shift_jis"),
        "/ends-in-meta": ("cut", "utf-8"),
    }


def test_the_size_limit_bounds_a_body_and_what_it_inflates_to(serve, crawl):
    large = b"x" * 100_001
    too_large = {
        "/declared": Answer(large),
        "/undeclared": Raw(head() + large),
        "/gzip": packed(gzip.compress(large), "gzip"),
        "/br": packed(brotli.compress(large), "br"),
        "/zstd": packed(zstd.compress(large), "zstd"),
    }
    site = site_of(serve, {**too_large, "/fits": Answer(large[1:])})
    result = crawl(site.url, DOWNLOAD_MAXSIZE=100_000)
    assert statuses(result) == {"/": 200, "/fits": 200} | dict.fromkeys(too_large, "too_large")
    assert len(site.paths()) == len(result.records)


def test_pages_may_have_32_mib_and_sitemaps_more(serve, crawl):
    site = serve()
    padding = b" " * (32 << 20)
    entry = f"<url><loc>{site.url}large</loc></url></urlset>".encode()
    sitemap = gzip.compress(b"<urlset>" + padding + entry, 1)
    site.routes |= {
        "/": page("home"),
        "/sitemap.xml": Answer(
            sitemap, headers={"Content-Encoding": "gzip"}, content_type="text/xml"
        ),
        "/large": packed(gzip.compress(b"<p>" + padding, 1), "gzip"),
    }
    assert statuses(crawl(site.url, sitemap="yes")) == {"/": 200, "/large": "too_large"}


def test_the_timeout_is_for_the_whole_response(serve, crawl):
    def drip():
        yield head("Content-Length: 100")
        for _ in range(100):
            time.sleep(0.1)
            yield b"x"

    site = site_of(serve, {"/silent": Answer(wait=10), "/drip": lambda asked: Raw(drip())})
    result = crawl(site.url, DOWNLOAD_TIMEOUT=2, RETRY_TIMES=0)
    assert statuses(result) == {"/": 200, "/silent": "timeout", "/drip": "timeout"}


def test_a_body_that_is_not_text_is_fetched_only_with_assets(serve, crawl):
    binary = Answer(b"\0" * 2000, content_type="application/pdf")
    site = site_of(serve, {"/download": binary, "/paper.pdf": binary})
    plain = crawl(site.url)
    assert plain.skipped == {f"{site.url}paper.pdf": "asset"}
    record = plain.by_path["/download"]
    assert (record["status"], record["size"], record["content_hash"]) == (200, None, None)
    records = crawl(site.url, assets="yes", JOBDIR="assets").by_path
    assert records["/download"]["size"] == records["/paper.pdf"]["size"] == 2000
