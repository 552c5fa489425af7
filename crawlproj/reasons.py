"""Each reason for skipping a URL, in words."""

from crawlproj.model import Skip

SKIPS: dict[str, tuple[str, str]] = {
    Skip.SCOPE: ("out of scope", "it is outside the crawl's scope (-a scope=)"),
    Skip.ROBOTS: ("by robots.txt", "the site's robots.txt forbids it"),
    Skip.DENY: ("by deny", "it matches -a deny="),
    Skip.ALLOW: ("by allow", "it does not match -a allow="),
    Skip.ASSET: (
        "as assets",
        "its extension is an asset's (-a assets=yes or documents=yes, in a new JOBDIR)",
    ),
    Skip.DEPTH: ("by DEPTH_LIMIT", "it is deeper than DEPTH_LIMIT"),
    Skip.MAX_PER_HOST: ("by max_per_host", "its host has had its -a max_per_host pages"),
    Skip.MAX_PER_LEVEL: ("by max_per_level", "its depth has had its -a max_per_level pages"),
    Skip.TRAP: ("as traps", "only pages with nothing new link to it (-a traps=no)"),
    Skip.SUSPECT: ("as left for last", "only pages with nothing new link to it, so it goes last"),
    Skip.SITEMAPS_FIRST: ("until the sitemaps are read", "-a revisit reads the sitemaps first"),
    Skip.NOFOLLOW: ("by nofollow", "only pages that say nofollow link to it"),
    Skip.ERROR_PAGE: ("as linked only from error pages", "only error pages link to it"),
    Skip.RULES: ("by the spider's rules", "none of the spider's rules follows it"),
    Skip.LOGOUT: ("as logout links", "it looks as if it would end the login"),
    Skip.TOO_LONG: ("as too long", "it is longer than URLLENGTH_LIMIT"),
    Skip.PRIVATE: ("as private addresses", "its address is private (ALLOW_PRIVATE_ADDRESSES)"),
    Skip.BUSY: ("on busy sites", "its site has asked for a long pause"),
    Skip.FOLDER: ("outside the folder", "its path or a symbolic link leads out of the folder"),
    Skip.MIDDLEWARE: ("by a middleware", "one of your downloader middlewares ignored it"),
}
"""After a count, and as a sentence about one URL."""
