"""A response's headers as text."""

from scrapy.http import Response

from crawlproj.frontier.urls import resolve

_REDIRECTS = (301, 302, 303, 307, 308)


def header_values(response: Response, name: bytes) -> list[str]:
    return [value.decode("latin-1") for value in response.headers.getlist(name)]


def header(response: Response, name: bytes) -> str:
    """The last value, or an empty string."""
    values = response.headers.getlist(name)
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
