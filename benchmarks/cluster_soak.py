"""Crawls while workers are killed and frozen at random, and the database is restarted.

    python -m benchmarks.cluster_soak [--store sqlite|postgres] [--seconds N] [--seed N]

The records must equal those of an unbroken run, and no server may log a gap under its delay.
SQLite gets one command with three workers; PostgreSQL gets two commands with two each.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from crawlproj.store.leases import LEASE_SECONDS
from tests.crawling import Crawler
from tests.postgres import PostgresServer
from tests.sites import Answer, Site, page, redirect
from tests.teams import children

DELAY = 0.3
CRAWL_DELAY = 0.6
SLOW_HOSTS = 5
FAST_ADDRESS = "127.0.0.20"
FAST_LATENCY = 0.1
LOG_NOISE = 0.025
"""The servers take arrival times from the kernel, which counts in ticks of up to 10 ms."""


@dataclass
class Verdict:
    records: int
    differences: int
    """Records that either run has more often than the other."""
    refetched: int
    margin: float
    """The least by which any gap exceeded its host's delay."""
    mishaps: Counter
    short_gaps: list[str]

    @property
    def passed(self):
        return not self.differences and self.margin > -LOG_NOISE


def routes(host, size):
    """A tree with links back up, so that a page's depth and referer do not depend on timing."""
    found = {}
    for n in range(size):
        below = [f"/{child}" for child in range(4 * n + 1, min(4 * n + 5, size))]
        more = {3: [f"/moved{n}"], 7: [f"/missing{n}"]}.get(n % 20, [])
        found[f"/{n}"] = page(f"{host} {n}", *below, *more, "/0", f"/{max(n - 1, 0) // 4}")
        if n % 20 == 3:
            found[f"/moved{n}"] = redirect(f"/new{n}")
            found[f"/new{n}"] = page(f"{host} new {n}")
    return found


def comparable(records):
    untimed = (record | {"fetched_at": None, "elapsed": None} for record in records)
    return Counter(map(json.dumps, untimed))


class Chaos:
    """Runs the commands to their end, and runs one again when it has killed it."""

    def __init__(self, start, machines, server, chance, freezes, pause):
        self._start, self._server, self._chance = start, server, chance
        self._freezes, self._pause = freezes, pause
        self.running = [start(number) for number in range(machines)]
        self.mishaps = Counter()
        self.history = []
        self._frozen = {}

    def run(self, has_begun, seconds):
        kinds = [self.kill_worker, self.freeze, self.kill_command, self.kill_worker, self.freeze]
        kinds += [self.restart_database] if self._server else []
        deck, strikes, strikes_at, ends_at = [], 0, 0, time.monotonic() + seconds
        try:
            while self._live():
                now = time.monotonic()
                assert now < ends_at + 2 * seconds + 120, "the crawl does not end"
                self._thaw(now)
                # On a busy machine the time may be up before each kind has had its turn.
                if has_begun() and strikes_at < now and (now < ends_at or strikes < len(kinds)):
                    deck = deck or self._chance.sample(kinds, len(kinds))
                    # A command that was just started again has no worker to kill yet.
                    if deck[-1] == self.kill_worker and not self._workers():
                        time.sleep(0.05)
                        continue
                    strikes += 1
                    self.history.append((now, deck[-1].__name__))
                    deck.pop()()
                    strikes_at = time.monotonic() + self._chance.uniform(*self._pause)
                time.sleep(0.05)
        finally:
            self._thaw(float("inf"))
        return [running.finish() for running in self.running]

    def _live(self):
        for number, running in enumerate(self.running):
            if running.process.poll():
                # A command that finds no store when it starts says so, and does not wait.
                ended = running.finish(code=None)
                assert "Crawling" not in ended.stderr and "store" in ended.stderr, ended
                self.running[number] = self._start(number)
        return [running.process.pid for running in self.running if running.process.poll() is None]

    def _signal(self, pid, number):
        """Only ever one of the commands, or a worker of one."""
        leaders = [running.process.pid for running in self.running if not running.process.poll()]
        if pid in leaders or any(pid in children(leader) for leader in leaders):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _thaw(self, now):
        for pid in [pid for pid, until in self._frozen.items() if until < now]:
            del self._frozen[pid]
            self.history.append((now, "thaw"))
            self._signal(pid, signal.SIGCONT)

    def _workers(self):
        return [pid for leader in self._live() for pid in children(leader)]

    def kill_worker(self):
        if workers := self._workers():
            self._signal(self._chance.choice(workers), signal.SIGKILL)
            self.mishaps["workers killed"] += 1

    def freeze(self):
        if processes := self._live() + self._workers():
            pid = self._chance.choice(processes)
            self._signal(pid, signal.SIGSTOP)
            self._frozen[pid] = time.monotonic() + self._chance.choice(self._freezes)
            self.mishaps["freezes"] += 1

    def kill_command(self):
        number = self._chance.randrange(len(self.running))
        self.running[number].process.kill()
        self.running[number].finish(code=None)
        self.running[number] = self._start(number)
        self.mishaps["commands killed"] += 1

    def restart_database(self):
        self._server.stop(crash=self._chance.random() < 0.5)
        time.sleep(self._chance.uniform(*self._pause) / 2)
        self._server.start()
        self.mishaps["database restarts"] += 1


