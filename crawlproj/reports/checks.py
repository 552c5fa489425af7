"""The audit's checks. A check's name is its function's, and its reason is the docstring."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from crawlproj.content.facts import LINK, LOADED
from crawlproj.reports.findings import (
    ERROR,
    NOTICE,
    SEVERITIES,
    WARNING,
    Check,
    Fault,
    Finding,
    grouped,
)
from crawlproj.reports.graph import NOWHERE
from crawlproj.reports.site import Link, Site
from crawlproj.urls import clean_path, host_of, is_nearby

type Faults = Iterator[Fault]
type Run = Callable[[Site], Faults]

CHECKS: dict[str, Check] = {}
LINK_CHECKS = ("broken_links", "broken_fragments", "unverified")
"""These have keys of their own in the JSON report."""

LONG_TITLE = 70
LONG_DESCRIPTION = 160
HEAVY_IMAGE = 500_000
MANY_CLICKS = 5
_LANGUAGE = re.compile(r"x-default|[a-z]{2,3}(?:-[a-z]{4})?(?:-(?!uk)[a-z]{2}|-\d{3})?", re.I)


def check(severity: str, title: str, fix: str) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        reason = " ".join((run.__doc__ or "").split())
        CHECKS[run.__name__] = Check(run.__name__, severity, title, reason, fix, run)
        return run

    return register


def find(site: Site) -> list[Finding]:
    """Every finding, in the order in which to fix them."""
    return [finding for check in checks_for(site) for finding in grouped(check, check.run(site))]


def checks_for(site: Site) -> list[Check]:
    """Those for which the crawl has kept enough, the gravest first."""
    names = CHECKS if site.has_facts else ("broken_links", "unverified")
    return sorted(map(CHECKS.__getitem__, names), key=lambda c: SEVERITIES.index(c.severity))


def documented() -> str:
    """The manual's table of the checks, in Markdown."""
    rows = [("Check", "Severity", "Why it matters", "Fix"), ("---",) * 4]
    rows += [(f"`{c.name}`", c.severity, c.reason, c.fix) for c in CHECKS.values()]
    return "".join(re.sub("<.*?>", r"`\g<0>`", f"| {' | '.join(row)} |\n") for row in rows)


# Links


@check(ERROR, "Broken links", "Correct or remove the link, or bring the page back.")
def broken_links(site: Site) -> Faults:
    """The address gives an error or no answer, or redirects in a loop."""
    return _links_that_end_at(site, site.verdicts.broken)


@check(ERROR, "Broken fragments", "Correct the part after the #, or give the target that id.")
def broken_fragments(site: Site) -> Faults:
    """The page has no such id or name, so the visitor lands at its top."""
    for link in site.links_to(site.missing_fragments):
        fragment = link.written.partition("#")[2]
        if link.role == LINK and fragment in site.missing_fragments[link.target]:
            page = site.pages[site.graph.end(link.target)].url
            yield _at(link, f"{page}#{fragment.strip()}")


@check(ERROR, "Invalid links", "Write a full https:// address, or a path on the site.")
def link_invalid(site: Site) -> Faults:
    """The address is malformed, or names a file on the author's computer."""
    return (_at(link, link.written) for link in site.invalid_links)


@check(ERROR, "Mixed content", "Load it over https.")
def mixed_content(site: Site) -> Faults:
    """An https page loads something over http, which browsers block or rewrite."""
    for link in site.insecure_loads:
        if link.url and not is_nearby(link.url):
            yield _at(link, link.url)


@check(WARNING, "Links to redirects", "Link to the final address.")
def link_redirect(site: Site) -> Faults:
    """A link within the site goes by a permanent redirect, which costs each visitor a request."""
    moved = [node for node in site.graph.next if _has_moved(site, node)]
    for link in site.links_to(moved):
        if link.role == LINK:
            yield _at(link, site.pages[link.target].url, _leads_to(site, link.target))


def _has_moved(site: Site, node: int) -> bool:
    """Temporary redirects lead to logins and latest versions, and are meant to be linked to."""
    page, end = site.pages[node], site.pages[site.graph.end(node)]
    return page.status in (301, 308) and end.is_good and not (page.is_outside or end.is_outside)


def _links_that_end_at(site: Site, details: dict[int, str]) -> Faults:
    graph, pages = site.graph, site.pages
    ways = {way: end for end in details for way in (end, *graph.redirected_from.get(end, ()))}
    unlinked = set(details)
    for link in site.links_to(ways):
        end = ways[link.target]
        unlinked.discard(end)
        through = "" if link.target == end else pages[link.target].url
        yield Fault(link.page, details[end], pages[end].url, link.line, link.text, through)
    yield from (Fault(node, details[node], pages[node].url) for node in unlinked)


def _at(link: Link, target: str, detail: str = "") -> Fault:
    return Fault(link.page, detail, target, link.line, link.text)


