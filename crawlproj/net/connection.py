"""One HTTP/1.1 connection.

The usual clients rewrite URLs, send a request again by themselves or hide the moment when it is
written, and each of those would break a promise of the crawler's.
"""

import asyncio
import re
import ssl
from collections.abc import Callable
from functools import cached_property

from crawlproj.errors import Error, FetchError
from crawlproj.net.framing import Body, body_after
from crawlproj.net.heads import Head

MAX_HEAD_SIZE = 256 * 1024  # As in Chromium.

_END_OF_HEAD = re.compile(rb"\n\r?\n")


class Connection(asyncio.Protocol):
    """Carries one exchange at a time: `send`, `read_head`, and `read_body` if it is wanted."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport | None = None
        self.address: str | None = None
        self.tls: ssl.SSLObject | None = None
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
        self._body = Body()
        self._failure: FetchError | None = None
        self._enough = 0
        """The body size past which its reader must be woken."""

    @cached_property
    def certificate(self) -> bytes | None:
        return self.tls.getpeercert(binary_form=True) if self.tls else None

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
        while max(body.size, body.declared_size) <= max_size:
            is_closed = self.transport is None
            if body.has_ended or (is_closed and body.is_whole_at_close(was_reset=self._reset)):
                return self.body_so_far()
            if self._failure or is_closed:
                raise FetchError(Error.TRUNCATED, "the body breaks off", status=head.code)
            self._waiter = self._loop.create_future()
            await self._waiter
        raise FetchError(Error.TOO_LARGE, f"the body is over {max_size:,} bytes", status=head.code)

    async def watch_body(self, max_size: int, watch: Callable[[bytes], bool]) -> bool:
        """Show `watch` each part as it comes. False if it has said to stop."""
        body, shown = self._body, 0
        while True:
            for shown, part in enumerate(body.parts[shown:], shown + 1):  # noqa: B020
                if part and not watch(part):
                    del body.parts[shown:]
                    return False
            if body.has_ended or self._failure or not self.transport or body.size > max_size:
                return True
            self._waiter = self._loop.create_future()
            await self._waiter

    def body_so_far(self) -> bytes:
        return b"".join(self._body.parts)

    def finish(self) -> bool:
        """End the exchange, and say whether the connection can carry another."""
        head, body = self._head, self._body
        is_clean = body.has_ended and not (body.has_surplus or self._failure)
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
        self.answered = True
        try:
            if self._head is None:
                data = self._take_head(data)
                if self._head:
                    self._wake()
            if data:
                self._body.feed(data)
        except FetchError as error:
            self._failure = error
        except ValueError as error:
            self._failure = FetchError(Error.TRUNCATED, str(error))
        if self._body.has_ended or self._failure or self._body.size > self._enough:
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
            head, data = Head.parse(data[: blank_line.end()]), data[blank_line.end() :]
            if not 100 <= head.code < 200:
                break
            # An interim response, such as 103 Early Hints.
            data, searched = data.lstrip(), 0
        self._head, self._body = head, body_after(head, head_only=self._head_only)
        return data
