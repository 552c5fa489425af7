"""Finds the job folder for a command, and makes it and its store ready for the run."""

import asyncio
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, astuple, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from crawlproj.changes.series import latest_finished
from crawlproj.config.arguments import Arguments, user_path
from crawlproj.config.settings import Config
from crawlproj.console import counted
from crawlproj.errors import InputError
from crawlproj.net.static_site import NO_BASE_URL
from crawlproj.store import queries
from crawlproj.store.files import ITEMS, PAGES, writing_to
from crawlproj.store.folder import AT_LIMIT, FINISHED, UNREACHED, JobFolder, Label
from crawlproj.store.plan import Plan
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import JobState
from crawlproj.store.setup import add_seeds, close_crawl, open_crawl, prepare_run, retry_failures
from crawlproj.store.store import Store
from crawlproj.urls import host_of, name_of
from crawlproj.worker.control import Control
from crawlproj.worker.invocation import public_address
from crawlproj.worker.previous import PreviousCrawl
from crawlproj.worker.seeding import Seeding

CRAWLS = Path("crawls")


class OpenJob:
    """The job folder during a run. The first worker calls `lock` and `open`; the others `join`."""

    def __init__(
        self,
        spider: str,
        arguments: Arguments,
        config: Config,
        plan: Plan,
        seeding: Seeding,
        control: Control,
    ) -> None:
        self._spider, self._arguments, self._config = spider, arguments, config
        self._plan, self._seeding, self._control = plan, seeding, control
        self.visits_before = 0

    def join(self, path: Path) -> None:
        self._control.folder = JobFolder.existing(path)

    def lock(
        self, jobdir: str | None, own_arguments: Mapping[str, Any], previous: PreviousCrawl | None
    ) -> None:
        """Choose the folder, and make it this process's own."""
        arguments, seed, self._previous = self._arguments, self._seeding.first, previous
        identity = _identity_of(self._spider, arguments, self._seeding)
        self._series = _series_of(identity, arguments, own_arguments)
        self._identity = identity | ({"since": f"crawl {previous.crawl_id}"} if previous else {})
        self._digest = _digest_of(self._identity, arguments, own_arguments)
        folder = JobFolder(user_path(jobdir)) if jobdir else self._earlier_folder()
        if folder is None:
            name = re.sub(r"[^\w.-]", "_", name_of(host_of(seed)) if seed else self._spider)[:100]
            folder = JobFolder(_new_folder(f"{name}-{datetime.now():%Y%m%d-%H%M}"))
        folder.lock()
        self._control.folder = folder

    def _earlier_folder(self) -> JobFolder | None:
        """The newest crawl with these arguments, unless this command has nothing to add to it."""
        folder = _newest(self._digest)
        if not self._arguments.retry:
            return None if folder is None or _is_over(folder.label, self._plan) else folder
        if folder is None:
            raise InputError(
                f"-a retry: {CRAWLS}/ has no earlier crawl with these arguments. Name its JOBDIR."
            )
        return folder

    def open(self) -> None:
        """Make the store ready for the run, and say what is about to happen."""
        folder, arguments, plan = self._control.folder, self._arguments, self._plan
        label, address = folder.label, public_address(arguments.store)
        has_records = any(_size(folder.path / name) for name in (PAGES, ITEMS))
        has_records = has_records and label.ending != UNREACHED
        if has_records and (label.store, label.job) != (address, arguments.job):
            was = f"-a store={label.store} -a job={label.job}" if label.store else "no -a store"
            raise InputError(f"{folder.path} holds a crawl that was started with {was}.")
        label.store, label.job = address, arguments.job
        with closing(folder.connect_first(arguments.store)) as db:
            folder.make_private()
            if has_records and not db.has_tables():
                raise InputError(f"the store of {folder.path} is gone. Use another JOBDIR.")
            if not label.crawl:
                folder.save_label()
            fresh = JobState(identity=self._identity, extraction=arguments.extraction())
            try:
                job = open_crawl(db, plan, owner=folder.owner(), fresh=fresh)
            except InputError as error:
                raise InputError(self._control.hide(f"{folder.path}: {error}")) from None
            if label.crawl != job.id and db.holds_records:
                for name in (PAGES, ITEMS):
                    (folder.path / name).unlink(missing_ok=True)
            self._note_comparison(is_new=label.crawl != job.id)
            label.crawl, label.arguments = job.id, self._digest
            label.limits, label.ending = _limits(plan), ""
            folder.save_label()
            for move in queries.moves(db):
                self._seeding.move(*move)
            prepare_run(db, plan, folder.path, self._policy())
            retried = retry_failures(db, plan, folder.path) if arguments.retry else 0
            add_seeds(db, plan, self._seeding.roots(), "sitemaps" if arguments.sitemap else "pages")
        self.visits_before = job.visits - retried
        for line in self._opening_lines(job):
            self._control.print(line)
        if retried:
            self._control.print(f"Asking again for {counted(retried, 'failed URL')}.")

    def _note_comparison(self, *, is_new: bool) -> None:
        folder, previous, ignore = self._control.folder, self._previous, self._arguments.ignore
        label = folder.label
        label.series, label.ignore = self._series, ignore and ignore.pattern
        if previous:
            label.since = os.path.relpath(previous.path.resolve(), folder.path.resolve())
            previous.take_back(folder.path)
        if is_new:
            label.started = time.time()

    def hand_over(self, reader: JobReader) -> list[str]:
        """Make the job stand without the previous one. Returns lines for the summary."""
        folder, store = self._control.folder, self._arguments.store
        lost = self._previous.hand_over(reader, folder, store) if self._previous else 0
        if not lost:
            return []
        return [
            f"This looks like an outage, so the earlier copies of {counted(lost, 'page')} stand."
            " If it lasts for a day, it counts as a change."
        ]

    def _policy(self) -> dict[str, Any]:
        """What decides whether a URL is skipped, and may change between runs."""
        arguments, config = self._arguments, self._config
        return {
            **asdict(self._plan.limits),
            "pages": None,
            "allow": arguments.allow and arguments.allow.pattern,
            "deny": arguments.deny and arguments.deny.pattern,
            "traps": arguments.traps,
            "logged_in": self._seeding.filter.logged_in,
            "url_length": config.url_length,
            "robots": config.obey_robots and config.robots_agent,
            "private": config.allow_private,
            "politeness_key": config.politeness.key,
            "domains": sorted(getattr(self._seeding.scope, "domains", ())),
        }

    def _opening_lines(self, job: JobState) -> Iterator[str]:
        seeding, config, arguments = self._seeding, self._config, self._arguments
        what = f"{seeding.count:,} seeds" if seeding.count > 1 else seeding.first
        if site := seeding.static_site:
            published = "" if site.base_url == NO_BASE_URL else f" as {site.base_url}"
            yield f"Reading {arguments.folder}{published}"
            return
        robots = "obeyed" if config.obey_robots else "ignored"
        yield (
            f"Crawling {what or self._spider} (scope {seeding.scope}, robots.txt {robots},"
            f" {config.politeness.default.delay:g} s delay)"
        )
        if count := seeding.passed_over:
            yield f"Passed over {count:,} blank, comment or title lines in {arguments.seeds}."
        if records := job["pages"] + job["redirects"] + job["failed"]:
            yield f"Resuming {self._control.folder.path}, which has {counted(records, 'record')}."
        if arguments.since == "last":
            found = self._previous and self._previous.path
            yield (
                f"Comparing with {found}."
                if found
                else "There is no earlier crawl to compare with."
            )
        if self._previous and self._previous.obstacle:
            yield f"{self._previous.obstacle}, so all is fetched in full."

    def open_store(self) -> Store:
        folder, line = self._control.folder, self._control.line
        return Store(
            folder.connect(self._arguments.store),
            folder.path,
            self._plan,
            owner=f"{folder.owner()}/{line.number if line else 0}",
            warc_size=self._config.warc_size,
        )

    async def close(self) -> JobReader:
        """Clear up after the folder's workers, who have all ended, and open what they wrote."""
        folder, store = self._control.folder, self._arguments.store

        def clear_up() -> JobReader:
            with closing(folder.connect(store)) as db:
                close_crawl(db, self._plan, folder.path, owner=folder.owner())
            return JobReader(folder.path, store=store)

        patience = self._config.patience
        return await self._control.patiently(lambda: asyncio.to_thread(clear_up), patience)