def _leads_to(site: Site, node: int) -> str:
    end = site.pages[site.graph.end(node)]
    return f"redirects to {end.location or end.url}"


# Pages


@check(ERROR, "Soft 404s", "Answer with the status 404 or 410, and correct the links to it.")
def soft_404(site: Site) -> Faults:
    """The page says that nothing was found, but its status says that all is well."""
    for node, facts in site.documents.items():
        # A site's error page has a file of its own, such as /404.html, that nothing leads to.
        if facts.says_not_found and (node in site.clicks or node in site.listed):
            yield Fault(node)


@check(ERROR, "Missing titles", "Add a <title> that says what the page is about.")
def title_missing(site: Site) -> Faults:
    """Tabs, bookmarks and search results have no name for the page."""
    return (Fault(node) for node in site.documents if not site.pages[node].title)


@check(WARNING, "Duplicate titles", "Give each page its own title, or name one as canonical.")
def title_duplicate(site: Site) -> Faults:
    """Pages with one title look the same in search results, tabs and bookmarks."""
    return _repeated(site, lambda node: site.pages[node].title)


@check(NOTICE, "Long titles", f"Say what matters in the first {LONG_TITLE} characters.")
def title_long(site: Site) -> Faults:
    """Search results cut the title short."""
    return (Fault(n) for n in site.indexable if len(site.pages[n].title or "") > LONG_TITLE)


@check(NOTICE, "Missing descriptions", 'Add a <meta name="description">.')
def description_missing(site: Site) -> Faults:
    """Search results and link previews have to pick text from the page."""
    return (Fault(node) for node in site.indexable if not site.pages[node].description)


@check(NOTICE, "Duplicate descriptions", "Describe each page on its own.")
def description_duplicate(site: Site) -> Faults:
    """Search engines pass over a description that several pages share."""
    return _repeated(site, lambda node: site.pages[node].description)


@check(NOTICE, "Long descriptions", f"Keep it to {LONG_DESCRIPTION} characters.")
def description_long(site: Site) -> Faults:
    """Search results cut the description short."""
    for node in site.indexable:
        if len(site.pages[node].description or "") > LONG_DESCRIPTION:
            yield Fault(node)


@check(WARNING, "Duplicate content", "Redirect the copies, or name one page as canonical.")
def content_duplicate(site: Site) -> Faults:
    """The same text is at several addresses, and a search engine picks one of them."""
    for nodes in _alike(site, lambda node: site.facts[node].text_hash):
        first = min(site.pages[node].url for node in nodes)
        yield from (Fault(node, f"the text of {first}") for node in nodes)


@check(WARNING, "Missing main headings", "Mark the page's main heading as <h1>.")
def h1_missing(site: Site) -> Faults:
    """Screen readers and search engines find the page's subject by its <h1>."""
    return (Fault(n) for n, facts in site.indexable.items() if not (facts.has_h1 or facts.is_shell))


@check(WARNING, "Images without alt text", 'Describe it in alt, or write alt="" for an ornament.')
def alt_missing(site: Site) -> Faults:
    """A screen reader has only the image's file name to read out."""
    for node, facts in site.facts.items():
        for source, line in facts.without_alt:
            yield Fault(node, target=(source and site.target(node, source)[0]) or source, line=line)


@check(NOTICE, "Missing languages", 'Name the language, as in <html lang="en">.')
def lang_missing(site: Site) -> Faults:
    """Screen readers, hyphenation and translation have to guess the page's language."""
    return (Fault(node) for node in site.indexable if not site.pages[node].lang)


@check(ERROR, "Invalid JSON-LD", "Write the block with a JSON library, which escapes the values.")
def jsonld_invalid(site: Site) -> Faults:
    """Search engines drop structured data that is not valid JSON."""
    for node, facts in site.facts.items():
        yield from (Fault(node, error, line=line) for error, line in facts.bad_json_ld)


@check(WARNING, "Heavy images", "Scale it down, or save it as WebP or AVIF.")
def image_heavy(site: Site) -> Faults:
    """A page loads an image of more than 500 kB, which is slow on a phone."""
    heavy = [
        node
        for node, page in enumerate(site.pages)
        if (page.size or 0) > HEAVY_IMAGE and (page.content_type or "").startswith("image/")
    ]
    # A link to the full-size picture is how a large one should be offered.
    for node in {link.target for link in site.links_to(heavy) if link.role in (LOADED, "")}:
        yield Fault(node, f"{(site.pages[node].size or 0) / 1e6:.1f} MB")


@check(NOTICE, "Deep pages", "Link to it from an index or a menu.")
def page_deep(site: Site) -> Faults:
    """It takes more than 5 clicks from the start, so few visitors and crawlers get there."""
    for node in site.indexable:
        if (clicks := site.clicks.get(node, 0)) > MANY_CLICKS:
            yield Fault(node, f"{clicks} clicks")


def _repeated(site: Site, text: Callable[[int], str | None]) -> Faults:
    return (Fault(node, text(node) or "") for nodes in _alike(site, text) for node in nodes)


