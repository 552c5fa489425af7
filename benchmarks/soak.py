"""Kills a crawl at random moments, resumes it, and compares the result with an unbroken run's.

python -m benchmarks.soak --kills 200
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.crawling import Crawler, read_lines
from tests.sites import Site, page, redirect, tree

SPIDER = """
from crawlproj.spiders.site import SiteSpider


class Words(SiteSpider):
    name = "words"

    def parse_page(self, response):
        for word in response.css("p::text").get().split()[:2]:
            yield {"url": response.url, "word": word}
"""
FEED, EARLIER_LINE = "feed.jsonl", {"written": "before the crawl"}
KILLS_PER_CRAWL = 20
_VARYING = ("fetched_at", "elapsed", "warc")


def routes(size):
    """One way leads to each page, so depths and referers do not depend on timing."""
    last = f"/{size - 1}"
    return tree(size) | {
        last: page(last, "/", "/moved", "/missing"),
        "/moved": redirect("/new"),
        "/new": page("/new"),
    }


def prepare(cwd):
    """Returns the command's words, which ask for every kind of output."""
    cwd.mkdir(parents=True, exist_ok=True)
    (cwd / "words.py").write_text(SPIDER)
    (cwd / FEED).write_text(json.dumps(EARLIER_LINE) + "\n")
    feeds = {FEED: {"format": "jsonlines"}, "feed.csv": {"format": "csv", "mode": "overwrite"}}
    return ["-a", "warc=yes", "-s", f"FEEDS={json.dumps(feeds)}"]


def outputs(cwd):
    """All that a crawl wrote, as counts that do not depend on its order or times."""
    job = cwd / "job"
    records = read_lines(job / "pages.jsonl")
    archives = {f"warc/{path.name}": path.read_bytes() for path in job.glob("warc/*")}
    for record in records:
        place = record["warc"]
        member = archives[place["file"]][place["offset"] : place["offset"] + place["length"]]
        if _archived(member) != [("response", record["url"])]:
            raise ValueError(f"the record of {record['url']} points at the wrong WARC bytes")
    return {
        "records": _counted({k: v for k, v in r.items() if k not in _VARYING} for r in records),
        "items": _counted(read_lines(job / "items.jsonl")),
        "appended feed": _counted(read_lines(cwd / FEED)),
        "CSV feed": Counter((cwd / "feed.csv").read_bytes().splitlines()),
        "WARC": Counter(entry for data in archives.values() for entry in _archived(data)),
    }


def _counted(values):
    return Counter(json.dumps(value, sort_keys=True) for value in values)


def _archived(data):
    """The type and URL of each request and response. A torn gzip member raises."""
    found, rest = [], gzip.decompress(data)
    while rest:
        head, _, rest = rest.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines()[1:])
        rest = rest[int(fields["Content-Length"]) + 4 :]
        if fields["WARC-Type"] != "warcinfo":
            found.append((fields["WARC-Type"], fields["WARC-Target-URI"]))
    return found


def differences(expected, found):
    return [
        f"{name}: {(wanted - found[name]).total()} lost, {(found[name] - wanted).total()} extra"
        for name, wanted in expected.items()
        if wanted != found[name]
    ]


class Soak:
    def __init__(self, root, site, seed, workers=1):
        self._root, self._site, self._workers = root, site, workers
        self._random = random.Random(seed)
        self.moments = Counter()
        """How many kills landed in each part of a run."""
        self.problems = []
        self._start_up = 0.0

    def run(self, kills):
        started = time.monotonic()
        expected = self._crawl("unbroken", 0)
        self.pages = expected["records"].total()
        number = 0
        while left := kills - self.moments.total():
            number += 1
            found = self._crawl(f"killed-{number}", min(left, KILLS_PER_CRAWL))
            self.problems += [f"crawl {number}, {line}" for line in differences(expected, found)]
        self.seconds = time.monotonic() - started

    def _crawl(self, name, kills):
        crawler = Crawler(self._root / name)
        words = prepare(crawler.cwd)
        try:
            for left in range(kills, -1, -1):
                asked, started = len(self._site.log), time.monotonic()
                running = crawler.start(
                    self._site.url, *words, spider="words.py", workers=self._workers
                )
                if left:
                    self._kill(running, asked, started, kills)
                else:
                    running.finish()
            if not kills:
                self._start_up = self._site.log[asked].time - started
        finally:
            crawler.close()
        return outputs(crawler.cwd)

    def _kill(self, running, asked, started, kills):
        rng, log, process = self._random, self._site.log, running.process
        job, feed = running.folder, running.folder.parent / FEED
        written = feed.stat().st_mtime_ns
        kind = rng.random()
        # Imports take most of the start-up; the store is opened and recovered at its end.
        deadline = started + self._start_up * rng.triangular(0, 1.1, 1) if kind < 0.35 else None
        goal = asked + rng.randint(1, max(1, 4 * self.pages // kills))
        while process.poll() is None and len(log) < goal and feed.stat().st_mtime_ns == written:
            if deadline and time.monotonic() > deadline:
                break
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.01))
        process.kill()
        _, errors = process.communicate(timeout=60)
        if process.returncode not in (0, -9) or "Traceback" in errors:
            raise subprocess.SubprocessError(f"a resume failed:\n{errors}")
        if process.returncode == 0:
            return
        if feed.stat().st_mtime_ns != written:
            self.moments["writing feeds"] += 1
        elif len(log) > asked:
            self.moments["crawling"] += 1
        else:
            is_resume = (job / "pages.jsonl").exists()
            self.moments["start-up and recovery" if is_resume else "first start-up"] += 1


def soak(root, *, kills, pages, seed, workers=1):
    site = Site(routes(pages), latency=0.002)
    try:
        trial = Soak(root, site, seed, workers)
        trial.run(kills)
    finally:
        site.stop()
    return trial


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"Random seed {arguments.seed}", flush=True)
    with tempfile.TemporaryDirectory() as root:
        trial = soak(Path(root), **vars(arguments))
    moments = ", ".join(f"{count} {moment}" for moment, count in trial.moments.most_common())
    print(f"{trial.moments.total()} kills in {trial.seconds:.0f} s: {moments}.")
    print("\n".join(trial.problems) or f"Each crawl equals the unbroken one ({trial.pages} URLs).")
    return bool(trial.problems)


if __name__ == "__main__":
    sys.exit(main())
