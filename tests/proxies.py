"""Real proxies on free loopback ports, for as long as a `with` block lasts."""

import select
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from tests.needs import program


@dataclass
class RunningProxy:
    scheme: str
    port: int
    login: tuple[str, str] | None
    log_path: Path

    @property
    def url(self):
        return self.url_with(self.login)

    def url_with(self, login):
        prefix = ":".join(quote(part, safe="") for part in login) + "@" if login else ""
        return f"{self.scheme}://{prefix}127.0.0.1:{self.port}"

    def log(self):
        return self.log_path.read_text(errors="replace")


@contextmanager
def tinyproxy(login=None, *, port=None):
    """Logs each request line. `login` is (user, password), of letters, digits and `-._`."""
    with tempfile.TemporaryDirectory() as folder:
        proxy = RunningProxy("http", port or _free_port(), login, Path(folder, "log"))
        config = Path(folder, "tinyproxy.conf")
        config.write_text(
            f'Listen 127.0.0.1\nPort {proxy.port}\nLogFile "{proxy.log_path}"\nLogLevel Connect\n'
            "Timeout 30\nMaxClients 200\n" + (f"BasicAuth {' '.join(login)}\n" if login else "")
        )
        with _running([program("tinyproxy"), "-d", "-c", config], proxy):
            yield proxy


@contextmanager
def microsocks(login=None, *, scheme="socks5h", port=None):
    """Logs "connected to HOST:PORT" for each tunnel, with the host as the client gave it."""
    with tempfile.TemporaryDirectory() as folder:
        proxy = RunningProxy(scheme, port or _free_port(), login, Path(folder, "log"))
        command = [program("microsocks"), "-i", "127.0.0.1", "-p", str(proxy.port)]
        if login:
            command += ["-u", login[0], "-P", login[1]]
        with _running(command, proxy):
            yield proxy


@contextmanager
def behind_tls(proxy, context):
    """An HTTP proxy as an https one, which tinyproxy cannot be by itself."""

    def relay(client, *_):
        with (
            suppress(OSError),
            context.wrap_socket(client, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", proxy.port)) as inner,
        ):
            other = {outer: inner, inner: outer}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as front:
        front.daemon_threads = True
        threading.Thread(target=front.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield replace(proxy, scheme="https", port=front.server_address[1])
        finally:
            front.shutdown()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


@contextmanager
def _running(command, proxy):
    with proxy.log_path.open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 10
        while not _is_listening(proxy.port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start: {proxy.log()}")
            time.sleep(0.01)
        yield
    finally:
        process.kill()
        process.wait()


def _is_listening(port):
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0
