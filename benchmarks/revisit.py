"""Replays two years of real changes against the choice of pages that `revisit` makes."""

import json

from benchmarks.bench import SCRAPY
from benchmarks.measure import measure
from benchmarks.table import Table, figure
from crawlproj.changes.revisit import PageHistory, choose
from tests.commands.generated import generate
from tests.needs import public_data
from tests.sites import prose

ROUNDS, DAYS_APART, SHARE = 146, 5, 5
_TEXT = "\n\n".join([*(prose(n, 50) for n in range(10)), "The shop is closed on Saturdays."])


def real_changes():
    """For each page, the rounds before which it changed."""
    lines = public_data("changes.jsonl").read_text().splitlines()
    return [{day // DAYS_APART for day in json.loads(line)["changed_on_days"]} for line in lines]


def replay(changes, visit, rounds=ROUNDS):
    """The changes caught, and the mean freshness. `visit(round, stale)` returns what it visits."""
    stale, caught, fresh = set(), 0, 0.0
    for number in range(rounds):
        stale |= {page for page, changed in enumerate(changes) if number in changed}
        visited = set(visit(number, stale))
        caught += len(visited & stale)
        stale -= visited
        fresh += 1 - len(stale) / len(changes)
    return caught, fresh / rounds


def in_turn(size, budget):
    """The pages that have waited longest."""
    last = dict.fromkeys(range(size), -1)

    def visit(number, stale):
        chosen = sorted(last, key=last.get)[:budget]
        last.update(dict.fromkeys(chosen, number))
        return chosen

    return visit


def by_history(size, budget):
    pages = {page: PageHistory(read=-1, asked=-1) for page in range(size)}

    def visit(number, stale):
        chosen = choose(pages, budget, number)
        for page in chosen:
            pages[page].observe(number, page in stale, size / budget)
        return chosen

    return visit


def revisit(bench):
    """Changes caught with a fifth of the visits, against visiting in turn."""
    changes = real_changes()
    size = len(changes)
    plain, fresh = replay(changes, in_turn(size, size // SHARE))
    table = Table(f"{size} real pages, {ROUNDS} runs", "Choice", "Caught", "Ratio", "Freshness")
    table.row("in turn", plain, "", figure(fresh, "%"))
    caught, ours = replay(changes, by_history(size, size // SHARE))
    ratio = figure(caught / plain, "×", least=1.4)
    table.row("revisit", caught, ratio, figure(ours, "%", least=round(fresh, 3)))


def diff(bench):
    """`diff` of two large jobs: with a few edits, and with one edit on every page."""
    size, folder = bench.size(100_000, 300), bench.new_folder()
    generate(folder / "old", size, lambda number: {"content": _TEXT})
    table = Table(f"diff of {size:,} pages", "Edits", "Wall s", "CPU s", "Peak MB")
    for name, edit in {"on 1% of the pages": _a_few, "on every page": _template}.items():
        new = bench.new_folder() / "new"
        generate(new, size, lambda number, edit=edit: {"content": edit(number)})
        run = measure([*SCRAPY, "diff", new, folder / "old"], folder)
        table.row(name, figure(run.wall, most=10), run.cpu, figure(run.megabytes, most=300))


def _a_few(number):
    return _TEXT if number % 100 else f"{_TEXT[:1200]} item {number} {_TEXT[1200:]}"


def _template(number):
    return _TEXT.replace("Saturdays", "Sundays")
