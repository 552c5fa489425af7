"""A site with one of everything that the commands tell of."""

import gzip
from html import escape

from tests.sites import Answer, page, prose, redirect

HOSTILE = "=1+1 \x1b[2J\u202e</script><img src=x onerror=\"document.title='run'\">"
RUSSIAN = f"<meta charset=koi8-r><title>Привет</title><p>Съешь ещё этих булок. {prose('ru')}"
ZIPPED = page("zipped", "/a")
TWIN = f"<p>{prose('twin')}</p>"
HOME_LINKS = """
    /a /b?x=1&y=2 /missing /old /loop1 /lost /away /tracked?utm_source=mail /twin1 /twin2 /same1
    /same2 /hostile /russian /zipped /cut /slow /quiet /private /denied /logo.png
    http://elsewhere.invalid/
"""


def routes(origin):
    listed = "".join(f"<url><loc>{origin}{p}</loc></url>" for p in ("/", "/a", "/orphan", "/stale"))
    nofollow = '<meta name="robots" content="nofollow">'
    return {
        "/robots.txt": Answer("User-agent: *\nDisallow: /private\n", content_type="text/plain"),
        "/sitemap.xml": Answer(f"<urlset>{listed}</urlset>", content_type="application/xml"),
        "/": page("home", *HOME_LINKS.split()),
        "/a": page("a", "/", "/a", "/missing#part", "/deep", "/b?y=2&x=1"),
        "/b?x=1&y=2": page("b", "/a", "/missing?utm_medium=b", "/lost"),
        "/deep": page("deep", "/deeper", "/a"),
        "/quiet": nofollow + page("quiet", "/missing", "/unfollowed"),
        "/orphan": page("orphan", "/orphan", "/a"),
        "/old": redirect("/older", 301),
        "/older": redirect("/new"),
        "/new": page("new", "/a"),
        "/loop1": redirect("/loop2"),
        "/loop2": redirect("/loop1"),
        "/lost": redirect("/gone", 301),
        "/gone": Answer(page("gone", "/missing"), 410),
        "/away": redirect("http://elsewhere.invalid/away"),
        "/tracked?utm_source=mail": redirect("/tracked"),
        "/tracked": page("tracked"),
        "/twin1": f"<title>First twin</title>{TWIN}",
        "/twin2": f"<title>Second twin</title>{TWIN}",
        "/same1": f"<title>Same</title><p>{prose(1)}",
        "/same2": f"<title>Same</title><p>{prose(2)}",
        "/hostile": f"<title>{escape(HOSTILE)}</title><p>{escape(HOSTILE)} {prose('hostile')}",
        "/russian": Answer(RUSSIAN.encode("koi8-r"), content_type="text/html"),
        "/zipped": Answer(gzip.compress(ZIPPED.encode()), headers={"Content-Encoding": "gzip"}),
        "/cut": Answer(
            gzip.compress(prose("cut", 900).encode())[:999], headers={"Content-Encoding": "gzip"}
        ),
        "/slow": Answer(page("slow"), wait=0.3),
    }
