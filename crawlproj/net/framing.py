"""Finds where a response's body ends: after a length, after the last chunk, or at the close."""

import re

from crawlproj.net.heads import Head

_MAX_LINE = 16 * 1024  # As in Chromium.
# Browsers pass over any extension, white space around the size, and a missing carriage return.
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]+)[ \t\r]*(?:;|$)")


class Body:
    """Collects a body that lasts until the server closes the connection."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.size = 0
        self.declared_size = 0
        self.has_ended = False
        self.has_surplus = False
        """True if the server sent more after the end, which rules out another exchange."""

    def feed(self, data: bytes) -> None:
        """Take the next bytes from the wire. ValueError if they break the framing."""
        self._keep(data)

    def is_whole_at_close(self, *, was_reset: bool) -> bool:
        return not was_reset

    def _keep(self, data: bytes) -> None:
        self.parts.append(data)
        self.size += len(data)


class SizedBody(Body):
    """Collects a body whose length is known."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.declared_size = length
        self.has_ended = not length

    def feed(self, data: bytes) -> None:
        missing = self.declared_size - self.size
        self._keep(data[:missing])
        self.has_ended = len(data) >= missing
        self.has_surplus |= len(data) > missing

    def is_whole_at_close(self, *, was_reset: bool) -> bool:
        return self.has_ended


class ChunkedBody(Body):
    """Collects a body that comes in chunks."""

    def __init__(self) -> None:
        super().__init__()
        self._partial_line = b""
        self._left_in_chunk = 0
        self._follows_data = False
        self._in_trailer = False

    def feed(self, data: bytes) -> None:
        data, self._partial_line, at = self._partial_line + data, b"", 0
        while at < len(data) and not self.has_ended:
            if self._left_in_chunk:
                part = data[at : at + self._left_in_chunk]
                self._keep(part)
                self._left_in_chunk -= len(part)
                at += len(part)
            elif (end := data.find(b"\n", at)) >= 0:
                self._read_line(data[at:end])
                at = end + 1
            elif len(data) - at > _MAX_LINE:
                raise ValueError("a line between chunks is too long")
            else:
                self._partial_line = data[at:]
                return
        self.has_surplus |= at < len(data)

    def is_whole_at_close(self, *, was_reset: bool) -> bool:
        # Some servers leave out the blank line after the last chunk.
        return self._in_trailer

    def _read_line(self, line: bytes) -> None:
        if self._in_trailer:
            self.has_ended = not line.strip()
        elif self._follows_data:
            if line.strip():
                raise ValueError("a chunk is longer than it says")
            self._follows_data = False
        elif found := _CHUNK_SIZE.match(line):
            self._left_in_chunk = int(found[1], 16)
            self._follows_data, self._in_trailer = True, not self._left_in_chunk
        else:
            raise ValueError("a chunk has no size")


def body_after(head: Head, *, head_only: bool) -> Body:
    if head_only or head.code in (204, 304):
        return SizedBody(0)
    if "chunked" in head.last(b"Transfer-Encoding").lower():
        return ChunkedBody()
    length = head.last(b"Content-Length")
    return SizedBody(int(length)) if length else Body()
