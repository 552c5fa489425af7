"""One HTTP/1.1 connection, on aiohttp's protocol and parser.

aiohttp's ClientSession is left out. It rewrites URLs, sends a request again by itself and keeps
any number of idle connections, and it costs more CPU than all the rest of a fetch.
"""

import asyncio
import re

from aiohttp import EMPTY_PAYLOAD, ClientError, StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage

from crawlproj.errors import Error, FetchError
from crawlproj.net.heads import tidy_response_head

MAX_HEAD_SIZE = 256 * 1024  # As in Chromium.

_END_OF_HEAD = re.compile(rb"\n\r?\n")
# More than one turn of the loop brings in. A paused parser takes a close for a cut-off body.
_READ_BUFFER_SIZE = 8 * 1024 * 1024


class Connection(ResponseHandler):
    """Carries one exchange at a time: `send`, `read_head`, then `read_body` or `skip_body`."""

    def __init__(self) -> None:
        super().__init__(asyncio.get_running_loop())
        self.address: str | None = None
        self.answered = False
        self._partial_head: bytes | None = None
        self._body: StreamReader | None = None
        self._in_use = False
        self._cut_off = False

    def send(self, request: bytes, *, head_only: bool = False) -> None:
        self.answered = False
        self._partial_head = b""
        self._body = None
        self._in_use = True
        self.set_response_params(
            skip_payload=head_only,
            read_until_eof=True,
            auto_decompress=False,
            read_bufsize=_READ_BUFFER_SIZE,
            max_line_size=MAX_HEAD_SIZE,
            max_field_size=MAX_HEAD_SIZE,
            max_headers=MAX_HEAD_SIZE,
        )
        if self.transport is not None and not self.transport.is_closing():
            self.transport.write(request)

    async def read_head(self) -> RawResponseMessage:
        try:
            head, _ = await self.read()
        except HttpProcessingError:
            raise FetchError(Error.DECODING, "the response's headers are malformed") from None
        except (ClientError, OSError):
            if self.answered:
                raise FetchError(Error.TRUNCATED, "the response ends within its headers") from None
            raise FetchError(Error.CONNECT, "the connection closed without an answer") from None
        return head

    async def read_body(self, head: RawResponseMessage, max_size: int) -> bytes:
        body = self._body
        assert body is not None
        if body is EMPTY_PAYLOAD:
            return b""
        chunks: list[bytes] = []
        size = 0
        declared = int(head.headers.get("Content-Length", 0))
        try:
            while max(size, declared) <= max_size:
                if self._cut_off:
                    raise ConnectionError
                if body.at_eof():
                    return b"".join(chunks)
                chunks.append(await body.readany())
                size += len(chunks[-1])
        except (ClientError, HttpProcessingError, OSError):
            raise FetchError(Error.TRUNCATED, "the body breaks off", status=head.code) from None
        raise FetchError(Error.TOO_LARGE, f"the body is over {max_size:,} bytes", status=head.code)

    def skip_body(self) -> None:
        """A body that has already arrived whole need not cost the connection."""
        if self._body is not None and self._body.is_eof() and not self._body.exception():
            self._body.read_nowait()

    def finish(self) -> bool:
        """End the exchange, and say whether the connection can carry another."""
        self._in_use = False
        self._body = None
        return not self.should_close and self.is_connected()

    def data_received(self, data: bytes) -> None:
        if not self._in_use:
            # Such as a 408 before an idle close, which must not pass for the next answer.
            if data:
                self.abort()
        elif self._partial_head is None:
            super().data_received(data)
        elif data:
            self.answered = True
            try:
                self._head_received(self._partial_head, data)
            except FetchError as error:
                self._in_use = False
                self.set_exception(error)

    def connection_lost(self, exc: BaseException | None) -> None:
        body = self._body
        unfinished = body is not None and not body.is_eof()
        super().connection_lost(exc)
        if body is not None and unfinished:
            # aiohttp takes a reset for the proper end of a body without a length, and after a
            # malformed chunk it leaves the reader waiting.
            self._cut_off = isinstance(exc, ConnectionError) or not body.is_eof()
            body.feed_eof()

    def feed_data(self, data: tuple[RawResponseMessage, StreamReader], size: int = 0) -> None:
        if self._body is None:
            self._body = data[1]
        super().feed_data(data, size)

    def _head_received(self, earlier: bytes, data: bytes) -> None:
        """Hold the head back until it is whole, so that it can be measured and tidied."""
        data = (earlier + data).lstrip()
        searched = max(len(earlier) - 2, 0)
        while True:
            if not b"HTTP/".startswith(data[:5].upper()):
                raise FetchError(Error.DECODING, "the answer is not HTTP")
            blank_line = _END_OF_HEAD.search(data, searched, MAX_HEAD_SIZE)
            if not blank_line:
                if len(data) >= MAX_HEAD_SIZE:
                    detail = f"the headers are over {MAX_HEAD_SIZE:,} bytes"
                    raise FetchError(Error.TOO_LARGE, detail)
                self._partial_head = data
                return
            head, data = tidy_response_head(data[: blank_line.end()]), data[blank_line.end() :]
            if not head.startswith(b"1", len(b"HTTP/1.1 ")):
                break
            # An interim response, such as 103 Early Hints.
            data, searched = data.lstrip(), 0
        self._partial_head = None
        # Fed apart, or a fault in or after the body would take the status with it.
        super().data_received(head)
        if data:
            super().data_received(data)
