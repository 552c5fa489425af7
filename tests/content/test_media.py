import pytest

from crawlproj.content.media import Kind, kind_of, media_type

HTML = b"<!DOCTYPE html><p>Hello"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.mark.parametrize(
    ("header", "name", "kind"),
    [
        (" Text/HTML ; charset=utf-8", "text/html", Kind.HTML),
        ("text/html, text/html", "text/html", Kind.HTML),
        ("application/xhtml+xml", "application/xhtml+xml", Kind.HTML),
        ("application/atom+xml", "application/atom+xml", Kind.XML),
        ("text/xml", "text/xml", Kind.XML),
        ("text/css", "text/css", Kind.TEXT),
        ("application/ld+json", "application/ld+json", Kind.TEXT),
        ("image/svg+xml", "image/svg+xml", Kind.BINARY),
        ("application/pdf", "application/pdf", Kind.BINARY),
        ("html", "html", Kind.UNKNOWN),
        ("", "", Kind.UNKNOWN),
    ],
)
def test_what_a_header_promises(header, name, kind):
    assert media_type(header) == (name, kind)


@pytest.mark.parametrize(
    ("header", "body", "kind"),
    [
        ("text/plain", HTML, Kind.TEXT),
        ("image/png", HTML, Kind.BINARY),
        ("text/html", b"no markup", Kind.HTML),
        ("", HTML, Kind.HTML),
        ("*/*", b"\xef\xbb\xbf\n <P>Hello", Kind.HTML),
        ("", PNG, Kind.BINARY),
        ("", b"<pear> is not a tag", Kind.TEXT),
        ("", b"", Kind.TEXT),
        (
            "text/xml",
            b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml">',
            Kind.HTML,
        ),
        ("text/xml", b'<urlset xmlns:xhtml="http://www.w3.org/1999/xhtml">', Kind.XML),
    ],
)
def test_the_bytes_decide_only_what_the_header_leaves_open(header, body, kind):
    assert kind_of(header, body) is kind
