import asyncio
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import uvloop

from crawlproj.browser import subrequests
from crawlproj.browser.browser import Browser
from crawlproj.browser.chromium import check_installed
from crawlproj.browser.rendering import RenderOptions
from crawlproj.browser.subrequests import Subrequest, Subresponse
from crawlproj.content.document import Document
from crawlproj.errors import Error, FetchError, InputError
from tests import needs

ORIGIN = "https://app.test"
SHELL = '<div id="root"></div><noscript>Enable scripts</noscript><script src="/app.js"></script>'
APP = """
const get = async (path) => (await fetch(path)).json();
(async () => {
  const {next} = await get("/api" + location.pathname);
  await new Promise((resolve) => setTimeout(resolve, 200));
  const {title} = await get(next);
  root.innerHTML = `<h1>${title} é</h1><a href="/items/2">More</a>`;
})();
"""
FILES = {
    "/app.js": APP,
    "/api/items/1": '{"next": "/api/moved"}',
    "/api/items/2": '{"next": "/api/moved"}',
    "/api/moved": Subresponse(302, [("Location", "title")], b""),
    "/api/title": '{"title": "Kettle"}',
}
HANG = "<script>while (true);</script>"


class Site:
    """Stands in for the crawler's `fetch`. It refuses what it does not have."""

    def __init__(self, files=FILES, delay=0):
        self.files, self.delay, self.requests = files, delay, []

    async def __call__(self, request):
        self.requests.append(request)
        await asyncio.sleep(self.delay)
        found = self.files.get(urlsplit(request.url).path)
        if isinstance(found, str):
            headers = [("Content-Type", "text/javascript"), ("Content-Encoding", "gzip")]
            return Subresponse(200, headers, found.encode())
        return found

    @property
    def paths(self):
        return [urlsplit(request.url).path for request in self.requests]


def new_browser(**options):
    return Browser(user_agent="tester/1", options=RenderOptions(**options))


def render(
    browser, html, site=None, *, url=f"{ORIGIN}/items/1", headers=(), timeout=30, encoding="utf-8"
):
    response = Subresponse(200, headers, html.encode(encoding))
    return browser.render(url, response, encoding=encoding, fetch=site or Site(), timeout=timeout)


def descendants(root):
    """The living processes below one, as their ids and command lines."""
    found = {}
    for children in Path(f"/proc/{root}/task").glob("*/children"):
        with suppress(OSError):
            for pid in map(int, children.read_text().split()):
                found |= {pid: Path(f"/proc/{pid}/cmdline").read_text()} | descendants(pid)
    return found


