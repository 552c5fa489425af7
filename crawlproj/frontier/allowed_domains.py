"""The scope of a spider that has Scrapy's `allowed_domains`."""

from collections.abc import Iterable

from crawlproj.errors import InputError
from crawlproj.frontier.scope import Scope
from crawlproj.urls import host_of, name_of, resolve


class AllowedDomains(Scope):
    """The part of a scope that lies in the domains or their subdomains, on any port."""

    def __init__(self, kind: str, domains: Iterable[str | None]) -> None:
        super().__init__(kind)
        self.domains = {_name(domain) for domain in domains if domain}

    def __str__(self) -> str:
        return "allowed_domains"

    def __contains__(self, url: str) -> bool:
        name = name_of(host_of(url))
        while name and name not in self.domains:
            name = name.partition(".")[2]
        return bool(name) and super().__contains__(url)


def _name(domain: str) -> str:
    """A URL or a port in the list is a common slip, and its meaning is plain."""
    url = resolve(domain if "://" in domain else f"http://{domain.lstrip('.')}")
    if url is None:
        raise InputError(f"allowed_domains: {domain!r} is not a domain.")
    return name_of(host_of(url))
