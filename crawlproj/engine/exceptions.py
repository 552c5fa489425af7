"""Scrapy's download exceptions and the crawler's FetchError, each in the other's terms."""

from json import JSONDecodeError

from scrapy import exceptions as scrapys
from scrapy.exceptions import IgnoreRequest
from twisted.internet import error as twisted

from crawlproj.errors import Error, FetchError
from crawlproj.model import Skip

_KINDS: dict[type[BaseException], Error] = {
    scrapys.CannotResolveHostError: Error.DNS,
    scrapys.DownloadTimeoutError: Error.TIMEOUT,
    scrapys.DownloadConnectionRefusedError: Error.CONNECT,
    scrapys.ResponseDataLossError: Error.TRUNCATED,
    scrapys.DownloadCancelledError: Error.TOO_LARGE,
    scrapys.DownloadFailedError: Error.CONNECT,
    scrapys.DecompressionError: Error.DECODING,
    twisted.ConnectError: Error.CONNECT,
    twisted.ConnectionClosed: Error.CONNECT,
    ConnectionError: Error.CONNECT,
    TimeoutError: Error.TIMEOUT,
    JSONDecodeError: Error.DECODING,
}
_COUNTERPARTS = {
    Error.DNS: scrapys.CannotResolveHostError,
    Error.TIMEOUT: scrapys.DownloadTimeoutError,
    Error.CONNECT: scrapys.DownloadConnectionRefusedError,
    Error.TRUNCATED: scrapys.ResponseDataLossError,
    Error.TOO_LARGE: scrapys.DownloadCancelledError,
    Error.TLS: scrapys.DownloadFailedError,
    Error.PROXY: scrapys.DownloadFailedError,
}
_BOTH = {kind: type("FetchError", (FetchError, base), {}) for kind, base in _COUNTERPARTS.items()}


def fetch_error_of(error: BaseException) -> FetchError | None:
    """What another download handler's exception means. None if it is no failure to download."""
    if isinstance(error, FetchError):
        return error
    for cls, kind in _KINDS.items():
        if isinstance(error, cls):
            return FetchError(kind, str(error) or cls.__name__)
    return FetchError(Error.PROXY, str(error)) if type(error).__name__ == "TunnelError" else None


def for_scrapy(error: FetchError) -> FetchError:
    """The same error, which errbacks and middlewares can also catch by Scrapy's class for it."""
    if type(error) is not FetchError or error.kind not in _BOTH:
        return error
    both: FetchError = _BOTH[error.kind](error.kind, str(error), status=error.status)
    return both


class Skipped(IgnoreRequest):
    """The crawler will not fetch the URL."""

    def __init__(self, skip: Skip) -> None:
        super().__init__(f"skipped ({skip})")
        self.skip = skip
