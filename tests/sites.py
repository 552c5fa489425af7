"""Scripted web sites on loopback, each with a log of what it was asked."""

import hashlib
import socket
import ssl
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise


@dataclass
class Asked:
    time: float
    method: str
    path: str
    headers: Message
    body: bytes
    host: str


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str | None = "text/html; charset=utf-8"
    wait: float = 0


@dataclass
class Raw:
    """Bytes, or an iterable of them, sent as they are. The connection is then closed."""

    data: object = b""


def prose(name, words=30):
    """Text that no other page has."""
    digest = hashlib.shake_128(str(name).encode()).digest(words * 5)
    letters = "".join(chr(97 + byte % 26) for byte in digest)
    return " ".join(letters[n : n + 5] for n in range(0, len(letters), 5))


def page(name, *links):
    anchors = "".join(f'<li><a href="{link}">link</a>' for link in links)
    return f"<!doctype html><title>{name}</title><p>{prose(name)}</p><ul>{anchors}</ul>"


def graph(links):
    """Routes for {path: [paths that it links to]}, with the leaves filled in."""
    paths = {*links, *(target for targets in links.values() for target in targets)}
    return {path: page(path, *links.get(path, ())) for path in paths if path.startswith("/")}


def tree(size, fan_out=5):
    """Routes for `size` pages: /, /1, /2 and so on."""
    paths = ["/", *(f"/{n}" for n in range(1, size))]
    return graph({p: paths[n * fan_out + 1 : (n + 1) * fan_out + 1] for n, p in enumerate(paths)})


def redirect(location, status=302, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


def in_turn(*answers):
    """Gives each answer once, and the last from then on."""
    left = list(answers)
    return lambda asked: left.pop(0) if len(left) > 1 else left[0]


def _arrival(connection):
    """When the request came in. On a busy machine its thread may get to run much later."""
    if sys.platform != "linux":
        return time.monotonic()
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 56)
    (waited,) = struct.unpack_from("I", info, 52)  # tcpi_last_data_recv: ms, in ticks of up to 10
    return time.monotonic() - max(0, waited - 10) / 1000


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        site, now = self.server.site, _arrival(self.connection)
        path = self.requestline.split()[1]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = Asked(now, self.command, path, self.headers, body, self.headers["Host"])
        site.log.append(asked)
        answer = site.routes.get(path, site.fallback)
        while callable(answer):
            answer = answer(asked)
        if isinstance(answer, Raw):
            self.close_connection = True
            for piece in [answer.data] if isinstance(answer.data, bytes) else answer.data:
                self.wfile.write(piece)
            return
        if not isinstance(answer, Answer):
            answer = Answer("not found", 404) if answer is None else Answer(answer)
        time.sleep(answer.wait + site.latency)
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        self.send_response_only(answer.status)
        typed = {"Content-Type": answer.content_type} if answer.content_type else {}
        for name, value in {**typed, "Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_POST = do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # Without the base class's reverse look-up of the address.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class Site:
    """`routes` maps a path with its query to text, an Answer, Raw, or a function of the Asked."""

    def __init__(self, routes=None, *, fallback=None, address="127.0.0.1", latency=0, cert=None):
        self.routes, self.fallback, self.latency = dict(routes or {}), fallback, latency
        self.address, self.port, self._cert = address, 0, cert
        self.log = []
        self._server = None
        self.start()
        self.host = f"{address}:{self.port}"
        self.origin = f"{'https' if cert else 'http'}://{self.host}"
        self.url = f"{self.origin}/"

    def start(self):
        server = self._server = _Server((self.address, self.port), _Handler)
        server.site, server.connections, self.port = self, set(), server.server_address[1]
        if self._cert:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._cert.configure_cert(context)
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        """Goes down as a crashed server does. `start` brings it back on the same port."""
        if server := self._server:
            self._server = None
            server.shutdown()
            server.socket.close()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def paths(self):
        """What was asked for, in order, but for robots.txt."""
        return [asked.path for asked in self.log if asked.path != "/robots.txt"]

    def gaps(self):
        return [b - a for a, b in pairwise(sorted(asked.time for asked in self.log))]
