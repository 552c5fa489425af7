"""Props for crawl tests: certificates, made-up names, held answers and checks of pace."""

import socket
import ssl
import threading
import time

import trustme

from tests.needs import ROOT
from tests.sites import Answer

NOISE = 0.15
"""Seconds by which a busy test server may note a request late."""

_connection = threading.local()


def text(body, **options):
    return Answer(body, content_type="text/plain", **options)


def robots(*lines):
    return {"/robots.txt": text("\n".join(["User-agent: *", *lines]))}


def times(site, path):
    return [asked.time for asked in site.log if asked.path == path]


def statuses(result):
    return {path: record["error"] or record["status"] for path, record in result.by_path.items()}


def urls(result):
    return sorted(record["url"] for record in result.records)


def assert_paced(log, delay):
    """Noise may shorten one gap, but it cannot add up over several."""
    moments = sorted(asked.time for asked in log)
    assert len(moments) > 1
    for first, start in enumerate(moments):
        for gaps, end in enumerate(moments[first + 1 :], 1):
            assert end - start > gaps * delay - NOISE, [round(t - moments[0], 3) for t in moments]


class Held:
    """An answer that is kept back until `condition` holds. `in_vain` says that it never did."""

    def __init__(self, answer, condition, seconds=20):
        self._answer, self._condition, self._seconds = answer, condition, seconds
        self.in_vain = False

    def __call__(self, asked):
        while not (self._condition() or self.in_vain):
            self.in_vain = time.monotonic() > asked.time + self._seconds
            time.sleep(0.01)
        return self._answer


class Crowd:
    """Counts the requests that are open at once. The first ones wait until `size` have come."""

    def __init__(self, size):
        self._size, self._open, self._lock = size, 0, threading.Lock()
        self.most = 0

    def __call__(self, asked):
        with self._lock:
            self._open += 1
            self.most = max(self.most, self._open)
        Held(None, lambda: self.most >= self._size, seconds=5)(asked)
        time.sleep(0.05)
        with self._lock:
            self._open -= 1
        return text(asked.path)


def dead(serve, address):
    """A site that refuses connections. Give it an address that no other test uses."""
    site = serve(address=address)
    site.stop()
    return site


def certificate(folder, name="127.0.0.1"):
    """A server's certificate, and the environment in which a crawl trusts it."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return authority.issue_cert(name), {"SSL_CERT_FILE": str(folder / "authority.pem")}


def speak_tls_too(site, cert):
    """One port for both schemes, since tests cannot count on having 80 and 443."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    cert.configure_cert(context)
    handle = site._server.finish_request

    def sniff(connection, client):
        _connection.is_secure = connection.recv(1, socket.MSG_PEEK) == b"\x16"
        if _connection.is_secure:
            with context.wrap_socket(connection, server_side=True) as secure:
                handle(secure, client)
        else:
            handle(connection, client)

    site._server.finish_request = sniff


def by_scheme(*, http, https):
    return lambda asked: https if _connection.is_secure else http


def started_with(folder, code):
    """An environment in which the crawl's Python runs `code` first."""
    (folder / "startup").mkdir(exist_ok=True)
    (folder / "startup" / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": f"{folder / 'startup'}:{ROOT}"}


_DNS = """
import socket

def look_up(host, port, *arguments, **named):
    name = host.decode() if isinstance(host, bytes) else host
    with open({log!r}, "a") as log:
        print(name, file=log)
    if name not in {names!r}:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ({names!r}[name], port or 0))]

socket.getaddrinfo = look_up
"""


def with_names(folder, names):
    """An environment where only these names resolve. Look-ups are listed in `lookups.txt`."""
    return started_with(folder, _DNS.format(names=names, log=str(folder / "lookups.txt")))
