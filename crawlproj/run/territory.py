"""What the seeds open up: the scope, the addresses that may be reached, and the credentials."""

from collections.abc import Iterator

from scrapy.linkextractors import IGNORED_EXTENSIONS

from crawlproj.config.arguments import Arguments
from crawlproj.config.seeds import Seed, Seeds
from crawlproj.config.settings import Config
from crawlproj.frontier.scope import LinkFilter, Scope
from crawlproj.model import Extra, Link, Skip, fingerprint_of
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.cookies import Cookies
from crawlproj.net.credentials import Credentials
from crawlproj.urls import fingerprint, host_of, name_of, origin_of

ASSET_EXTENSIONS = frozenset(
    {*IGNORED_EXTENSIONS, "gz", "tgz", "zst", "jar", "whl", "epub", "avif", "mjs", "wasm"}
    | {"woff", "woff2", "ttf", "otf", "eot", "mkv", "flac"}
)
_SHORTEST_SECRET = 6


class Territory:
    def __init__(
        self, options: Arguments, config: Config, seeds: Seeds, *, own_rules: bool
    ) -> None:
        self._seeds, self._sitemap = seeds, options.sitemap
        self.scope = Scope(options.scope)
        self.guard = AddressGuard(config.allow_private)
        self.credentials = Credentials(options.headers)
        self.cookies = Cookies()
        if options.cookies:
            self.cookies.load(options.cookies)
        self._moves: set[tuple[str, str]] = set()
        self.first: str | None = None
        self.count = 0
        self.digest = 0
        """The same for the same seeds in any order."""
        for seed in seeds:
            self.first = self.first or seed.url
            self.count += 1
            self.digest += int.from_bytes(fingerprint(seed.url)[:8])
            self._add(seed)
        self.logged_in = bool(self.credentials.by_origin or options.headers or options.cookies)
        self.filter = LinkFilter(
            scope=self.scope,
            allow=options.allow,
            deny=options.deny,
            # A subclass's own link extractors have their own lists.
            skipped_extensions=() if options.assets or own_rules else ASSET_EXTENSIONS,
            logged_in=self.logged_in,
            max_length=config.url_length,
        )

    def _add(self, seed: Seed) -> None:
        self.scope.add(seed.url)
        self.guard.add_seed(name_of(host_of(seed.url)))
        self.credentials.add_seed(seed.url, seed.login)

    def move(self, seed: str, target: str) -> bool:
        """Follow a seed's redirect, or add a seed if there is none. False if nothing changes."""
        origin = origin_of(target)
        if seed:
            same_area = self.scope.area_of(seed) == self.scope.area_of(target)
            is_news = not same_area or (self.logged_in and origin != origin_of(seed))
        else:
            is_news = (target not in self.scope and self.scope.kind != "seeds") or (
                ("", origin) not in self._moves
            )
        if not is_news or (seed, target) in self._moves:
            return False
        self._moves |= {(seed, target), (seed, origin)}
        if seed:
            self.scope.move(seed, target)
            self.credentials.move(seed, target)
        else:
            self._add(Seed(target, False, None))
        return True

    def roots(self) -> Iterator[Link]:
        for seed in self._seeds:
            extra = Extra(guessed=True) if seed.guessed else Extra()
            yield Link(seed.url, fingerprint(seed.url), extra={"seed": True, **extra})
            if self._sitemap:
                yield sitemap_link(f"{origin_of(seed.url)}/robots.txt", extra)

    def judge_stored(self, url: str, extra: Extra, reason: str | None) -> Skip | None:
        """What the rules say today of a URL that came in as `extra` tells."""
        if "seed" in extra and "hops" not in extra:
            return None
        if reason != Skip.SCOPE and (self.scope.kind == "seeds" or extra.keys() & _ANY_SCOPE):
            return self.filter.judge_anywhere(url)
        return self.filter.judge_request(url) if "request" in extra else self.filter.judge(url)

    def secrets(self) -> set[str]:
        """Short values would match by chance, and are no secret."""
        values = self.credentials.secrets | self.cookies.secrets
        return {value for value in values if len(value) >= _SHORTEST_SECRET}


_ANY_SCOPE = {"seed", "embedded", "sitemap"}


def sitemap_link(url: str, extra: Extra, skip: Skip | None = None) -> Link:
    extra = {"sitemap": True, **extra}
    return Link(url, fingerprint_of(url, extra), skip, step=0, extra=extra)
