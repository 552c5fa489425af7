"""The keys that the crawler keeps in a request's meta. None is stored with the request."""

from typing import NamedTuple

from scrapy import Request

from crawlproj.worker.download import Download
from crawlproj.worker.results import Reading

DOWNLOAD = "crawlproj_download"
"""The Download of the attempt that the request is for, while it is in the downloader."""
ON_SEND = "crawlproj_on_send"
"""What a download handler calls just before it writes the request."""
REQUEUE = "crawlproj_requeue"
"""On a request that a middleware returns: the Postponed that sends its URL back to the queue."""
OWN = "crawlproj_own"
"""The crawler makes the request for itself, or for a page's scripts."""
ARCHIVE = "crawlproj_archive"
"""On a request by a page's scripts: what to call with the Archiver of its response."""
OUTSIDE = "crawlproj_outside"
"""The request is for a link to another site, or for that site's robots.txt."""
ALONE = "crawlproj_alone"
"""The login middleware is trying the request again, from inside its first pass."""
PAGE = "crawlproj_page"
"""A Page, for a SiteSpider's rules."""
CHOSEN_PROXY = "crawlproj_proxy"
"""The request's `proxy`, if the crawler chose it."""
COOKIES_SENT = "crawlproj_cookies"
"""The request's Cookie header before and after the jar's cookies were added."""


class Page(NamedTuple):
    """What the crawler knows of a response when the spider gets it."""

    reading: Reading
    is_seed: bool
    is_wanted: bool
    """It is text that passes `match`, and no sitemap or asset."""
    skipped_extensions: frozenset[str]


def download_of(request: Request) -> Download | None:
    """None for a request without a ticket, such as one for robots.txt or one that is awaited."""
    return request.meta.get(DOWNLOAD)
