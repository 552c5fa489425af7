"""The sites that the manual's examples crawl. None of them links to another.

/            garden birds: the files in demo/site
/shop/       products, a PDF and a stock API: the files in demo/shop
/app/        a page that a script draws: the files in demo/app
/club/       pages behind a login form
/calendar/   links to the next days, for ever
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

FILES = Path(__file__).parent

_STOCK = {"Seed tube": 7, "Suet cage": 0}
_MEMBER = {"username": "ann", "password": "sunflower"}
_SESSION = "member=ann"
_FORM = (
    "<form method=post><input name=username><input name=password type=password>"
    "<button>Log in</button></form>"
)
_CLUB = {
    "/club/": ("Bird club", "<a href=walks>Walks</a> <a href=logout>Log out</a>"),
    "/club/walks": ("Walks", "We meet at the old mill on Sundays at eight."),
}


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/club/"):
            self._club()
        elif self.path.startswith("/calendar/"):
            self._calendar()
        else:
            is_own_folder = self.path.startswith(("/shop/", "/app/"))
            self.directory = str(self.server.files / ("" if is_own_folder else "site"))
            super().do_GET()

    def do_HEAD(self):
        self.send_error(405)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        if self.path == "/shop/stock" and form.get("product") in _STOCK:
            stock = json.dumps({"left": _STOCK[form["product"]]})
            self._send(200, {"Content-Type": "application/json"}, stock)
        elif self.path != "/club/login":
            self.send_error(404)
        elif form == _MEMBER:
            self._send(303, {"Location": "/club/", "Set-Cookie": _SESSION})
        else:
            self._page("Log in", _FORM)

    def log_message(self, *arguments):
        pass

    def _club(self):
        if self.path == "/club/login":
            self._page("Log in", _FORM)
        elif _SESSION not in self.headers.get("Cookie", ""):
            self._send(302, {"Location": "/club/login"})
        elif self.path == "/club/logout":
            self._send(302, {"Location": "/club/login", "Set-Cookie": "member=; Max-Age=0"})
        elif self.path in _CLUB:
            self._page(*_CLUB[self.path])
        else:
            self.send_error(404)

    def _calendar(self):
        try:
            day = date.fromisoformat(self.path.partition("?day=")[2] or "2027-01-01")
            week = [day + timedelta(days=n) for n in range(1, 8)]
        except ValueError, OverflowError:
            self.send_error(404)
        else:
            links = " ".join(f"<a href='?day={later}'>{later:%A}</a>" for later in week)
            self._page(f"Events on {day}", f"Nothing is planned. {links}")

    def _page(self, title, body):
        html = f"<!doctype html><title>{title}</title><h1>{title}</h1><p>{body}"
        self._send(200, {"Content-Type": "text/html; charset=utf-8"}, html)

    def _send(self, status, headers, body=""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


class Server(ThreadingHTTPServer):
    # With the default of 5, some of a crawl's connections would wait a second.
    request_queue_size = 64
    files = FILES


@contextmanager
def serving(port: int = 0, files: Path = FILES) -> Iterator[int]:
    """Serves the sites on loopback, and gives the port."""
    with Server(("127.0.0.1", port), Handler) as server:
        server.files = files
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
