"""Opens archives as their users do: in Chromium, from disk or through pywb."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

from tests.crawling import wait_until
from tests.needs import missing, program

get = build_opener(ProxyHandler({})).open


@dataclass
class Opened:
    """What a page showed, and which of its requests failed."""

    text: str = ""
    links: list[str] = field(default_factory=list)
    image_widths: list[int] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)


@contextmanager
def chromium():
    """Gives a function that opens a URL. The browser reaches nothing but files and 127.0.0.1."""
    if not find_spec("playwright"):
        missing("the package playwright")
    from playwright.sync_api import sync_playwright

    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=[rules, "--no-proxy-server"]
        )

        def visit(url, until="true"):
            """`until` is JavaScript that is true once the page is complete."""
            opened = Opened()
            with browser.new_page() as page:
                page.on("requestfailed", lambda request: opened.failed.add(request.url))
                page.on("response", lambda got: got.status < 400 or opened.failed.add(got.url))
                page.goto(url, wait_until="networkidle")
                page.wait_for_function(until)
                opened.text, opened.links, opened.image_widths = page.evaluate(
                    """[document.body.innerText, [...document.links].map(link => link.href),
                        [...document.images].map(image => image.naturalWidth)]"""
                )
            # A browser asks for this by itself.
            opened.failed = {url for url in opened.failed if not url.endswith("/favicon.ico")}
            return opened

        yield visit


@contextmanager
def pywb(wacz):
    """Replays a WACZ file by its own index. Gives the prefix to put before an archived URL."""
    manager, wayback = program("wb-manager"), program("wayback")
    with tempfile.TemporaryDirectory() as home:
        for words in (["init", "site"], ["add", "--unpack-wacz", "site", wacz]):
            subprocess.run([manager, *words], cwd=home, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        words = [wayback, "--bind", "127.0.0.1", "--port", str(port)]
        Path(home, "config.yaml").write_text("framed_replay: false\n")
        with subprocess.Popen(words, cwd=home, **quiet) as server:
            try:
                wait_until(lambda: _answers(f"http://127.0.0.1:{port}/"))
                yield f"http://127.0.0.1:{port}/site/"
            finally:
                server.terminate()


def _answers(url):
    try:
        return get(url).close() is None
    except URLError:
        return False
