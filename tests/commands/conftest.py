"""One crawl of a site with one of everything, which the tests here only read."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands.untidy import routes
from tests.crawling import Crawler
from tests.sites import Site


@dataclass
class Job:
    site: Site
    crawler: Crawler
    folder: Path
    records: dict

    def url(self, path):
        return self.site.origin + path

    def paths(self, urls):
        return sorted(url.removeprefix(self.site.origin) for url in urls)

    def run(self, command, *words, code=0):
        asked = len(self.site.log)
        result = self.crawler.command(command, self.folder, *words, code=code)
        assert len(self.site.log) == asked, "the command contacted the site"
        return result

    def json(self, command, *words, code=0):
        return json.loads(self.run(command, *words, "--json", code=code).stdout)


@pytest.fixture(scope="session")
def untidy(tmp_path_factory):
    site, crawler = Site(), Crawler(tmp_path_factory.mktemp("untidy"))
    site.routes.update(routes(site.origin))
    try:
        result = crawler(
            site.url, sitemap="yes", warc="yes", deny="denied", DEPTH_LIMIT=2, RETRY_TIMES=0
        )
        yield Job(site, crawler, result.folder, result.by_path)
    finally:
        crawler.close()
        site.stop()