def previous_folder(
    spider: str, arguments: Arguments, own: Mapping[str, Any], seeding: Seeding, jobdir: str | None
) -> Path | None:
    """The job folder that `since` means. With `last` there may be none yet."""
    here = user_path(jobdir) if jobdir else None
    if arguments.since != "last":
        if here and arguments.since and here.resolve() == arguments.since.resolve():
            raise InputError("-a since must name an earlier job folder, not this crawl's JOBDIR.")
        return arguments.since
    if here and (label := JobFolder(here).label).crawl and label.ending != UNREACHED:
        # A crawl goes on against the one that it began with.
        return (here.resolve() / label.since).resolve() if label.since else None
    series = _series_of(_identity_of(spider, arguments, seeding), arguments, own)
    return latest_finished([CRAWLS, *([here.parent] if here else [])], series)


def _identity_of(spider: str, arguments: Arguments, seeding: Seeding) -> dict[str, str]:
    """What a job cannot change once it has records."""
    site = seeding.static_site
    return {
        "seed": seeding.identity(),
        "scope": arguments.scope,
        "order": arguments.order,
        "spider": spider,
        **arguments.extraction(),
        **({"external": "yes"} if arguments.external else {}),
        **({"folder": site.folder.name, "base_url": site.base_url} if site else {}),
        **({"warc": "yes"} if arguments.warc else {}),
    }


def _series_of(identity: Mapping[str, str], arguments: Arguments, own: Mapping[str, Any]) -> str:
    return _digest_of(identity, replace(arguments, since=None), own)


def _digest_of(identity: Mapping[str, str], arguments: Arguments, own: Mapping[str, Any]) -> str:
    """The same for commands that mean the same crawl."""
    store = public_address(arguments.store)
    given = [arguments.allow, arguments.deny, arguments.since, store, arguments.job]
    return xxh3_64_hexdigest(repr((sorted(identity.items()), given, sorted(own.items()))).encode())


def _newest(digest: str) -> JobFolder | None:
    labels = sorted(CRAWLS.glob("*/state/job.json"), key=lambda path: -path.stat().st_mtime)
    for path in labels:
        try:
            folder = JobFolder(path.parent.parent)
        except InputError:
            continue
        if folder.label.arguments == digest:
            return folder
    return None


def _is_over(label: Label, plan: Plan) -> bool:
    limits = zip(label.limits, _limits(plan), strict=True)
    raised = any(old and not 0 < new <= old for old, new in limits)
    return label.ending == FINISHED or (label.ending == AT_LIMIT and not raised)


def _limits(plan: Plan) -> list[int]:
    return [*astuple(plan.limits), int(plan.traps)]


def _new_folder(name: str) -> Path:
    number = 1
    with writing_to(CRAWLS):
        CRAWLS.mkdir(exist_ok=True)
        while True:
            path = CRAWLS / (name if number == 1 else f"{name}-{number}")
            try:
                path.mkdir()
                return path
            except FileExistsError:
                number += 1


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
