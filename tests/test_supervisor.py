"""When the supervisor adds workers by itself."""

import asyncio
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from crawlproj.worker import supervisor
from crawlproj.worker.invocation import Invocation


@pytest.mark.parametrize(
    ("cores", "load", "queued", "added"),
    [(2, 1.0, 5000, 1), (16, 1.0, 5000, 3), (1, 1.0, 5000, 0), (4, 0.3, 5000, 0), (4, 1.0, 50, 0)],
)
@pytest.mark.parametrize("state", ["queued", "claimed"])
def test_only_a_busy_crawl_with_a_long_queue_gets_more(
    monkeypatch, state, cores, load, queued, added
):
    started = []

    ticks = count()
    clock = SimpleNamespace(monotonic=lambda: next(ticks), process_time=lambda: load * next(used))
    used, done = count(), count(step=100)

    async def run():
        first = supervisor.Supervisor(0, Invocation(["crawl", "site"]), None)
        first.grow_with_load(Path("job"), lambda: {state: queued, "done": next(done)})
        for _ in range(50):
            await asyncio.sleep(0)
        await first.join()

    monkeypatch.setattr(supervisor, "time", clock)
    monkeypatch.setattr(supervisor, "_MOMENT", 0)
    monkeypatch.setattr(supervisor, "_STEADY_SECONDS", 0)
    monkeypatch.setattr(supervisor.os, "process_cpu_count", lambda: cores)
    monkeypatch.setattr(supervisor.processes, "start", lambda number, *_: started.append(number))
    monkeypatch.setattr(supervisor.Supervisor, "_watch", lambda *_: None)
    asyncio.run(run())
    assert started == list(range(1, added + 1))
