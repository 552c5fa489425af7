"""A link extractor that takes the links which reading the page has already found."""

import re
from collections.abc import Iterable

from scrapy.http import Response, TextResponse
from scrapy.link import Link
from scrapy.linkextractors import LinkExtractor

from crawlproj.engine.meta import PAGE, Page
from crawlproj.frontier.scope import has_extension

Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]


class FastLinkExtractor:
    """Gives the links that a browser sees, exactly as linked. They carry no link text."""

    def __init__(self, allow: Patterns = (), deny: Patterns = ()) -> None:
        self._allow, self._deny = _compiled(allow), _compiled(deny)

    @property
    def takes_all(self) -> bool:
        return not (self._allow or self._deny)

    def matches(self, url: str) -> bool:
        allowed = not self._allow or any(pattern.search(url) for pattern in self._allow)
        return allowed and not any(pattern.search(url) for pattern in self._deny)

    def extract_links(self, response: Response) -> list[Link]:
        """For a rule with a callback or a filter of its own, which needs a Request for each."""
        page: Page | None = response.meta.get(PAGE) if response.request else None
        if page is None:
            # No crawl has read the page, as in `scrapy parse` or the shell.
            assert isinstance(response, TextResponse)
            return LinkExtractor(self._allow, self._deny).extract_links(response)
        uncredited = set(page.reading.uncredited)
        return [
            Link(url, nofollow=url in uncredited)
            for url in page.reading.links
            if self.matches(url) and not has_extension(url, page.skipped_extensions)
        ]


def _compiled(patterns: Patterns) -> list[re.Pattern[str]]:
    listed = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
    return [re.compile(pattern) for pattern in listed]
