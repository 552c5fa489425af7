"""A link extractor that takes the links which reading the page has already found."""

import re
from collections.abc import Iterable

from scrapy.http import Response
from scrapy.link import Link

from crawlproj.frontier.scope import has_extension
from crawlproj.run.territory import ASSET_EXTENSIONS
from crawlproj.run.visit import VISIT, Visit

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
        visit: Visit = response.meta[VISIT]
        assert visit.reading
        skipped = () if visit.shift.crawl.options.assets else ASSET_EXTENSIONS
        uncredited = set(visit.reading.uncredited)
        return [
            Link(url, nofollow=url in uncredited)
            for url in visit.reading.links
            if self.matches(url) and not has_extension(url, skipped)
        ]


def _compiled(patterns: Patterns) -> list[re.Pattern[str]]:
    listed = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
    return [re.compile(pattern) for pattern in listed]
