"""Runs the real command with a fault at one named step of its writing.

Hundreds of runs are needed, so one process imports the crawler and forks for each of them.
"""

import errno
import gc
import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import traceback
import zlib
from importlib import import_module
from pathlib import Path

from tests.crawling import environment

STEPS = "steps.txt"


class Runner:
    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            env=environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, cwd, words, step=None, fault=None):
        """The exit code and the console. `fault` is kill or full; the steps passed go to STEPS."""
        print(json.dumps([str(cwd), words, step, fault]), file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline()), (cwd / "console.txt").read_text()

    def close(self):
        self._process.communicate()


class _Faults:
    """A step's name starts with the stage: whether output was committed, and is being written."""

    def __init__(self, step, fault):
        self._step, self._fault = step, fault
        self._log = os.open(STEPS, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self.has_output = self.is_writing = False

    def reach(self, name, error=None):
        stage = ("later" if self.has_output else "first") + " commit" * self.is_writing
        step = f"{stage}: {name}"
        os.write(self._log, f"{step}\n".encode())
        if step == self._step:
            self._step = None
            if self._fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise error or OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def reach_sql(self, name):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        self.reach(name, error)


def _path_of(file):
    return file if isinstance(file, str | Path) else file.name


def _watch_files(faults):
    names, real_open, real_write = {}, os.open, os.pwrite

    def short(path):
        # A feed's draft has a hash of its path in its name, which differs from trial to trial.
        return "warc" if str(path).endswith(".gz") else re.sub(r"-\w{16}", "", Path(path).name)

    def opened(path, *rest, **named):
        file = real_open(path, *rest, **named)
        names[file] = short(path)
        return file

    def write(file, data, offset):
        faults.is_writing = True
        faults.reach(f"before write {names[file]}")
        half = real_write(file, data[: len(data) // 2], offset)
        faults.reach(f"during write {names[file]}")
        return half + real_write(file, data[half:], offset + half)

    def watched(name, call):
        def watching(file, *rest):
            what = names.get(file, "file") if isinstance(file, int) else short(_path_of(file))
            faults.reach(f"before {name} {what}")
            call(file, *rest)
            faults.reach(f"after {name} {what}")

        return watching

    os.open, os.pwrite = opened, write
    for name in ("fsync", "ftruncate", "truncate", "replace"):
        setattr(os, name, watched(name, getattr(os, name)))


def _watch_sql(faults):
    class Connection(sqlite3.Connection):
        def execute(self, sql, *parameters):
            shape = " ".join(re.sub(r"\(\?[?,() ]*", "", sql).split())
            if not sql.startswith("PRAGMA"):
                faults.reach_sql(f"SQL {shape[:40]} {zlib.crc32(shape.encode()):08x}")
            return super().execute(sql, *parameters)

        def __exit__(self, kind, *rest):
            if kind is None:
                try:
                    faults.reach_sql("before COMMIT")
                except sqlite3.Error:
                    self.rollback()
                    raise
            super().__exit__(kind, *rest)
            if kind is None:
                faults.reach_sql("after COMMIT")
                faults.has_output |= faults.is_writing
            faults.is_writing = False

    connect = sqlite3.connect
    sqlite3.connect = lambda *given, **named: connect(*given, factory=Connection, **named)


def _watch_feeds(faults):
    from scrapy.exporters import JsonLinesItemExporter

    export = JsonLinesItemExporter.export_item

    def export_item(self, item):
        export(self, item)
        self.file.flush()
        faults.reach("during feed")

    JsonLinesItemExporter.export_item = export_item


def _run(cwd, words, step, fault):
    from scrapy.cmdline import execute

    os.chdir(cwd)
    console = os.open("console.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(console, 1)
    os.dup2(console, 2)
    signal.alarm(100)
    faults = _Faults(step, fault)
    for watch in (_watch_files, _watch_sql, _watch_feeds):
        watch(faults)
    sys.argv = ["scrapy", *words]
    try:
        execute()
    except SystemExit as ending:
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
    return 99


def _serve():
    for name in (
        "launch",
        "exports.feeds",
        "store.warc",
        "content.extraction",
        "commands.runspider",
    ):
        import_module(f"crawlproj.{name}")
    for name in ("scrapy.cmdline", "uvloop", "twisted.internet.asyncioreactor"):
        import_module(name)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            code = _run(*json.loads(line))
            sys.stderr.flush()
            os._exit(code)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
