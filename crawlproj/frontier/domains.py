"""Registered domains, by the public suffix list that ships with tldextract."""

from collections.abc import Callable
from functools import cache, lru_cache


@cache
def _splitter() -> Callable[[str], str]:
    # Imported and loaded late: most crawls never need it.
    from tldextract import TLDExtract

    split = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)

    def registered(host: str) -> str:
        parts = split(host)
        if parts.suffix or parts.ipv4 or parts.ipv6:
            return parts.top_domain_under_public_suffix
        return ".".join(host.split(".")[-2:])  # The list's own rule for unlisted endings.

    return registered


@lru_cache(maxsize=16_384)
def registered_domain(host: str) -> str:
    """`example.co.uk` for `www.example.co.uk`; an address or a bare suffix is its own."""
    return _splitter()(host) or host
