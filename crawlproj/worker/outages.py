"""Runs the checks that a host's health asks for. The rules are in frontier/health.py."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from crawlproj.errors import Error, FetchError
from crawlproj.frontier.frontier import Attempt, Frontier
from crawlproj.frontier.health import FAILED, NETWORK, Answer, Fault, Verdict
from crawlproj.frontier.hosts import Host
from crawlproj.frontier.politeness import HORIZON
from crawlproj.model import Link, fingerprint_of
from crawlproj.net.addresses import PrivateAddress
from crawlproj.store.plan import Plan
from crawlproj.urls import host_of, name_of, origin_of
from crawlproj.worker.network import Network, Postponed, SharedCalls

logger = logging.getLogger(__name__)

_WAIT_FOR_SLOW_ANSWERS = 1.0


class Outages:
    """Holds each bad answer until it is known whether the URL or its host is to blame."""

    def __init__(
        self,
        frontier: Frontier,
        network: Network,
        plan: Plan,
        *,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        say: Callable[[str], None],
    ) -> None:
        self._frontier, self._network, self._plan = frontier, network, plan
        self._spawn, self._say = spawn, say
        self._calls = SharedCalls()
        self._holding: dict[Host, None] = {}
        """The hosts with held faults, oldest first."""
        self._passed: tuple[str, Attempt | None] = ("", None)
        self.live_origin: str | None = None
        self.reached = False
        """The crawl has results."""

    def lets_pass(self, attempt: Attempt, answer: Answer) -> bool:
        """With one connection the order is exact, so a first redirect cannot wait for a verdict.

        If it turns out to have been the host's condition, the page gets a second record.
        """
        # Breadth first, it hardly matters when a redirect's target joins its level.
        is_exact = self._plan.politeness.connections == 1 or (
            attempt.host.slot.pace.rule.concurrency == 1 and not self._plan.order.by_depth
        )
        if not is_exact or self._passed[0] == answer.signature:
            return False
        self._passed = (answer.signature, attempt)
        return True

    async def review(self, host: Host, fault: Fault, error: FetchError | None) -> Verdict:
        """Waits for the verdict. Other URLs go on meanwhile."""
        if self._frontier.stopping:
            return Verdict.OUTAGE
        verdict: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        fault.on_verdict = verdict.set_result
        if fault.answer.signature != FAILED:
            # A worker cannot tell that a fault is alone, if others ask the same host.
            is_shared = self._frontier.timetable.workers > 1
            fault.needs_proof = is_shared or fault.answer.status in (401, 403)
        self._frontier.set_aside(host, fault.arrived_at)
        host.health.hold(fault)
        self._holding[host] = None
        self.advance(host)
        if len(self._holding) > self._plan.politeness.connections:
            # Each held fault keeps a lease and a response, so a broad crawl cannot hold them all.
            self.advance(next(iter(self._holding)), is_idle=True)
        await verdict
        self._frontier.take_up(host)
        if verdict.result() is Verdict.DEAD and error:
            self._frontier.robots.add_unreachable(origin_of(fault.url), error, time.monotonic())
        return verdict.result()

    def advance(self, host: Host, *, is_idle: bool = False) -> None:
        """Start the check that is due, if any."""
        if run := host.health.due_check(is_idle=is_idle):
            host.checks += 1
            self._spawn(self._check_held(host, run))
        if is_idle or not host.health.held:
            self._holding.pop(host, None)

    def idle_hosts(self, now: float) -> list[Host]:
        """Before an exchange: those with held faults that are ready for a ticket and have none."""
        for host in list(self._holding):
            pace = host.slot.pace
            is_closed = pace.paused_until > now or pace.ready_at > now + self._plan.longest_wait
            self.advance(host, is_idle=is_closed)
        return [
            host
            for host in self._holding
            if _has_run_out(host, now) and host.slot.pace.ready_at <= now + HORIZON
        ]

    def check_idle(self, hosts: list[Host], *, has_room: bool) -> None:
        """After the exchange. With `has_room`, the store had no more tickets to give."""
        for host in hosts if has_room else ():
            self.advance(host, is_idle=_has_run_out(host, time.monotonic()))

    async def _check_held(self, host: Host, run: list[Fault]) -> None:
        await self.check(host, run)
        self._frontier.resume(host, time.monotonic())
        if host.health.held:
            self._holding[host] = None

    async def check(self, host: Host, run: list[Fault]) -> Verdict:
        health, patience = host.health, self._plan.patience
        steps = health.check(run, time.monotonic(), patience, reached=self.reached)
        try:
            url = next(steps)
            while True:
                url = steps.send(await self._ask(url, run[-1]))
        except StopIteration as end:
            verdict: Verdict = end.value
        except Postponed:
            verdict = Verdict.OUTAGE
        if verdict is Verdict.OUTAGE:
            self._announce(host, run[-1].trouble)
        signature, passed = self._passed
        is_hosts = verdict in (Verdict.OUTAGE, Verdict.PASSED)
        if passed and is_hosts and signature == run[-1].answer.signature:
            route = replace(passed.ticket.route, respelled=True)
            key, depth = fingerprint_of(passed.url, route), passed.ticket.depth
            self._frontier.outgoing.roots.append(Link(passed.url, key, step=depth, route=route))
            self._passed = (signature, None)
        health.conclude(run, verdict, time.monotonic(), patience)
        return verdict

    def back_off(self, host: Host, trouble: str, *, until_next_run: bool = False) -> None:
        self._announce(host, trouble)
        now, patience = time.monotonic(), self._plan.patience
        host.health.back_off(trouble, now, patience, until_next_run=until_next_run)

    def _announce(self, host: Host, trouble: str) -> None:
        info = host.info
        if info.down_since is None and info.state.first_good:
            self._say(f"{info.name} is down ({trouble}). Its URLs stay queued.")
        logger.info("Backing off from %s: %s", info.name, trouble)

    async def _ask(self, url: str, fault: Fault) -> Answer:
        if url != NETWORK:
            return await self.answer_of(url)
        return await self.ask_network(self.live_origin, fault.kind)

    async def ask_network(self, origin: str | None, failure: Error | None) -> Answer:
        """Ask an origin that has answered before, to learn whether our network is up."""
        if origin is None:
            return Answer()
        name = name_of(host_of(f"{origin}/"))
        # An open connection outlasts DNS, so a failed look-up needs a look-up to compare with.
        if failure is Error.DNS and not await self._calls.once(
            name, lambda: self._network.can_resolve(name)
        ):
            return Answer()
        return await self.answer_of(f"{origin}/robots.txt", outside=True)

    async def answer_of(self, url: str, *, outside: bool = False) -> Answer:
        async def ask() -> Answer:
            try:
                return (await self._network.get(url, retry=False, outside=outside)).answer
            except FetchError, PrivateAddress:
                return Answer()

        return await self._calls.once(url, ask)

    def stop(self, hosts: list[Host]) -> None:
        """Held URLs stay queued for the next run."""
        for host in hosts:
            host.health.abandon()
        self._holding.clear()


def _has_run_out(host: Host, now: float) -> bool:
    """Whether no answer is about to say more of the host's held faults."""
    is_late = any(now > fault.arrived_at + _WAIT_FOR_SLOW_ANSWERS for fault in host.health.held)
    return not host.slot.load or (is_late and not host.queue)
