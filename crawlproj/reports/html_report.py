"""The report as one HTML file.

Its summary and charts are plain markup. The tables are drawn by a script, a page at a time, from
gzipped JSON in which each URL stands once: that keeps a large report small and quick to open.
"""

from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from statistics import median
from typing import IO, Any

import numpy as np
import orjson
from isal import isal_zlib

from crawlproj.net.static_site import NO_BASE_URL
from crawlproj.reports import charts
from crawlproj.reports.audit import Audit
from crawlproj.reports.checks import checks_for
from crawlproj.reports.findings import ERROR, NOTICE, WARNING, Finding
from crawlproj.reports.graph import Nodes
from crawlproj.reports.jobs import STATES
from crawlproj.reports.verdicts import outcome
from crawlproj.version import __version__

OPENING = b"<!doctype html><!-- crawlproj report -->"
_GZIP = 31
_TONES = {ERROR: "bad", WARNING: "warn", NOTICE: "plain"}
_SKIPS = {
    "scope": "outside the scope",
    "robots": "forbidden by robots.txt",
    "asset": "images, scripts and documents",
    "trap": "in crawl traps",
    "depth": "beyond the depth limit",
}


@dataclass(frozen=True, slots=True)
class Section:
    """One table of the report."""

    key: str
    title: str
    count: int
    tone: str
    about: str
    fix: str = ""
    """Only a check's section has one."""


def write_html(audit: Audit, file: IO[bytes]) -> None:
    from jinja2 import Environment, StrictUndefined

    def source(name: str) -> str:
        return (files(__package__) / "templates" / name).read_text("utf-8")

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": "{:,}".format, "compact": _compact}
    script = source("report.js")
    packed = isal_zlib.compress(
        orjson.dumps(_tables(audit), option=orjson.OPT_SERIALIZE_NUMPY), 2, _GZIP
    )
    html = environment.from_string(source("report.html")).render(
        **_overview(audit),
        checks=_checks(audit),
        passed=[check for check in checks_for(audit.site) if not audit.found_by(check.name)],
        sections=_sections(audit),
        style=source("report.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=b64encode(packed).decode(),
    )
    file.writelines([OPENING, b"\n", html.encode(), b"\n"])


def _compact(number: int) -> str:
    if number < 10_000:
        return f"{number:,}"
    return f"{number / 1000:.0f}k" if number < 999_500 else f"{number / 1e6:.1f}M"


def _overview(audit: Audit) -> dict[str, Any]:
    job, pages = audit.job, [audit.pages[node] for node in audit.recorded]
    seed = audit.seed
    site = seed.partition("://")[2].removesuffix("/") or seed.partition(" (")[0]
    if "://" not in seed and pages:
        # Several seeds, or a spider's own start.
        hosts = list(dict.fromkeys(page.url.split("/", 3)[2] for page in pages if not page.depth))
        site = " and ".join(hosts if len(hosts) < 3 else [hosts[0], f"{len(hosts) - 1:,} more"])
    if folder := job.identity.get("folder"):
        site = folder
    times = [page.elapsed for page in pages if page.elapsed is not None]
    last = max((page.fetched_at for page in pages if page.fetched_at), default=None)
    when = last and datetime.fromisoformat(last)
    broken = audit.found_by("broken_links")
    affected = {n for found in broken for n in found.pages if audit.pages[n].url != found.target}
    timeline, period = charts.over_time(pages)
    skipped: dict[str, int] = {}
    for reason, number in audit.skipped.items():
        words = _SKIPS.get(reason, "by other rules and limits")
        skipped[words] = skipped.get(words, 0) + number
    return {
        "site": site,
        "date": when and f"{when.day} {when:%B %Y, %H:%M} UTC",
        "state": audit.state,
        "state_words": STATES[audit.state],
        "pages": job["pages"],
        "redirects": job["redirects"],
        "queued": job["queued"] + job["claimed"],
        "broken": len(broken),
        "affected": len(affected),
        "unchecked": audit.unchecked,
        "median": _spell_time(median(times)) if times else "–",
        "volume": _spell_size(sum(page.size or 0 for page in pages)),
        "skipped": skipped,
        "outcomes": charts.by_outcome(pages),
        "depths": charts.by_depth(pages),
        "times": charts.by_response_time(times),
        "timeline": timeline,
        "period": period,
        "version": __version__,
    }


def _spell_time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def _spell_size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size / 1000:.0f} kB"


