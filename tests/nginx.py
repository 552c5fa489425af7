"""Serves a folder by a real nginx on loopback, for crawls of real sites and for benchmarks."""

import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.needs import program

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
    types {{
        text/html html htm; application/xhtml+xml xhtml; text/xml xml; text/plain txt;
        text/css css; text/javascript js; application/json json; application/pdf pdf;
        image/png png; image/gif gif; image/jpeg jpg jpeg; image/svg+xml svg;
    }}
    default_type application/octet-stream;
    log_format timed '$msec $status $bytes_sent $request_uri';
    access_log {access_log};
    sendfile on;
    keepalive_requests 1000000;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        root "{folder}";
        gzip {gzip};
        {listen}
        {directives}
    }}
}}
"""


@dataclass
class Served:
    time: float
    status: int
    bytes_sent: int
    path: str


@dataclass
class Nginx:
    origin: str
    home: Path

    @property
    def url(self):
        return f"{self.origin}/"

    @property
    def authority(self):
        """With TLS, the certificate to trust: give it to a client as SSL_CERT_FILE."""
        return self.home / "authority.pem"

    def log(self):
        """What was served since the log was last cleared. Times are epoch seconds, to 1 ms."""
        lines = (self.home / "access.log").read_text().splitlines()
        rows = (line.split(" ", 3) for line in lines)
        return [Served(float(at), int(status), int(size), path) for at, status, size, path in rows]

    def clear_log(self):
        (self.home / "access.log").write_bytes(b"")


def free_port(address="127.0.0.1"):
    with socket.create_server((address, 0)) as listener:
        return listener.getsockname()[1]


def _certify(home, address):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(home / "authority.pem")
    authority.issue_cert(address).private_key_and_cert_chain_pem.write_to_path(home / "site.pem")
    return "ssl_certificate site.pem; ssl_certificate_key site.pem;"


def _has_started(process, home):
    # nginx writes its pid file once it has bound the port.
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        if (home / "nginx.pid").exists():
            return True
        time.sleep(0.005)
    return False


@contextmanager
def nginx(folder, *, tls=False, gzip=False, log=True, address="127.0.0.1", directives=""):
    """`with nginx(folder) as server:` gives an Nginx. `directives` go into the server block."""
    command = program("nginx")
    with tempfile.TemporaryDirectory(prefix="nginx-") as name:
        home = Path(name)
        secure = f" ssl; {_certify(home, address)}" if tls else ";"
        for _ in range(3):  # Another process may take the port before nginx binds it.
            port = free_port(address)
            configuration = CONFIGURATION.format(
                folder=Path(folder).resolve(),
                access_log="access.log timed" if log else "off",
                gzip="on" if gzip else "off",
                listen=f"listen {address}:{port} backlog=1024{secure}",
                directives=directives,
            )
            (home / "nginx.conf").write_text(configuration)
            words = [command, "-p", home, "-c", "nginx.conf", "-e", "error.log"]
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            try:
                if _has_started(process, home):
                    yield Nginx(f"{'https' if tls else 'http'}://{address}:{port}", home)
                    return
            finally:
                process.kill()
                process.wait()
        raise RuntimeError(f"nginx did not start:\n{(home / 'error.log').read_text()}")
