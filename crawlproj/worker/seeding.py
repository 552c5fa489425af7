"""The seeds, and what each opens up: an area of the scope, an address and its credentials."""

from collections.abc import Iterator

from crawlproj.config.secrets import query_secrets
from crawlproj.config.seeds import Seed, Seeds
from crawlproj.frontier.scope import LinkFilter, Scope
from crawlproj.model import Kind, Link, Route, Skip, fingerprint_of
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.credentials import Credentials
from crawlproj.net.static_site import StaticSite
from crawlproj.urls import fingerprint, host_of, name_of, origin_of
from crawlproj.worker.sitemap_places import place_in_folder

_FEW_SEEDS = 10


class Seeding:
    """Keeps the scope, the address guard and the credentials in step with the seeds."""

    filter: LinkFilter
    """Set once the seeds have shown whether the crawl is logged in."""

    def __init__(
        self,
        seeds: Seeds,
        scope: Scope,
        guard: AddressGuard,
        credentials: Credentials,
        *,
        sitemaps: bool,
        static_site: StaticSite | None = None,
    ) -> None:
        self._seeds, self._sitemaps = seeds, sitemaps
        self.scope, self.static_site = scope, static_site
        self._guard, self._credentials = guard, credentials
        self._moves: set[tuple[str, str]] = set()
        self.first: str | None = None
        self.count = 0
        self.secrets: list[str] = []
        """Those in the seeds' queries."""
        self._digest = 0
        for seed in seeds:
            self.first = self.first or seed.url + seed.hash_route
            self.count += 1
            self._digest += int.from_bytes(fingerprint(seed.url + seed.hash_route)[:8])
            if "?" in seed.url:
                # In a long list, a value that looks random is most likely each page's own id.
                self.secrets += query_secrets(seed.url, by_looks=self.count <= _FEW_SEEDS)
            self._add(seed)

    @property
    def passed_over(self) -> int:
        return self._seeds.passed_over

    def identity(self) -> str:
        """The same for the same seeds in any order."""
        if self.count > 1:
            return f"{self.count:,} URLs (checksum {self._digest % 2**64:016x})"
        return self.first or "none"

    def _add(self, seed: Seed) -> None:
        self.scope.add(seed.url)
        if not (self.static_site and self.static_site.has_host_of(seed.url)):
            self._guard.add_seed(name_of(host_of(seed.url)))
        self._credentials.add_seed(seed.url, seed.login)

    @property
    def has_seeds(self) -> bool:
        return bool(self.count or self._moves)

    def trust_first(self, url: str) -> None:
        """What `start()` awaits before it has given a seed is named by the user, like a seed."""
        if not self.has_seeds:
            self._guard.add_seed(name_of(host_of(url)))

    def move(self, seed: str, target: str) -> bool:
        """Follow a seed's redirect, or add a seed if there is none. False if nothing changes."""
        origin = origin_of(target)
        if seed:
            same_area = self.scope.area_of(seed) == self.scope.area_of(target)
            is_news = not same_area or (bool(self._credentials) and origin != origin_of(seed))
        else:
            is_news = (target not in self.scope and self.scope.kind != "seeds") or (
                ("", origin) not in self._moves
            )
        if not is_news or (seed, target) in self._moves:
            return False
        self._moves |= {(seed, target), (seed, origin)}
        if seed:
            self.scope.move(seed, target)
            self._credentials.move(seed, target)
        else:
            self._add(Seed(target, False, None))
        return True

    def roots(self) -> Iterator[Link]:
        routes = {guessed: Route(Kind.SEED, guessed=guessed) for guessed in (False, True)}
        for seed in self._seeds:
            url = seed.url + seed.hash_route
            yield Link(url, fingerprint(url), step=0, route=routes[seed.guessed])
            if self._sitemaps:
                yield sitemap_link(f"{origin_of(seed.url)}/robots.txt", guessed=seed.guessed)
                if place := place_in_folder(seed.url):
                    yield sitemap_link(place, guessed=seed.guessed)
        # A folder's pages are all read, also those that nothing links to.
        for url in self.static_site.pages() if self.static_site else ():
            yield Link(url, fingerprint(url), self.filter.judge(url))

    def judge_stored(self, url: str, route: Route, reason: str | None) -> Skip | None:
        """What the rules say today of a URL that came in by that route."""
        if route.kind is Kind.SEED and not route.hops:
            return None
        may_leave = self.scope.kind == "seeds" or route.kind is not Kind.LINK
        if route.asks("offsite") or (reason != Skip.SCOPE and may_leave):
            return self.filter.judge_anywhere(url)
        return self.filter.judge_request(url) if route.request else self.filter.judge(url)


def sitemap_link(
    url: str, skip: Skip | None = None, *, hops: int = 0, guessed: bool = False
) -> Link:
    route = Route(Kind.SITEMAP, hops=hops, guessed=guessed)
    return Link(url, fingerprint_of(url, route), skip, step=0, route=route)
