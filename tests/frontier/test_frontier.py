"""The frontier alone, on a made-up clock, with the test in the place of the store."""

from collections import Counter
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from crawlproj.frontier.frontier import Forbidden, Frontier, Question
from crawlproj.frontier.politeness import Politeness, Rule
from crawlproj.frontier.robots_cache import LIFETIME, RobotsCache
from crawlproj.model import (
    PLAIN,
    Grant,
    HostInfo,
    HostState,
    Outcome,
    RobotsFile,
    SlotInfo,
    SlotState,
    Ticket,
)

_ids = count(1)
slot_of = Politeness().slot_of


def frontier_with(delay=0.0, concurrency=1, connections=64, robots=False):
    politeness = Politeness(default=Rule(delay, 0.0, concurrency), connections=connections)
    return Frontier(politeness, RobotsCache(lambda _: "bot"), obey_robots=robots)


def ticket(address, rank=0.0):
    host = address.partition("/")[0]
    return Ticket(next(_ids), f"http://{address}", host, 0, rank, None, None, 0, PLAIN)


def lease(slot, held=True, **more):
    return SlotInfo(slot, SlotState(), 0.0, held, **more)


def grant(frontier, *tickets, workers=1, **terms):
    hosts = {each.host: slot_of(each.host) for each in tickets}
    frontier.accept(
        Grant(
            tickets=list(tickets),
            hosts=[HostInfo(name, slot, HostState()) for name, slot in hosts.items()],
            slots=[lease(slot, **terms) for slot in dict.fromkeys(hosts.values())],
            workers=workers,
        ),
        0.0,
    )


def finish(frontier, start, now):
    frontier.timetable.end_permit(start.permit)
    frontier.settle(start.host, Outcome(start.ticket), now)


def test_the_best_ticket_of_the_hosts_that_may_go_is_first():
    frontier = frontier_with(delay=1)
    grant(frontier, ticket("a/1", 1), ticket("a/2", 1), ticket("b/1", 3), ticket("c/1", 2))
    started = [start.url for start in iter(lambda: frontier.next(0), None)]
    assert started == ["http://a/1", "http://c/1", "http://b/1"]


def test_a_page_goes_before_the_robots_files_of_hosts_further_back():
    frontier, permits = frontier_with(connections=2, robots=True), []
    grant(frontier, *(ticket(f"{host}/1") for host in "abcd"))
    first, second = iter(lambda: frontier.next(0), None)
    assert (first.url, second.url) == ("http://a/1", "http://b/1")
    frontier.ask_permit("a", "a", permits.append)
    assert frontier.next(0) is None
    frontier.timetable.end_permit(*permits)
    frontier.learn_robots(RobotsFile("http://a", b"", 0), "a", 0)
    frontier.resume(first.host, 0)
    assert frontier.next(0).permit.slot.name == "a"
    assert frontier.next(0) is None


def test_a_question_that_ends_without_a_request_frees_its_connection():
    frontier = frontier_with(connections=1, robots=True)
    grant(frontier, ticket("a/1"), ticket("b/1"))
    question = frontier.next(0)
    assert frontier.next(0) is None
    question.host.health.back_off("down", 0, 600)
    frontier.resume(question.host, 0)
    assert frontier.next(0).url == "http://b/1"


def test_the_gap_counts_from_when_the_request_is_written():
    frontier = frontier_with(delay=1, concurrency=2)
    grant(frontier, ticket("a/1"), ticket("a/2"))
    first = frontier.next(0)
    assert frontier.next(5) is None
    assert frontier.timetable.sending(first.permit, 5)
    assert frontier.next(5.9) is None
    assert frontier.timetable.wakes_at() == 6
    assert frontier.next(6).url == "http://a/2"


def test_a_pause_stops_a_request_whose_connection_is_being_made():
    frontier = frontier_with(concurrency=2)
    grant(frontier, ticket("a/1"), ticket("a/2"))
    refused, connecting = frontier.next(0), frontier.next(0)
    frontier.pause(refused.permit.slot, 2, 0)
    assert not frontier.timetable.sending(connecting.permit, 1)


