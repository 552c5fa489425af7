"""Tells the worker processes of a crawl apart."""

from contextlib import suppress
from pathlib import Path

SIGNED_SPIDER = """
import os
from crawlproj.spiders.site import SiteSpider

class Signed(SiteSpider):
    name = "signed"
    custom_settings = {"DEFAULT_REQUEST_HEADERS": {"X-Process": str(os.getpid())}}
"""


def signed_spider(folder):
    """The file of a spider whose requests name the process that sent them."""
    path = folder / "signed.py"
    path.write_text(SIGNED_SPIDER)
    return path


def sender(asked):
    return int(asked.headers["X-Process"])


def senders(*sites):
    return {sender(asked) for site in sites for asked in list(site.log)}


def _state_and_parent(pid):
    with suppress(OSError):
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    return "X", 0


def is_alive(pid):
    return _state_and_parent(pid)[0] not in "XZ"


def is_stopped(pid):
    return _state_and_parent(pid)[0] == "T"


def children(parent):
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return sorted(pid for pid in pids if _state_and_parent(pid)[1] == parent and is_alive(pid))
