"""A user's own Request as JSON in the store, and back."""

from base64 import b64decode, b64encode
from typing import Any

import orjson
from scrapy import Request, Spider

from crawlproj.errors import InputError
from crawlproj.run.visit import VISIT
from crawlproj.urls import origin_of

_TRANSIENT = (VISIT, "verbatim_url", "depth", "download_latency", "redirect_times")
# These would come back as something else.
_EXACT = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
_FOR_ONE_ORIGIN = ("authorization", "cookie", "host")


def to_payload(request: Request, spider: Spider) -> dict[str, Any]:
    """Holds only what differs from a plain GET."""
    try:
        payload = {
            "method": request.method != "GET" and request.method,
            "body": b64encode(request.body).decode(),
            "headers": request.headers.to_tuple_list(),
            "cookies": request.cookies,
            "meta": _lasting_meta(request),
            "cb_kwargs": request.cb_kwargs,
            "flags": request.flags,
            "callback": _method_name(spider, request.callback),
            "errback": _method_name(spider, request.errback),
        }
        stored: dict[str, Any] = orjson.loads(
            orjson.dumps({key: value for key, value in payload.items() if value}, option=_EXACT)
        )
    except TypeError as error:
        raise InputError(f"{request} cannot be stored as JSON: {error}") from None
    return stored


def _lasting_meta(request: Request) -> dict[str, Any]:
    meta = {key: value for key, value in request.meta.items() if key not in _TRANSIENT}
    if "@" in str(meta.get("proxy")):
        # One that was copied from the response's meta is a middleware's, which will set it again.
        visit = request.meta.get(VISIT)
        if meta.pop("proxy") != (visit and visit.request and visit.request.meta.get("proxy")):
            raise InputError(
                f"{request} cannot be stored: its proxy has a login. Give it as -a proxy, or set"
                " it in a downloader middleware"
            )
    return meta


def _method_name(spider: Spider, method: Any) -> str | None:
    if method is None:
        return None
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) != method:
        raise TypeError(f"its callback {name or method} is not a method of the spider")
    return name


def request_arguments(payload: dict[str, Any]) -> dict[str, Any]:
    """For Request, but for its meta and callbacks."""
    arguments = {
        key: payload[key] for key in ("method", "headers", "cookies", "flags") if key in payload
    }
    return arguments | {
        "body": b64decode(payload.get("body", "")),
        "cb_kwargs": payload.get("cb_kwargs"),
    }


def redirected(payload: dict[str, Any], status: int, url: str, target: str) -> dict[str, Any]:
    """The request that a browser would make next."""
    payload = dict(payload)
    dropped: tuple[str, ...] = ()
    method = payload.get("method", "GET")
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        payload.pop("method", None)
        payload.pop("body", None)
        dropped = ("content-type", "content-length")
    if origin_of(url) != origin_of(target):
        payload.pop("cookies", None)
        dropped += _FOR_ONE_ORIGIN
    if "headers" in payload:
        payload["headers"] = [pair for pair in payload["headers"] if pair[0].lower() not in dropped]
    return payload
