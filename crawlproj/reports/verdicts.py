"""Which URLs are broken, and which gave an answer that proves nothing."""

from http import HTTPStatus

from crawlproj.errors import Error
from crawlproj.model import Skip
from crawlproj.reasons import SKIPS
from crawlproj.reports.graph import Graph, Page
from crawlproj.urls import is_nearby

_ERRORS: dict[str, str] = {
    Error.DNS: "Host not found",
    Error.CONNECT: "No connection",
    Error.TLS: "TLS failed",
    Error.TIMEOUT: "Timed out",
    Error.TRUNCATED: "Cut off",
    Error.DECODING: "Damaged body",
    Error.TOO_MANY_REDIRECTS: "Too many redirects",
    Error.TOO_LARGE: "Too large",
    Error.PROXY: "Proxy failed",
    Error.RENDER: "Browser failed",
    Error.WAIT: "Awaited element missing",
    Error.MEMORY: "Out of memory",
    Error.EXTRACTION: "Extraction failed",
    Error.CALLBACK: "Callback failed",
    Error.DOCUMENT: "Damaged document",
    Error.ENCRYPTED: "Encrypted document",
    Error.NO_TEXT: "Document without text",
}
# A visitor's browser would not have had these.
_OUR_ERRORS = (
    Error.TOO_LARGE,
    Error.PROXY,
    Error.RENDER,
    Error.WAIT,
    Error.MEMORY,
    Error.EXTRACTION,
    Error.CALLBACK,
    Error.DOCUMENT,
    Error.ENCRYPTED,
    Error.NO_TEXT,
)
_NO_ANSWER = (Error.DNS, Error.CONNECT, Error.TLS)
# Logins, rate limits and bot walls answer with the other codes, and a visitor may get the page.
_PROVES_BROKEN = frozenset({404, 410, 500, 502, 504})
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def outcome(page: Page) -> str:
    """Such as `404 Not Found` or `Timed out`."""
    if page.error and (page.status or 0) < 400:
        return _ERRORS.get(page.error, page.error)
    return f"{page.status} {_PHRASES.get(page.status or 0, '')}".rstrip()


class Verdicts:
    """Sorts the nodes that gave no good answer into broken, unverified and unread."""

    def __init__(self, graph: Graph, *, in_folder: bool) -> None:
        self.broken: dict[int, str] = {}
        """The problem of each, the most linked first."""
        self.unverified: dict[int, str] = {}
        """Why each proves nothing."""
        self.unread: list[int] = []
        """The site's own URLs that failed on the crawler's side."""
        self._is_online = any(
            page.status and (page.is_outside or not in_folder) and not is_nearby(page.url)
            for page in graph.pages
        )
        for node, page in enumerate(graph.pages):
            if (page.is_speculative or page.is_outside) and not len(graph.linking(node)):
                continue  # No page links to it, so it may be our own misreading of a script.
            if node in graph.loops:
                self.broken[node] = "Redirect loop"
            elif node not in graph.next:
                self._judge(node, page)
        order = sorted(self.broken, key=lambda node: -len(graph.linking(node)))
        self.broken = {node: self.broken[node] for node in order}
        self.by_url = {graph.pages[node].url: node for node in (*self.unverified, *self.broken)}

    def _judge(self, node: int, page: Page) -> None:
        if not page.recorded:
            if page.is_outside and page.skipped != Skip.DENY:
                why = SKIPS[page.skipped][1] if page.skipped else "the crawl ended before its turn"
                self.unverified[node] = f"Not asked: {why}"
        elif page.error or (page.status or 0) >= 400:
            if page.is_outside and (doubt := self._doubt(page)):
                self.unverified[node] = doubt
            elif page.error in _OUR_ERRORS and (page.status or 0) < 400:
                self.unread.append(node)
            else:
                self.broken[node] = outcome(page)

    def _doubt(self, page: Page) -> str | None:
        """Why another site's failure does not show that a link to it is broken."""
        if page.error == Error.CONNECT and page.status:
            return f"Not asked: its robots.txt gives {outcome(page)}"
        if page.error in _NO_ANSWER:
            if (self._is_online and not page.offline) or is_nearby(page.url):
                return None
            return f"{outcome(page)}, but our own network may have been down"
        is_proof = page.status in _PROVES_BROKEN or page.error == Error.TOO_MANY_REDIRECTS
        return None if is_proof else outcome(page)
