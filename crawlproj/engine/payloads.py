"""A spider's Request as JSON in the store, and back.

Values that JSON would change are pickled, as in the queue of a Scrapy JOBDIR.
"""

import pickle
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
from scrapy import Request, Spider

from crawlproj.engine.internals import AUTH_ORIGIN, AUTH_PROXY
from crawlproj.engine.meta import CHOSEN_PROXY
from crawlproj.errors import InputError

_TRANSIENT = frozenset(
    """verbatim_url depth depth_reset download_latency retry_times redirect_times redirect_urls
    redirect_reasons skip_dupefilter_once is_start_request""".split()
) | {AUTH_PROXY}
_EXACT = (
    orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)


class Unstorable(Exception):
    """The request holds something that cannot outlast this process."""


def to_payload(
    request: Request, spider: Spider, parent: Request | None, parent_payload: Mapping[str, Any]
) -> dict[str, Any]:
    """Holds only what differs from a plain GET."""
    payload = {
        "method": request.method != "GET" and request.method,
        "body": request.body and b64encode(request.body).decode(),
        "headers": request.headers and _own_headers(request, parent, parent_payload),
        "priority": request.priority,
        "encoding": request.encoding != "utf-8" and request.encoding,
        "callback": _method_name(spider, request.callback),
        "errback": _method_name(spider, request.errback),
    }
    values: dict[str, Any] = {
        "meta": _lasting_meta(request),
        "cb_kwargs": request.cb_kwargs,
        "cookies": request.cookies,
        "flags": request.flags,
    }
    values = {key: value for key, value in values.items() if value}
    if not type(request).__module__.startswith("scrapy."):
        values["subclass"] = (type(request), getattr(request, "__dict__", {}))
    return {key: value for key, value in payload.items() if value} | _stored(values)


def _stored(values: dict[str, Any]) -> dict[str, Any]:
    try:
        copy: dict[str, Any] = orjson.loads(orjson.dumps(values, option=_EXACT))
        if copy == values:
            return copy
    except TypeError:
        pass
    try:
        return {"pickled": b64encode(pickle.dumps(values)).decode()}
    except Exception as error:
        raise Unstorable(str(error)) from None


def _own_headers(
    request: Request, parent: Request | None, parent_payload: Mapping[str, Any]
) -> list[tuple[str, str]]:
    """A copy of a page's request has the middlewares' headers, and among them may be secrets."""
    added = set(parent.headers.to_tuple_list()) if parent else set()
    added -= {tuple(pair) for pair in parent_payload.get("headers", ())}
    is_copy = parent is not None and request.parent_id == parent.id
    is_copy = is_copy and added <= set(request.headers.to_tuple_list())
    secret = ("cookie", "authorization", "proxy-authorization")
    return [
        pair
        for pair in request.headers.to_tuple_list()
        if not (pair in added and (is_copy or pair[0].lower() in secret))
    ]


def _lasting_meta(request: Request) -> dict[str, Any]:
    given = request.meta
    meta = {
        key: value
        for key, value in given.items()
        if key not in _TRANSIENT and not str(key).startswith("crawlproj_")
    }
    if "retry_times" in given and (request.dont_filter or given.get("skip_dupefilter_once")):
        # The spider is retrying, as with `get_retry_request`, and only this count ends that.
        meta["retry_times"] = given["retry_times"]
    if "proxy" in meta and meta["proxy"] == given.get(CHOSEN_PROXY):
        del meta["proxy"]
    if "@" in request.url or "http_user" in meta:
        parts = urlsplit(request.url)
        if parts.username:
            meta["http_user"] = unquote(parts.username)
            meta["http_pass"] = unquote(parts.password or "")
        if "http_user" in meta:
            port = f":{443 if parts.scheme == 'https' else 80}"
            host = parts.netloc.rpartition("@")[2].removesuffix(port)
            meta.setdefault(AUTH_ORIGIN, f"{parts.scheme}://{host}")
    return meta


def _method_name(spider: Spider, method: Any) -> str | None:
    if method is None:
        return None
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) != method:
        raise Unstorable(f"its callback {name or method} is not a method of the spider")
    return name


def from_payload(
    url: str, payload: Mapping[str, Any], meta: dict[str, Any], spider: Spider
) -> Request:
    values = pickle.loads(b64decode(payload["pickled"])) if "pickled" in payload else payload
    cls, attributes = values.get("subclass", (Request, None))
    request: Request = cls.__new__(cls)
    # A subclass's own __init__ has made these values, and would work on them a second time.
    Request.__init__(
        request,
        url,
        callback=_method(spider, payload.get("callback")),
        errback=_method(spider, payload.get("errback")),
        method=payload.get("method", "GET"),
        headers=payload.get("headers"),
        body=b64decode(payload.get("body", "")),
        encoding=payload.get("encoding", "utf-8"),
        priority=payload.get("priority", 0),
        cookies=values.get("cookies"),
        flags=values.get("flags"),
        cb_kwargs=values.get("cb_kwargs"),
        meta=values.get("meta", {}) | meta,
    )
    if attributes:
        vars(request).update(attributes)
    return request


def _method(spider: Spider, name: str | None) -> Any:
    if name and not hasattr(spider, name):
        raise InputError(f"the job has requests for {name}, which the spider no longer has.")
    return getattr(spider, name) if name else None
