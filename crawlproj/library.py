"""`crawl` and `acrawl`: a crawl as a loop over its records.

Each call runs the crawl in a process of its own, since Scrapy's reactor can start only once and
needs the event loop to itself.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, cast

import orjson

from crawlproj.config.arguments import parse_arguments
from crawlproj.errors import CrawlFailed, InputError
from crawlproj.items import Record
from crawlproj.store.files import ITEMS, PAGES
from crawlproj.store.reader import JobReader
from crawlproj.worker.invocation import HANDOVER, REPLY

_POLL = 0.02
_SECONDS_TO_STOP = 2.0
_LONGEST_SEEDS = 50_000
"""Characters. More go by a file, as the size of an environment variable is limited."""


def crawl(
    seed: str | list[str] | None = None,
    /,
    *,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Generator[Record]:
    """Yield each record as it is committed. Keywords are the `-a` arguments.

    Leaving the loop stops the crawl. Raises InputError for a bad argument or setting, and
    CrawlFailed, after the last record, if the crawl could not finish.
    """
    order = _checked(seed, arguments, settings or {})

    def records() -> Generator[Record]:
        with closing(_Child(*order)) as child:
            while not child.has_ended:
                time.sleep(_POLL)
                yield from child.new_records()
            child.check()

    return records()


def acrawl(
    seed: str | list[str] | None = None,
    /,
    *,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> AsyncGenerator[Record]:
    """The same as `crawl`, for `async for`."""
    order = _checked(seed, arguments, settings or {})

    async def records() -> AsyncGenerator[Record]:
        child = _Child(*order)
        try:
            while not child.has_ended:
                await asyncio.sleep(_POLL)
                for record in child.new_records():
                    yield record
                    await asyncio.sleep(0)
            child.check()
        finally:
            child.close()

    return records()


def _checked(
    seed: str | list[str] | None, given: dict[str, Any], settings: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    arguments = {}
    for name, value in (given | ({"seed": seed} if seed else {})).items():
        # A keyword cannot hold a dot, so css={"price": ...} stands for css.price.
        named = value.items() if isinstance(value, Mapping) else [("", value)]
        for part, each in named:
            if each is not None:
                key = f"{name}.{part}".rstrip(".")
                arguments[key] = _text(key, each)
    parsed = parse_arguments(arguments)
    if not (parsed.seed or parsed.seeds or parsed.folder):
        raise InputError('Give a URL to start from: crawl("https://example.org/")')
    if parsed.warc and not settings.get("JOBDIR"):
        raise InputError('warc needs a folder that stays: settings={"JOBDIR": "archive"}')
    try:
        return arguments, orjson.loads(orjson.dumps(dict(settings), default=os.fspath))
    except TypeError as error:
        raise InputError(
            f"settings must be JSON values; name a class by its path ({error})"
        ) from None


def _text(name: str, value: Any) -> str:
    """The value as it would be typed after -a."""
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter in "aimsx" if value.flags & re.RegexFlag[letter.upper()])
        return f"(?{flags}){value.pattern}" if flags else value.pattern
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    if name != "seed":
        raise InputError(f"{name} takes one value, not a {type(value).__name__}.")
    return " ".join(map(str, value))


class _Child:
    """A crawl's process, and how far its records have been read."""

    def __init__(self, arguments: dict[str, str], settings: dict[str, Any]) -> None:
        self._stack = stack = ExitStack()
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlproj-")))
        self._console = scratch / "console"
        settings = {"JOBDIR": str(scratch / "job")} | {
            k: v for k, v in settings.items() if v is not None
        }
        if len(arguments.get("seed", "")) > _LONGEST_SEEDS and "seeds" not in arguments:
            (scratch / "seeds").write_text("\n".join(arguments.pop("seed").split()), "utf-8")
            arguments["seeds"] = str(scratch / "seeds")
        self._file = ITEMS if "each" in arguments else PAGES
        self._reader: JobReader | None = None
        self._position = 0
        self.has_ended = False
        self._reply, theirs = os.pipe()
        stack.callback(os.close, self._reply)
        os.set_blocking(self._reply, False)
        environment = os.environ | {
            HANDOVER: orjson.dumps({"arguments": arguments, "settings": settings}).decode(),
            REPLY: str(theirs),
            "SCRAPY_SETTINGS_MODULE": "crawlproj.settings",
            "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path),
        }
        with self._console.open("wb") as console, open(theirs, "wb"):  # noqa: PTH123
            # It ends when its standard input closes, so it cannot outlive this process.
            self._process = subprocess.Popen(
                [sys.executable, "-m", "crawlproj", "crawl", "site"],
                stdin=subprocess.PIPE,
                stderr=console,
                env=environment,
                pass_fds=[theirs],
                process_group=0,
            )

    def new_records(self) -> Iterator[Record]:
        self.has_ended = self._process.poll() is not None
        with suppress(BlockingIOError):
            if self._reader is None and (folder := os.read(self._reply, 1 << 16)):
                opened = JobReader(Path(orjson.loads(folder)))
                self._reader = self._stack.enter_context(closing(opened))
        if self._reader:
            with self._reader.snapshot():
                lines = self._reader.lines(self._file, self._position)
            for line in lines:
                self._position += len(line)
                yield cast("Record", orjson.loads(line))

    def check(self) -> None:
        if code := self._process.returncode:
            said = self._console.read_text(errors="replace").strip()
            _, is_error, error = said.rpartition("Error: ")
            if code < 0:
                raise CrawlFailed(f"the crawl's process was ended by signal {-code}")
            if code == 2:
                raise InputError(error)
            raise CrawlFailed(error if is_error else said or f"the crawl ended with code {code}")

    def close(self) -> None:
        self._process.terminate()
        try:
            self._process.communicate(timeout=_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            # That is safe: a job folder is whole at any moment.
            self._process.kill()
            self._process.wait()
        self._stack.close()
