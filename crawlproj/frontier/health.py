"""A host's health: whether a bad answer is the URL's own, or a condition of the host that passes.

A bad answer is a *fault*, and faults are *alike* if they have the same signature. A fault is held,
with no record yet, until one of these happens:

- A later request gets another kind of answer. The host is then working, and the fault is final.
- Several alike come in a row. A *probe*, a page that was good a moment ago, is asked for again. If
  it gets the same answer the host is down: its URLs stay queued while the crawler backs off.
- The host has nothing else to ask for. A lone 404 is then final, and a 403 or 5xx needs a probe.

Nothing here does I/O or reads a clock. A check is a generator: it yields a URL to ask for, is sent
the answer, and returns a verdict.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from crawlproj.errors import Error
from crawlproj.model import HostInfo
from crawlproj.urls import origin_of

GOOD, FAILED = "good", "failed"
"""The signatures of a 2xx, and of all that asking again may change: no answer, a 5xx or a 429."""
_REFUSED = "refused"
"""That of any other 4xx. The servers behind one name may each refuse in their own way."""
NETWORK = "network"
"""Yielded in place of a URL, to ask whether any other host can be reached."""
RUN = 3
"""So many faults in a row may be a condition of the host."""
GRACE = 15.0
"""Seconds for which a host is waited for, when nothing shows that it has ever worked."""
_LONGEST_RUN = 48
_LONGEST_BACKOFF = 600.0
_BACKOFFS_BEFORE_DOUBT = 5
_COOKIE_HOPS = 3


class Verdict(Enum):
    """What a fault turned out to be."""

    OWN = auto()
    """The URL's own."""
    UNPROVEN = auto()
    """Probably the URL's own, but the probe may have come from a cache."""
    PASSED = auto()
    """The host's, and over already. The URL is asked for again."""
    OUTAGE = auto()
    """The host's. The URL stays queued."""
    DEAD = auto()
    """The host has never answered, and has had its last try."""


class Answer(NamedTuple):
    """What a request of a check got. Without a status, it got no answer."""

    status: int | None = None
    location: str | None = None
    cached: bool = False
    path: str = ""
    """Of the URL that was asked for, without its query."""

    @property
    def signature(self) -> str:
        if self.status is None or is_failure(self.status):
            return FAILED
        if self.location:
            # A login or maintenance page often gets the way back, in its query or after its path.
            page = self.location.partition("?")[0]
            prefix = page.removesuffix(self.path)
            return prefix if prefix.count("/") > 2 else page
        return GOOD if self.status < 400 else _REFUSED


@dataclass(slots=True, eq=False)
class Fault:
    """One bad answer."""

    url: str
    answer: Answer
    trouble: str
    """The answer in words."""
    sent_at: float
    arrived_at: float
    kind: Error | None = None
    """Why there was no answer."""
    on_verdict: Callable[[Verdict], None] = lambda verdict: None
    needs_proof: bool = False
    """It needs a probe even if it stays alone, as when it is about to use up the URL's retries."""
    repeatable: bool = False
    """A plain GET of the URL asks the same, and this was its first try."""
    may_pass: bool = True
    """False if waiting for a host that has never answered is not worth while."""


type Check = Generator[str, Answer, Verdict]


def is_failure(status: int) -> bool:
    """Whether asking again may give another answer."""
    return status >= 500 or status in (408, 429)


def _leads_back(url: str, answer: Answer) -> Generator[str, Answer, bool]:
    """Whether the URL's redirect was only there to set a cookie."""
    followed = {url}
    while answer.location and answer.location not in followed and len(followed) <= _COOKIE_HOPS:
        followed.add(answer.location)
        answer = yield answer.location
    return answer.location == url


