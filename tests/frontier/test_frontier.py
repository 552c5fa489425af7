"""The frontier alone, on a made-up clock, with the test in the place of the store."""

from collections import Counter
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from crawlproj.frontier.frontier import Frontier, Question
from crawlproj.frontier.messages import (
    GateInfo,
    GateState,
    Grant,
    HostInfo,
    HostState,
    Outcome,
    RobotsFile,
    Skip,
    Ticket,
)
from crawlproj.frontier.politeness import Politeness, Rule
from crawlproj.frontier.robots_cache import LIFETIME, RobotsCache

_ids = count(1)
gate_of = Politeness().gate_of


def frontier_with(delay=0.0, concurrency=1, connections=64, robots=False):
    politeness = Politeness(default=Rule(delay, 0.0, concurrency), connections=connections)
    return Frontier(politeness, RobotsCache("bot"), obey_robots=robots)


def ticket(address, rank=0.0):
    host = address.partition("/")[0]
    return Ticket(next(_ids), f"http://{address}", host, 0, rank, None, None, 0, {})


def lease(gate, held=True, **more):
    return GateInfo(gate, GateState(), 0.0, held, **more)


def grant(frontier, *tickets, workers=1, **terms):
    hosts = {each.host: gate_of(each.host) for each in tickets}
    frontier.accept(
        Grant(
            tickets=list(tickets),
            hosts=[HostInfo(name, gate, HostState()) for name, gate in hosts.items()],
            gates=[lease(gate, **terms) for gate in dict.fromkeys(hosts.values())],
            workers=workers,
        )
    )


def finish(frontier, start, now):
    frontier.timetable.end_turn(start.turn)
    frontier.settle(start.host, Outcome(start.ticket), now)


def test_the_best_ticket_of_the_hosts_that_may_go_is_first():
    frontier = frontier_with(delay=1)
    grant(frontier, ticket("a/1", 1), ticket("a/2", 1), ticket("b/1", 3), ticket("c/1", 2))
    started = [start.url for start in iter(lambda: frontier.next(0), None)]
    assert started == ["http://a/1", "http://c/1", "http://b/1"]


def test_a_page_goes_before_the_robots_files_of_hosts_further_back():
    frontier, turns = frontier_with(connections=2, robots=True), []
    grant(frontier, *(ticket(f"{host}/1") for host in "abcd"))
    first, second = iter(lambda: frontier.next(0), None)
    assert (first.url, second.url) == ("http://a/1", "http://b/1")
    frontier.ask_turn("a", "a", turns.append)
    assert frontier.next(0) is None
    frontier.timetable.end_turn(*turns)
    frontier.learn_robots(RobotsFile("http://a", b"", 0), "a", 0)
    frontier.resume(first.host, 0)
    assert frontier.next(0).turn.gate.name == "a"
    assert frontier.next(0) is None


def test_a_question_that_ends_without_a_request_frees_its_connection():
    frontier = frontier_with(connections=1, robots=True)
    grant(frontier, ticket("a/1"), ticket("b/1"))
    question = frontier.next(0)
    assert frontier.next(0) is None
    question.host.rest("down", 0)
    frontier.resume(question.host, 0)
    assert frontier.next(0).url == "http://b/1"


def test_the_gap_counts_from_when_the_request_is_written():
    frontier = frontier_with(delay=1, concurrency=2)
    grant(frontier, ticket("a/1"), ticket("a/2"))
    first = frontier.next(0)
    assert frontier.next(5) is None
    assert frontier.timetable.sending(first.turn, 5)
    assert frontier.next(5.9) is None
    assert frontier.timetable.wakes_at() == 6
    assert frontier.next(6).url == "http://a/2"


def test_a_pause_stops_a_request_whose_connection_is_being_made():
    frontier = frontier_with(concurrency=2)
    grant(frontier, ticket("a/1"), ticket("a/2"))
    refused, connecting = frontier.next(0), frontier.next(0)
    frontier.pause(refused.turn.gate, 2, 0)
    assert not frontier.timetable.sending(connecting.turn, 1)


def test_a_host_with_a_long_pause_goes_back_to_the_store():
    frontier, waiting = frontier_with(), ticket("a/2")
    grant(frontier, ticket("a/1"), waiting)
    start = frontier.next(0)
    frontier.pause(start.turn.gate, 60, 0)
    finish(frontier, start, 0)
    batch = frontier.take_batch(0)
    assert batch.returned == [waiting]
    assert [(gate.held, gate.ready_at) for gate in batch.gates] == [(False, 60)]
    assert frontier.timetable.gates == {}


def test_a_pause_is_reported_even_after_the_lease_has_gone():
    frontier = frontier_with(concurrency=8)
    grant(frontier, ticket("a/1"), shared=True, workers=2)
    start = frontier.next(0)
    frontier.accept(Grant(gates=[lease("a", held=False)], workers=2))
    frontier.pause(start.turn.gate, 60, 0)
    assert [gate.ready_at for gate in frontier.take_batch(0).gates] == [60]


def test_robots_txt_comes_first_and_again_after_a_day():
    frontier = frontier_with(robots=True)
    grant(frontier, ticket("a/secret"), ticket("a/1"), ticket("a/2"))
    question = frontier.next(0)
    assert isinstance(question, Question) and frontier.next(0) is None
    file = RobotsFile("http://a", b"User-agent: *\nDisallow: /secret\nCrawl-delay: 3", 0)
    frontier.learn_robots(file, "a", 0)
    frontier.resume(question.host, 0)
    assert frontier.next(2.9) is None
    assert [outcome.skip for outcome in frontier.outgoing.outcomes] == [Skip.ROBOTS]
    start = frontier.next(3)
    assert start.url == "http://a/1"
    finish(frontier, start, 3)
    assert isinstance(frontier.next(LIFETIME), Question)


