"""Advice for a crawl that ended well but may not have got what the user wanted."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crawlproj.console import counted
from crawlproj.frontier.robots import Robots
from crawlproj.model import Skip
from crawlproj.store import queries
from crawlproj.store.folder import LOG
from crawlproj.store.reader import JobReader
from crawlproj.urls import fingerprint, resolve

if TYPE_CHECKING:
    from crawlproj.run.crawl import Crawl

_ROBOTS_FILES_READ = 3


def hints(crawl: Crawl, reader: JobReader) -> Iterator[str]:
    yield from _on_reach(crawl, reader)
    yield from _on_results(crawl, reader)


def _on_reach(crawl: Crawl, reader: JobReader) -> Iterator[str]:
    job, options = reader.job, crawl.options
    pages = job["pages"]
    was_meant = options.scope == "seeds" or crawl.config.page_limit == 1
    if pages == 1 and not was_meant and not job["queued"]:
        if job["failed"] or any(job[f"skipped:{skip}"] for skip in Skip):
            yield "only one page was reached. Its links failed or were skipped, as counted above."
        else:
            yield "only one page was reached. It has no links: try -a sitemap=yes or render=auto."
    if options.render == "never" and job["scripted"] and job["scripted"] * 20 >= pages:
        empty = counted(job["scripted"], "page")
        yield f"{empty} looked empty without scripts. Try -a render=auto."
    if unread := job["sitemaps_unread"]:
        yield f"{counted(unread, 'sitemap')} could not be read (missing, or no sitemap); see {LOG}."
    elif not options.sitemap and not was_meant and (sitemap := _unread_sitemap(reader)):
        yield f"the sitemap {sitemap} was not read. Add -a sitemap=yes for its pages."
    if job["denied"] * 2 > pages + job["failed"]:
        yield (
            "the site mostly answered 401 or 403."
            " Try -a cookies= or -a header.NAME=, in a new JOBDIR."
        )


def _on_results(crawl: Crawl, reader: JobReader) -> Iterator[str]:
    job, options = reader.job, crawl.options
    if options.match and not job["matched"]:
        yield f"no page's URL matched -a match={options.match.pattern}"
    elif options.content and not job["content"]:
        yield f"-a content={options.content} found no text on any page. Check the selector."
    for name in crawl.reader.field_names:
        if not job[f"field:{name}"]:
            yield f"the field {name} was found on no page. Check its selector."
    if raised := job["raised"]:
        yield f"your code raised on {counted(raised, 'page')}; {LOG} has the tracebacks."
    if crawl.spider.has_callbacks and not job["items"] and crawl.crawler.settings["FEEDS"]:
        yield "the spider yielded no items, so the feeds hold its page records."


def _unread_sitemap(reader: JobReader) -> str | None:
    for body in queries.robots_files(reader.db, _ROBOTS_FILES_READ):
        for sitemap in Robots.parse(body, "*").sitemaps:
            if (url := resolve(sitemap)) and not reader.visit(fingerprint(url)):
                return sitemap
    return None
