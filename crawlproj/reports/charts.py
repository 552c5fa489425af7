"""The figures behind the HTML report's charts."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from crawlproj.console import counted
from crawlproj.reports.graph import Page
from crawlproj.reports.verdicts import outcome

_MOST_OUTCOMES = 7
_MOST_COLUMNS = 10
_MOST_PERIODS = 48
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5)
_PERIODS = {
    1: "second", 2: "2 seconds", 5: "5 seconds", 15: "15 seconds", 60: "minute",
    300: "5 minutes", 900: "15 minutes", 3600: "hour", 21_600: "6 hours", 86_400: "day",
    604_800: "week", 2_592_000: "30 days", 31_536_000: "year",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Bar:
    """One bar of a chart. Its tone is a class of the style sheet."""

    label: str
    value: int
    tone: str = "plain"


def tone(page: Page) -> str:
    if page.error or (page.status or 0) >= 400:
        return "bad"
    return "good" if page.is_good else "warn"


def by_outcome(pages: Sequence[Page]) -> list[Bar]:
    counts = Counter((outcome(page), tone(page)) for page in pages).most_common()
    bars = [Bar(label, number, kind) for (label, kind), number in counts]
    if len(bars) <= _MOST_OUTCOMES:
        return bars
    shown, rest = bars[: _MOST_OUTCOMES - 1], bars[_MOST_OUTCOMES - 1 :]
    return [*shown, Bar(counted(len(rest), "other"), sum(bar.value for bar in rest))]


def by_depth(pages: Sequence[Page]) -> list[Bar]:
    """A deep crawl gets a column for each range of depths."""
    deepest = max((page.depth for page in pages), default=-1)
    step = max(0, deepest) // _MOST_COLUMNS + 1
    counts = Counter(page.depth // step for page in pages)
    return [
        Bar(f"{first}–{first + step - 1}" if step > 1 else str(first), counts[first // step])
        for first in range(0, deepest + 1, step)
    ]


def by_response_time(times: Sequence[float]) -> list[Bar]:
    counts = Counter(bisect_right(_SECONDS, seconds) for seconds in times)
    labels = [f"<{seconds:g}" for seconds in _SECONDS] + [f"{_SECONDS[-1]}+"]
    slow = bisect_right(_SECONDS, 1)
    return [
        Bar(label, counts[number], "warn" if number >= slow else "plain")
        for number, label in enumerate(labels)
    ]


def over_time(pages: Sequence[Page]) -> tuple[list[Bar], str]:
    """The URLs fetched in each period, and the name of that period."""
    stamps = Counter(page.fetched_at for page in pages if page.fetched_at)
    moments = {int(datetime.fromisoformat(stamp).timestamp()): n for stamp, n in stamps.items()}
    if not moments:
        return [], "second"
    first, span = min(moments), max(moments) - min(moments)
    step = next((step for step in _PERIODS if span // step < _MOST_PERIODS), max(_PERIODS))
    counts: Counter[int] = Counter()
    for moment, number in moments.items():
        counts[(moment - first) // step] += number
    form = "%H:%M:%S" if step < 60 else "%H:%M" if span < 86_400 else "%Y-%m-%d %H:%M"
    bars = [
        Bar(datetime.fromtimestamp(first + period * step, UTC).strftime(form), counts[period])
        for period in range(span // step + 1)
    ]
    return bars, _PERIODS[step]
