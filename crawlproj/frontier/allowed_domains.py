"""The scope of a spider that has Scrapy's `allowed_domains`."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from crawlproj.errors import InputError
from crawlproj.frontier.scope import Scope
from crawlproj.urls import host_of, name_of, resolve


class AllowedDomains(Scope):
    """The part of a scope that lies in the domains or their subdomains, on any port."""

    def __init__(self, kind: str, listed: Callable[[], Iterable[str | None]]) -> None:
        """`listed` is asked anew for each URL, as a spider may add to its list."""
        super().__init__(kind)
        self._listed = listed

    @property
    def domains(self) -> frozenset[str]:
        return _names(tuple(self._listed()))

    def __str__(self) -> str:
        return "allowed_domains"

    def __contains__(self, url: str) -> bool:
        name, domains = name_of(host_of(url)), self.domains
        while name and name not in domains:
            name = name.partition(".")[2]
        return bool(name or not domains) and super().__contains__(url)


@lru_cache(maxsize=1)
def _names(listed: tuple[str | None, ...]) -> frozenset[str]:
    return frozenset(_name(domain) for domain in listed if domain)


def _name(domain: str) -> str:
    """A URL or a port in the list is a common slip, and its meaning is plain."""
    url = resolve(domain if "://" in domain else f"http://{domain.lstrip('.')}")
    if url is None:
        raise InputError(f"allowed_domains: {domain!r} is not a domain.")
    return name_of(host_of(url))
