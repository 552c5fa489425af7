"""The log in the job folder, kept free of secrets."""

import logging
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Self

from scrapy import logformatter
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from crawlproj.config.seeds import HIDDEN
from crawlproj.store.files import writing_to

_ERRORS_SHOWN = 3


class LogFormatter(logformatter.LogFormatter):
    """Makes no log record for each page unless the level would show it."""

    verbose = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter.verbose = _level(crawler.settings) <= logging.DEBUG
        return formatter

    def crawled(self, *arguments: Any, **named: Any) -> Any:
        return super().crawled(*arguments, **named) if self.verbose else None

    def scraped(self, *arguments: Any, **named: Any) -> Any:
        return super().scraped(*arguments, **named) if self.verbose else None


class _File(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the commit."""


class _Errors(logging.Handler):
    """Shows the first few errors on the console, a line each."""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._say, self._left = say, _ERRORS_SHOWN

    def emit(self, record: logging.LogRecord) -> None:
        if self._left:
            self._left -= 1
            error = record.exc_info[1] if record.exc_info else None
            cause = f": {type(error).__name__}: {error}" if error else ""
            for frame in traceback.extract_tb(error.__traceback__ if error else None)[-1:]:
                cause += f" ({Path(frame.filename).name}, line {frame.lineno})"
            self._say(f"{record.getMessage()[:300].removesuffix(' (referer: None)')}{cause}")


class CrawlLog:
    def __init__(
        self,
        path: Path,
        settings: BaseSettings,
        secrets: Collection[str],
        say: Callable[[str], None],
    ) -> None:
        with writing_to(path):
            file = _File(path, encoding="utf-8", errors="backslashreplace")
        file.setLevel(min(_level(settings), logging.INFO))
        file.setFormatter(logging.Formatter(settings["LOG_FORMAT"], settings["LOG_DATEFORMAT"]))
        self._handlers: list[logging.Handler] = [file]
        if not settings.getbool("LOG_ENABLED"):
            self._handlers.append(_Errors(say))
        for handler in self._handlers:
            logging.root.addHandler(handler)
        self._make_record = logging.getLogRecordFactory()
        self._secrets = secrets
        if secrets:
            logging.setLogRecordFactory(self._make_clean_record)

    def _make_clean_record(self, *arguments: Any, **named: Any) -> logging.LogRecord:
        record = self._make_record(*arguments, **named)
        record.msg, record.args = hide(record.getMessage(), self._secrets), None
        if record.exc_info:
            trace = logging.Formatter().formatException(record.exc_info)
            record.exc_text = hide(trace, self._secrets)
        return record

    def close(self) -> None:
        logging.setLogRecordFactory(self._make_record)
        for handler in self._handlers:
            logging.root.removeHandler(handler)


def hide(text: str, secrets: Collection[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def _level(settings: BaseSettings) -> int:
    level = settings["LOG_LEVEL"]
    return level if isinstance(level, int) else logging.getLevelNamesMapping()[level.upper()]
