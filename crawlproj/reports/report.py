"""A report in the terminal and as JSON."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from crawlproj.console import Console, counted
from crawlproj.reports.audit import Audit, Chain, outcome
from crawlproj.reports.destination import replacing
from crawlproj.reports.html_report import OPENING, write_html
from crawlproj.reports.jobs import STATES, opened
from crawlproj.reports.output import print_json, print_lines, shortened

T = TypeVar("T")
_MOST_ENTRIES = 10
_MOST_IN_GROUP = 5


def show_report(folder: str, *, html: str | None, force: bool, as_json: bool) -> Audit:
    # Millions of objects are made here, and no cycle among them.
    gc.disable()
    with nullcontext() if html is None else replacing(html, OPENING, force=force) as file:
        with opened(folder) as reader:
            audit = Audit(reader)
        if file:
            write_html(audit, file)
    if as_json and html != "-":
        print_json(_as_json(audit))
    elif html is None:
        print_lines(_lines(audit))
    else:
        Console().print(f"{_verdict(audit)} Wrote {'the report' if html == '-' else html}.")
    return audit


def _as_json(audit: Audit) -> dict[str, Any]:
    job, graph, pages = audit.job, audit.graph, audit.pages

    def urls(nodes: Iterable[int]) -> list[str]:
        return [pages[node].url for node in nodes]

    def answer(node: int) -> dict[str, Any]:
        return {"url": pages[node].url, "status": pages[node].status, "error": pages[node].error}

    def broken(node: int) -> dict[str, Any]:
        return answer(node) | {
            "problem": audit.problem(node),
            "linked_from": urls(graph.linking(node).tolist()),
            "redirected_from": urls(graph.redirected_from.get(node, ())),
        }

    def redirect(chain: Chain) -> dict[str, Any]:
        return {
            "chain": [{"url": pages[n].url, "status": pages[n].status} for n in chain.nodes],
            "hops": chain.hops,
            "target": chain.target,
            "status": None if chain.end is None else pages[chain.end].status,
            "loop": chain.loop,
            "linked_from": urls(graph.linking_directly(chain.nodes[0]).tolist()),
        }

    changes = {kind: urls(nodes) for kind, nodes in audit.changes.items()}
    return {
        "seed": job.identity.get("seed"),
        "state": audit.state,
        "counts": {
            **{name: job[name] for name in ("pages", "redirects", "failed")},
            "queued": job["queued"] + job["claimed"],
            "skipped": audit.skipped,
        },
        "broken_links": map(broken, audit.broken),
        "unread": map(answer, audit.unread),
        "redirects": map(redirect, audit.chains),
        "duplicate_titles": (
            {"title": pages[nodes[0]].title, "urls": urls(nodes)}
            for nodes in audit.duplicate_titles
        ),
        "duplicate_content": ({"urls": urls(nodes)} for nodes in audit.duplicate_content),
        "orphans": urls(audit.orphans),
        "traps": ({"pattern": pattern, "skipped": left} for pattern, left in audit.traps),
        "changes": changes | {"same": audit.change_counts["same"]} if audit.change_counts else None,
        "slowest": ({"url": pages[n].url, "elapsed": pages[n].elapsed} for n in audit.slowest),
        "central": (
            {"url": pages[n].url, "rank": audit.ranks[n], "inlinks": audit.inlinks[n]}
            for n in audit.central
        ),
    }


def _verdict(audit: Audit) -> str:
    verdict = "No broken links." if audit.job["pages"] else "No page has been crawled."
    if audit.broken:
        verdict = f"{counted(len(audit.broken), 'broken link')}."
    if "assets" not in audit.job.identity:
        verdict += " Images and documents were not checked: that takes a crawl with -a assets=yes."
    return verdict


def _lines(audit: Audit) -> Iterator[str]:
    job, pages = audit.job, audit.pages

    def group(heading: str, nodes: list[int]) -> Iterator[str]:
        yield f"{len(nodes):,} pages: {heading}"
        yield from (f"  {pages[node].url}" for node in nodes[:_MOST_IN_GROUP])
        if len(nodes) > _MOST_IN_GROUP:
            yield f"  and {len(nodes) - _MOST_IN_GROUP:,} more"

    def title(nodes: list[int]) -> str:
        return shortened(pages[nodes[0]].title or "(no title)")

    def redirect(chain: Chain) -> Iterator[str]:
        yield pages[chain.nodes[0]].url
        for node in chain.nodes[:-1]:
            yield f"  {pages[node].status} -> {pages[node].location}"
        if chain.hops > len(chain.nodes):
            yield f"  and {counted(chain.hops - len(chain.nodes), 'more hop')}"
        yield f"  {pages[chain.nodes[-1]].status} -> {chain.target} ({audit.ending(chain)})"

    queued = job["queued"] + job["claimed"]
    yield f"Crawl of {job.identity.get('seed')}: {STATES[audit.state]}."
    yield (
        f"{counted(job['pages'], 'page')}, {counted(job['redirects'], 'redirect')},"
        f" {job['failed']:,} failed{f', {queued:,} queued' if queued else ''}."
    )
    yield from _broken_links(audit)
    yield from _section(
        "Not read", audit.unread, lambda n: [f"{outcome(pages[n])}  {pages[n].url}"]
    )
    yield from _section("Redirect chains", audit.chains, redirect)
    yield from _section("Duplicate titles", audit.duplicate_titles, lambda g: group(title(g), g))
    yield from _section("Duplicate content", audit.duplicate_content, lambda g: group(title(g), g))
    yield from _section("Sitemap orphans", audit.orphans, lambda node: [pages[node].url])
    yield from _section(
        "Traps", audit.traps, lambda trap: [f"{trap[0]} ({counted(trap[1], 'URL')} left)"]
    )
    if audit.change_counts:
        kinds = ("new", "changed", "same", "gone")
        yield ""
        yield f"Changes: {', '.join(f'{audit.change_counts[kind]:,} {kind}' for kind in kinds)}."
    for kind, nodes in audit.changes.items():
        yield from _section(kind.title(), nodes, lambda node: [pages[node].url])
    yield from _top(
        "Slowest", audit.slowest, lambda n: f"{pages[n].elapsed:7.3f} s  {pages[n].url}"
    )
    yield from _top(
        "Most central (PageRank, and pages that link to it)",
        audit.central,
        lambda node: f"{audit.ranks[node]:7.2f}  {audit.inlinks[node]:7,}  {pages[node].url}",
    )
    yield ""
    yield f"{_verdict(audit)} --html FILE and --json show more."


def _broken_links(audit: Audit) -> Iterator[str]:
    graph, pages = audit.graph, audit.pages
    if audit.broken:
        yield ""
        yield f"Broken links ({len(audit.broken):,})"
    for node in audit.broken:
        yield f"  {audit.problem(node)}  {pages[node].url}"
        for way in (node, *graph.redirected_from.get(node, ())):
            through = "" if way == node else f" (through {pages[way].url})"
            for source in graph.linking_directly(way).tolist():
                yield f"    linked from {pages[source].url}{through}"


def _section[T](
    heading: str, entries: Sequence[T], spell: Callable[[T], Iterable[str]]
) -> Iterator[str]:
    if entries:
        yield ""
        yield f"{heading} ({len(entries):,})"
        yield from (f"  {line}" for entry in entries[:_MOST_ENTRIES] for line in spell(entry))
    if len(entries) > _MOST_ENTRIES:
        yield f"  and {len(entries) - _MOST_ENTRIES:,} more"


def _top(heading: str, nodes: list[int], spell: Callable[[int], str]) -> Iterator[str]:
    if nodes:
        yield ""
        yield heading
        yield from (f"  {spell(node)}" for node in nodes[:_MOST_IN_GROUP])
