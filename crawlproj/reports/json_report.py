"""A report as JSON."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from crawlproj.reports.audit import Audit, Chain
from crawlproj.reports.checks import LINK_CHECKS
from crawlproj.reports.findings import TEMPLATE_PAGES, Fault, Finding

type Entry = dict[str, Any]


def as_json(audit: Audit) -> Entry:
    """Long lists are iterators, for `print_json`."""
    job, graph, pages = audit.job, audit.graph, audit.pages

    def redirect(chain: Chain) -> Entry:
        return {
            "chain": [{"url": pages[n].url, "status": pages[n].status} for n in chain.nodes],
            "hops": chain.hops,
            "target": chain.target,
            "status": None if chain.end is None else pages[chain.end].status,
            "loop": chain.loop,
            "linked_from": _urls(audit, graph.linking_directly(chain.nodes[0]).tolist()),
        }

    changes = {kind: _urls(audit, nodes) for kind, nodes in audit.changes.items()}
    return {
        "seed": audit.seed,
        "root": audit.root,
        "state": audit.state,
        "counts": {
            **{name: job[name] for name in ("pages", "redirects", "failed")},
            "queued": job["queued"] + job["claimed"],
            "skipped": audit.skipped,
            "outside": audit.outside,
            "ignored": audit.ignored,
        },
        "unchecked": audit.unchecked,
        "broken_links": (_link(audit, found) for found in audit.found_by("broken_links")),
        "broken_fragments": (_fragment(audit, f) for f in audit.found_by("broken_fragments")),
        "unverified": (_link(audit, found) for found in audit.found_by("unverified")),
        "findings": (
            entry
            for finding in audit.findings
            if finding.check.name not in LINK_CHECKS
            for entry in _entries(audit, finding)
        ),
        "unread": (_answer(audit, node) for node in audit.verdicts.unread),
        "redirects": map(redirect, audit.chains),
        "duplicate_titles": (
            {"title": pages[nodes[0]].title, "urls": _urls(audit, nodes)}
            for nodes in audit.duplicate_titles
        ),
        "duplicate_content": ({"urls": _urls(audit, nodes)} for nodes in audit.duplicate_content),
        "orphans": _urls(audit, audit.orphans),
        "traps": ({"pattern": pattern, "skipped": left} for pattern, left in audit.traps),
        "changes": changes | {"same": audit.change_counts["same"]} if audit.change_counts else None,
        "slowest": ({"url": pages[n].url, "elapsed": pages[n].elapsed} for n in audit.slowest),
        "central": (
            {"url": pages[n].url, "rank": audit.ranks[n], "inlinks": audit.inlinks[n]}
            for n in audit.central
        ),
    }


def _urls(audit: Audit, nodes: Iterable[int]) -> list[str]:
    return [audit.pages[node].url for node in nodes]


def _answer(audit: Audit, node: int) -> Entry:
    page = audit.pages[node]
    return {"url": page.url, "status": page.status, "error": page.error}


def _link(audit: Audit, finding: Finding) -> Entry:
    node = audit.verdicts.by_url[finding.target]
    return _answer(audit, node) | {
        "problem": finding.detail,
        "redirected_from": _urls(audit, audit.graph.redirected_from.get(node, ())),
        **_sources(audit, finding, [fault for fault in finding.faults if fault.page != node]),
    }


def _fragment(audit: Audit, finding: Finding) -> Entry:
    url, _, fragment = finding.target.partition("#")
    return {"url": url, "fragment": fragment, **_sources(audit, finding, finding.faults)}


def _sources(audit: Audit, finding: Finding, faults: list[Fault]) -> Entry:
    return {
        "linked_from": _urls(audit, sorted({fault.page for fault in faults})),
        "links": [
            {"page": audit.pages[fault.page].url, "line": fault.line, "text": fault.text}
            for fault in faults
            if fault.line
        ],
        "new": finding.is_new,
    }


def _entries(audit: Audit, finding: Finding) -> Iterator[Entry]:
    """One for each page, but a single one for a template's fault."""
    by_page = defaultdict(list)
    for fault in finding.faults:
        by_page[fault.page].append(fault)
    is_template = finding.target and len(by_page) >= TEMPLATE_PAGES
    for nodes in [list(by_page)] if is_template else ([node] for node in by_page):
        first = by_page[nodes[0]][0]
        yield {
            "check": finding.check.name,
            "url": audit.pages[first.page].url,
            "severity": finding.check.severity,
            "target": finding.target or None,
            "detail": finding.detail or None,
            "line": first.line or None,
            "text": first.text or None,
            "count": len(nodes),
            "pages": _urls(audit, nodes),
            "new": not finding.known.issuperset(nodes),
        }