def test_a_host_with_a_long_pause_goes_back_to_the_store():
    frontier, waiting = frontier_with(), ticket("a/2")
    grant(frontier, ticket("a/1"), waiting)
    start = frontier.next(0)
    frontier.pause(start.permit.slot, 60, 0)
    finish(frontier, start, 0)
    batch = frontier.take_batch(0)
    assert batch.returned == [waiting]
    assert [(slot.held, slot.ready_at) for slot in batch.slots] == [(False, 60)]
    assert frontier.timetable.slots == {}


def test_a_pause_is_reported_even_after_the_lease_has_gone():
    frontier = frontier_with(concurrency=8)
    grant(frontier, ticket("a/1"), shared=True, workers=2)
    start = frontier.next(0)
    frontier.accept(Grant(slots=[lease("a", held=False)], workers=2), 0.0)
    frontier.pause(start.permit.slot, 60, 0)
    assert [slot.ready_at for slot in frontier.take_batch(0).slots] == [60]


def test_robots_txt_comes_first_and_again_after_a_day():
    frontier = frontier_with(robots=True)
    grant(frontier, ticket("a/secret"), ticket("a/1"), ticket("a/2"))
    question = frontier.next(0)
    assert isinstance(question, Question) and frontier.next(0) is None
    file = RobotsFile("http://a", b"User-agent: *\nDisallow: /secret\nCrawl-delay: 3", 0)
    frontier.learn_robots(file, "a", 0)
    frontier.resume(question.host, 0)
    forbidden = frontier.next(0)
    assert isinstance(forbidden.error, Forbidden) and forbidden.permit is None
    assert frontier.next(2.9) is None
    start = frontier.next(3)
    assert start.url == "http://a/1"
    finish(frontier, start, 3)
    assert isinstance(frontier.next(LIFETIME), Question)


def test_a_host_is_offered_for_sharing_only_when_it_is_known_to_ask_for_no_delay():
    for rules, shared in ((b"", True), (b"User-agent: *\nCrawl-delay: 1", False)):
        frontier = frontier_with(concurrency=8, robots=True)
        grant(frontier, ticket("a/1"), workers=2)
        question = frontier.next(0)
        assert [slot.shared for slot in frontier.take_batch(0).slots] == [False]
        frontier.learn_robots(RobotsFile("http://a", rules, 0), "a", 0)
        frontier.resume(question.host, 0)
        assert frontier.next(1)
        assert [slot.shared for slot in frontier.take_batch(1).slots] == [shared]


def test_an_prerequisite_waits_for_the_lease_and_then_goes_before_tickets():
    frontier, permits = frontier_with(), []
    frontier.ask_permit("a", "a", permits.append)
    assert frontier.next(0) is None and not permits
    assert "a" in frontier.take_batch(0).load
    grant(frontier, ticket("a/1"))
    assert frontier.next(0) is None
    frontier.timetable.end_permit(*permits)
    assert frontier.next(0).url == "http://a/1"


def test_stopping_starts_no_ticket_and_asks_for_none():
    frontier = frontier_with()
    grant(frontier, ticket("a/1"))
    frontier.stopping = True
    assert frontier.next(0) is None
    assert frontier.take_batch(0).want == 0


hosts = st.sampled_from(["a", "a:81", "b"])
any_one = st.integers(0, 5)


