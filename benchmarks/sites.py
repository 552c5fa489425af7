"""The sites that benchmarks crawl: folders behind nginx, and the generated web."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.measure import Failed, Unavailable
from benchmarks.webserver import serve
from tests.needs import DEBIAN_DOCS
from tests.nginx import Served, nginx


@dataclass
class Site:
    seeds: list[str]
    arguments: dict
    """What our crawler needs to cover it."""
    take_log: Callable[[], list[Served]]
    """What was served since the last call."""
    size: int | None = None
    """The number of pages, where it is known."""
    env: dict = field(default_factory=dict)


@contextmanager
def folder_site(folder, start="index.html", size=None):
    # The first crawler must not be the one that pays for reading the disk.
    for page in folder.rglob("*.html"):
        if page.is_file():
            page.read_bytes()
    with nginx(folder) as server:

        def take_log():
            time.sleep(0.05)  # nginx logs a request after it has answered.
            log = server.log()
            server.clear_log()
            return log

        yield Site([server.url + start], {"seed": server.url + start}, take_log, size)


def jdk_docs(bench):
    """The OpenJDK 17 API; for a quick run, one module of it."""
    folder = DEBIAN_DOCS["openjdk-17-doc"]
    if not folder.exists():
        raise Unavailable("the Debian package openjdk-17-doc is missing")
    if bench.quick:
        return folder_site(folder / "java.logging", "module-summary.html")
    return folder_site(folder)


@contextmanager
def generated(bench, web):
    """Serves a Web from a process of its own. Each host's home page is a seed."""
    home = bench.new_folder()
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    server = context.Process(target=serve, args=(web, theirs, home / "authority.pem"))
    server.start()
    theirs.close()

    def take_log():
        ours.send("log")
        return [Served(*entry) for entry in ours.recv()]

    try:
        try:
            port = ours.recv()
        except EOFError:
            raise Failed("the generated web did not start") from None
        seeds = [web.url(host, 0, port) for host in range(web.hosts)]
        (home / "seeds.txt").write_text("\n".join(seeds))
        env = {"SSL_CERT_FILE": str(home / "authority.pem")} if web.tls else {}
        arguments = {"seeds": home / "seeds.txt", "scope": "any"}
        yield Site(seeds, arguments, take_log, web.hosts * web.pages, env)
    finally:
        server.kill()
        server.join()
