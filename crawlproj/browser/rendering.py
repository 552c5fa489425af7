"""What a crawl asks of the browser, and what it gets for each page."""

from dataclasses import dataclass

from crawlproj.browser.subrequests import Subresponse


@dataclass(frozen=True, slots=True)
class RenderOptions:
    """What is done with every page, beyond running its scripts."""

    whole: bool = False
    """Load its images, styles, fonts, media and frames too."""
    wait: str | None = None
    """A CSS selector for an element to wait for."""
    screenshot: bool = False


@dataclass(frozen=True, slots=True)
class Rendered:
    """A page after its scripts have run."""

    html: str
    """Open shadow roots are in it as `<template shadowrootmode>`."""
    links: list[str]
    """What `html` does not tell: where the page tried to go, links that it has taken out again,
    and its hash routes, which keep their fragments."""
    loaded: list[Subresponse]
    not_loaded: list[str]
    """Scripts and files that were refused, failed or came after the limit."""
    still_growing: bool
    """Scrolling ended at its limit."""
    waited_in_vain: bool
    screenshot: bytes | None
    """As PNG."""
