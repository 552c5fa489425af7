"""What the console says before the first request."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crawlproj.config.seeds import Seeds
from crawlproj.console import counted
from crawlproj.store.schema import JobState

if TYPE_CHECKING:
    from crawlproj.run.crawl import Crawl


def opening_lines(crawl: Crawl, seeds: Seeds, job: JobState) -> Iterator[str]:
    territory, config, options = crawl.territory, crawl.config, crawl.options
    what = f"{territory.count:,} seeds" if territory.count > 1 else territory.first
    robots = "obeyed" if config.obey_robots else "ignored"
    yield (
        f"Crawling {what or crawl.spider.name} (scope {options.scope}, robots.txt {robots},"
        f" {config.politeness.default.delay:g} s delay)"
    )
    if seeds.passed_over:
        yield f"Passed over {seeds.passed_over:,} blank, comment or title lines in {options.seeds}."
    if records := job["pages"] + job["redirects"] + job["failed"]:
        yield f"Resuming {crawl.folder.path}, which has {counted(records, 'record')}."
    if crawl.earlier and crawl.earlier.obstacle:
        yield f"{crawl.earlier.obstacle}, so all is fetched in full."
