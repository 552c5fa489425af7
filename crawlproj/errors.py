"""The failures that the crawler expects, and reports without a traceback."""

from enum import StrEnum


class Error(StrEnum):
    """The values of a record's `error`."""

    DNS = "dns"
    CONNECT = "connect"
    TLS = "tls"
    TIMEOUT = "timeout"
    TRUNCATED = "truncated"
    TOO_LARGE = "too_large"
    DECODING = "decoding"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    PROXY = "proxy"
    RENDER = "render"
    WAIT = "wait"
    MEMORY = "memory"
    EXTRACTION = "extraction"
    CALLBACK = "callback"
    DOCUMENT = "document"
    ENCRYPTED = "encrypted"
    NO_TEXT = "no_text"


class FetchError(Exception):
    """One URL could not be read. `status` is set if the site got as far as sending one."""

    def __init__(self, kind: Error, detail: str, *, status: int | None = None) -> None:
        super().__init__(detail)
        self.kind = kind
        self.status = status


class InputError(Exception):
    """An argument, setting or file of the user's is wrong. The message is one line."""


class OutputError(Exception):
    """The job's output could not be written. The message is one line."""


class CrawlFailed(Exception):
    """The crawl cannot go on for now. The message is one line."""


def exit_code_for(failure: BaseException) -> int:
    return 2 if isinstance(failure, InputError) else 1
