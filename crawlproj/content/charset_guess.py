"""Judge from the bytes alone which legacy encoding a text is in.

Firefox's detector, which frostwork carries and Scrapy uses, gives the answer. chardet knows more
encodings and languages, and corrects it where the evidence is clear.
"""

import re
from typing import NamedTuple

from frostwork import encoding as whatwg

_WESTERN = "windows-1252"

# chardet's name for each encoding that it may answer with. Left to itself it also offers ones that
# the web does not use, and reads Western pages as ISO-8859-3.
_MULTI_BYTE = {
    "shift_jis": "cp932",
    "euc-jp": "euc_jis_2004",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "euc-kr": "cp949",
}
_CANDIDATES = {
    **_MULTI_BYTE,
    **{f"windows-{n}": f"cp{n}" for n in (874, *range(1250, 1259))},
    **{f"iso-8859-{n}": f"iso8859-{n}" for n in (2, 5, 6, 7, 8)},
    "ibm866": "cp866",
    "koi8-r": "koi8-r",
    "koi8-u": "koi8-u",
    "x-mac-cyrillic": "mac-cyrillic",
}
_LATIN = {"iso-8859-2", *(f"windows-{n}" for n in (1250, 1252, 1254, 1257, 1258))}
_WHATWG_NAMES = {codec: name for name, codec in _CANDIDATES.items()}

# chardet's confidence for a right answer on a page of text is mostly between 0.3 and 0.9.
_UNSURE = 0.1
_SURE = 0.3
_CLEAR_LEAD = 0.06
_ENOUGH_BYTES = 16

_WINDOW = 256 * 1024
_SAMPLE_SIZE = 8 * 1024
_ASCII = bytes(range(128))
_NON_ASCII = re.compile(rb"[\x80-\xff]")
_LONG_ASCII = re.compile(rb"(?<![\0-\x7f])[\0-\x7f]{200,}")
# No byte of a multi-byte character is one of these, so cutting at them splits none.
_PHRASE = re.compile(rb'[^<>"\r\n]+')
_WORD = re.compile(rb"[A-Za-z\x80-\x9f\xa1-\xff]{2,}")


class _Opinion(NamedTuple):
    """chardet's answer."""

    encoding: str
    confidence: float
    language: str | None = None


def count_characters(body: bytes, encoding: str) -> tuple[int, int]:
    """How many non-ASCII characters are well formed in this encoding, and how many are not."""
    window = _window(body)
    text = whatwg.decode(window, encoding)
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    if encoding == "utf-8":
        # Pages that were once converted badly hold well-formed replacement characters.
        written = window.count("\ufffd".encode())
        return good + written, bad - written
    return good, bad


def text_sample(body: bytes) -> bytes:
    """The phrases with non-ASCII bytes. Markup would dilute them, and declarations sway chardet."""
    sample = bytearray()
    for match in _PHRASE.finditer(_window(body)):
        if not match[0].isascii():
            sample += _from_first_non_ascii(match[0], _SAMPLE_SIZE) + b"\n"
            if len(sample) > _SAMPLE_SIZE:
                break
    return bytes(sample)


def guess(body: bytes, url: str | None = None) -> str:
    """The likeliest encoding of a text for which none is declared. The URL's country is a hint."""
    sample, window = text_sample(body), _window(_LONG_ASCII.sub(_both_ends, body))
    firefox = _ask_firefox(window, url)
    if firefox in _LATIN and _differs_only_outside_words(window, firefox):
        firefox = _WESTERN  # Lone signs, such as £ and ¶, say nothing about a language.
    other = _ask_chardet(sample)
    if other.confidence < _SURE and (damaged := _damaged_multi_byte(sample)):
        return damaged
    return other.encoding if _corrects(other, firefox, sample) else firefox


def _differs_only_outside_words(text: bytes, encoding: str) -> bool:
    words = b" ".join(_WORD.findall(text))
    return whatwg.decode(words, encoding) == whatwg.decode(words, _WESTERN)


