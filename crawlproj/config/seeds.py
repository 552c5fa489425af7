"""The seeds as the user gave them, made into URLs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes

from crawlproj.config.secrets import HIDDEN
from crawlproj.errors import InputError
from crawlproj.urls import parse, resolve, route_of

_HAS_SCHEME = re.compile(r"[a-z][a-z\d+.-]*:/", re.IGNORECASE)
_TWO_URLS = re.compile(r"[^?#]*,https?://")
_HOST = re.compile(r"[\w.-]+|\[.*\]")
_LOGIN = re.compile(r"(?:(?<=//)|^(?![a-zA-Z][\w+.-]*://))[^/\s][^\s]*@")


@dataclass(slots=True)
class Seed:
    """A URL to start from, apart from the login that it was given with."""

    url: str
    guessed: bool
    """It was given without a scheme."""
    login: bytes | None
    hash_route: str = ""


class Seeds:
    """Can be gone through more than once, and keeps none of a file's seeds in memory."""

    def __init__(self, typed: Iterable[str], file: Path | None, *, routes: bool = False) -> None:
        """With `routes`, a seed keeps its hash route."""
        self._routes = routes
        self._typed = list(typed)
        self._path = file
        self.passed_over = 0

    def __iter__(self) -> Iterator[Seed]:
        for text in self._typed:
            _check_typed(text)
            yield self._parse(text, "-a seed")
        if self._path:
            from crawlproj.config.seedfile import SeedFile

            file = SeedFile(self._path)
            where = str(self._path)
            for text in file:
                yield self._parse(text, where)
            self.passed_over = file.passed_over

    def _parse(self, text: str, where: str) -> Seed:
        seed = parse_seed(text, where)
        seed.hash_route = route_of(text) if self._routes else ""
        return seed


def _check_typed(text: str) -> None:
    if text.endswith((".txt", ".csv", ".tsv")) and Path(text).is_file():
        raise InputError(f"-a seed: {text} is a file. Did you mean -a seeds={text}?")
    if _TWO_URLS.match(text):
        raise InputError("-a seed: separate several URLs with spaces, not commas.")


def parse_seed(text: str, where: str) -> Seed:
    guessed = not _HAS_SCHEME.match(text)
    full = f"https://{text.removeprefix('//')}" if guessed else text
    url = resolve(full)
    parsed = parse(full)
    is_path = guessed and text.startswith(("/", ".", "~")) and not text.startswith("//")
    if url is None or parsed is None or is_path or not _HOST.fullmatch(parsed.hostname):
        escape = " In a password, write # / ? as %23 %2F %3F." if "@" in text else ""
        raise InputError(f"{where}: {without_login(text)!r} is not an http or https URL.{escape}")
    login = None
    if "@" in text and (parsed.username or parsed.password):
        login = unquote_to_bytes(f"{parsed.username}:{parsed.password}")
    return Seed(url, guessed, login)


def without_login(text: str, instead: str = f"{HIDDEN}@") -> str:
    """For text that may be a malformed URL, so it errs towards hiding too much."""
    return _LOGIN.sub(instead, text) if "@" in text and ":" in text else text
