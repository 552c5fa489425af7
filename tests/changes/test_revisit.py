"""The choice of pages to ask for, on a clock that counts runs."""

import random
from itertools import pairwise

import pytest

from benchmarks.revisit import by_history, in_turn, real_changes, replay
from crawlproj.changes.revisit import Honesty, PageHistory, choose


def test_real_changes_are_caught_more_often_and_no_later_than_in_turn():
    changes = real_changes()
    size = len(changes)
    plain, plain_freshness = replay(changes, in_turn(size, size // 5))
    caught, freshness = replay(changes, by_history(size, size // 5))
    assert plain == 1258
    assert caught >= 1.4 * plain
    assert freshness >= plain_freshness


@pytest.mark.parametrize("seed", range(6))
def test_no_page_waits_for_more_than_four_rounds(seed):
    chance = random.Random(seed)
    size, budget = 60, chance.choice([1, 4, 12])
    restless = set(chance.sample(range(size), chance.choice([5, 30, 55])))
    visit, visits = by_history(size, budget), {page: [-1] for page in range(size)}
    runs = 12 * size // budget
    for run in range(runs):
        chosen = visit(run, restless)
        assert len(set(chosen)) == budget
        for page in chosen:
            visits[page].append(run)
    waits = [b - a for runs_of in visits.values() for a, b in pairwise([*runs_of, runs])]
    assert max(waits) <= 4 * size / budget


def test_an_announced_page_goes_before_all_but_the_overdue():
    pages = {name: PageHistory(read=20, asked=20) for name in ("quiet", "announced", "failing")}
    pages |= {"busy": PageHistory(19, 19, changes=9, runs=9), "overdue": PageHistory(1, 1)}
    pages["failing"].read = 10
    assert choose(pages, 3, 21, {"announced", "failing"}) == ["overdue", "announced", "busy"]


def test_a_sitemap_that_cries_wolf_loses_trust_and_can_win_it_back():
    honesty = Honesty()
    for changed in (True, False, False, False, False):
        honesty.observe(changed)
    assert not honesty.is_trusted
    for _ in range(30):
        honesty.fade()
    assert honesty.is_trusted
