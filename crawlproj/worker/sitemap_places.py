"""Where to look for a sitemap that robots.txt does not name."""

from crawlproj.urls import origin_of, path_of

USUAL_PLACES = (
    "/sitemap.xml",
    "/sitemap_index.xml",
    "/wp-sitemap.xml",
    "/sitemap-index.xml",
    "/sitemap.xml.gz",
    "/sitemap.txt",
)
"""Each is tried only if the one before it holds no sitemap."""


def place_after(url: str) -> str | None:
    """The next of the usual places. None after the last, and for any other URL."""
    path = path_of(url)
    if path not in USUAL_PLACES[:-1]:
        return None
    return origin_of(url) + USUAL_PLACES[USUAL_PLACES.index(path) + 1]


def place_in_folder(seed: str) -> str | None:
    """A site that lives in a folder of its host cannot write the host's robots.txt."""
    path = path_of(seed)
    return f"{seed}sitemap.xml" if path != "/" and path.endswith("/") and "?" not in path else None
