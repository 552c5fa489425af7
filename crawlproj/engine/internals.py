"""Scrapy's signals, at next to no cost where nobody listens. It sends four for each page."""

from collections.abc import Callable
from typing import Any

from pydispatch import dispatcher
from scrapy.signalmanager import SignalManager

Answers = list[tuple[Callable[..., Any], Any]]


class Signals(SignalManager):
    def send_catch_log(self, signal: object, **kwargs: Any) -> Answers:
        return super().send_catch_log(signal, **kwargs) if _is_heard(signal) else []

    async def send_catch_log_async(self, signal: object, **kwargs: Any) -> Answers:
        return await super().send_catch_log_async(signal, **kwargs) if _is_heard(signal) else []


def _is_heard(signal: object) -> bool:
    for by_signal in dispatcher.connections.values():
        if signal in by_signal or dispatcher.Any in by_signal:
            return True
    return False
