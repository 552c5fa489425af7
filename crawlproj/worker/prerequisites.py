"""What must be known before a host's pages may go: its slot, its robots.txt and its scheme."""

import time
from collections.abc import Callable

from crawlproj.errors import Error, FetchError
from crawlproj.frontier.frontier import Frontier, Question
from crawlproj.frontier.health import Answer, Fault, Verdict, is_failure
from crawlproj.frontier.hosts import Host
from crawlproj.frontier.politeness import UNRESOLVED
from crawlproj.frontier.robots import Robots
from crawlproj.model import Kind, RobotsFile, Ticket
from crawlproj.net.addresses import PrivateAddress
from crawlproj.net.client import NoTls
from crawlproj.store.plan import Plan
from crawlproj.urls import host_of, origin_of, path_of
from crawlproj.worker.network import Network, SharedCalls
from crawlproj.worker.outages import Outages

_ROBOTS_REDIRECTS = 5
_ROBOTS_KEPT = 512 * 1024 + 1


class Prerequisites:
    """Answers the frontier's questions about a host."""

    def __init__(
        self,
        frontier: Frontier,
        network: Network,
        outages: Outages,
        plan: Plan,
        *,
        has_secrets: bool,
        say: Callable[[str], None],
    ) -> None:
        self._frontier, self._network, self._outages = frontier, network, outages
        self._plan, self._has_secrets, self._say = plan, has_secrets, say
        self._calls = SharedCalls()
        self._without_robots: set[str] = set()

    async def answer(self, question: Question) -> None:
        host = question.host
        try:
            if host.slot.name[0] == UNRESOLVED:
                self._frontier.learn_slot(host, await self.slot_of(host.info.name))
            elif question.ticket.route.kind is Kind.OUTSIDE:
                await self._admit_outside(origin_of(question.url))
            else:
                await self._admit(host, question.ticket, question.url)
        except Exception as error:
            # Postponed, or refused by one of the user's middlewares.
            self._outages.back_off(host, f"robots.txt: {str(error) or type(error).__name__}")
        self._frontier.resume(host, time.monotonic())

    async def slot_of(self, host: str) -> str:
        slot = self._plan.politeness.slot_of(host)
        if slot[0] == UNRESOLVED and (held := self._frontier.host(host)):
            slot = held.info.slot
        if slot[0] == UNRESOLVED:
            return await self._network.address_of(slot[1:]) or slot[1:]
        return slot

    async def allows(self, url: str) -> bool:
        """For a request that did not come through the frontier."""
        origin = origin_of(url)
        rules = self._frontier.robots.get(origin, time.monotonic())
        if rules is None and origin not in self._without_robots:
            try:
                rules = await self._robots(origin, retry=True)
            except FetchError:
                self._without_robots.add(origin)
        return isinstance(rules, Robots) and rules.allows(path_of(url))

    async def _admit_outside(self, origin: str) -> None:
        """The crawl does not wait for another site, so a failure stands for all its links."""
        try:
            await self._robots(origin, retry=True, outside=True)
        except (FetchError, PrivateAddress) as refusal:
            self._frontier.robots.add_unreachable(origin, refusal, time.monotonic())

    async def _admit(self, host: Host, ticket: Ticket, url: str) -> None:
        """Fetch the robots.txt that a ticket waits for, or settle what its failure means."""
        origin, started, state = origin_of(url), time.monotonic(), host.info.state
        is_first_try = not (state.backoffs or state.parked)
        try:
            await self._robots(origin, retry=is_first_try and not self._may_fall_back(ticket, url))
        except PrivateAddress as refusal:
            self._frontier.robots.add_unreachable(origin, refusal, time.monotonic())
        except FetchError as error:
            if self.falls_back(host, ticket, url, error):
                return
            now = time.monotonic()
            if is_first_try and host.info.down_since is None and not state.first_good:
                host.info.down_since = started  # The retries were part of its grace.
            if host.health.has_answered(url):
                is_outage = state.first_good and error.status is None
                may_pass = is_outage or host.health.has_grace(now, self._plan.patience)
                self._outages.back_off(host, f"robots.txt: {error}", until_next_run=not may_pass)
                return
            fault = Fault(url, Answer(), str(error), started, now, error.kind)
            fault.may_pass = may_pass_at_start(ticket, error)
            if await self._outages.check(host, [fault]) is Verdict.DEAD:
                self._frontier.robots.add_unreachable(origin, error, time.monotonic())

    async def _robots(self, origin: str, *, retry: bool, outside: bool = False) -> Robots:
        return await self._calls.once(origin, lambda: self._fetch_robots(origin, retry, outside))

    async def _fetch_robots(self, origin: str, retry: bool, outside: bool) -> Robots:
        url, body = f"{origin}/robots.txt", b""
        for _ in range(_ROBOTS_REDIRECTS + 1):
            answer, text = await self._network.get(url, retry=retry, outside=outside)
            status = answer.status or 0
            if is_failure(status) and status != 408:
                raise FetchError(Error.CONNECT, f"HTTP {status}", status=status)
            if not answer.location:
                body = text[:_ROBOTS_KEPT] if 200 <= status < 300 else b""
                if path_of(url) == "/robots.txt" and origin_of(url) != origin:
                    await self._learn(origin_of(url), body)
                break
            url = answer.location
        return await self._learn(origin, body)

    async def _learn(self, origin: str, body: bytes) -> Robots:
        now, host = time.monotonic(), host_of(f"{origin}/")
        file = RobotsFile(origin, body, now)
        rules, slower = self._frontier.learn_robots(file, await self.slot_of(host), now)
        if slower:
            self._say(f"{host} asks for {rules.delay:g} s between requests in its robots.txt.")
        return rules

    def _may_fall_back(self, ticket: Ticket, url: str) -> bool:
        return ticket.route.guessed and url.startswith("https:") and not self._has_secrets

    def falls_back(self, host: Host, ticket: Ticket, url: str, error: FetchError) -> bool:
        """Switch a seed without a scheme to http, if the error shows that no TLS is spoken."""
        no_tls = isinstance(error, NoTls) or error.kind in (Error.CONNECT, Error.TIMEOUT)
        if no_tls and self._may_fall_back(ticket, url) and not host.health.has_answered(url):
            host.info.state.no_tls = host.health.changed = True
            self._say(f"{host.info.name} does not answer over https. Trying http.")
            return True
        return False


def may_pass_at_start(ticket: Ticket, error: FetchError | None) -> bool:
    """Whether a host that has served nothing is worth a wait. No wait mends a certificate."""
    is_page = ticket.route.kind in (Kind.SEED, Kind.LINK)
    return is_page and not (error and error.kind is Error.TLS)
