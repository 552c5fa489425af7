"""Runs benchmarks against servers on loopback, and prints a Markdown table for each.

Times are of the whole process, start-up included. Targets are in brackets. The exit code is 1 if
a run went wrong, as when two crawls reached different pages; a missed target is only marked.
"""

import argparse
import compileall
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest

from benchmarks import (
    actions,
    audit,
    cms,
    delay,
    exports,
    mirror,
    parallel,
    peers,
    render,
    revisit,
    scale,
    speed,
    traps,
    watch,
)
from benchmarks.bench import Bench
from benchmarks.measure import Failed, Unavailable
from tests.needs import ROOT

BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in (
        *(speed.jdk, speed.stock, speed.options, speed.order_speed, speed.recrawl),
        *(delay.polite, delay.polite_cluster),
        *(traps.finite_sites, traps.traps, cms.mediawiki, cms.wordpress),
        *(parallel.workers, parallel.postgres, parallel.latency, parallel.postgres_opic),
        *(scale.million, scale.million_scored, scale.ten_million),
        render.render,
        audit.audit,
        *(mirror.mirror_python, mirror.mirror_postgresql, mirror.mirror_latency),
        *(mirror.mirror_wordpress, mirror.mirror_react),
        *(revisit.revisit, revisit.diff, watch.watch_cms),
        *(peers.peers, peers.small_manuals, peers.crawlee, peers.rust_docs, peers.real_web),
        *(actions.features, exports.corpus),
    )
}


def _parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:16}{run.__doc__}" for name, run in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all of those below")
    parser.add_argument("--repeat", type=int, default=1, help="report the median of this many runs")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that they run")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    return options


def main():
    options, failures = _parse_arguments(), 0
    sizes = "quick sizes, whose figures mean nothing" if options.quick else "full sizes"
    print(
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {sizes}, {options.repeat} run(s)"
    )
    # As pip has done for Scrapy, and as a first run does unless PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(ROOT / "crawlproj", quiet=1)
    for name in options.names or BENCHMARKS:
        print(f"\n### {name}", flush=True)
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="crawlproj-bench-") as scratch:
            try:
                BENCHMARKS[name](Bench(Path(scratch), options.quick, options.repeat))
            # The servers are the tests' own, and skip where a program is missing.
            except (Unavailable, pytest.skip.Exception) as reason:
                print(f"\nSkipped: {reason}")
            except Failed as reason:
                failures += 1
                print(f"\n**Failed**: {reason}")
        print(f"\nTook {time.monotonic() - start:.0f} s.", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
