"""A report in the terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from crawlproj.console import counted
from crawlproj.net.static_site import NO_BASE_URL
from crawlproj.reports.audit import Audit, Chain
from crawlproj.reports.checks import LINK_CHECKS
from crawlproj.reports.findings import NOTICE, SEVERITIES, Check, Fault, Finding
from crawlproj.reports.jobs import STATES
from crawlproj.reports.output import shortened
from crawlproj.reports.verdicts import outcome

_MOST_ENTRIES = 10
_MOST_IN_GROUP = 5
_MOST_NOTICES = 3


def lines(audit: Audit) -> Iterator[str]:
    job = audit.job
    queued = job["queued"] + job["claimed"]
    site = job.identity.get("folder") or audit.seed
    yield f"Crawl of {site}: {STATES[audit.state]}."
    yield (
        f"{counted(job['pages'], 'page')}, {counted(job['redirects'], 'redirect')},"
        f" {job['failed']:,} failed{f', {queued:,} queued' if queued else ''}"
        f"{f', {counted(audit.outside, "link")} to other sites' if audit.outside else ''}."
    )
    for line in (*_findings(audit), *_crawl(audit)):
        yield line.replace(NO_BASE_URL, "/")
    yield ""
    yield from audit.unchecked
    yield f"{verdict(audit)} --html FILE and --json show more."


def verdict(audit: Audit) -> str:
    """The new findings, counted in a sentence or two."""
    new = [finding for finding in audit.findings if finding.is_new]
    counts: Counter[str] = Counter()
    for finding in new:
        check = finding.check
        counts[check.name if check.name in LINK_CHECKS else check.severity] += finding.news
    nouns = {"broken_links": "broken link", "broken_fragments": "broken fragment"}
    nouns |= {severity: severity for severity in SEVERITIES} | {"unverified": "unverified link"}
    parts = [counted(counts[name], noun) for name, noun in nouns.items() if counts[name]]
    known = sum(finding.size - finding.news for finding in audit.findings)
    if not audit.job["pages"]:
        parts.insert(0, "No page has been crawled")
    elif not counts["broken_links"]:
        parts.insert(0, f"No {'new ' if known else ''}broken links")
    left_out = [f"{known:,} in the baseline"] * bool(known)
    left_out += [f"{audit.ignored:,} ignored"] * bool(audit.ignored)
    return ", ".join(parts) + (f". Not shown: {' and '.join(left_out)}." if left_out else ".")


def _findings(audit: Audit) -> Iterator[str]:
    new = (finding for finding in audit.findings if finding.is_new)
    for check, group in groupby(new, lambda finding: finding.check):
        findings = list(group)
        yield ""
        yield f"{check.title} ({sum(f.news for f in findings):,})  {check.severity}: {check.name}"
        yield f"  {check.reason} {check.fix}"
        most = _most_shown(check) or len(findings)
        for finding in findings[:most]:
            yield from (f"  {line}" for line in _finding(audit, finding))
        yield from _rest(len(findings), most)


def _most_shown(check: Check) -> int | None:
    if check.name.startswith("broken_"):
        return None
    return _MOST_NOTICES if check.severity == NOTICE else _MOST_ENTRIES


def _finding(audit: Audit, finding: Finding) -> Iterator[str]:
    by_page: dict[int, list[Fault]] = {}
    for fault in finding.faults:
        if fault.page not in finding.known:
            by_page.setdefault(fault.page, []).append(fault)
    is_link = finding.check.name in LINK_CHECKS
    subject = (finding.detail, finding.target) if is_link else (finding.target, finding.detail)
    heading = "  ".join(shortened(part, 500) for part in subject if part)
    is_cut = len(by_page) > _MOST_IN_GROUP
    if heading:
        yield heading + (f"  (on {len(by_page):,} pages)" if is_cut else "")
    lead = "  linked from " if is_link else "  on " if finding.target else "  " * bool(heading)
    most = _MOST_NOTICES if is_cut else _MOST_IN_GROUP
    for node in list(by_page)[:most]:
        if not is_link or audit.pages[node].url != finding.target:
            yield lead + place(audit, by_page[node])
    if is_cut:
        yield f"{'  ' * bool(heading)}and {len(by_page) - most:,} more"


def place(audit: Audit, faults: list[Fault]) -> str:
    """Such as `https://example.org/a, line 12: "Contact"`, for faults on one page."""
    first = faults[0]
    others = len({fault.line for fault in faults}) - 1
    lines = f", line {first.line}{f' and {others:,} more' * bool(others)}" * bool(first.line)
    text = f': "{first.text}"' if first.text else ""
    through = f" (through {first.through})" if first.through else ""
    return f"{audit.pages[first.page].url}{lines}{text}{through}"


def _crawl(audit: Audit) -> Iterator[str]:
    pages = audit.pages
    yield from _section(
        "Not read", audit.verdicts.unread, lambda n: [f"{outcome(pages[n])}  {pages[n].url}"]
    )
    yield from _section(
        "Traps", audit.traps, lambda trap: [f"{trap[0]} ({counted(trap[1], 'URL')} left)"]
    )
    if audit.change_counts:
        kinds = ("new", "changed", "same", "gone")
        yield ""
        yield f"Changes: {', '.join(f'{audit.change_counts[kind]:,} {kind}' for kind in kinds)}."
    for kind, nodes in audit.changes.items():
        yield from _section(kind.title(), nodes, lambda node: [pages[node].url])
    # The page checks say the same, and leave out what is no fault.
    if not audit.site.has_facts:
        yield from _structure(audit)


def _structure(audit: Audit) -> Iterator[str]:
    pages = audit.pages

    def group(nodes: list[int]) -> Iterator[str]:
        yield f"{len(nodes):,} pages: {shortened(pages[nodes[0]].title or '(no title)')}"
        yield from (f"  {pages[node].url}" for node in nodes[:_MOST_IN_GROUP])
        yield from _rest(len(nodes), _MOST_IN_GROUP)

    def redirect(chain: Chain) -> Iterator[str]:
        yield pages[chain.nodes[0]].url
        for node in chain.nodes[:-1]:
            yield f"  {pages[node].status} -> {pages[node].location}"
        if chain.hops > len(chain.nodes):
            yield f"  and {counted(chain.hops - len(chain.nodes), 'more hop')}"
        yield f"  {pages[chain.nodes[-1]].status} -> {chain.target} ({audit.ending(chain)})"

    yield from _section("Redirect chains", audit.chains, redirect)
    yield from _section("Duplicate titles", audit.duplicate_titles, group)
    yield from _section("Duplicate content", audit.duplicate_content, group)
    yield from _section("Sitemap orphans", audit.orphans, lambda node: [pages[node].url])
    yield from _top(
        "Slowest", audit.slowest, lambda n: f"{pages[n].elapsed:7.3f} s  {pages[n].url}"
    )
    yield from _top(
        "Most central (PageRank, and pages that link to it)",
        audit.central,
        lambda node: f"{audit.ranks[node]:7.2f}  {audit.inlinks[node]:7,}  {pages[node].url}",
    )


def _section[T](
    heading: str, entries: Sequence[T], spell: Callable[[T], Iterable[str]]
) -> Iterator[str]:
    if entries:
        yield ""
        yield f"{heading} ({len(entries):,})"
        yield from (f"  {line}" for entry in entries[:_MOST_ENTRIES] for line in spell(entry))
        yield from _rest(len(entries), _MOST_ENTRIES)


def _rest(number: int, shown: int) -> Iterator[str]:
    if number > shown:
        yield f"  and {number - shown:,} more"


def _top(heading: str, nodes: list[int], spell: Callable[[int], str]) -> Iterator[str]:
    if nodes:
        yield ""
        yield heading
        yield from (f"  {spell(node)}" for node in nodes[:_MOST_IN_GROUP])
