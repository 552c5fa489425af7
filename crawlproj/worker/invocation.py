"""The command that started this crawl: how to run it again, for a worker or for a resume."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from crawlproj.config.secrets import HIDDEN, PUBLIC_HEADERS, Secrets
from crawlproj.config.seeds import without_login

TYPED = "CRAWLPROJ_TYPED"
"""The setting in which our commands leave their words, less the program's name."""
HANDOVER = "CRAWLPROJ_HANDOVER"
"""A setting and an environment variable: as JSON, the `arguments` and `settings` of `crawl site`.

Unlike a command line, the environment is hidden from other users.
"""
BRIEF = "CRAWLPROJ_BRIEF"
"""The setting by which a command that tells the results itself keeps the summary short."""
REPLY = "CRAWLPROJ_REPLY"
"""In the environment: a descriptor on which to name the job folder, once it is open."""
_SECRET_VALUE = re.compile(r"^((?:-[as])?(?:header\.[^=]*|login\.[^=]*|\w+_PASS\w*)=).*", re.DOTALL)


def program() -> str:
    return "crawlproj" if Path(sys.argv[0]).name == "crawlproj" else "scrapy"


@dataclass(frozen=True)
class Invocation:
    """`words` is empty when a script has started the crawl."""

    words: list[str]
    handover: str | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any] | Any) -> Invocation:
        words = settings.get(TYPED)
        if settings.get(BRIEF):
            words = []  # Such a command starts afresh each time, so there is no resume line.
        elif words is None:
            # Scrapy's own commands take their name out of sys.argv.
            start = len(sys.orig_argv) - len(sys.argv)
            is_scrapy = "scrapy" in Path(sys.argv[0]).parts[-2:]
            words = sys.orig_argv[start:] if is_scrapy else []
        return cls(list(words), settings.get(HANDOVER))

    def for_worker(self) -> tuple[list[str], dict[str, str]]:
        """The words of `crawlproj`, and what to add to the environment."""
        return (["crawl", "site"], {HANDOVER: self.handover}) if self.handover else (self.words, {})

    def resume_line(self, secrets: Secrets) -> str | None:
        """The command as it was typed, less its secrets."""
        if not self.words:
            return None
        command = shlex.join([program(), *(secrets.hide(_public(word)) for word in self.words)])
        note = f", with your secrets for {HIDDEN}" if HIDDEN in command else ""
        return f"To go on from here{note}: {command}"

    @staticmethod
    def announce(folder: Path) -> None:
        if descriptor := os.environ.pop(REPLY, None):
            with suppress(OSError):
                os.write(int(descriptor), orjson.dumps(str(folder.absolute())) + b"\n")


def _public(word: str) -> str:
    name, equals, value = word.partition("=")
    if name.endswith("store"):
        return f"{name}={public_address(value)}"
    if name.endswith("DEFAULT_REQUEST_HEADERS"):
        with suppress(ValueError, AttributeError):
            headers = orjson.loads(value).items()
            shown = {k: v if PUBLIC_HEADERS.fullmatch(k) else HIDDEN for k, v in headers}
            return f"{name}={orjson.dumps(shown).decode()}"
    parts = (without_login(part) for part in re.split(r"([\s,]+)(?=\w+://)", value))
    return _SECRET_VALUE.sub(rf"\1{HIDDEN}", name + equals + "".join(parts))


def public_address(store: str | None) -> str | None:
    """A database's URL without its password."""
    if store is None:
        return None
    user = re.match(r"\w+://([^:@/]*)(?::.*)?@", store)
    address = without_login(store, f"{user[1]}@" if user else "")
    return re.sub(r"(?<=[?&])(?:ssl)?password=[^&]*&?", "", address).rstrip("?&")
