"""The secrets that the user has given, which must not be printed, logged or archived."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus, unquote, urlsplit

HIDDEN = "***"
"""Stands for a secret in what the crawler prints."""
PUBLIC_HEADERS = re.compile(
    r"accept(-\w+)?|user-agent|referer|origin|from|host|dnt|pragma|connection|cache-control"
    r"|content-\w+|if-[\w-]+|sec-[\w-]+|upgrade-insecure-requests|x-requested-with",
    re.IGNORECASE,
)
"""Those that any browser sends. Any other header of the user's may be a key."""

_SHORTEST = 6
"""A shorter value would be found in other text by chance."""
_NAMES_A_SECRET = re.compile(r"token|key\b|secret|pass|pwd|auth\b|sig(nature)?\b|sess|cred", re.I)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w%.~+/=-]*[a-zA-Z\d]{16}")


class Secrets:
    """A set of values, and a way to take them out of any text."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._lengths: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= _SHORTEST and value not in self._values:
                raw = value.encode(errors="surrogateescape")
                spellings = {value, unquote(value), quote(raw, safe=""), quote_plus(raw)}
                self._values |= spellings
                self._lengths = sorted({*self._lengths, *map(len, spellings)}, reverse=True)

    def add_request(self, meta: Mapping[str, object]) -> None:
        """Those that a spider has put in a request's meta."""
        if "http_pass" in meta or "proxy" in meta:
            self.add([str(meta.get("http_pass", ""))])
            self.add_passwords([str(meta.get("proxy"))])

    def add_headers(self, headers: Mapping[str, str]) -> None:
        self.add(value for name, value in headers.items() if not PUBLIC_HEADERS.fullmatch(name))

    def add_passwords(self, urls: Iterable[str]) -> None:
        found = (urlsplit(url).password for url in urls if "[" not in url.rpartition("@")[0])
        self.add(filter(None, found))

    def hide(self, text: str) -> str:
        # A file of seeds may bring a million secrets, so the text is looked up and not searched.
        for length in self._lengths:
            parts = {text[at : at + length] for at in range(len(text) - length + 1)}
            for secret in parts & self._values:
                text = text.replace(secret, HIDDEN)
        return text


def query_secrets(url: str, *, by_looks: bool = True) -> list[str]:
    """The values in a seed's query that are named like a key, or that look like one."""
    pairs = (pair.partition("=") for pair in url.partition("?")[2].split("&"))
    return [
        value
        for name, _, value in pairs
        if _NAMES_A_SECRET.search(name) or (by_looks and _LOOKS_RANDOM.match(value))
    ]
