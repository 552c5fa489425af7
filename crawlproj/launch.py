"""Runs a crawl from the command line: Ctrl-C, the exit code, and a Python tuned for the job."""

import asyncio
import gc
import os
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler, CrawlerProcessBase

from crawlproj.config.secrets import Secrets, query_secrets
from crawlproj.engine.internals import stop_tracking_objects
from crawlproj.engine.lifecycle import Lifecycle
from crawlproj.engine.profile import has_own_code
from crawlproj.errors import exit_code_for
from crawlproj.settings import OPTIONAL_EXTENSIONS
from crawlproj.spiders.site import SiteSpider
from crawlproj.worker.control import EXPECTED_ERRORS, Control
from crawlproj.worker.invocation import REPLY, Invocation
from crawlproj.worker.processes import is_supervised


@dataclass(frozen=True)
class Finished:
    """How a crawl ended. It has no folder if it was refused before the start."""

    exit_code: int
    folder: Path | None = None


def has_addon(process: CrawlerProcessBase, spider: type[Spider]) -> bool:
    if issubclass(spider, SiteSpider):
        return True
    settings = process.settings.copy()
    spider.update_settings(settings)
    addons = settings.getdict("ADDONS").items()
    return any("crawlproj" in str(addon) and order is not None for addon, order in addons)


def launch(
    process: CrawlerProcessBase, spider: type[Spider], arguments: dict[str, Any]
) -> Finished:
    crawler = process.create_crawler(spider)
    started: list[Control] = []

    def on_start() -> None:
        lifecycle = crawler.get_extension(Lifecycle)
        assert lifecycle
        started.append(lifecycle.control)
        if not (has_own_code(crawler) or any(map(crawler.settings.getbool, OPTIONAL_EXTENSIONS))):
            stop_tracking_objects()
        # Scrapy makes async generators for each page. The loop would list each, to close at exit.
        sys.set_asyncgen_hooks(firstiter=None)

    crawler.signals.connect(on_start, signals.spider_opened)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: _interrupt(crawler, started, number))
    if REPLY in os.environ:
        threading.Thread(target=_end_with_caller, daemon=True).start()
    # What is loaded by now stays, and a crawl makes little cyclic garbage for its size.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # The store's thread waits this long for the GIL after each statement, with the lock held.
    sys.setswitchinterval(0.0005)
    running: Any = process.crawl(crawler, **arguments)
    process.start(install_signal_handlers=False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    error = running.exception() if isinstance(running, asyncio.Future) else None
    if isinstance(error, EXPECTED_ERRORS):
        return Finished(exit_code_for(error))
    if error:
        raise error
    if started and is_supervised() and not has_own_code(crawler):
        # The first process waits for this one, and all that it wrote is closed.
        os._exit(started[0].exit_code)
    gc.freeze()  # Spares the exit a last collection.
    return Finished(started[0].exit_code, started[0].folder.path) if started else Finished(1)


def _end_with_caller() -> None:
    """The program that called `crawlproj.crawl` holds the other end of standard input."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _interrupt(crawler: Crawler, started: list[Control], number: int) -> None:
    if started and not started[0].interrupted:
        started[0].interrupted = number
        asyncio.get_event_loop().call_soon_threadsafe(_stop, started[0])
        return
    # Leaving at once is safe: the next run goes on from the last commit.
    if not is_supervised():
        for control in started:
            control.console.hide_progress()
        invocation, secrets = Invocation.of(crawler.settings), Secrets()
        secrets.add(s for word in invocation.words for u in word.split() for s in query_secrets(u))
        os.write(2, f"Interrupted. {invocation.resume_line(secrets)}\n".encode(errors="replace"))
    os._exit(128 + number)


def _stop(control: Control) -> None:
    control.print("Stopping once the requests in flight are done. Again to quit now.")
    control.stop("shutdown")
