"""Judge from the bytes alone which legacy encoding a text is in.

chardet is the better judge of a page of text. On a few words it is unsure, and Firefox's detector,
which frostwork carries, does better.
"""

import re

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
_WHATWG_NAMES = {codec: name for name, codec in _CANDIDATES.items()}

# chardet's confidence for a right answer on a page of text is mostly between 0.3 and 0.9.
_UNSURE = 0.1
_SURE = 0.3
_ENOUGH_BYTES = 16

_WINDOW = 256 * 1024
_SAMPLE_SIZE = 8 * 1024
_ASCII = bytes(range(128))
_NON_ASCII = re.compile(rb"[\x80-\xff]")
# No byte of a multi-byte character is one of these, so cutting at them splits none.
_PHRASE = re.compile(rb'[^<>"\r\n]+')
_PART_OF_WORD = re.compile(rb"[\x80-\xff][A-Za-z\x80-\xff]|[A-Za-z][\x80-\xff]")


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


def guess(sample: bytes) -> str:
    """The likeliest encoding of a text for which none is declared."""
    if not _PART_OF_WORD.search(sample):
        return _WESTERN  # Lone signs, such as £ and », say nothing about a language.
    name, confidence = _ask_chardet(sample)
    if confidence < _SURE and (damaged := _damaged_multi_byte(sample)):
        return damaged
    second_opinion = _ask_firefox(sample)
    if second_opinion == _WESTERN:
        convincing = confidence >= _SURE and _count_non_ascii(sample) >= _ENOUGH_BYTES
    else:
        convincing = confidence >= _UNSURE
    return name if convincing else second_opinion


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
    name, confidence = _ask_chardet(sample)
    # One alphabet can pass for another: Greek capitals look like Russian in KOI8-R.
    needed = _UNSURE if declared == _WESTERN or {name, declared} & _MULTI_BYTE.keys() else _SURE
    if confidence < needed or _distance(sample, name, suspected) > 0.1:
        return None
    return name if confidence > 2 * _ask_chardet(sample, declared)[1] else None


def _window(body: bytes) -> bytes:
    return body if len(body) <= _WINDOW else _from_first_non_ascii(body, _WINDOW)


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
            if _ask_chardet(mended)[0] == name == _ask_firefox(mended):
                return name
    return None


def _ask_firefox(sample: bytes) -> str:
    return whatwg.autodetect_encoding(sample).lower()


def _ask_chardet(sample: bytes, only: str | None = None) -> tuple[str, float]:
    import chardet  # Its models take time and memory to load, and most crawls never need them.

    if only is not None and only not in _CANDIDATES:
        return only, 0.0
    found = chardet.detect(
        sample,
        include_encodings=[_CANDIDATES[only]] if only else list(_CANDIDATES.values()),
        compat_names=False,
        no_match_encoding=None,
        empty_input_encoding=None,
    )
    name = _WHATWG_NAMES.get(found["encoding"] or "")
    return (name, found["confidence"]) if name else (_WESTERN, 0.0)
