"""A corpus of a large job with many copies, which is written without crawling."""

import random
from collections import Counter

from benchmarks.bench import SCRAPY
from benchmarks.measure import Failed, measure
from benchmarks.table import Table, figure
from tests.commands.generated import generate, status_of, url_of
from tests.crawling import read_lines
from tests.sites import prose

_WORDS = prose("vocabulary", 20_000).split()


def _text(seed):
    """About 3 kB."""
    words = random.Random(seed).choices(_WORDS, k=500)
    return "\n\n".join(" ".join(words[start : start + 50]) for start in range(0, 500, 50))


def _page(number):
    """Of ten pages one copies another, one nearly does, and three are products of one template."""
    kind, first = number % 10, number - number % 10
    if kind in (1, 2, 3):
        content = f"# Story {first}\n\n{_text(first)}" + "\n\nShown by permission." * (kind == 3)
    elif kind in (4, 5, 6):
        content = f"# Widget\n\nIt weighs {number} g.\n\n{_text('terms')}"
    else:
        content = f"# Note\n\n{_text(-number)}"
    return {
        "title": "Shop",
        "content": content,
        "content_type": "text/html",
        "canonical": url_of(0),
    }


def corpus(bench):
    """A corpus of 100,000 pages, which share a title and a canonical."""
    size, folder = bench.size(100_000, 200), bench.new_folder()
    generate(folder / "job", size, _page)
    run = measure([*SCRAPY, "export", "job", "corpus", "out"], folder)
    reasons = Counter(entry["left_out"] for entry in read_lines(folder / "out" / "index.jsonl"))
    distinct = sum(status_of(n) == 200 and n % 10 not in (2, 3) for n in range(size))
    # Where the original is a redirect, one of its copies stands for it.
    distinct += sum(status_of(n) != 200 for n in range(1, size, 10))
    if reasons[None] != distinct:
        raise Failed(f"wrote {reasons[None]:,} files for {distinct:,} distinct pages")
    table = Table("scrapy export corpus", "Pages", "Files", "Wall", "CPU s", "Peak")
    wall, peak = figure(run.wall, " s", most=60), figure(run.megabytes, " MB", most=500)
    table.row(size, reasons[None], wall, run.cpu, peak)
