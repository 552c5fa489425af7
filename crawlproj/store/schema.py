"""The tables, and the job's counters."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

import orjson

from crawlproj.errors import InputError
from crawlproj.store.database import Database

FORMAT = 2
"""Of the job folder and the tables. A change needs a migration from every released number."""

BACKLOG, QUEUED, CLAIMED, DONE, SKIPPED = range(-1, 4)
"""The first counts as queued; see backlog.py."""
IS_REDIRECT = "status >= 300 AND length(beside) = 8"
"""Of a visit, whose `beside` is then the key of its target."""

TYPED_ITEMS_TABLE = "CREATE TABLE typed_items (finish BIGINT PRIMARY KEY, item TEXT NOT NULL)"
"""The items that JSON alone would change, by where their lines end in items.jsonl."""

COOKIES_TABLE = """
CREATE TABLE cookies (key TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE, data TEXT NOT NULL);"""
"""What sites have set. `number` grows with each change, so that workers can ask what is new."""

CAPTURES_TABLE = """
CREATE TABLE captures (
    key BIGINT NOT NULL, tail BIGINT NOT NULL, place TEXT NOT NULL, PRIMARY KEY (key, tail)
);"""
"""Where the WARC files have each response of a crawl that renders, so that none goes in twice."""

BACKLOG_INDEX = f"CREATE INDEX urls_backlog ON urls (rank, id) WHERE state = {BACKLOG}"

LOCKS_TABLE = "CREATE TABLE locks (number SERIAL PRIMARY KEY)"
"""Rows that exist only to be locked."""

PENDING_TABLE = "CREATE TABLE pending (id BIGINT NOT NULL, host TEXT NOT NULL)"
"""Each row names a page or a host. See pending.py."""

_STATEMENTS = f"""
-- The job's row has no `worker`. The others are deltas; see job_row.py.
CREATE TABLE job (state TEXT NOT NULL, worker BIGINT UNIQUE);
{LOCKS_TABLE};
{PENDING_TABLE};

-- Every URL ever seen. `id` grows with each discovery; `key` and `tail` are its fingerprint.
CREATE TABLE urls (
    id SERIAL, key BIGINT NOT NULL, tail BIGINT NOT NULL,
    host TEXT NOT NULL, url TEXT NOT NULL, referer BIGINT,
    depth BIGINT NOT NULL, rank DOUBLE PRECISION NOT NULL,
    state SMALLINT NOT NULL, reason TEXT, worker BIGINT, attempts SMALLINT NOT NULL,
    pattern TEXT, extra TEXT, PRIMARY KEY (id BY_HOST)
);
CREATE UNIQUE INDEX urls_seen ON urls (key, tail BY_HOST);
CREATE INDEX urls_queue ON urls (host, rank, id) WHERE state = {QUEUED};
{BACKLOG_INDEX};
CREATE INDEX urls_claimed ON urls (worker) WHERE worker IS NOT NULL;
CREATE INDEX urls_suspect ON urls (pattern, state, reason, depth, id)
    WHERE pattern IS NOT NULL AND state <> {DONE};

-- Every URL that is done, in that order: where its record is, and its links as packed keys.
CREATE TABLE visits (
    number SERIAL, id BIGINT NOT NULL, status SMALLINT,
    start BIGINT, length BIGINT, notes TEXT,
    credited BYTES NOT NULL, uncredited BYTES NOT NULL, beside BYTES NOT NULL,
    error TEXT, fetched_at TEXT, host TEXT, PRIMARY KEY (number BY_HOST), UNIQUE (id BY_HOST)
);
CREATE INDEX visits_redirects ON visits (beside) WHERE {IS_REDIRECT};

-- The first URL with each content hash.
CREATE TABLE contents (key SERIAL PRIMARY KEY, tail BIGINT NOT NULL, id BIGINT NOT NULL);

-- `rank` and `first` place the host by its best queued URL, if it has any.
-- `noise` counts the places in its pages that change by themselves.
CREATE TABLE hosts (
    name TEXT PRIMARY KEY, slot TEXT NOT NULL,
    waiting BIGINT NOT NULL, claimed BIGINT NOT NULL, fetched BIGINT NOT NULL,
    noise TEXT, rank DOUBLE PRECISION, first BIGINT,
    retry_at DOUBLE PRECISION NOT NULL DEFAULT 0,
    down_since DOUBLE PRECISION, state TEXT NOT NULL DEFAULT '{{}}'
);
CREATE INDEX hosts_queue ON hosts (rank, first) WHERE first IS NOT NULL;

