"""A job's cookie jars. What sites set in them is shared with its other workers and later runs."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from crawlproj.model import StoredCookie
from crawlproj.net.cookie_file import Cookie
from crawlproj.net.cookies import Cookies

_LOGGED_IN = StoredCookie("logged in", "")


class CookieJars:
    """The default jar, named "", and one for each `cookiejar` that a spider names."""

    def __init__(self, file: Path | None) -> None:
        self._jars: defaultdict[str, Cookies] = defaultdict(Cookies)
        self._changes: dict[str, str] = {}
        self._given: dict[str, str] = {}
        """A digest of each cookie in the user's file. The file's own values are never stored."""
        self.secrets: list[str] = []
        for cookie in self._jars[""].load(file) if file else ():
            self.secrets.append(cookie.value)
            self._given[_key("", cookie)] = xxh3_64_hexdigest(ascii(cookie.value).encode())
        self.logged_in = False
        """The job has sent a form, so its cookies may stand for a login."""

    def __bool__(self) -> bool:
        return any(self._jars.values())

    def header_for(self, jar: str, url: str) -> str | None:
        return self._jars[jar].header_for(url) if jar in self._jars else None

    def receive(self, jar: str, url: str, values: Sequence[bytes | str]) -> None:
        for cookie in self._jars[jar].receive(url, values):
            key = _key(jar, cookie)
            self._changes[key] = json.dumps([jar, cookie, self._given.get(key)])

    def note_login(self) -> None:
        if not self.logged_in:
            self.logged_in = True
            self._changes[_LOGGED_IN.key] = _LOGGED_IN.data

    def take_changes(self) -> list[StoredCookie]:
        changes, self._changes = self._changes, {}
        return [StoredCookie(*change) for change in changes.items()]

    def accept(self, stored: list[StoredCookie]) -> None:
        """Take what another worker or an earlier run has stored."""
        for key, data in stored:
            if key == _LOGGED_IN.key:
                self.logged_in = True
            elif key not in self._changes:
                jar, cookie, replaced = json.loads(data)
                # A new value in the user's file is newer than what a site made of the old one.
                if self._given.get(key, replaced) == replaced:
                    self._jars[jar].store(Cookie(*cookie))


def _key(jar: str, cookie: Cookie) -> str:
    return json.dumps([jar, cookie.domain, cookie.path, cookie.name])