def _corrects(other: _Opinion, firefox: str, sample: bytes) -> bool:
    """chardet scores all of the text, so the words around a few foreign ones can mislead it."""
    if firefox not in _CANDIDATES:
        return True  # Such as ISO-8859-4, which is far more often a wrong guess than a right one.
    if other.encoding == firefox or other.language == "en":
        return False
    if other.encoding in _LATIN and firefox not in _LATIN:
        return False
    if other.encoding not in _LATIN and _count_non_ascii(sample) < _ENOUGH_BYTES:
        return False
    return other.confidence - _ask_chardet(sample, firefox).confidence >= _CLEAR_LEAD


def likelier(sample: bytes, header: str, page: str) -> str:
    """Settle two declarations that differ. Where they read alike, the header's has precedence."""
    if whatwg.decode(sample, header) == whatwg.decode(sample, page):
        return header
    likeliest = guess(sample)
    from_header, from_page = (_distance(sample, name, likeliest) for name in (header, page))
    if from_header != from_page:
        return header if from_header < from_page else page
    # Servers add Latin-1 to every response by default; any other label was someone's choice.
    return page if header == _WESTERN else header


def overrule(sample: bytes, declared: str) -> str | None:
    """Another encoding, if both detectors name it and most of the text reads differently in it."""
    if _count_non_ascii(sample) < _ENOUGH_BYTES:
        return None
    # The quicker detector goes first, on little text: nearly all declarations are right.
    suspected = _ask_firefox(sample[: sample.find(b"\n", 512) + 1] or sample)
    if _distance(sample, declared, suspected) < 0.6:
        return None
    name, confidence, _ = _ask_chardet(sample)
    # One alphabet can pass for another: Greek capitals look like Russian in KOI8-R.
    needed = _UNSURE if declared == _WESTERN or {name, declared} & _MULTI_BYTE.keys() else _SURE
    if confidence < needed or _distance(sample, name, suspected) > 0.1:
        return None
    return name if confidence > 2 * _ask_chardet(sample, declared).confidence else None


def _window(body: bytes) -> bytes:
    return body if len(body) <= _WINDOW else _from_first_non_ascii(body, _WINDOW)


def _both_ends(run: re.Match[bytes]) -> bytes:
    """ASCII far from other bytes is no evidence, and would crowd them out of the window."""
    return run[0][:100] + run[0][-100:]


def _from_first_non_ascii(data: bytes, size: int) -> bytes:
    """At most `size` bytes, with a few words of context before the first that matters."""
    first = _NON_ASCII.search(data)
    start = max(first.start() - 200, 0) if first else 0
    return data[start : start + size]


def _count_non_ascii(sample: bytes) -> int:
    return len(sample.translate(None, _ASCII))


def _distance(sample: bytes, encoding: str, other: str) -> float:
    """The share of the words with non-ASCII characters that two encodings read differently."""
    if encoding == other:
        return 0.0
    pairs = zip(
        whatwg.decode(sample, encoding).replace("\n", " ").split(" "),
        whatwg.decode(sample, other).replace("\n", " ").split(" "),
        strict=False,
    )
    differ = [one != two for one, two in pairs if not one.isascii()]
    return sum(differ) / max(len(differ), 1)


def _damaged_multi_byte(sample: bytes) -> str | None:
    """One bad byte makes both detectors rule an encoding out, so ask again without such bytes."""
    for name, codec in _MULTI_BYTE.items():
        good, bad = count_characters(sample, name)
        if 0 < bad * 20 <= good:
            mended = whatwg.decode(sample, name).replace("\ufffd", "").encode(codec, "ignore")
            if _ask_chardet(mended).encoding == name == _ask_firefox(mended):
                return name
    return None


def _ask_firefox(sample: bytes, url: str | None = None) -> str:
    return whatwg.autodetect_encoding(sample, url=url).lower()


def _ask_chardet(sample: bytes, only: str | None = None) -> _Opinion:
    import chardet  # Its models take time and memory to load, and most crawls never need them.

    if only is not None and only not in _CANDIDATES:
        return _Opinion(only, 0.0)
    found = chardet.detect(
        sample,
        include_encodings=[_CANDIDATES[only]] if only else list(_CANDIDATES.values()),
        compat_names=False,
        no_match_encoding=None,
        empty_input_encoding=None,
    )
    name = _WHATWG_NAMES.get(found["encoding"] or "")
    return _Opinion(name, found["confidence"], found["language"]) if name else _Opinion(_WESTERN, 0)
