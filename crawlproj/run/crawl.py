"""One process's run of a crawl, from its arguments to its exit code."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit

from scrapy import signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler

from crawlproj.config.arguments import parse_arguments
from crawlproj.config.seeds import Seeds
from crawlproj.config.settings import read_config, setting_warnings
from crawlproj.console import Console
from crawlproj.engine.logs import CrawlLog, hide
from crawlproj.errors import CrawlFailed, InputError, OutputError
from crawlproj.frontier.orders import ORDERS
from crawlproj.model import Link, Skip
from crawlproj.net.client import Client
from crawlproj.net.proxies import environment_has_proxy
from crawlproj.run import job
from crawlproj.run.earlier import Earlier
from crawlproj.run.ending import Ending
from crawlproj.run.opening import opening_lines
from crawlproj.run.reading import Reader
from crawlproj.run.team import Leader, Team
from crawlproj.run.territory import Territory
from crawlproj.run.visit import Visit
from crawlproj.run.worker import Worker
from crawlproj.store.database import StoreUnavailable
from crawlproj.store.folder import LOG, JobFolder
from crawlproj.store.plan import Limits, Plan
from crawlproj.store.store import Store

if TYPE_CHECKING:
    from crawlproj.exports.feeds import Feeds
    from crawlproj.spiders.site import SiteSpider

logger = logging.getLogger(__name__)
T = TypeVar("T")

EXPECTED_ERRORS = (InputError, OutputError, CrawlFailed, StoreUnavailable)
_CLOSING = (EngineState.SPIDER_CLOSING, EngineState.STOPPING, EngineState.STOPPED)


def crawl_of(crawler: Crawler) -> Crawl:
    crawl: Crawl = crawler.spider.crawl  # type: ignore[union-attr]
    return crawl


class Crawl:
    """Building one checks every argument and setting, and opens the job folder."""

    worker: Worker
    visits_before: int

    def __init__(
        self,
        crawler: Crawler,
        spider: SiteSpider,
        arguments: Mapping[str, Any],
        own_arguments: Mapping[str, Any],
        declared: Collection[str],
    ) -> None:
        self.crawler, self.spider, settings = crawler, spider, crawler.settings
        self.options = options = parse_arguments(arguments, declared)
        self.config = config = read_config(settings)
        self.leader = Leader.of_this_process()
        """Set in a worker that another process has started."""
        self.console = Console(live=not settings.getbool("LOG_ENABLED"))
        self._seeds = Seeds([*options.seed, *spider.start_urls], options.seeds)
        self.territory = Territory(options, config, self._seeds, own_rules=spider.own_rules)
        if not self.territory.count and not spider.has_own_start:
            raise InputError("Give a URL to start from: -a seed=https://example.org/")
        if options.proxy and config.proxies:
            raise InputError("Give either -a proxy or a ROTATING_PROXY_LIST, not both.")
        self.proxies = [options.proxy] if options.proxy else config.proxies
        self.uses_proxy = bool(self.proxies) or (
            config.environment_proxies and environment_has_proxy()
        )
        self.runs_user_code = (
            spider.has_callbacks or spider.own_rules or bool(settings["DOWNLOADER_MIDDLEWARES"])
        )
        self._secrets = self.territory.secrets() | _passwords([*self.proxies, options.store or ""])
        self.earlier = self._open_earlier()
        self.reader = Reader(options, config.robots_agent, self.earlier)
        if options.render != "never":
            from crawlproj.browser.browser import check_installed

            check_installed()
        self.plan = Plan(
            order=ORDERS[options.order],
            politeness=config.politeness,
            limits=Limits(
                depth=config.depth_limit,
                pages=config.page_limit,
                per_host=options.max_per_host,
                per_level=options.max_per_level,
            ),
            traps=options.traps,
            workers=options.workers,
            patience=config.patience,
            judge=self.territory.judge_stored,
            leftovers=self._leftovers if self.earlier else None,
        )
        self.client = Client(
            guard=self.territory.guard, verify_certificates=config.verify_certificates
        )
        self.team = Team(options.workers - 1 if self.leader is None else 0, self)
        self.failure: BaseException | None = None
        self.interrupted = 0
        """The number of the signal that stopped the run."""
        self.exit_code = 1
        self._closing: asyncio.Task[None] | None = None
        self._feeds: Feeds | None = None
        self._started_at = time.monotonic()
        if self.leader:
            self.folder = JobFolder.existing(self.leader.folder())
        else:
            self._open_job(own_arguments)
        self._log = CrawlLog(self.folder.path / LOG, settings, self._secrets, self.say)
        crawler.signals.connect(self._log.close, signals.engine_stopped)

    def _open_earlier(self) -> Earlier | None:
        options = self.options
        if options.since is None:
            return None
        jobdir = self.crawler.settings["JOBDIR"]
        if jobdir and Path(jobdir).resolve() == options.since.resolve():
            raise InputError("-a since must name an earlier job folder, not this crawl's JOBDIR.")
        return Earlier(
            options.since,
            max_age=options.max_age,
            extraction=options.extraction(),
            needs_bodies=options.warc or self.spider.has_callbacks or self.spider.own_rules,
        )

    def _leftovers(self, position: int) -> tuple[list[Link], int]:
        assert self.earlier
        links, position = self.earlier.leftovers(position)
        judge = self.territory.judge_stored
        # What a sitemap seed listed, or a page loaded, is still in reach of the same crawl.
        is_same = self.earlier.area == (job.seeds_of(self.territory), self.options.scope)
        doubt = None if is_same else Skip.SCOPE
        return [
            replace(link, skip=judge(link.url, link.extra or {}, doubt)) for link in links
        ], position

    def _open_job(self, own_arguments: Mapping[str, Any]) -> None:
        options, territory, settings = self.options, self.territory, self.crawler.settings
        for warning in setting_warnings(settings):
            self.console.print(f"Warning: {warning}")
        if settings.getdict("FEEDS"):
            from crawlproj.exports import feeds

            self._feeds = feeds.Feeds(self.crawler, self.spider)
        identity = job.identity_of(self.spider.name, options, territory)
        if self.earlier:
            identity["since"] = f"crawl {self.earlier.crawl_id}"
        digest = job.digest_of(identity, options, own_arguments)
        self.folder = job.choose_folder(settings["JOBDIR"], digest, self.plan, territory.first)
        if self._feeds:
            self._feeds.check(self.folder, inputs=[options.seeds, options.cookies])
        policy = job.policy_of(options, self.config, self.plan, territory.logged_in)
        db, state = job.open_job(
            self.folder,
            options,
            self.plan,
            territory,
            identity=identity,
            policy=policy,
            digest=digest,
        )
        db.close()
        self.visits_before = state.visits
        for line in opening_lines(self, self._seeds, state):
            self.console.print(line)

    def open_store(self) -> Store:
        number = self.leader.number if self.leader else 0
        return Store(
            self.folder.connect(self.options.store),
            self.folder.path,
            self.plan,
            owner=f"{self.folder.owner()}/{number}",
            warc_size=self.config.warc_size,
        )

    async def patiently(self, use_store: Callable[[], Awaitable[T]]) -> T:
        """Sits out a restart of the database server."""
        deadline, said = time.monotonic() + self.config.patience, False
        while True:
            try:
                result = await use_store()
                break
            except StoreUnavailable as outage:
                if self.interrupted or self.failure or time.monotonic() > deadline:
                    raise OutputError(f"the store is out of reach: {outage}") from None
                if not said and self.leader is None:
                    said = True
                    self.say(f"The store is out of reach ({outage}). Waiting for it.")
                await asyncio.sleep(0.5)
        if said:
            self.say("The store is back. Going on.")
        return result

    def start(self, wake_engine: Callable[[], None]) -> None:
        self.worker = Worker(self, wake_engine)
        if self.leader is None:
            self.team.start(self.folder.path)
            self.console.show_progress(lambda: self.worker.counts, self.config.page_limit)

    def settle(self, visit: Visit) -> None:
        try:
            self.worker.settle(visit)
        except Exception as error:
            self.fail(error)
        # Breaks the cycle, so that the page's memory is free at once.
        visit.request = None

    def say(self, message: str) -> None:
        """Tell the user of something that happened during the crawl."""
        message = hide(message, self._secrets)
        if self.leader:
            self.leader.say(message)
        else:
            self.console.notice(message)

    def is_stopping(self) -> bool:
        return self._closing is not None or self.crawler.engine.state in _CLOSING

    def stop(self, reason: str) -> None:
        if self._closing is None:
            self.team.stop()
            close = self.crawler.engine.close_spider_async(reason=reason, error=bool(self.failure))
            self._closing = asyncio.create_task(close)
            self.worker.nudge()

    def fail(self, error: BaseException) -> None:
        if self.failure is None:
            self.failure = error
            if not isinstance(error, EXPECTED_ERRORS):
                logger.error("The crawl has failed", exc_info=error)
        self.stop("failed")

    async def finish(self, reason: str) -> None:
        try:
            await self.worker.close()
            await self.client.close()
            if self.leader:
                self.exit_code = self.leader.report(reason, self.failure)
            else:
                await self._conclude(reason)
        finally:
            self.folder.unlock()
            if self.earlier:
                self.earlier.close()

    async def _conclude(self, reason: str) -> None:
        if reason != "finished":
            self.team.stop()
        await self.team.join()
        self.console.hide_progress()
        ending = Ending(self, reason, time.monotonic() - self._started_at)
        try:
            close_job = partial(job.close_job, self.folder, self.options, self.plan)
            with closing(await self.patiently(lambda: asyncio.to_thread(close_job))) as reader:
                # A site that is down must not cost the user the feed of an earlier crawl.
                if self._feeds and reader.job["reached"]:
                    try:
                        ending.notes += await self._feeds.write(reader, self.options.match)
                        ending.feeds = self._feeds.files()
                    except OutputError as error:
                        self.failure = self.failure or error
                ending.describe(reader)
            self.folder.label.ending = ending.label
            self.folder.save_label()
        except Exception as error:
            self.fail(error)
        self.exit_code = ending.exit_code()
        for line in ending.lines():
            self.console.print(hide(line, self._secrets))


def _passwords(urls: list[str]) -> set[str]:
    found = {urlsplit(url).password for url in urls if "[" not in url.rpartition("@")[0]}
    return {
        text
        for password in found
        if password and len(password) > 3
        for text in (password, unquote(password))
    }