def short_gaps(delays, history):
    for site, delay in delays.items():
        for first, second in pairwise(sorted(site.log, key=lambda asked: asked.time)):
            if (gap := second.time - first.time) < delay - LOG_NOISE:
                near = [(name, at - first.time) for at, name in history if abs(at - first.time) < 3]
                events = ", ".join(f"{name} at {offset:+.2f} s" for name, offset in near)
                yield f"{site.host}: {gap:.3f} s from {first.path} to {second.path} ({events})"


def soak(folder, server, *, seconds, seed=0, freezes=(1, 9, LEASE_SECONDS + 5), pause=(1, 5)):
    """`server` is a PostgresServer, or None for SQLite. Mishaps are `pause` seconds apart."""
    with ExitStack() as stack:

        def serve(address, size):
            site = Site(routes(address, int(size)), address=address)
            stack.callback(site.stop)
            return site

        delays = {serve(f"127.0.0.{n + 2}", seconds / DELAY / 2): DELAY for n in range(SLOW_HOSTS)}
        strict = serve("127.0.0.19", seconds / CRAWL_DELAY / 2)
        fast = serve(FAST_ADDRESS, seconds * 4 / FAST_LATENCY)
        delays[strict] = CRAWL_DELAY
        sites = [*delays, fast]
        seeds = " ".join(f"{site.url}0" for site in sites)
        crawl = stack.enter_context(closing(Crawler(folder)))
        expected = comparable(crawl(seeds, JOBDIR="unbroken").records)

        for site in sites:
            site.log.clear()
        fast.latency = FAST_LATENCY
        rules = f"User-agent: *\nCrawl-delay: {CRAWL_DELAY}\n"
        strict.routes["/robots.txt"] = Answer(rules, content_type="text/plain")
        options = {
            "DOWNLOAD_DELAY": DELAY,
            "DOWNLOAD_DELAY_JITTER": 0,
            "DOWNLOAD_SLOTS": json.dumps({FAST_ADDRESS: {"delay": 0, "concurrency": 8}}),
            "workers": 2 if server else 3,
        } | ({"store": server.url, "job": server.new_job()} if server else {})

        def start(number):
            return crawl.start(seeds, JOBDIR=f"machine{number}", **options)

        chaos = Chaos(start, 2 if server else 1, server, random.Random(seed), freezes, pause)
        # Until a seed is committed, a new run starts afresh and knows no Crawl-delay.
        results = chaos.run(lambda: len(strict.log) > 2, seconds)
        found = [comparable(result.records) for result in results]
        return Verdict(
            records=expected.total(),
            differences=sum(((got - expected) + (expected - got)).total() for got in found),
            refetched=sum(len(site.paths()) for site in sites) - expected.total(),
            margin=min(min(site.gaps()) - delay for site, delay in delays.items()),
            mishaps=chaos.mishaps,
            short_gaps=list(short_gaps(delays, chaos.history)),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--store", choices=["sqlite", "postgres"], help="default: both")
    parser.add_argument("--seconds", type=int, default=240, help="how long mishaps go on")
    parser.add_argument("--seed", type=int, default=0)
    given, passed = parser.parse_args(), True
    for store in [given.store] if given.store else ["sqlite", "postgres"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(PostgresServer()) if store == "postgres" else None
            verdict = soak(folder, server, seconds=given.seconds, seed=given.seed)
        mishaps = ", ".join(f"{count} {name}" for name, count in sorted(verdict.mishaps.items()))
        print(
            f"{store}: {'passed' if verdict.passed else 'FAILED'} after {mishaps}.\n"
            f"  {verdict.records:,} records, {verdict.differences} differences,"
            f" {verdict.refetched} requests repeated,"
            f" least gap {verdict.margin * 1000:+.0f} ms from the delay"
        )
        for line in verdict.short_gaps:
            print(f"  {line}")
        passed &= verdict.passed
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