def test_a_host_is_offered_for_sharing_only_when_it_is_known_to_ask_for_no_delay():
    for rules, shared in ((b"", True), (b"User-agent: *\nCrawl-delay: 1", False)):
        frontier = frontier_with(concurrency=8, robots=True)
        grant(frontier, ticket("a/1"), workers=2)
        question = frontier.next(0)
        assert [gate.shared for gate in frontier.take_batch(0).gates] == [False]
        frontier.learn_robots(RobotsFile("http://a", rules, 0), "a", 0)
        frontier.resume(question.host, 0)
        assert frontier.next(1)
        assert [gate.shared for gate in frontier.take_batch(1).gates] == [shared]


def test_an_errand_waits_for_the_lease_and_then_goes_before_tickets():
    frontier, turns = frontier_with(), []
    frontier.ask_turn("a", "a", turns.append)
    assert frontier.next(0) is None and not turns
    assert "a" in frontier.take_batch(0).load
    grant(frontier, ticket("a/1"))
    assert frontier.next(0) is None
    frontier.timetable.end_turn(*turns)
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
        self.turns = []
        """Each with its Start, or with None for an errand."""
        self.granted, self.left = [], []

    def terms(self, gate):
        return self.stored.get(gate, lease(gate))

    @rule(names=st.lists(hosts, min_size=1, max_size=4))
    def grant_tickets(self, names):
        tickets = [ticket(f"{name}/") for name in names]
        gates = {gate_of(name) for name in names}
        infos = [HostInfo(name, gate_of(name), HostState()) for name in dict.fromkeys(names)]
        self.frontier.accept(Grant(tickets, infos, [*map(self.terms, sorted(gates))]))
        self.held |= gates
        self.granted += tickets
        self.wait(0)

    @rule(name=hosts)
    def lose_the_lease(self, name):
        if (gate := gate_of(name)) in self.held and not self.delay:
            self.exchange()
            self.frontier.accept(Grant(gates=[lease(gate, held=False)]))
            self.held.discard(gate)

    @rule(name=hosts)
    def ask_for_an_errand(self, name):
        self.frontier.ask_turn(gate_of(name), name, self.take_turn)

    def take_turn(self, turn, start=None):
        assert turn.gate.name in self.held
        assert self.now >= self.not_before[turn.gate.name]
        self.turns.append((turn, start))

    @rule(seconds=st.sampled_from([0, 0.2, 0.5, 3, 10]))
    def wait(self, seconds):
        self.now += seconds
        while start := self.frontier.next(self.now):
            self.take_turn(start.turn, start)

    @precondition(lambda self: self.turns)
    @rule(number=any_one)
    def write(self, number):
        turn, _ = self.turns[number % len(self.turns)]
        if turn.sent_at is None and self.frontier.timetable.sending(turn, self.now):
            assert turn.gate.name in self.held
            assert self.now >= self.not_before[turn.gate.name]
            self.not_before[turn.gate.name] = self.now + self.delay

    @precondition(lambda self: self.turns)
    @rule(number=any_one, pause=st.sampled_from([0, 0, 2, 60]), retry=st.booleans())
    def end(self, number, pause, retry):
        self.write(number)
        turn, start = self.turns.pop(number % len(self.turns))
        if pause and turn.sent_at is not None:
            self.frontier.pause(turn.gate, pause, self.now)
            name = turn.gate.name
            self.not_before[name] = max(self.not_before[name], self.now + pause)
        self.frontier.timetable.end_turn(turn)
        if start and (retry or turn.sent_at is None):
            self.frontier.set_aside(start.host, self.now)
            self.frontier.put_back(start.host, start.ticket, self.now)
        elif start:
            self.frontier.settle(start.host, Outcome(start.ticket), self.now)

    @rule()
    def exchange(self):
        batch = self.frontier.take_batch(self.now)
        self.left += batch.returned + [outcome.ticket for outcome in batch.outcomes]
        for info in batch.gates:
            ready_at = max(info.ready_at, self.terms(info.name).ready_at)
            self.stored[info.name] = GateInfo(info.name, info.state, ready_at, True)
            if not info.held:
                self.held.discard(info.name)
        for gate in self.frontier.timetable.gates.values():
            if gate.pace.ready_at > self.now + 30:
                assert not any(host.queue for host in gate.hosts)

    @invariant()
    def connections_are_bounded(self):
        in_use = Counter(turn.gate.name for turn, _ in self.turns)
        assert in_use.total() <= 4
        assert max(in_use.values(), default=0) <= self.concurrency

    def teardown(self):
        """With every lease and time enough, each ticket leaves once and nothing stays held."""
        if not hasattr(self, "frontier"):
            return
        for _ in range(200):
            gates = sorted(gate.name for gate in self.frontier.timetable.gates.values())
            if not gates:
                break
            self.held |= set(gates)
            self.frontier.accept(Grant(gates=[*map(self.terms, gates)]))
            self.wait(61)
            while self.turns:
                self.end(0, pause=0, retry=False)
            self.exchange()
        assert self.frontier.timetable.gates == {}
        assert sorted(each.id for each in self.left) == [each.id for each in self.granted]


TestInvariants = Invariants.TestCase
TestInvariants.settings = settings(
    derandomize=True, deadline=None, database=None, max_examples=150, stateful_step_count=40
)
