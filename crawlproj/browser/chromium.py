"""Finds Chromium, and runs one that cannot reach the network by itself.

It cannot outlive this process either: it and Playwright's driver end when their pipes close.
"""

import asyncio
import logging
import os
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproj.errors import InputError
from crawlproj.extras import require_extra

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

logger = logging.getLogger(__name__)

_NAMES = (
    "chromium-headless-shell",  # First, because it opens a page much faster.
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
_FLAGS = (
    # Every connection starts with a look-up, even to a literal address or localhost.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    # WebRTC's UDP is the exception. The full browser reads one flag, the headless shell the other.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--block-new-web-contents",
)
_NO_IMAGES = "--blink-settings=imagesEnabled=false"
_SECONDS_TO_STOP = 5


def check_installed() -> None:
    """Raise InputError unless pages can be rendered. Starts no browser."""
    require_extra("render")
    if not (_on_path() or _playwright_has_its_own()):
        command = shlex.join([sys.executable, "-m", "playwright", "install", "chromium"])
        raise InputError(f"rendering needs Chromium. Put one on PATH, or run: {command}")


def _on_path() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES)), None)


def _playwright_has_its_own() -> bool:
    from playwright.sync_api import sync_playwright

    def look() -> bool:
        with sync_playwright() as playwright:
            return Path(playwright.chromium.executable_path).exists()

    with ThreadPoolExecutor(1) as thread:  # The sync API refuses a thread with a running loop.
        return thread.submit(look).result()


class Chromium:
    """One browser process, started when it is first needed and again after it has died."""

    def __init__(self, *, images: bool) -> None:
        self._flags = _FLAGS if images else (*_FLAGS, _NO_IMAGES)
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._lock = asyncio.Lock()

    async def running(self) -> Browser:
        # Shielded, because Playwright leaves a process behind if it is cancelled while it starts.
        return await asyncio.shield(self._start_if_needed())

    def is_current(self, browser: Browser) -> bool:
        return browser is self._browser and browser.is_connected()

    def abandon(self, browser: Browser) -> None:
        """Have a browser that no longer answers replaced."""
        if browser is self._browser:
            self._browser = None

    async def stop(self) -> None:
        async with self._lock:
            await self._stop()

    async def _start_if_needed(self) -> Browser:
        from playwright.async_api import async_playwright

        async with self._lock:
            if self._browser is None or not self._browser.is_connected():
                await self._stop()
                self._playwright = await async_playwright().start()
                self._browser = await _launch(self._playwright, self._flags)
            return self._browser

    async def _stop(self) -> None:
        playwright, self._playwright, self._browser = self._playwright, None, None
        if playwright:
            with suppress(Exception):  # The driver may be dead already.
                await asyncio.wait_for(playwright.stop(), _SECONDS_TO_STOP)


async def _launch(playwright: Playwright, flags: tuple[str, ...]) -> Browser:
    from playwright.async_api import Error

    async def launch(*, sandbox: bool) -> Browser:
        return await playwright.chromium.launch(
            executable_path=_on_path(),
            args=flags,
            chromium_sandbox=sandbox,
            handle_sigint=False,  # The crawl lets its pages finish after Ctrl-C.
            timeout=60_000,
        )

    if not (hasattr(os, "geteuid") and os.geteuid() == 0):
        try:
            return await launch(sandbox=True)
        except Error:
            logger.warning("Chromium did not start with its sandbox; trying without it")
    return await launch(sandbox=False)
