"""Judge from the bytes alone which legacy encoding a text is in."""

import re

from frostwork import encoding as whatwg


def count_characters(body: bytes, encoding: str) -> tuple[int, int]:
    text = whatwg.decode(body[: 1 << 20], encoding)
    bad = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - bad, bad


def text_sample(body: bytes) -> bytes:
    return b" ".join(re.findall(rb"[^<>]+", body[:65536]))


def likelier(sample: bytes, header: str, page: str) -> str:
    return page if guess(sample) == page else header


def overrule(sample: bytes, declared: str) -> str | None:
    return None


def guess(sample: bytes) -> str:
    return whatwg.autodetect_encoding(sample).lower()