def _checks(audit: Audit) -> list[Section]:
    return [
        Section(c.name, c.title, sum(f.size for f in findings), _TONES[c.severity], c.reason, c.fix)
        for c in checks_for(audit.site)
        if (findings := audit.found_by(c.name))
    ]


def _sections(audit: Audit) -> list[Section]:
    same = audit.change_counts["same"]
    # The page checks say the same as these, and leave out what is no fault.
    without_checks = [
        Section("titles", "Duplicate titles", len(audit.duplicate_titles), "warn",
                "Pages that look the same in search results, tabs and bookmarks."),
        Section("content", "Duplicate content", len(audit.duplicate_content), "warn",
                "The same content at more than one address."),
        Section("orphans", "Sitemap orphans", len(audit.orphans), "warn",
                "Listed in a sitemap, but no crawled page links to them."),
    ]  # fmt: skip
    return [
        Section("redirects", "Redirect chains", len(audit.chains), "plain",
                "Loops and the longest chains come first. Each hop costs a visitor time."),
        *([] if audit.site.has_facts else without_checks),
        Section("traps", "Crawl traps", len(audit.traps), "warn",
                "Patterns of addresses that kept coming with nothing new, and were cut short."),
        Section("unread", "Not read", len(audit.verdicts.unread), "warn",
                "The crawler could not read these, though a visitor's browser may."),
        Section("changes", "Changes", sum(map(len, audit.changes.values())), "plain",
                f"Compared with the earlier crawl. {same:,} stayed the same."),
        Section("slowest", "Slowest", len(audit.slowest), "",
                "The longest times from a request to the end of its response."),
        Section("central", "Most central", len(audit.central), "",
                "Where the site's own links lead, by PageRank. The average is 1."),
        Section("pages", "All URLs", len(audit.recorded), "", "Everything that was asked for."),
    ]  # fmt: skip


def _tables(audit: Audit) -> dict[str, Any]:
    graph, pages = audit.graph, audit.pages

    return {
        "url": [page.url for page in pages],
        "title": [page.title or "" for page in pages],
        "outcome": [outcome(page) if page.recorded else "" for page in pages],
        "tone": [charts.tone(page) for page in pages],
        "depth": [page.depth for page in pages],
        "elapsed": [page.elapsed for page in pages],
        "size": [page.size for page in pages],
        "inlinks": audit.inlinks,
        "rank": graph.ranks.round(2),
        "sources": [_gaps(graph.linking_directly(node)) for node in range(len(pages))],
        "next": list(graph.next.items()),
        "aliases": list(audit.site.aliases.items()),
        "placeholder": NO_BASE_URL,
        "findings": [_finding(finding) for finding in audit.findings],
        "redirects": [
            [
                chain.nodes,
                chain.hops,
                chain.target,
                audit.ending(chain),
                _ending_tone(audit, chain.nodes[0]),
            ]
            for chain in audit.chains
        ],
        "titles": audit.duplicate_titles,
        "content": audit.duplicate_content,
        "orphans": audit.orphans,
        "traps": audit.traps,
        "unread": audit.verdicts.unread,
        "changes": [[node, kind] for kind, nodes in audit.changes.items() for node in nodes],
        "slowest": audit.slowest,
        "central": audit.central,
        "pages": audit.recorded,
    }


def _finding(finding: Finding) -> list[Any]:
    """Its faults go by columns, in which a template's lines and texts gzip to nothing."""
    pages, _, _, lines, texts, through = zip(*finding.faults, strict=True)
    subject = (finding.check.name, finding.target, finding.detail, not finding.is_new)
    return [*subject, _gaps(np.array(pages, np.int32)), lines, texts, through]


def _gaps(nodes: Nodes) -> Nodes:
    """Nodes as differences, which for a link on every page gzip to nothing."""
    differences = nodes.copy()
    differences[1:] -= nodes[:-1]
    return differences


def _ending_tone(audit: Audit, head: int) -> str:
    end = audit.graph.end(head)
    return "bad" if end in audit.graph.loops else charts.tone(audit.pages[end])
