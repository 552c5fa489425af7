"""The CDXJ index of WARC files, with the keys under which replay tools look URLs up."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from string import punctuation
from typing import Any
from urllib.parse import quote, unquote_plus, unquote_to_bytes, urlencode

import orjson

from crawlproj.content.media import media_type
from crawlproj.store.warc import WarcRecord

_UNESCAPED = punctuation.replace("%", "").replace("#", "")
_URL = re.compile(r"https?://(?:www\d*\.)?(.*?)\.?(:\d+)?(/[^?]*)\??(.*)", re.DOTALL)
_SESSION = re.compile(
    r"(?:jsession|phpsess|s)id=[0-9a-z]{32}(?:&|$)|aspsessionid[a-z]{8}=[a-z]{24}(?:&|$)"
    r"|cfid=[^&]+&cftoken=[^&]+(?:&|$)"
)
_LONGEST_BODY_IN_KEY = 4096


def index_lines(records: Iterable[WarcRecord], filename: str) -> Iterator[bytes]:
    """A line for each response and resource, unsorted. A response is followed by its request."""
    for record, following in pairwise(chain(records, [None])):
        if record is None or record.fields["WARC-Type"] not in ("response", "resource"):
            continue
        url = looked_up = record.fields["WARC-Target-URI"]
        entry = {"url": url, "mime": record.fields["Content-Type"]}
        if record.fields["WARC-Type"] == "response":
            status_line, headers, _ = record.http()
            entry |= {"mime": _type_of(headers), "status": status_line.split()[1]}
            if following and following.fields["WARC-Type"] == "request":
                looked_up = _with_method(url, following, entry)
        entry |= {"digest": record.fields["WARC-Payload-Digest"], "filename": filename}
        entry |= {"length": str(record.length), "offset": str(record.offset)}
        time = re.sub(r"\D", "", record.fields["WARC-Date"])[:14]
        yield f"{surt(looked_up)} {time} ".encode() + orjson.dumps(entry) + b"\n"


def surt(url: str) -> str:
    """The Internet Archive's sortable form of a URL, as in `org,example)/a?b=1`."""
    parts = _URL.fullmatch(url.partition("#")[0])
    if parts is None:
        return url
    host, port, path, query = (part or "" for part in parts.groups())
    path = re.sub("/+", "/", _normal(path)).removesuffix("/") or "/"
    query = _SESSION.sub("", _normal(query))
    pairs = sorted(query.split("&"), key=lambda pair: pair.split("=", 1))
    names = reversed(host.strip("[]").split("."))
    return f"{','.join(names)}{port}){path}{'?' * bool(query)}{'&'.join(pairs)}"


def _normal(text: str) -> str:
    data = text.encode()
    while (plain := unquote_to_bytes(data)) != data:
        data = plain
    return quote(data, _UNESCAPED).lower()


def _with_method(url: str, request: WarcRecord, entry: dict[str, str]) -> str:
    """A request other than GET is looked up with its method and body in the query."""
    first_line, headers, body = request.http()
    method = first_line.split()[0]
    if method == "GET":
        return url
    query = _as_query(body, _type_of(headers))[:_LONGEST_BODY_IN_KEY] if body else ""
    entry |= {"method": method, "requestBody": query}
    return f"{url}{'&' if '?' in url else '?'}__wb_method={method}{'&' * bool(query)}{query}"


def _as_query(body: bytes, media: str) -> str:
    try:
        if media == "application/x-www-form-urlencoded":
            return unquote_plus(body.decode())
        if media in ("application/json", "text/plain"):
            return urlencode(list(_leaves(orjson.loads(body), "", Counter())))
    except ValueError, RecursionError:
        pass
    return f"__wb_post_data={b64encode(body).decode()}"


def _leaves(value: Any, name: str, seen: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each plain value in JSON under its nearest key. A key that comes again gets a number."""
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((name, each) for each in value)
        for key, each in pairs:
            yield from _leaves(each, key, seen)
    elif name:
        seen[name] += 1
        text = value if isinstance(value, str) else orjson.dumps(value).decode().removesuffix(".0")
        yield (name if seen[name] == 1 else f"{name}.{seen[name]}_"), text


def _type_of(headers: list[tuple[bytes, bytes]]) -> str:
    declared = next((value for name, value in headers if name.lower() == b"content-type"), b"")
    return media_type(declared.decode("latin-1"))[0] or "unk"
