"""Runs a SiteSpider from the command line: one-line errors, signals and the exit code."""

import asyncio
import gc
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler, CrawlerProcessBase

from crawlproj.console import Console
from crawlproj.errors import exit_code_for
from crawlproj.run.crawl import EXPECTED_ERRORS, Crawl
from crawlproj.run.ending import how_to_resume
from crawlproj.run.processes import is_helper
from crawlproj.run.team import COMMAND
from crawlproj.spiders.site import SiteSpider


def is_site_spider(spider: type[Spider]) -> bool:
    return issubclass(spider, SiteSpider)


@dataclass(frozen=True)
class Finished:
    """How a crawl ended. It has no folder if it was refused before the start."""

    exit_code: int
    folder: Path | None = None


def run_site_spider(
    process: CrawlerProcessBase, spider: type[Spider], command: str, arguments: dict[str, Any]
) -> Finished:
    # Scrapy has taken the command's name out of the arguments.
    process.settings.set(COMMAND, [command, *sys.argv[1:]], "cmdline")
    crawler = process.create_crawler(spider)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: _interrupt(crawler, number, frame))
    # What is loaded by now stays, and a crawl makes little cyclic garbage for its size.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # The store's thread waits this long for the GIL after each statement, with the lock held.
    sys.setswitchinterval(0.0005)
    running: Any = process.crawl(crawler, **arguments)
    # Scrapy makes a dozen async generators a page. The loop would list each, to close it at exit.
    crawler.signals.connect(_stop_listing_generators, signals.engine_started)
    process.start(install_signal_handlers=False)
    error = running.exception() if isinstance(running, asyncio.Future) else None
    if isinstance(error, EXPECTED_ERRORS):
        if not is_helper():
            Console().print(f"Error: {error}")
        return Finished(exit_code_for(error))
    if error:
        raise error
    gc.freeze()  # Spares the exit a last collection.
    crawl = _crawl(crawler)
    return Finished(crawl.exit_code, crawl.folder.path) if crawl else Finished(1)


def _stop_listing_generators() -> None:
    sys.set_asyncgen_hooks(firstiter=None)


def _crawl(crawler: Crawler) -> Crawl | None:
    return getattr(crawler.spider, "crawl", None)


def _interrupt(crawler: Crawler, number: int, frame: FrameType | None) -> None:
    crawl = _crawl(crawler)
    if crawl and hasattr(crawl, "worker") and not crawl.interrupted:
        crawl.interrupted = number
        asyncio.get_event_loop().call_soon_threadsafe(_stop, crawl)
        return
    # Leaving at once is safe: the next run goes on from the last commit.
    if not is_helper():
        if crawl:
            crawl.console.hide_progress()
        advice = how_to_resume(crawler.settings.getlist(COMMAND))
        os.write(2, f"Interrupted. {advice}\n".encode(errors="replace"))
    os._exit(128 + number)


def _stop(crawl: Crawl) -> None:
    if not is_helper():
        crawl.console.print("Stopping once the requests in flight are done. Again to quit now.")
    crawl.stop("shutdown")
