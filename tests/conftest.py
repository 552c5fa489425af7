import pytest

from tests.crawling import Crawler
from tests.sites import Site


@pytest.fixture
def serve():
    """Starts a Site. Hosts that must not share a delay need addresses of their own: 127.0.0.N."""
    sites = []

    def start(routes=None, **options):
        sites.append(Site(routes, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()


@pytest.fixture
def crawl(tmp_path):
    crawler = Crawler(tmp_path)
    yield crawler
    crawler.close()
