"""Other crawlers and a large site, installed into a cache folder when they are first needed."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.bench import CONNECTIONS, CRAWLERS
from benchmarks.measure import Unavailable
from tests.needs import ROOT

CACHE = ROOT / ".bench_cache"
_SPIDER_RS = ("@spider-rs/spider-rs@0.0.157", "@spider-rs/spider-rs-linux-x64-gnu@0.0.157")
_CRAWLEE = "crawlee[parsel]==1.11.*"


@dataclass
class Peer:
    command: Callable
    """The words that crawl a Site."""
    env: dict = field(default_factory=dict)
    codes: tuple = (0,)


def _installed(name, *commands):
    """The folder `name` in the cache, after the shell commands have once run in it."""
    folder = CACHE / name
    if not (folder / "installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for command in commands:
            done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                last_line = done.stderr.strip().rpartition("\n")[2]
                raise Unavailable(f"{name} could not be installed: {last_line}")
        (folder / "installed").touch()
    return folder


def _debian(name, *libraries):
    """Unpacked, which needs no root and changes nothing on the machine."""
    download = f"apt-get download {name} {' '.join(libraries)}"
    return _installed(name, download, "for deb in *.deb; do dpkg -x $deb . && rm $deb; done")


def spider_rs():
    install = f"npm install --prefix . --no-audit --no-fund --ignore-scripts {' '.join(_SPIDER_RS)}"
    modules = _installed("spider-rs", install) / "node_modules"
    return Peer(
        lambda site: ["node", CRAWLERS / "spider_rs.js", *site.seeds],
        {"NODE_PATH": str(modules)},
    )


def crawlee():
    folder = _installed("crawlee", f"'{sys.executable}' -m venv .", f"bin/pip install '{_CRAWLEE}'")
    python = folder / "bin" / "python"
    return Peer(lambda site: [python, CRAWLERS / "crawlee_parsel.py", *site.seeds])


def wget2():
    folder = _debian("wget2", "libwget0", "libgpgme11")
    libraries = os.pathsep.join(str(file.parent) for file in folder.rglob("lib*.so.*"))
    options = "-q -r -l 0 --no-config --no-hsts --no-hpkp --no-ocsp --no-tls-resume"
    options += f" --ignore-tags=img,link,script,object --max-threads={CONNECTIONS}"

    def command(site):
        words = [folder / "usr/bin/wget2", *options.split(), *site.seeds]
        return words + [f"--ca-certificate={path}" for path in site.env.values()]

    # 8 says that some link was broken.
    return Peer(command, {"LD_LIBRARY_PATH": libraries}, codes=(0, 8))


def rust_docs():
    return _debian("rust-doc") / "usr/share/doc/rust-doc/html"


def lychee():
    return (
        _installed("lychee", "micromamba create -y -q -p ./env -c conda-forge lychee")
        / "env/bin/lychee"
    )


def linkinator():
    install = "npm install --prefix . --no-audit --no-fund --ignore-scripts linkinator@8"
    return _installed("linkinator", install) / "node_modules/.bin/linkinator"
