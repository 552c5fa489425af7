"""A real PostgreSQL server on a free loopback port. Each crawl in it needs a `job` of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.needs import missing

USER = "crawler"
PASSWORD = "pg-hunter2"


def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = found[-1] if found else shutil.which("initdb") or missing("the PostgreSQL server")
    return Path(initdb).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class PostgresServer:
    """`with PostgresServer() as server: crawl(seed, store=server.url, job=server.new_job())`.

    Unless `durable`, it does not sync to disk, which loses nothing while the machine stays up.
    """

    password = PASSWORD

    def __init__(self, *, durable=False):
        self._programs, self._durable = _programs(), durable
        # Not pytest's folder, which only its owner may enter: the server refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="crawlproj-postgres-"))
        self._account = {"cwd": self._folder}
        if os.geteuid() == 0:
            self._account |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            shutil.chown(self._folder, "postgres", "postgres")
        self._process, self._jobs = None, count(1)
        self.port = free_port()
        self.url = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        try:
            self._create()
            self.start()
        except BaseException:
            self.close()
            raise

    def _create(self):
        (self._folder / "password").write_text(PASSWORD)
        options = f"-D data -U {USER} --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        command = [self._programs / "initdb", *options.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._account)

    def new_job(self):
        return f"job{next(self._jobs)}"

    def client(self, name, *words):
        """Runs one of PostgreSQL's programs, such as psql, on the database."""
        command = [self._programs / name, "--dbname", self.url, *words]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    @contextmanager
    def pooled(self, size):
        """The URL of a PgBouncer in transaction mode, with that many connections to the server."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        port = free_port()
        (self._folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\nserver_round_robin = 1\n"
            f"pool_mode = transaction\ndefault_pool_size = {size}\n"
        )
        command = [program or missing("PgBouncer"), "-q", "pgbouncer.ini"]
        with subprocess.Popen(command, **self._account) as pooler:
            try:
                self._wait_for(pooler, port)
                yield self.url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _wait_for(self, process, port):
        ready = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        while subprocess.run(ready).returncode:
            assert process.poll() is None, self.log
            time.sleep(0.05)

    def start(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        command = [self._programs / "postgres", *options.split()]
        if not self._durable:
            command.append("-F")
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._account)
        self._wait_for(self._process, self.port)

    def stop(self, *, crash=False):
        """Cuts every connection. `start` brings it back on the same port, with its data."""
        if process := self._process:
            self._process = None
            process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            process.wait()

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    @property
    def pid(self):
        return self._process.pid

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
