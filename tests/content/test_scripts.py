import gzip

import pytest

from crawlproj.content.scripts import needs_scripts
from tests import needs

PROSE = "<p>Rivers carry silt from the hills, and leave it where the water slows down.</p>" * 2
MENU = "".join(f'<li><a href="/{n}">Department number {n}</a></li>' for n in range(60))
HEADER = f"<header><h1>Shop</h1>{PROSE}<nav><ul>{MENU}</ul></nav></header>"
FOOTER = f"<footer><h2>About us</h2>{PROSE * 10}</footer>"
SCRIPT = '<script src="/app.js"></script>'


def page(body, head=SCRIPT):
    return f"<!doctype html><html><head><title>T</title>{head}</head><body>{body}</body>".encode()


@pytest.mark.parametrize(
    "body",
    [
        "",
        '<div id="root"></div>',
        "<DIV ID=app>\n</DIV>",
        '<noscript>You need to enable JavaScript.</noscript><div id="__next"></div>',
        f'<noscript><h1>Sorry</h1>{PROSE}</noscript><div id="x"></div>',
        "<app-root></app-root>",
        f"{HEADER}<main></main>{FOOTER}",
        f'{HEADER}<div id="catalogue"></div>{FOOTER}',
        f'<h1>Shop</h1><ul>{MENU}</ul><div id="app"></div><div class="bottom">{PROSE}</div>',
        f'{HEADER}<div id="x"><div class="spinner"></div></div>{FOOTER}',
        f"{HEADER}<main><h1>Orders</h1><p>Loading…</p></main>{FOOTER}",
        "<p>Please enable JavaScript to see this site.</p>",
        f'<div id="app"></div><script>app.innerHTML = `<h1>Hi</h1>{PROSE * 500}`</script>',
        f'<!-- {PROSE} --><svg/><template>{PROSE}</template><div id="app"></div>',
        '<a href="/login">Log in</a><script>document.write("<p>A quotation</p>")</script>',
    ],
    ids=range(15),
)
def test_a_shell_needs_scripts(body):
    assert needs_scripts(page(body))


@pytest.mark.parametrize(
    "html",
    [
        b"",
        page('<div id="root"></div>', head=""),
        page('<div id="root"></div>', head='<script type="application/ld+json">{}</script>'),
        page(f'{HEADER}<div id="root"><h1>Rivers</h1>{PROSE}</div>{FOOTER}'),
        page(f'<div id="app"></div><article>{PROSE * 5}</article>'),
        page(f'{PROSE}<div id="comments">Loading...</div>'),
        page('<h1>Page 3</h1><a href="/4">Next</a>'),
        page("<h1>Loading a kiln</h1>"),
        page(f"<ul>{MENU}</ul>"),
        page('<a href="/new">Moved</a>', SCRIPT + '<meta http-equiv="refresh" content="0;/new">'),
    ],
    ids=range(10),
)
def test_a_page_with_content_or_without_a_program_does_not(html):
    assert not needs_scripts(html)


@pytest.mark.parametrize(
    "piece", [b"<", b"<a ", b"<h1>", b"<nav>", b"<!--", b"<script ", b"<b>x", b" ", b"<p id=a>"]
)
def test_endless_broken_markup_comes_to_an_end(piece):
    assert not needs_scripts(b"<h1>Title</h1>" + piece * 200_000)


@pytest.mark.parametrize("package", needs.DEBIAN_DOCS)
def test_no_page_of_a_documentation_site_needs_scripts(package):
    pages = [path for path in needs.debian_docs(package).rglob("*.html") if path.is_file()]
    assert pages
    assert [path for path in pages if needs_scripts(path.read_bytes())] == []


def test_no_news_article_needs_scripts():
    pages = list(needs.public_data("articles/html").iterdir())
    assert pages
    assert [path for path in pages if needs_scripts(gzip.decompress(path.read_bytes()))] == []
