"""One HTTP/1.1 connection, with llhttp for the framing of bodies.

The usual clients rewrite URLs, send a request again by themselves or hide the moment when it is
written, and each of those would break a promise of the crawler's.
"""

import asyncio
import re
from dataclasses import dataclass

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from crawlproj.errors import Error, FetchError
from crawlproj.net.heads import tidy_response_head

MAX_HEAD_SIZE = 256 * 1024  # As in Chromium.

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_HEADER = re.compile(rb"\n([^:\r]+):[ \t]*([^\r]*)")


@dataclass(slots=True)
class Head:
    code: int
    reason: str
    version: str
    headers: list[tuple[bytes, bytes]]
    named: dict[bytes, list[bytes]]
    """The values of each header, by its name in title case."""

    @classmethod
    def parse(cls, tidy: bytes) -> Head:
        headers = _HEADER.findall(tidy)
        named: dict[bytes, list[bytes]] = {}
        for name, value in headers:
            named.setdefault(name.title(), []).append(value.rstrip())
        line = tidy[: tidy.index(b"\r")].decode("utf-8", "surrogateescape")
        return cls(int(line[9:12]), line[13:], line[:8], headers, named)

    def last(self, name: bytes) -> str:
        values = self.named.get(name)
        return values[-1].decode("latin-1") if values else ""


class _Body:
    """Receives the parser's callbacks for one response."""

    __slots__ = ("is_whole", "parts", "size", "surplus")

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.size = 0
        self.is_whole = self.surplus = False

    def on_body(self, data: bytes) -> None:
        if not self.is_whole:
            self.parts.append(data)
            self.size += len(data)

    def on_message_begin(self) -> None:
        self.surplus = self.is_whole

    def on_message_complete(self) -> None:
        self.is_whole = True


class Connection(asyncio.Protocol):
    """Carries one exchange at a time: `send`, `read_head`, and `read_body` if it is wanted."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport | None = None
        self.address: str | None = None
        self.answered = False
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._in_use = False
        self._reset = False
        self._clear()

    def _clear(self) -> None:
        self._head_only = False
        self._partial_head = b""
        self._head: Head | None = None
        self._body = _Body()
        self._parser: HttpResponseParser | None = None
        self._failure: FetchError | None = None
        self._enough = 0
        """The body size past which its reader must be woken."""

    def send(self, request: bytes, *, head_only: bool = False) -> None:
        self.answered, self._in_use = False, True
        self._head_only = head_only
        if self.transport and self.is_connected():
            self.transport.write(request)

    async def read_head(self) -> Head:
        while self._head is None:
            if self._failure:
                raise self._failure
            if self.transport is None:
                if self.answered:
                    raise FetchError(Error.TRUNCATED, "the response ends within its headers")
                raise FetchError(Error.CONNECT, "the connection closed without an answer")
            self._waiter = self._loop.create_future()
            await self._waiter
        return self._head

    async def read_body(self, head: Head, max_size: int) -> bytes:
        body, self._enough = self._body, max_size
        declared = 0 if body.is_whole else int(head.last(b"Content-Length") or 0)
        while max(body.size, declared) <= max_size:
            ends_with_close = self.transport is None and not self._reset and not _is_framed(head)
            if body.is_whole or ends_with_close:
                return b"".join(body.parts)
            if self._failure or self.transport is None:
                raise FetchError(Error.TRUNCATED, "the body breaks off", status=head.code)
            self._waiter = self._loop.create_future()
            await self._waiter
        raise FetchError(Error.TOO_LARGE, f"the body is over {max_size:,} bytes", status=head.code)

    def finish(self) -> bool:
        """End the exchange, and say whether the connection can carry another."""
        head, body = self._head, self._body
        is_clean = body.is_whole and not (body.surplus or self._failure)
        self._in_use = False
        self._clear()
        if not (head and is_clean and self.is_connected()):
            return False
        wish = head.last(b"Connection").lower()
        return "close" not in wish if head.version == "HTTP/1.1" else "keep-alive" in wish

    def is_connected(self) -> bool:
        return self.transport is not None and not self.transport.is_closing()

    def abort(self) -> None:
        if self.transport:
            self.transport.abort()
            self.transport = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport, self._reset = None, isinstance(exc, ConnectionError)
        self._wake()

    def data_received(self, data: bytes) -> None:
        if not self._in_use:
            # Such as a 408 before an idle close, which must not pass for the next answer.
            self.abort()
            return
        if self._failure:
            return
        self.answered, body = True, self._body
        try:
            if self._head is None:
                data = self._take_head(data)
                if self._head:
                    self._wake()
            if body.is_whole:
                body.surplus |= bool(data)
            elif data and self._parser:
                self._parser.feed_data(data)
        except FetchError as error:
            self._failure = error
        except HttpParserError, HttpParserUpgrade:
            self._failure = FetchError(Error.DECODING, "the response's headers are malformed")
        if body.is_whole or self._failure or body.size > self._enough:
            self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _take_head(self, data: bytes) -> bytes:
        """Holds the head back until it is whole, to measure and tidy it. Returns what follows."""
        searched = max(len(self._partial_head) - 2, 0)
        data = (self._partial_head + data).lstrip()
        while True:
            if not b"HTTP/".startswith(data[:5].upper()):
                raise FetchError(Error.DECODING, "the answer is not HTTP")
            blank_line = _END_OF_HEAD.search(data, searched, MAX_HEAD_SIZE)
            if not blank_line:
                if len(data) >= MAX_HEAD_SIZE:
                    detail = f"the headers are over {MAX_HEAD_SIZE:,} bytes"
                    raise FetchError(Error.TOO_LARGE, detail)
                self._partial_head = data
                return b""
            head, data = tidy_response_head(data[: blank_line.end()]), data[blank_line.end() :]
            if not head.startswith(b"1", len(b"HTTP/1.1 ")):
                break
            # An interim response, such as 103 Early Hints.
            data, searched = data.lstrip(), 0
        if self._head_only:
            self._body.is_whole = True
        else:
            self._parser = HttpResponseParser(self._body)
            self._parser.set_dangerous_leniencies(
                lenient_headers=True,
                lenient_optional_cr_before_lf=True,
                lenient_spaces_after_chunk_size=True,
            )
            self._parser.feed_data(head)
        self._head = Head.parse(head)
        return data


def _is_framed(head: Head) -> bool:
    return b"Content-Length" in head.named or "chunked" in head.last(b"Transfer-Encoding").lower()
