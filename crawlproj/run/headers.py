"""A response's headers as text."""

from typing import Any, Self

from scrapy.http import Headers, Response

from crawlproj.urls import resolve

_REDIRECTS = (301, 302, 303, 307, 308)


class ReceivedHeaders(Headers):
    """Keeps its names in title case, so that looking for an absent one needs no search."""

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key.title(), value)

    @classmethod
    def of(cls, named: dict[bytes, list[bytes]]) -> Self:
        headers = cls()
        dict.update(headers, named)
        return headers


def _values(response: Response, name: bytes) -> list[bytes]:
    headers = response.headers
    return (
        dict.get(headers, name, []) if type(headers) is ReceivedHeaders else headers.getlist(name)
    )


def header_values(response: Response, name: bytes) -> list[str]:
    values = _values(response, name)
    return [value.decode("latin-1") for value in values] if values else []


def header(response: Response, name: bytes) -> str:
    """The last value, or an empty string. Give `name` in title case."""
    values = _values(response, name)
    return values[-1].decode("latin-1") if values else ""


def location_of(response: Response) -> str | None:
    """Where a redirect leads, if it is one, and to an http or https URL."""
    if response.status not in _REDIRECTS or not (value := header(response, b"Location")):
        return None
    raw = value.encode("latin-1")
    try:
        return resolve(raw.decode(), response.url)
    except UnicodeDecodeError:
        # Browsers pass the bytes on as they are.
        escaped = "".join(chr(byte) if byte < 128 else f"%{byte:02X}" for byte in raw)
        return resolve(escaped, response.url)
