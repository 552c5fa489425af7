"""A real PostgreSQL server on a free loopback port. Each crawl in it needs a `job` of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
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

    def start(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        command = [self._programs / "postgres", *options.split()]
        if not self._durable:
            command.append("-F")
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._account)
        ready = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        while subprocess.run(ready).returncode:
            assert self._process.poll() is None, self.log
            time.sleep(0.05)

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
    def log(self):
        return (self._folder / "log").read_text()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
