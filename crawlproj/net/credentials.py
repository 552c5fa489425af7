"""The user's logins and headers, and the origins that may see them."""

from base64 import b64encode
from collections.abc import Mapping

from crawlproj.urls import origin_of


class Credentials:
    """The secret headers for each origin."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = {name.title(): value for name, value in headers.items()}
        self.by_origin: dict[str, dict[str, str]] = {}
        self.secrets = set(headers.values())

    def __bool__(self) -> bool:
        return bool(self._headers or self.by_origin)

    def add_seed(self, url: str, login: bytes | None = None) -> None:
        if self._headers or login:
            origin = origin_of(url)
            headers = self.by_origin.setdefault(origin, self._headers)
            if login:
                token = b64encode(login).decode()
                self.by_origin[origin] = {"Authorization": f"Basic {token}", **headers}
                self.secrets |= {token, login.partition(b":")[2].decode(errors="replace")}

    def move(self, seed: str, target: str) -> None:
        """Headers go along with a seed, but a login only to https on the very same host."""
        old, new = origin_of(seed), origin_of(target)
        if old in self.by_origin and not (old.startswith("https") and new.startswith("http:")):
            upgrade = new == old.replace("http:", "https:", 1)
            if headers := self.by_origin[old] if upgrade else self._headers:
                self.by_origin.setdefault(new, headers)
