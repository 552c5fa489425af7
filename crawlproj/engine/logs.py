"""The log in the job folder, kept free of secrets."""

import logging
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scrapy.settings import BaseSettings

from crawlproj.config.secrets import Secrets
from crawlproj.store.files import writing_to

_ERRORS_SHOWN = 3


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
    """Adds crawl.log to Python's logging, and takes secrets out of every log record."""

    def __init__(
        self,
        path: Path,
        settings: BaseSettings,
        secrets: Secrets,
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
        logging.setLogRecordFactory(self._make_clean_record)

    def _make_clean_record(self, *arguments: Any, **named: Any) -> logging.LogRecord:
        record = self._make_record(*arguments, **named)
        if not self._secrets:
            return record
        record.msg, record.args = self._secrets.hide(record.getMessage()), None
        if record.exc_info:
            trace = logging.Formatter().formatException(record.exc_info)
            record.exc_text = self._secrets.hide(trace)
        return record

    def close(self) -> None:
        logging.setLogRecordFactory(self._make_record)
        for handler in self._handlers:
            logging.root.removeHandler(handler)


def logs_debug(settings: BaseSettings) -> bool:
    """Scrapy lets every record be made, and filters them in its handlers."""
    return _level(settings) <= logging.DEBUG


def _level(settings: BaseSettings) -> int:
    level = settings["LOG_LEVEL"]
    return level if isinstance(level, int) else logging.getLevelNamesMapping()[level.upper()]
