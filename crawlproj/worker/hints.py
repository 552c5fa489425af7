"""Advice for a crawl that ended well but may not have got what the user wanted."""

from collections.abc import Iterator
from dataclasses import dataclass

from crawlproj.config.arguments import Arguments
from crawlproj.console import counted
from crawlproj.frontier.robots import Robots
from crawlproj.model import Skip
from crawlproj.store import queries
from crawlproj.store.folder import LOG
from crawlproj.store.reader import JobReader
from crawlproj.urls import fingerprint, resolve

_ROBOTS_FILES_READ = 3


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What the user asked for, as far as the summary and the hints speak of it."""

    spider: str
    arguments: Arguments
    page_limit: int
    field_names: list[str]
    is_site_spider: bool
    exports_items: bool
    is_brief: bool
    resume_line: str | None


def hints(subject: Subject, reader: JobReader) -> Iterator[str]:
    if subject.is_site_spider:
        yield from _on_reach(subject, reader)
    yield from _on_results(subject, reader)


def _on_reach(subject: Subject, reader: JobReader) -> Iterator[str]:
    job, arguments = reader.job, subject.arguments
    pages = job["pages"]
    was_meant = arguments.scope == "seeds" or subject.page_limit == 1
    if pages == 1 and not was_meant and not job["queued"]:
        if job["failed"] or any(job[f"skipped:{skip}"] for skip in Skip):
            yield "only one page was reached. Its links failed or were skipped, as counted above."
        else:
            may_help = {
                "-a sitemap=yes": not arguments.sitemap,
                "-a render=auto": arguments.render == "never",
                "-a login= if that page is a login form": job["redirects"] and not arguments.login,
            }
            advice = ", or ".join(words for words, helps in may_help.items() if helps)
            yield "only one page was reached, and it has no links." + (advice and f" Try {advice}.")
    if arguments.render == "never" and job["scripted"] and job["scripted"] * 20 >= pages:
        empty = counted(job["scripted"], "page")
        yield f"{empty} looked empty without scripts. Try -a render=auto."
    if unread := job["sitemaps_unread"]:
        yield f"{counted(unread, 'sitemap')} could not be read (missing, or no sitemap); see {LOG}."
    elif not arguments.sitemap and not was_meant and (sitemap := _unread_sitemap(reader)):
        yield f"the sitemap {sitemap} was not read. Add -a sitemap=yes for its pages."
    if job["denied"] * 2 > pages + job["failed"]:
        yield (
            "the site mostly answered 401 or 403."
            " Try -a cookies= or -a header.NAME=, in a new JOBDIR."
        )


def _on_results(subject: Subject, reader: JobReader) -> Iterator[str]:
    job, arguments = reader.job, subject.arguments
    if arguments.match and not job["matched"]:
        yield f"no page's URL matched -a match={arguments.match.pattern}"
    elif arguments.content and not job["content"]:
        yield f"-a content={arguments.content} found no text on any page. Check the selector."
    if arguments.each and not job["rows"]:
        yield f"-a each={arguments.each} matched nothing on any page. Check the selector."
    else:
        for name in subject.field_names:
            if not job[f"field:{name}"]:
                where = "in no row" if arguments.each else "on no page"
                yield f"the field {name} was found {where}. Check its selector."
    if growing := job["still_growing"]:
        yield f"{counted(growing, 'page')} still grew when scrolling reached its limit; see {LOG}."
    if raised := job["raised"]:
        yield f"your code raised on {counted(raised, 'page')}; {LOG} has the tracebacks."
    if subject.exports_items and not (job["items"] or job["raised"]):
        yield "the spider yielded no items, so the feeds are empty."


def _unread_sitemap(reader: JobReader) -> str | None:
    for body in queries.robots_files(reader.db, _ROBOTS_FILES_READ):
        for sitemap in Robots.parse(body, "*").sitemaps:
            if (url := resolve(sitemap)) and not reader.visit(fingerprint(url)):
                return sitemap
    return None