class Invariants(RuleBasedStateMachine):
    """Does what a worker may do, in any order, and keeps the books of the store and the sites."""

    @initialize(delay=st.sampled_from([0, 0.5, 7]), concurrency=st.integers(1, 3))
    def begin(self, delay, concurrency):
        self.delay, self.concurrency = delay, concurrency
        self.frontier = frontier_with(delay, concurrency, connections=4)
        self.now, self.held, self.stored = 0.0, set(), {}
        self.not_before = Counter()
        self.permits = []
        """Each with its Attempt, or with None for a prerequisite."""
        self.granted, self.left = [], []

    def terms(self, slot):
        return self.stored.get(slot, lease(slot))

    @rule(names=st.lists(hosts, min_size=1, max_size=4))
    def grant_tickets(self, names):
        tickets = [ticket(f"{name}/") for name in names]
        slots = {slot_of(name) for name in names}
        infos = [HostInfo(name, slot_of(name), HostState()) for name in dict.fromkeys(names)]
        self.frontier.accept(Grant(tickets, infos, [*map(self.terms, sorted(slots))]), 0.0)
        self.held |= slots
        self.granted += tickets
        self.wait(0)

    @rule(name=hosts)
    def lose_the_lease(self, name):
        if (slot := slot_of(name)) in self.held and not self.delay:
            self.exchange()
            self.frontier.accept(Grant(slots=[lease(slot, held=False)]), 0.0)
            self.held.discard(slot)

    @rule(name=hosts)
    def ask_for_an_prerequisite(self, name):
        self.frontier.ask_permit(slot_of(name), name, self.take_permit)

    def take_permit(self, permit, start=None):
        assert permit.slot.name in self.held
        assert self.now >= self.not_before[permit.slot.name]
        self.permits.append((permit, start))

    @rule(seconds=st.sampled_from([0, 0.2, 0.5, 3, 10]))
    def wait(self, seconds):
        self.now += seconds
        while start := self.frontier.next(self.now):
            self.take_permit(start.permit, start)

    @precondition(lambda self: self.permits)
    @rule(number=any_one)
    def write(self, number):
        permit, _ = self.permits[number % len(self.permits)]
        if permit.sent_at is None and self.frontier.timetable.sending(permit, self.now):
            assert permit.slot.name in self.held
            assert self.now >= self.not_before[permit.slot.name]
            self.not_before[permit.slot.name] = self.now + self.delay

    @precondition(lambda self: self.permits)
    @rule(number=any_one, pause=st.sampled_from([0, 0, 2, 60]), retry=st.booleans())
    def end(self, number, pause, retry):
        self.write(number)
        permit, start = self.permits.pop(number % len(self.permits))
        if pause and permit.sent_at is not None:
            self.frontier.pause(permit.slot, pause, self.now)
            name = permit.slot.name
            self.not_before[name] = max(self.not_before[name], self.now + pause)
        self.frontier.timetable.end_permit(permit)
        if start and (retry or permit.sent_at is None):
            self.frontier.set_aside(start.host, self.now)
            self.frontier.put_back(start.host, start.ticket, self.now)
        elif start:
            self.frontier.settle(start.host, Outcome(start.ticket), self.now)

    @rule()
    def exchange(self):
        batch = self.frontier.take_batch(self.now)
        self.left += batch.returned + [outcome.ticket for outcome in batch.outcomes]
        for info in batch.slots:
            ready_at = max(info.ready_at, self.terms(info.name).ready_at)
            self.stored[info.name] = SlotInfo(info.name, info.state, ready_at, True)
            if not info.held:
                self.held.discard(info.name)
        for slot in self.frontier.timetable.slots.values():
            if slot.pace.ready_at > self.now + 30:
                assert not any(host.queue for host in slot.hosts)

    @invariant()
    def connections_are_bounded(self):
        in_use = Counter(permit.slot.name for permit, _ in self.permits)
        assert in_use.total() <= 4
        assert max(in_use.values(), default=0) <= self.concurrency

    def teardown(self):
        """With every lease and time enough, each ticket leaves once and nothing stays held."""
        if not hasattr(self, "frontier"):
            return
        for _ in range(200):
            slots = sorted(slot.name for slot in self.frontier.timetable.slots.values())
            if not slots:
                break
            self.held |= set(slots)
            self.frontier.accept(Grant(slots=[*map(self.terms, slots)]), 0.0)
            self.wait(61)
            while self.permits:
                self.end(0, pause=0, retry=False)
            self.exchange()
        assert self.frontier.timetable.slots == {}
        assert sorted(each.id for each in self.left) == [each.id for each in self.granted]


TestInvariants = Invariants.TestCase
TestInvariants.settings = settings(
    derandomize=True, deadline=None, database=None, max_examples=150, stateful_step_count=40
)