def _alike(site: Site, key: Callable[[int], Hashable]) -> Iterable[list[int]]:
    """Groups of pages that compete in a search engine. Translations of a page do not."""
    groups = defaultdict(list)
    for node in site.indexable:
        if value := key(node):
            groups[value, site.pages[node].lang].append(node)
    for nodes in groups.values():
        if len(nodes) > 1 and not site.translations(nodes[0]).pages >= set(nodes[1:]):
            yield nodes


# Canonicals


@check(ERROR, "Broken canonicals", "Name an address that works, usually the page's own.")
def canonical_broken(site: Site) -> Faults:
    """The page asks search engines to list an address that gives an error."""
    for node, url, target in _canonicals(site):
        if problem := site.verdicts.broken.get(site.graph.end(target)):
            yield Fault(node, problem, url)


@check(WARNING, "Canonicals that redirect", "Name the final address.")
def canonical_redirect(site: Site) -> Faults:
    """The address that the page calls the right one says that another is."""
    for node, url, target in _canonicals(site):
        if site.pages[target].location and site.graph.end(target) not in site.verdicts.broken:
            yield Fault(node, _leads_to(site, target), url)


@check(WARNING, "Canonicals that say noindex", "Name a page that may be listed.")
def canonical_noindex(site: Site) -> Faults:
    """The page gives way to one that asks not to be listed, so neither is."""
    for node, url, target in _canonicals(site):
        if site.pages[target].noindex and not site.pages[node].noindex:
            yield Fault(node, target=url)


@check(WARNING, "Conflicting canonicals", "Keep one. A theme and a plug-in may each add theirs.")
def canonical_conflict(site: Site) -> Faults:
    """Search engines ignore a page's canonicals if they differ."""
    for node, facts in site.documents.items():
        if len({site.target(node, written)[0] for written in facts.canonicals}) > 1:
            yield Fault(node)


def _canonicals(site: Site) -> Iterator[tuple[int, str, int]]:
    for node in site.documents:
        if (url := site.pages[node].canonical) and (target := site.graph.node_of(url)) != NOWHERE:
            yield node, url, target


# Translations


@check(WARNING, "Translations without a return link", "List every version on each of them.")
def hreflang_no_return(site: Site) -> Faults:
    """Search engines ignore an hreflang link unless the other page links back."""
    for node in site.indexable:
        for other in site.translations(node).pages - {node}:
            if other in site.documents and not _links_back(site, other, node):
                yield Fault(node, target=site.pages[other].url)


@check(WARNING, "Invalid language codes", "Write it as en, en-GB, zh-Hant or x-default.")
def hreflang_invalid(site: Site) -> Faults:
    """Search engines ignore an hreflang that is not a language with an optional region."""
    for node, facts in site.indexable.items():
        yield from (
            Fault(node, code) for code, _ in facts.hreflangs if not _LANGUAGE.fullmatch(code)
        )


def _links_back(site: Site, other: int, node: int) -> bool:
    named, url = site.translations(other), site.pages[node].url
    # A preview of a site may name the live site's pages.
    return node in named.pages or bool(named.hosts.get(clean_path(url), set()) - {host_of(url)})


# Sitemaps


@check(WARNING, "Noindex pages in a sitemap", "Take it out of the sitemap, or remove the noindex.")
def sitemap_noindex(site: Site) -> Faults:
    """The sitemap asks for a page to be listed, and the page asks not to be."""
    return (Fault(node) for node in site.listed if site.pages[node].noindex)


@check(WARNING, "Redirects in a sitemap", "List the final address.")
def sitemap_redirect(site: Site) -> Faults:
    """A sitemap should list the addresses that are to appear in search results."""
    return (Fault(n, _leads_to(site, n)) for n in site.listed if site.pages[n].location)


@check(WARNING, "Blocked pages in a sitemap", "Take it out of the sitemap, or allow it.")
def sitemap_blocked(site: Site) -> Faults:
    """The sitemap lists a page that robots.txt keeps search engines from reading."""
    return (Fault(node) for node in site.listed if not site.is_open_to_search(node))


@check(WARNING, "Copies in a sitemap", "List the canonical address instead.")
def sitemap_not_canonical(site: Site) -> Faults:
    """The sitemap lists a page that names another as its canonical."""
    for node in site.listed:
        if site.pages[node].is_good and site.has_other_canonical(node):
            yield Fault(node, f"its canonical is {site.pages[node].canonical}")


@check(NOTICE, "Orphan pages", "Link to it, or take it out of the sitemap.")
def page_orphan(site: Site) -> Faults:
    """A sitemap lists the page, but no page links to it."""
    return (Fault(node) for node in site.orphans)


@check(NOTICE, "Unverified links", "Open it in a browser.")
def unverified(site: Site) -> Faults:
    """The link could not be checked, or the answer proves nothing. It may well work."""
    return _links_that_end_at(site, site.verdicts.unverified)
