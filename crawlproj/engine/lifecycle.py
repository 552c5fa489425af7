"""The start and the end of one process's run: the job folder, other workers, feeds and summary."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Self

from scrapy import signals
from scrapy.crawler import Crawler

from crawlproj.config.refusals import setting_warnings
from crawlproj.console import Console
from crawlproj.engine.assembly import assemble
from crawlproj.engine.logs import CrawlLog
from crawlproj.engine.parts import Parts, provide, withdraw
from crawlproj.engine.profile import has_own_code
from crawlproj.errors import OutputError
from crawlproj.model import Skip
from crawlproj.store.folder import LOG
from crawlproj.store.reader import JobReader
from crawlproj.worker.control import EXPECTED_ERRORS
from crawlproj.worker.hints import Subject
from crawlproj.worker.invocation import BRIEF, Invocation
from crawlproj.worker.processes import dismiss_spares, is_supervised
from crawlproj.worker.summary import Summary
from crawlproj.worker.supervisor import Supervisor

if TYPE_CHECKING:
    from crawlproj.exports.feeds import Feeds

_SKIP_STATS = {
    Skip.SCOPE: "offsite/filtered",
    Skip.ROBOTS: "robotstxt/forbidden",
    Skip.DEPTH: "depth/request_ignored_count",
    Skip.TOO_LONG: "urllength/request_ignored_count",
}


@contextmanager
def naming_mistakes() -> Iterator[None]:
    """Scrapy's commands end with code 1 when a crawl cannot start, but do not say why."""
    try:
        yield
    except EXPECTED_ERRORS as error:
        if not is_supervised():
            Console().print(f"Error: {error}")
        raise


def _may_add_workers(crawler: Crawler, parts: Parts) -> bool:
    """Only where the user could not tell, but by the speed."""
    arguments = parts.arguments
    files = filter(None, (arguments.seeds, arguments.cookies))
    return not (
        "workers" in parts.profile.arguments
        or has_own_code(crawler)
        or arguments.store
        or arguments.render != "never"
        or parts.config.politeness.connections == 1
        or not all(file.is_file() for file in files)  # A pipe cannot be read twice.
    )


class Lifecycle:
    """The first extension to be built. It opens the job, and closes it after the spider."""

    def __init__(self, crawler: Crawler) -> None:
        spider, settings = crawler.spider, crawler.settings
        assert spider
        self._crawler, self._started_at = crawler, time.monotonic()
        parts, self._job = assemble(crawler, spider)
        self.control = control = parts.control
        self._worker, self._client, self._previous = parts.worker, parts.client, parts.previous
        self._reader = parts.reader
        arguments, profile = parts.arguments, parts.profile
        invocation = Invocation.of(settings)
        others = 0 if control.line else arguments.workers - 1
        self._supervisor = Supervisor(others, invocation, control)
        self._may_grow = _may_add_workers(crawler, parts)
        self._feeds: Feeds | None = None
        self._subject = Subject(
            spider=spider.name,
            arguments=arguments,
            page_limit=parts.config.page_limit,
            field_names=parts.reader.field_names,
            is_site_spider=profile.is_site_spider,
            exports_items=profile.has_callbacks and bool(settings["FEEDS"]),
            is_brief=settings.getbool(BRIEF),
            resume_line=invocation.resume_line(parts.secrets),
        )
        if control.line:
            self._job.join(control.line.folder())
        else:
            for warning in (*setting_warnings(settings), *profile.notices):
                control.print(f"Warning: {warning}")
            if settings.getdict("FEEDS") or settings["FEED_URI"]:
                from crawlproj.exports import feeds

                of_items = profile.has_callbacks or arguments.each is not None
                self._feeds = feeds.Feeds(crawler, spider, of_items=of_items)
            self._job.lock(settings["JOBDIR"], profile.own_arguments, parts.previous)
            if self._feeds:
                self._feeds.check(control.folder, inputs=[arguments.seeds, arguments.cookies])
            self._job.open()
            invocation.announce(control.folder.path)
        self._log = CrawlLog(control.folder.path / LOG, settings, parts.secrets, control.say)
        if profile.is_site_spider:
            spider.crawl = control  # type: ignore[attr-defined]
        provide(crawler, parts)
        control.on_stop.append(self._stop)
        crawler.signals.connect(self._engine_stopped, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        with naming_mistakes():
            return cls(crawler)

    def begin(self) -> None:
        if self.control.line is None:
            folder, worker = self.control.folder.path, self._worker
            self._supervisor.start(folder)
            if self._may_grow:
                self._supervisor.grow_with_load(folder, lambda: worker.counts)
            else:
                dismiss_spares()
            limit = self._subject.page_limit
            self.control.console.show_progress(lambda: self._worker.counts, limit)

    def _stop(self, reason: str) -> None:
        self._supervisor.stop()
        close = self._crawler.engine.close_spider_async(
            reason=reason, error=bool(self.control.failure)
        )
        self._closing = asyncio.create_task(close)
        self._worker.nudge()

    async def end(self, reason: str) -> None:
        """Call when no page is in flight, and the pipelines have closed."""
        control = self.control
        try:
            await self._worker.close()
            await self._client.close()
            if control.line:
                control.exit_code = control.line.report(reason, control.failure)
            else:
                await self._conclude(reason)
        finally:
            control.folder.unlock()
            self._reader.close()
            if self._previous:
                self._previous.close()

    async def _conclude(self, reason: str) -> None:
        control, job = self.control, self._job
        if reason != "finished":
            self._supervisor.stop()
        await self._supervisor.join()
        control.console.hide_progress()
        seconds = time.monotonic() - self._started_at
        summary = Summary(self._subject, control, reason, seconds, job.visits_before)
        try:
            with closing(await job.close()) as reader:
                summary.check_callbacks(reader)
                # A site that is down must not cost the user the feed of an earlier crawl.
                if reader.job["reached"] and summary.has_output:
                    await self._write_feeds(reader, summary)
                summary.describe(reader)
                if not (control.interrupted or control.failure):
                    summary.notes += job.hand_over(reader)
                for skip, name in _SKIP_STATS.items():
                    if count := reader.job[f"skipped:{skip}"]:
                        self._crawler.stats.set_value(name, count)
            control.folder.label.ending = summary.label
            control.folder.save_label()
        except Exception as error:
            control.fail(error)
        control.exit_code = summary.exit_code()
        for line in summary.lines():
            control.print(line)

    async def _write_feeds(self, reader: JobReader, summary: Summary) -> None:
        if self._feeds:
            try:
                summary.notes += await self._feeds.write(reader, self._subject.arguments.match)
                summary.feeds = self._feeds.files()
            except OutputError as error:
                self.control.failure = self.control.failure or error

    def _engine_stopped(self) -> None:
        if self.control.exit_code:
            # Scrapy's own commands take their exit code from this.
            self._crawler.stats.set_value("finish_reason_error", True)
        self._log.close()
        withdraw(self._crawler)