def is_alive(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


@pytest.fixture(scope="module")
def installed():
    try:
        check_installed()
    except InputError:
        needs.missing("Playwright or Chromium")


@pytest.fixture(scope="module")
def runner(installed):
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        yield runner


@pytest.fixture(scope="module")
def browser(runner):
    browser = new_browser()
    yield browser
    runner.run(browser.close())


@pytest.fixture
def show(runner, browser):
    return lambda *args, **options: runner.run(render(browser, *args, **options))


def test_an_app_shows_what_it_fetches_and_its_script_is_fetched_once(runner, browser):
    site = Site(delay=0.05)

    async def both():
        urls = [f"https://shared.test/items/{number}" for number in (1, 2)]
        return await asyncio.gather(*(render(browser, SHELL, site, url=url) for url in urls))

    for page in runner.run(both()):
        assert '<h1>Kettle é</h1><a href="/items/2">' in page.html
        assert "Enable scripts" not in page.html
        assert page.links == []
    assert site.paths.count("/app.js") == 1
    assert site.paths.count("/api/title") == 2


def test_the_page_keeps_its_text_and_cookies_whatever_its_headers_say(show):
    headers = [
        ("Content-Type", "text/html; charset=shift_jis"),
        ("Content-Length", "1"),
        ("Content-Security-Policy", "sandbox"),
        ("Bad Name", "\udce9\0"),
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
    ]
    html = "<p>日本<script>document.write(document.cookie, navigator.userAgent)</script>"
    page = show(html, headers=headers)
    assert "日本" in page.html
    assert "a=1; b=2tester/1" in page.html


def test_lazy_modules_and_old_style_requests_are_awaited(show):
    lazy = """const request = new XMLHttpRequest();
      request.onload = () => document.body.append(request.responseText);
      request.open("GET", "/word");
      request.send();"""
    site = Site({"/lazy.js": lazy, "/word": "arrived"}, delay=0.1)
    assert "arrived" in show("<script>onload = () => import('/lazy.js')</script>", site).html


def test_a_post_to_another_origin_reaches_fetch(show):
    site = Site({"/q": "answer"})
    html = """<body><script>
      fetch("https://api.test/q", {method: "POST", body: "a=1", headers: {"X-Key": "k"}})
        .then((response) => response.text()).then((text) => document.body.append(text + "!"))
    </script>"""
    assert "answer!" in show(html, site).html
    [request] = site.requests
    assert (request.method, request.body, dict(request.headers)["X-Key"]) == ("POST", b"a=1", "k")


def test_waiting_for_fetch_is_not_held_against_the_page(show):
    html = "<body><script>fetch('/x').catch(() => document.body.append('re' + 'fused'))</script>"
    assert "refused" in show(html, Site(delay=3.2), timeout=3).html


def test_a_fault_in_fetch_is_not_blamed_on_the_page(show):
    async def fetch(request):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        show("<script>fetch('/x')</script>", fetch)


@pytest.mark.parametrize(
    "markup",
    [
        "<script>location = '/next'</script>",
        "<script>setTimeout(() => location.replace('/next'), 100)</script>",
        "<meta http-equiv=refresh content='0;url=/next'>",
        "<iframe src=/next></iframe>",
        "<script>open('/next'); alert('x'); onload = () => location = 'about:blank'</script>",
    ],
)
def test_navigations_are_reported_and_not_loaded(show, markup):
    site = Site()
    page = show(f"<h1>Here</h1>{markup}", site)
    assert page.links == [f"{ORIGIN}/next"]
    assert "<h1>Here</h1>" in page.html
    assert site.requests == []


def test_relative_links_follow_a_router_that_changes_the_address(show):
    page = show("<script>history.replaceState(null, '', '/en/home')</script>")
    assert f'<base href="{ORIGIN}/en/home">' in page.html


def test_a_restless_page_is_taken_as_it_is_and_its_requests_are_capped(show, monkeypatch):
    monkeypatch.setattr("crawlproj.browser.tab.RESTLESS_SECONDS", 0.5)
    monkeypatch.setattr("crawlproj.browser.interceptor.MAX_SUBREQUESTS", 12)
    site = Site()
    html = """<body><script>
      for (let n = 0; n < 8; n++) fetch("/poll");
      let n = 0;
      setInterval(() => { document.body.append("ti" + "ck"); fetch("/" + n++); }, 10);
    </script>"""
    assert "tick" in show(html, site).html
    assert (len(site.requests), site.paths.count("/poll")) == (12, 5)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_browser_itself_sends_nothing(show, host):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        at, udp_at = (f"{host}:{listener.getsockname()[1]}" for listener in (tcp, udp))
        html = f"""
          <link rel=preconnect href=http://{at}><link rel=prefetch href=http://{at}/prefetch>
          <link rel=stylesheet href=/style><img src=/image><video src=/video autoplay></video>
          <style>@font-face {{font-family: f; src: url(/font)}} body {{font-family: f}}</style>
          <script type=speculationrules>{{"prefetch": [{{"urls": ["/guess"]}}]}}</script>
          <a id=popup href=/popup target=_blank>a</a><a id=file href=/file download>b</a>
          <script>
            new WebSocket("ws://{at}/");
            new EventSource("/events");
            new Worker(URL.createObjectURL(new Blob(["new WebSocket('ws://{at}/')"])));
            navigator.sendBeacon("/beacon");
            navigator.serviceWorker.register("/worker.js");
            fetch("/data");
            popup.click();
            file.click();
            setTimeout(() => document.body.append("fini" + "shed"), 400);
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{udp_at}"}}]}});
            peer.createDataChannel("d");
            peer.setLocalDescription();
          </script>"""
        site = Site({"/data": Subresponse(307, [("Location", f"http://{at}/hop")], b"")})
        assert "finished" in show(html, site, url=f"http://{at}/").html
        assert site.paths == ["/data", "/hop"]
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_a_hanging_page_fails_alone(runner, browser):
    async def both():
        pages = render(browser, HANG, timeout=1.5), render(browser, SHELL)
        return await asyncio.gather(*pages, return_exceptions=True)

    failure, page = runner.run(both())
    assert failure.kind is Error.RENDER
    assert "Kettle" in page.html


@pytest.mark.parametrize("victim", ["--remote-debugging-pipe", "run-driver"])
def test_only_the_page_that_keeps_crashing_the_browser_fails(runner, browser, victim):
    async def crash(request):
        for pid, command in descendants(os.getpid()).items():
            if victim in command and "--type=" not in command:
                os.kill(pid, signal.SIGKILL)

    async def both():
        pages = render(browser, "<script>fetch('/')</script>", crash), render(browser, SHELL)
        return await asyncio.gather(*pages, return_exceptions=True)

    failure, page = runner.run(both())
    assert failure.kind is Error.RENDER
    assert "Kettle" in page.html
    assert "next" in runner.run(render(browser, "next")).html


CRAWLER = """
import asyncio, signal, uvloop
from tests.net.test_browser import new_browser, render

async def fetch(request):
    print("rendering", flush=True)

async def main():
    browser = new_browser()
    html = "<script>fetch('/').catch(() => { while (true); })</script>"
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)
    page = render(browser, html, fetch, timeout=5)
    await asyncio.gather(page, interrupted.wait(), return_exceptions=True)
    await browser.close()

uvloop.run(main())
"""


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)],
)
def test_the_browser_goes_quietly_with_its_process(installed, send, number):
    with subprocess.Popen(
        [sys.executable, "-c", CRAWLER],
        cwd=needs.ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as crawler:
        assert crawler.stdout.readline() == b"rendering\n"
        started = descendants(crawler.pid)
        send(crawler.pid, number)
        assert crawler.communicate(timeout=60)[1] == b""
    assert any("--type=renderer" in command for command in started.values())
    for _ in range(600):
        if any(map(is_alive, started)):
            time.sleep(0.05)
    assert not any(map(is_alive, started))


def test_without_chromium_one_line_says_how_to_get_it(installed, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(InputError, match="playwright install chromium"):
        check_installed()

    async def attempt():
        browser = new_browser()
        try:
            await render(browser, "")
        finally:
            await browser.close()

    with pytest.raises(FetchError, match="did not start"):
        uvloop.run(attempt())


@pytest.mark.parametrize(("status", "method", "body"), [(303, "GET", b""), (307, "POST", b"a")])
def test_a_redirect_to_another_origin_carries_no_credentials(show, status, method, body):
    site = Site({"/a": Subresponse(status, [("location", "//other.test/b#c")], b""), "/b": "ok"})
    show(
        "<script>fetch('/a', {method: 'POST', body: 'a', headers: {Authorization: 't'}})</script>",
        site,
    )
    first, second = site.requests
    assert (second.url, second.method, second.body) == ("https://other.test/b", method, body)
    assert "Authorization" in dict(first.headers).keys() - dict(second.headers).keys()


def test_a_redirect_that_leads_nowhere_fails_its_request_alone(show):
    places = ["/0", "http://[", "ftp://app.test/b", "file:///etc/hostname"]
    site = Site({f"/{n}": Subresponse(302, [("Location", to)], b"") for n, to in enumerate(places)})
    html = """<body><script>for (const n of "0123")
      fetch("/" + n).then((got) => got.ok || Promise.reject())
        .catch(() => document.body.append("no" + "!"))
    </script>"""
    assert show(html, site).html.count("no!") == 4
    assert set(site.paths) == {"/0", "/1", "/2", "/3"}


def test_a_module_imports_from_where_it_was_redirected_to(show):
    site = Site(
        {
            "/lib": Subresponse(301, [("Location", "https://cdn.test/lib@2/main.js")], b""),
            "/lib@2/main.js": 'export {default} from "./word.js"',
            "/lib@2/word.js": 'export default "arri" + "ved"',
        }
    )
    html = "<body><script type=module>import word from '/lib'; document.body.append(word)</script>"
    assert "arrived" in show(html, site).html


def test_a_script_without_a_charset_is_read_in_that_of_its_page(show):
    script = Subresponse(200, [], "document.write('мир')".encode("koi8-r"))
    page = show(
        "Привет <script src=/koi.js></script>", Site({"/koi.js": script}), encoding="koi8-r"
    )
    assert "Привет" in page.html
    assert "мир" in page.html


def test_a_workers_requests_are_answered(show):
    site = Site(
        {
            "/work.js": "fetch('/word').then((got) => got.text()).then(postMessage)",
            "/word": "arrived",
        }
    )
    html = """<body><script>const wait = () => { timer = setTimeout(wait, 900) };
      new Worker("/work.js").onmessage = ({data}) => {
        clearTimeout(timer);
        document.body.append(data);
      };
      wait()</script>"""
    assert "arrived" in show(html, site).html


ADD_ROW = """let rows = 0;
  const more = () => rows < LAST
    && list.insertAdjacentHTML("beforeend", `<p style="height: HEIGHT">Row ${++rows}.`);"""
ON_SIGHT = "new IntersectionObserver(([entry]) => entry.isIntersecting && more()).observe(end)"


def feed(script, *, last=4, height="2000px", style=""):
    code = ADD_ROW.replace("LAST", str(last)).replace("HEIGHT", height)
    return f"""<!doctype html><div id=panel style="{style}"><div id=list></div><p id=end>End</div>
      <script>{code} more(); {script}</script>"""


@pytest.mark.parametrize(
    "html",
    [
        feed(ON_SIGHT),
        feed(ON_SIGHT, height="9px"),
        feed(ON_SIGHT, style="height: 300px; overflow: auto"),
        feed("onscroll = () => scrollY + innerHeight > list.offsetHeight && setTimeout(more, 99)"),
        feed("panel.addEventListener('scroll', more)"),
    ],
    ids=["observer", "short list", "panel", "handler", "panel without its style sheet"],
)
def test_a_page_is_scrolled_until_it_stops_growing(show, html):
    page = show(html)
    assert "Row 4." in page.html
    assert not page.still_growing


def test_an_endless_feed_ends_at_the_limit(show, monkeypatch):
    monkeypatch.setattr("crawlproj.browser.tab.MAX_SCROLLS", 3)
    page = show(feed(ON_SIGHT, last=10**6))
    assert "Row 3." in page.html
    assert page.still_growing


def test_links_that_scrolling_takes_away_and_hash_routes_are_reported(show):
    html = """<!doctype html><a href="#/a b"></a><a href="#!c"></a>
      <a href="#/"></a><a href="#top"></a>
      <div id=row style="height: 3000px"></div><script>
        (onscroll = () => row.innerHTML = `<a href="/${scrollY ? "low" : "high"}">x</a>`)()
      </script>"""
    page = show(html, url=f"{ORIGIN}/")
    assert set(page.links) == {f"{ORIGIN}/{path}" for path in ("#/a%20b", "#!c", "", "low", "high")}


def test_nested_shadow_roots_are_written_out(show):
    html = """<x-a id=a>slotted</x-a><script>
      a.attachShadow({mode: "open"}).innerHTML = "<x-b></x-b><slot></slot>";
      a.shadowRoot.firstChild.attachShadow({mode: "open"}).append("in" + "ner ");
    </script>"""
    assert Document(show(html).html, ORIGIN).tree.select_one("x-a").text == "inner slotted"


def test_a_whole_page_with_an_element_to_wait_for_and_a_screenshot(runner):
    html = """<!doctype html><link rel=stylesheet href=/old.css><style id=made></style>
      <body style="margin: 0; height: 5000px"><iframe src=/frame></iframe><img src=/refused>
      <img loading=lazy src=/lazy style="position: absolute; top: 4900px"><script>
        made.sheet.insertRule("b { color: re" + "d }");
        setTimeout(() => document.body.append(document.createElement("late-one")), 1500);
      </script>"""
    files = {
        "/old.css": Subresponse(302, [("Location", "/css/new.css")], b""),
        "/css/new.css": Subresponse(
            200, [("Content-Type", "text/css")], b"body {background: url(b)}"
        ),
        "/frame": Subresponse(200, [("Content-Type", "text/html")], b"<img src=/framed>"),
        **{path: Subresponse(200, [], path.encode()) for path in ("/css/b", "/lazy", "/framed")},
    }
    site, browser = Site(files), new_browser(whole=True, wait="late-one", screenshot=True)
    try:
        page = runner.run(render(browser, html, site))
        assert runner.run(render(browser, "<img src=/lazy>", site, timeout=9)).waited_in_vain
    finally:
        runner.run(browser.close())
    assert sorted(site.paths) == sorted([*files, "/refused"])
    assert (len(page.loaded), page.not_loaded) == (len(files), [f"{ORIGIN}/refused"])
    assert "<late-one>" in page.html
    assert "color: red" in page.html
    assert not page.waited_in_vain
    assert struct.unpack(">II", page.screenshot[16:24]) == (1280, 5000)


def test_a_full_cache_drops_the_script_used_longest_ago(monkeypatch):
    monkeypatch.setattr(subrequests, "MAX_CACHED_BYTES", 250_000)
    site = Site({f"/{name}": "x" * 100_000 for name in "abc"})

    async def load():
        cache = subrequests.ResponseCache()
        for name in "abacab":
            await cache.fetch(Subrequest(f"{ORIGIN}/{name}", "GET", [], b""), site)

    uvloop.run(load())
    assert site.paths == ["/a", "/b", "/c", "/b"]
