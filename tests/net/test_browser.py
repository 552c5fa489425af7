import asyncio
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import uvloop

from crawlproj.browser import chromium, subrequests
from crawlproj.browser.browser import Browser, Subrequest, Subresponse, check_installed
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


def render(browser, html, site=None, *, url=f"{ORIGIN}/items/1", headers=(), timeout=30):
    return browser.render(url, html=html, headers=headers, fetch=site or Site(), timeout=timeout)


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
    browser = Browser(user_agent="tester/1")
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
        assert page.navigations == []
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
    assert (request.method, request.body, dict(request.headers)["x-key"]) == ("POST", b"a=1", "k")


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
    assert page.navigations == [f"{ORIGIN}/next"]
    assert "<h1>Here</h1>" in page.html
    assert site.requests == []


def test_relative_links_follow_a_router_that_changes_the_address(show):
    page = show("<script>history.replaceState(null, '', '/en/home')</script>")
    assert f'<base href="{ORIGIN}/en/home">' in page.html


def test_a_restless_page_is_taken_as_it_is_and_its_requests_are_capped(show, monkeypatch):
    monkeypatch.setattr("crawlproj.browser.tab.RESTLESS_SECONDS", 0.5)
    monkeypatch.setattr("crawlproj.browser.tab.MAX_SUBREQUESTS", 12)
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
from crawlproj.browser.browser import Browser

async def fetch(request):
    print("rendering", flush=True)

async def main():
    browser = Browser(user_agent="tester/1")
    html = "<script>fetch('/').catch(() => { while (true); })</script>"
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)
    page = browser.render("https://app.test/", html=html, headers=(), fetch=fetch, timeout=5)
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
        browser = Browser(user_agent="tester/1")
        try:
            await render(browser, "")
        finally:
            await browser.close()

    with pytest.raises(FetchError, match="did not start"):
        uvloop.run(attempt())


def test_without_playwright_one_line_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(chromium, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[render\]"'):
        check_installed()


@pytest.mark.parametrize(("status", "method", "body"), [(303, "GET", b""), (307, "POST", b"a")])
def test_a_redirect_to_another_origin_carries_no_credentials(status, method, body):
    site = Site({"/a": Subresponse(status, [("location", "//other.test/b#c")], b""), "/b": "ok"})
    request = Subrequest(f"{ORIGIN}/a", "POST", [("Authorization", "token")], b"a")
    assert uvloop.run(subrequests.follow_redirects(request, site)).body == b"ok"
    assert site.requests[1] == Subrequest("https://other.test/b", method, [], body)


@pytest.mark.parametrize("location", ["/a", "", "http://[", "ftp://app.test/b"])
def test_a_redirect_that_leads_nowhere_is_refused(location):
    site = Site({"/a": Subresponse(302, [("Location", location)], b""), "/b": "ok"})
    request = Subrequest(f"{ORIGIN}/a", "GET", [], b"")
    assert uvloop.run(subrequests.follow_redirects(request, site)) is None


def test_a_full_cache_drops_the_script_used_longest_ago(monkeypatch):
    monkeypatch.setattr(subrequests, "MAX_CACHED_BYTES", 250_000)
    site = Site({f"/{name}": "x" * 100_000 for name in "abc"})

    async def load():
        cache = subrequests.ScriptCache()
        for name in "abacab":
            await cache.get(Subrequest(f"{ORIGIN}/{name}", "GET", [], b""), site)

    uvloop.run(load())
    assert site.paths == ["/a", "/b", "/c", "/b"]
