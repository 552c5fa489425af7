"""Finds the job folder for a command, and makes it and its store ready for the run."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, astuple
from datetime import datetime
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from crawlproj.config.arguments import Arguments, user_path
from crawlproj.config.seeds import without_login
from crawlproj.config.settings import Config
from crawlproj.errors import InputError
from crawlproj.run.territory import Territory
from crawlproj.store import queries
from crawlproj.store.database import Database
from crawlproj.store.files import ITEMS, PAGES, writing_to
from crawlproj.store.folder import AT_LIMIT, FINISHED, UNREACHED, JobFolder
from crawlproj.store.plan import Plan
from crawlproj.store.reader import JobReader
from crawlproj.store.schema import JobState
from crawlproj.store.setup import add_seeds, close_crawl, open_crawl, prepare_run
from crawlproj.urls import host_of, name_of

CRAWLS = Path("crawls")


def seeds_of(territory: Territory) -> str:
    if territory.count > 1:
        return f"{territory.count:,} URLs (checksum {territory.digest % 2**64:016x})"
    return territory.first or "none"


def identity_of(spider: str, options: Arguments, territory: Territory) -> dict[str, str]:
    """What a job cannot change once it has records."""
    seeds = seeds_of(territory)
    fixed = {"seed": seeds, "scope": options.scope, "order": options.order, "spider": spider}
    return fixed | options.extraction() | ({"warc": "yes"} if options.warc else {})


def policy_of(options: Arguments, config: Config, plan: Plan, logged_in: bool) -> dict[str, Any]:
    """What decides whether a URL is skipped, and may change between runs."""
    return {
        **asdict(plan.limits),
        "pages": None,
        "allow": options.allow and options.allow.pattern,
        "deny": options.deny and options.deny.pattern,
        "traps": options.traps,
        "logged_in": logged_in,
        "url_length": config.url_length,
        "robots": config.obey_robots and config.robots_agent,
        "private": config.allow_private,
        "politeness_key": config.politeness.key,
    }


def digest_of(identity: Mapping[str, str], options: Arguments, own: Mapping[str, Any]) -> str:
    """The same for commands that mean the same crawl. No secret goes into it."""
    given = [options.allow, options.deny, options.since, public_address(options.store), options.job]
    return xxh3_64_hexdigest(repr((sorted(identity.items()), given, sorted(own.items()))).encode())


def public_address(store: str | None) -> str | None:
    if store is None:
        return None
    user = re.match(r"\w+://([^:@/]*)(?::.*)?@", store)
    address = without_login(store, f"{user[1]}@" if user else "")
    return re.sub(r"(?<=[?&])(?:ssl)?password=[^&]*&?", "", address).rstrip("?&")


def choose_folder(jobdir: str | None, digest: str, plan: Plan, seed: str | None) -> JobFolder:
    """The folder comes back locked."""
    folder = JobFolder(user_path(jobdir)) if jobdir else _unfinished(digest, plan)
    if folder is None:
        host = re.sub(r"[^\w.-]", "_", name_of(host_of(seed)))[:100] if seed else "crawl"
        folder = JobFolder(_new_folder(f"{host}-{datetime.now():%Y%m%d-%H%M}"))
    folder.lock()
    return folder


def _unfinished(digest: str, plan: Plan) -> JobFolder | None:
    """The newest crawl with these arguments, unless this command has nothing to add to it."""
    labels = sorted(CRAWLS.glob("*/state/job.json"), key=lambda path: -path.stat().st_mtime)
    for path in labels:
        try:
            folder = JobFolder(path.parent.parent)
        except InputError:
            continue
        label = folder.label
        if label.arguments == digest:
            limits = zip(label.limits, _limits(plan), strict=True)
            raised = any(old and not 0 < new <= old for old, new in limits)
            is_over = label.ending == FINISHED or (label.ending == AT_LIMIT and not raised)
            return None if is_over else folder
    return None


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


def open_job(
    folder: JobFolder,
    options: Arguments,
    plan: Plan,
    territory: Territory,
    *,
    identity: dict[str, str],
    policy: dict[str, Any],
    digest: str,
) -> tuple[Database, JobState]:
    label, address = folder.label, public_address(options.store)
    has_records = any(_size(folder.path / name) for name in (PAGES, ITEMS))
    has_records = has_records and label.ending != UNREACHED
    if has_records and (label.store, label.job) != (address, options.job):
        was = f"-a store={label.store} -a job={label.job}" if label.store else "no -a store"
        raise InputError(f"{folder.path} holds a crawl that was started with {was}.")
    label.store, label.job = address, options.job
    db = folder.connect_first(options.store)
    if has_records and not db.has_tables():
        raise InputError(f"the store of {folder.path} is gone. Use another JOBDIR.")
    if not label.crawl:
        folder.save_label()
    fresh = JobState(identity=identity, extraction=options.extraction())
    try:
        job = open_crawl(db, plan, owner=folder.owner(), fresh=fresh)
    except InputError as error:
        raise InputError(f"{folder.path}: {error}") from None
    if label.crawl != job.id and db.holds_records:
        for name in (PAGES, ITEMS):
            (folder.path / name).unlink(missing_ok=True)
    label.crawl, label.arguments, label.limits, label.ending = job.id, digest, _limits(plan), ""
    folder.save_label()
    for move in queries.moves(db):
        territory.move(*move)
    prepare_run(db, plan, folder.path, policy)
    add_seeds(db, plan, territory.roots(), "sitemaps" if options.sitemap else "pages")
    return db, job


def close_job(folder: JobFolder, options: Arguments, plan: Plan) -> JobReader:
    """Clear up after the folder's workers, who have all ended, and open what they wrote."""
    with closing(folder.connect(options.store)) as db:
        close_crawl(db, plan, folder.path, owner=folder.owner())
    return JobReader(folder.path, store=options.store)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
