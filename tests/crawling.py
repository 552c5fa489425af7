"""Runs the real commands in a process of their own, as a user would."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from crawlproj.store.reader import JobReader
from tests.needs import ROOT


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    return inherited | {
        "PYTHONPATH": str(ROOT),
        "SCRAPY_SETTINGS_MODULE": "crawlproj.settings",
        "PYTHONWARNINGS": "error:::scrapy,error:::crawlproj",
        **more,
    }


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def records(self):
        return read_lines(self.folder / "pages.jsonl")

    @property
    def items(self):
        return read_lines(self.folder / "items.jsonl")

    @property
    def by_path(self):
        """Each URL has one record, and here each path must too."""
        records = self.records
        found = {"/" + record["url"].split("/", 3)[3]: record for record in records}
        assert len(found) == len(records), "a path has two records"
        return found

    @property
    def skipped(self):
        """The stored reason for each URL that was skipped."""
        reader = JobReader(self.folder)
        reasons = dict(reader.db.run("SELECT url, reason FROM urls WHERE reason IS NOT NULL"))
        reader.close()
        return reasons


class Running:
    def __init__(self, words, cwd, folder, env, **popen):
        self.folder = folder
        self.process = subprocess.Popen(
            [sys.executable, "-m", "scrapy", *map(str, words)],
            cwd=cwd,
            env=environment(**env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **popen,
        )

    def finish(self, code=0, timeout=120):
        """`code` is the exit code that it must have, or None for any."""
        stdout, stderr = self.process.communicate(timeout=timeout)
        assert code in (None, self.process.returncode), f"exit {self.process.returncode}\n{stderr}"
        assert "Traceback" not in stderr, stderr
        return Result(self.process.returncode, stdout, stderr, self.folder)


class Crawler:
    """`crawl(seed, scope="path", DEPTH_LIMIT=2)`: lower-case names are -a, upper-case are -s.

    The delay is 0 and JOBDIR is `job` unless given; None leaves a name out. Further positional
    words go on the command line as they are. `spider` is the path of a file for runspider.
    """

    def __init__(self, cwd):
        self.cwd = cwd
        self._started = []

    def start(self, seed=None, *words, spider=None, env=None, popen=None, **named):
        named = {"seed": seed, "DOWNLOAD_DELAY": 0, "JOBDIR": "job", **named}
        line = ["runspider", spider] if spider else ["crawl", "site"]
        for name, value in named.items():
            if value is not None:
                line += ["-s" if name.isupper() else "-a", f"{name}={value}"]
        folder = self.cwd / (named["JOBDIR"] or "crawls")
        self._started.append(Running([*line, *words], self.cwd, folder, env or {}, **(popen or {})))
        return self._started[-1]

    def __call__(self, *words, code=0, **named):
        return self.start(*words, **named).finish(code)

    def command(self, *words, code=0, env=None):
        """Another `scrapy` command, such as status."""
        return Running(words, self.cwd, self.cwd / "job", env or {}).finish(code)

    def close(self):
        for running in self._started:
            if running.process.returncode is None:
                running.process.kill()
                running.process.communicate()
