"""The spider that crawls a site, and the base class for your own."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.spiders import Rule
from scrapy.utils.misc import arg_to_iter

from crawlproj.config.settings import apply_defaults
from crawlproj.engine.addon import Addon
from crawlproj.engine.internals import RuleSpider
from crawlproj.engine.lifecycle import naming_mistakes
from crawlproj.engine.meta import PAGE
from crawlproj.engine.profile import PROFILE, Profile
from crawlproj.linkextractor import FastLinkExtractor
from crawlproj.spiders import subclass
from crawlproj.worker.control import Control
from crawlproj.worker.network import Postponed

logger = logging.getLogger(__name__)


class SiteSpider(RuleSpider):
    """Crawls from `-a seed=URL`. Override `parse_page` or set `rules` to scrape items."""

    name = "site"
    rules: Sequence[Rule] = (Rule(FastLinkExtractor(), follow=True),)  # type: ignore[arg-type]

    crawl: Control
    """Has the run's `folder`, and its `exit_code` once it has ended."""

    def parse_page(self, response: Response) -> Any:
        """Called for each 2xx page that has no callback of its own. Yield items and requests."""
        return ()

    async def start(self) -> AsyncIterator[Any]:
        """The seeds, and `start_urls`, are in the store already."""
        return
        yield

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        apply_defaults(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if not crawler.settings.frozen:  # As they are in `scrapy shell`.
            crawler.settings.setdefault_in_component_priority_dict("ADDONS", Addon, 0)
        with naming_mistakes():
            declared = subclass.declared_arguments(cls, SiteSpider)
            own = subclass.own_arguments(cls, declared, kwargs)
            spider = super().from_crawler(crawler, *args, **own)
            subclass.check_start_urls(spider)
            has_callbacks = subclass.has_callbacks(spider, SiteSpider)
        given = {name: value for name, value in kwargs.items() if name not in declared}
        # A spider middleware expects to see each link as a Request.
        middlewares = crawler.settings.getdict("SPIDER_MIDDLEWARES").values()
        is_plain = all(order is None for order in middlewares) and all(map(_is_plain, spider.rules))
        profile = Profile(
            arguments=subclass.default_arguments(spider) | given,
            own_arguments={name: value for name, value in own.items() if name in declared},
            declared=declared,
            is_site_spider=True,
            start_urls=spider.start_urls,
            has_own_start=subclass.overrides(spider, SiteSpider, "start"),
            has_callbacks=has_callbacks,
            pick_links=spider._pick_links if is_plain else None,
        )
        setattr(spider, PROFILE, profile)
        return spider

    def _pick_links(self, urls: list[str]) -> list[str]:
        extractors: list[Any] = [rule.link_extractor for rule in self.rules]
        if any(extractor.takes_all for extractor in extractors):
            return urls
        return [url for url in urls if any(extractor.matches(url) for extractor in extractors)]

    def on_page(
        self, response: Response, by_rule: Callable[[], Any] | None, arguments: dict[str, Any]
    ) -> AsyncIterator[Any]:
        page, profile = response.meta.get(PAGE), getattr(self, PROFILE)
        calls: list[Callable[[], Any]] = []
        if page is None or page.is_wanted:
            calls.append(partial(self.parse_page, response, **arguments))
        if page is None or page.is_seed:
            start = self.parse_start_url
            calls.append(partial(self.parse_with_rules, response, start, arguments, follow=False))
            if profile.has_own_start and subclass.overrides(self, SiteSpider, "parse"):
                calls.append(partial(self.parse, response, **arguments))
        if by_rule:
            calls.append(by_rule)
        elif page is None or profile.pick_links is None:
            calls.append(partial(self.parse_with_rules, response, None, {}, follow=True))
        return _outputs(calls, response.url)


async def _outputs(calls: list[Callable[[], Any]], url: str) -> AsyncIterator[Any]:
    """An exception waits until the other calls are made, so that links are still followed."""
    held: Exception | None = None
    for call in calls:
        try:
            result = call()
            result = await result if inspect.iscoroutine(result) else result
            if isinstance(result, AsyncIterator):
                async for output in result:
                    yield output
            else:
                for output in arg_to_iter(result):
                    yield output
        except Postponed:
            raise
        except Exception as error:
            if held:
                logger.exception("Another callback failed on %s", url)
            held = held or error
    if held:
        raise held


def _is_plain(rule: Rule) -> bool:
    blank = vars(Rule(rule.link_extractor, follow=True))
    return type(rule.link_extractor) is FastLinkExtractor and vars(rule) == blank  # type: ignore[comparison-overlap]