-- `worker` holds the lease. A shared slot needs none.
CREATE TABLE slots (
    name TEXT PRIMARY KEY, worker BIGINT, shared SMALLINT NOT NULL,
    ready_at DOUBLE PRECISION NOT NULL, delay DOUBLE PRECISION NOT NULL, state TEXT NOT NULL
);

CREATE TABLE robots (
    origin TEXT PRIMARY KEY, fetched_at DOUBLE PRECISION NOT NULL, body BYTES NOT NULL
);

-- Each family of suspects. `waiting` is 1 if it may have URLs to queue.
CREATE TABLE families (
    pattern TEXT, host TEXT NOT NULL, waiting SMALLINT NOT NULL, account TEXT NOT NULL,
    PRIMARY KEY (pattern, host)
);
CREATE INDEX families_host ON families (host);

{COOKIES_TABLE}
{CAPTURES_TABLE}

{TYPED_ITEMS_TABLE};

-- Seeds that have redirected.
CREATE TABLE moves (number SERIAL PRIMARY KEY, seed TEXT NOT NULL, target TEXT NOT NULL);

-- The output files in pieces, where the database holds the records.
CREATE TABLE chunks (
    file TEXT NOT NULL, finish BIGINT NOT NULL, data BYTES NOT NULL, PRIMARY KEY (file, finish)
)
"""
PROGRESS_TABLES = (
    "urls", "visits", "contents", "hosts", "robots", "families", "moves", "chunks", "cookies",
    "typed_items", "captures", "pending",
)  # fmt: skip


@dataclass(slots=True)
class JobState:
    """The job's counters and identity, as of one commit."""

    format: int = FORMAT
    id: str = ""
    identity: dict[str, str] = field(default_factory=dict)
    """The arguments that cannot change once a seed was reached."""
    extraction: dict[str, str] = field(default_factory=dict)
    """Those of them that shape a record."""
    policy: dict[str, Any] = field(default_factory=dict)
    """The rules and limits by which the URLs were last judged."""
    seeded: str = ""
    urls: int = 0
    """The highest id. Workers that commit side by side leave gaps below it."""
    visits: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    levels: dict[str, int] = field(default_factory=dict)
    """Pages at each depth, counted only under max_per_level."""
    lengths: dict[str, int] = field(default_factory=dict)
    """The committed length of each output file."""
    edition: int = 0
    """Counts the times that records were taken out of the files, which moves the later ones."""
    tokens: int = 0
    workers: dict[str, tuple[str, float]] = field(default_factory=dict)
    """For each worker's token, its folder and when it was last heard from."""
    clock_offset: float = 0.0
    """The job's time less the database's wall clock."""
    clock_readings: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """For each machine, a recent job time, and its uptime just before and just after that."""
    live_origin: str | None = None
    """The origin that answered last. Asking it shows whether our own network is up."""
    cookies: int = 0
    """The highest number in that table."""
    pending: int = 0
    """The number of rows in that table."""
    moves: int = 0
    moves_judged: int = 0
    leftovers_added: int = 0
    sitemaps_read: bool = False
    files_tried: int = 0
    """Up to this id, the URLs that are named like files have had their trials."""
    ranked_visits: int = 0
    ranked_urls: int = 0

    def count(self, name: str, amount: int = 1) -> None:
        self.counts[name] = self.counts.get(name, 0) + amount

    def pages_left(self, limit: int) -> float:
        """Redirects do not count towards the page limit, and 0 is none."""
        return limit - self["pages"] - self["failed"] if limit else inf

    def __getitem__(self, name: str) -> int:
        return self.counts.get(name, 0)


def create_tables(db: Database) -> None:
    db.create_namespace()
    lines = [line for line in _STATEMENTS.splitlines() if not line.startswith("--")]
    for statement in "\n".join(lines).split(";"):
        db.run(statement)
    db.run("INSERT INTO job (state) VALUES (?)", to_json(JobState()))


def check_format(number: int, where: str) -> None:
    if number > FORMAT:
        raise InputError(
            f"{where} was written by a newer crawlproj (format {number}; this one reads up to"
            f" {FORMAT}). Upgrade crawlproj to open it."
        )


def to_json(value: object) -> str:
    return orjson.dumps(value).decode()