class Health:
    """One host's state machine. It keeps what must last in the host's HostInfo."""

    def __init__(self, info: HostInfo) -> None:
        self._info, self._state = info, info.state
        self.changed = False
        """The store must be told."""
        self.held: list[Fault] = []
        self.is_checking = False
        self._long_run: str | None = None
        """The signature of a run that was found to be the URLs' own, and that still goes on."""
        self._limit = RUN
        """How many more of those start the next check. It grows through a broken area."""
        self._passed_at = -inf

    def is_backing_off(self, now: float) -> bool:
        return self._info.retry_at is not None and self._info.retry_at > now

    def has_answered(self, url: str) -> bool:
        return url[: url.index(":")] in self._state.answered

    # Events

    def answered(self, url: str) -> None:
        """Any response to any request."""
        if not self.has_answered(url):
            self._state.answered = [*self._state.answered, url[: url.index(":")]]
            self.changed = True

    def served(self, url: str, sent_at: float, *, repeatable: bool) -> None:
        """A good page."""
        state = self._state
        if self.held:
            self._release(GOOD, sent_at)
        if not self.held:
            self._long_run = None
        if state.backoffs:
            self._recover()
        state.streak, self.changed = 0, True
        state.https = state.https or url[4] == "s"
        if repeatable and state.first_good is None:
            state.first_good = url
        elif repeatable:
            state.last_good = [url, *state.last_good[:1]]

    def hold(self, fault: Fault) -> None:
        """Its `on_verdict` is called once, now or later."""
        signature = fault.answer.signature
        if self.is_backing_off(fault.arrived_at):
            fault.on_verdict(Verdict.OUTAGE)
        elif fault.sent_at < self._passed_at:
            fault.on_verdict(Verdict.PASSED)
        else:
            if signature != FAILED:
                self._release(signature, fault.sent_at)
            self.held.append(fault)
            self._state.streak += 1
            self.changed = True

    def _release(self, signature: str, sent_at: float) -> None:
        """An answer shows that the host was working when the unlike faults before it came."""
        # The end of a long run may have been a passing condition, which only a check can tell.
        kept = (signature, self._long_run if self._long_run != FAILED else None)
        if not self.is_checking:
            self._decide(
                Verdict.OWN, lambda f: f.arrived_at <= sent_at and f.answer.signature not in kept
            )

    def _decide(self, verdict: Verdict, applies: Callable[[Fault], bool]) -> None:
        decided = [fault for fault in self.held if applies(fault)]
        self.held = [fault for fault in self.held if fault not in decided]
        for fault in decided:
            fault.on_verdict(verdict)

    def abandon(self) -> None:
        """The run is ending, so nothing more will be learnt."""
        self._decide(Verdict.OUTAGE, lambda fault: True)

    # Checks

    def due_check(self, *, is_idle: bool) -> list[Fault]:
        """The alike faults to check now. `is_idle` says that no other answer is coming."""
        if self.is_checking or not self.held:
            return []
        state = self._state
        of_long_run = [fault for fault in self.held if fault.answer.signature == self._long_run]
        signature = (of_long_run or self.held)[-1].answer.signature
        run = [fault for fault in self.held if fault.answer.signature == signature]
        is_due = min(len(run), state.streak) >= (self._limit if of_long_run else RUN)
        # A good page, or a fault that differs, has ended the long run.
        is_over = of_long_run and (not state.streak or len(run) < len(self.held))
        if is_due or is_over or is_idle or state.backoffs or not self.has_answered(run[-1].url):
            self.is_checking = True
            return run
        return []

    def check(self, run: list[Fault], now: float, patience: float, *, reached: bool) -> Check:
        """`reached` says that the crawl has results. One without any starts afresh anyway."""
        fault, state = run[-1], self._state
        is_run = len(run) >= RUN or fault.answer.signature == self._long_run or state.backoffs > 0
        if not self.has_answered(fault.url):
            return (yield from self._check_unreached(fault, now, patience))
        if not (is_run or any(each.needs_proof for each in run)):
            return Verdict.OWN
        if state.first_good:
            return (yield from self._probe(run, is_run))
        if fault.answer.status is None:
            is_up = (yield f"{origin_of(fault.url)}/robots.txt").status is not None
            return Verdict.OWN if is_up else Verdict.OUTAGE
        # With no probe, only the user can say that failures are the URLs' own.
        is_waited_for = fault.answer.signature == FAILED and patience > 0
        may_pass = is_waited_for or self.has_grace(now, patience)
        return Verdict.OUTAGE if is_run and reached and may_pass and fault.may_pass else Verdict.OWN

    def _check_unreached(self, fault: Fault, now: float, patience: float) -> Check:
        if not self._state.parked:
            if not (fault.may_pass and self.has_grace(now, patience)):
                self._state.parked = True
            return Verdict.OUTAGE
        if (yield NETWORK).status is not None:
            return Verdict.DEAD
        self._state.parked = False
        return Verdict.OUTAGE

    def _probe(self, run: list[Fault], is_run: bool) -> Check:
        state, signature = self._state, run[-1].answer.signature
        assert state.first_good
        probes = [*state.last_good] or [state.first_good]
        if signature != FAILED and state.backoffs >= _BACKOFFS_BEFORE_DOUBT:
            probes.append(state.first_good)  # The others may be gone for good.
        for url in probes:
            answer = yield url
            is_target = url.partition("?")[0] == signature and url != state.first_good
            if is_target and answer.signature == GOOD:
                # The page that the others are sent to, such as a maintenance page, proves nothing.
                probes += {state.first_good} - {*probes}
            elif answer.signature not in (signature, FAILED):
                # Those before it are of no use as probes any more.
                state.last_good = state.last_good[probes.index(url) :]
                break
            if not state.backoffs and (yield from _leads_back(url, answer)):
                return Verdict.PASSED
        else:
            return Verdict.OUTAGE
        if signature == FAILED:
            is_weak = answer.cached or url == state.first_good
            return Verdict.UNPROVEN if is_run and is_weak else Verdict.OWN
        # The condition may have ended just before the probe.
        samples = [fault for fault in run if fault.repeatable]
        if is_run and samples and (yield samples[len(samples) // 2].url).signature != signature:
            return Verdict.PASSED
        return Verdict.OWN

    def conclude(self, run: list[Fault], verdict: Verdict, now: float, patience: float) -> None:
        """End the check. The alike faults that came during it share its verdict."""
        state, signature = self._state, run[-1].answer.signature
        self.is_checking = False
        if verdict is Verdict.OUTAGE:
            self.back_off(run[-1].trouble, now, patience)
            self._decide(verdict, lambda fault: True)
            return
        if verdict is Verdict.PASSED:
            self._passed_at = now
        if state.first_good:
            self._recover()
        limit = self._limit if signature == self._long_run else RUN
        goes_on = verdict is not Verdict.PASSED and min(len(run), state.streak) >= limit
        self._long_run, self._limit = signature if goes_on else None, min(2 * limit, _LONGEST_RUN)
        self._decide(verdict, lambda fault: fault.answer.signature == signature)

    # Backing off

    def has_grace(self, now: float, patience: float) -> bool:
        return self._grace_left(now, patience) > 0

    def _grace_left(self, now: float, patience: float) -> float:
        since = self._info.down_since
        return min(GRACE, patience) - (0.0 if since is None else now - since)

    def back_off(
        self, trouble: str, now: float, patience: float, *, until_next_run: bool = False
    ) -> None:
        """Leave the host alone for 2, 4, 8... seconds."""
        info, state = self._info, self._state
        if self.is_backing_off(now):
            return
        if info.down_since is None:
            info.down_since, state.backoffs = now, 0
        state.backoffs += 1
        state.trouble = trouble
        state.no_tls = state.no_tls and bool(state.answered)
        wait = min(2.0 ** min(state.backoffs, 16), _LONGEST_BACKOFF)
        if not state.first_good and (left := self._grace_left(now, patience)) > 0:
            wait = min(wait, left)
        info.retry_at = inf if until_next_run or state.parked else now + wait
        self.changed = True

    def _recover(self) -> None:
        state = self._state
        state.backoffs, state.parked = 0, False
        state.trouble = self._info.down_since = None
        self.changed = True
