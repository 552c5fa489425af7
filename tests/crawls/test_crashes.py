"""However a crawl is stopped, the same command ends with what an unbroken run writes."""

import resource
import signal
import threading
from itertools import count

import pytest

from benchmarks.soak import EARLIER_LINE, FEED, differences, outputs, prepare, routes, soak
from tests.crawling import Crawler, read_lines, wait_until
from tests.crawls.faults import STEPS, Runner
from tests.sites import graph, page


class Trials:
    """Crawls of one small site, each in a folder of its own."""

    def __init__(self, runner, root, site):
        self._runner, self._root, self._site, self._numbers = runner, root, site, count()
        self.begin()
        self.finish()
        self.steps, self.expected = self.steps_passed(), outputs(self.cwd)

    def begin(self):
        self.cwd = self._root / str(next(self._numbers))
        self._words = ["runspider", "words.py", "-a", f"seed={self._site.url}", *prepare(self.cwd)]
        self._words += ["-s", "JOBDIR=job", "-s", "DOWNLOAD_DELAY=0", "-s", "CONCURRENT_REQUESTS=1"]

    def run(self, step=None, fault=None):
        return self._runner.run(self.cwd, self._words, step, fault)

    def steps_passed(self):
        return list(dict.fromkeys((self.cwd / STEPS).read_text().splitlines()))

    def finish(self):
        code, console = self.run()
        assert code == 0, console

    def problems_after(self, step, fault):
        code, console = self.run(step, fault)
        if step not in self.steps_passed():
            return [f"{step}: not reached"]
        is_clear = code == 1 and "Error: " in console and "Traceback" not in console
        if not (code == -signal.SIGKILL if fault == "kill" else is_clear):
            return [f"{step}: exit {code}: {console[-400:]}"]
        self.finish()
        return [f"{step}: {line}" for line in differences(self.expected, outputs(self.cwd))]


@pytest.fixture
def trials(serve, tmp_path):
    runner = Runner()
    yield Trials(runner, tmp_path, serve(graph({"/": ["/a"], "/a": ["/b", "/"]})))
    runner.close()


def is_in(part, step):
    stage, _, name = step.partition(": ")
    if part == "commit":
        return stage == "later commit"
    # Elsewhere, one statement of a transaction stands for all of them.
    is_sql = name.startswith("SQL") and not name.startswith(("SQL BEGIN", "SQL UPDATE job"))
    return stage != "later commit" and not is_sql


@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("part", ["commit", "start and end"])
def test_a_fault_at_each_step(trials, part, fault):
    steps = [step for step in trials.steps if is_in(part, step)]
    for needed in ("write pages.jsonl", "write items.jsonl", "fsync warc", "after COMMIT", "SQL"):
        assert any(needed in step for step in steps)
    problems = []
    for step in steps:
        trials.begin()
        problems += trials.problems_after(step, fault)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("crash", "repair"),
    [("later commit: before COMMIT", "truncate"), ("later: during feed", " .feed")],
)
def test_a_kill_at_each_step_of_the_recovery(trials, crash, repair):
    def begin_with_a_crash():
        trials.begin()
        assert trials.run(crash, "kill")[0] == -signal.SIGKILL

    begin_with_a_crash()
    trials.finish()
    steps = [step for step in trials.steps_passed() if repair in step]
    assert steps
    for step in steps:
        begin_with_a_crash()
        assert trials.problems_after(step, "kill") == []


@pytest.fixture
def unbroken(tmp_path):
    def run(site):
        crawler = Crawler(tmp_path / "unbroken")
        crawler(site.url, *prepare(crawler.cwd), spider="words.py")
        return outputs(crawler.cwd)

    return run


def test_signals(serve, crawl, unbroken):
    site = serve(routes(200))
    expected, words = unbroken(site), prepare(crawl.cwd)
    pages, site.routes = site.routes, {}
    free, budget = threading.Event(), [0]

    def held(asked):
        budget[0] -= 1
        if budget[0] < 0:
            free.wait(60)
        return pages.get(asked.path)

    site.fallback = held
    for numbers in ([signal.SIGINT], [signal.SIGINT] * 2, [signal.SIGTERM], [signal.SIGKILL]):
        free.clear()
        budget[0] = 20
        running = crawl.start(site.url, *words, spider="words.py")
        wait_until(lambda: budget[0] < 0)
        running.process.send_signal(numbers[0])
        if numbers[0] != signal.SIGKILL:
            assert any("Stopping" in line for line in running.process.stderr)
        if len(numbers) == 2:
            running.process.send_signal(numbers[1])
            running.process.wait(20)
        free.set()
        result = running.finish(-9 if numbers[0] == signal.SIGKILL else 128 + numbers[0])
        if numbers[0] != signal.SIGKILL:
            assert "runspider words.py" in result.stderr
        if numbers in ([signal.SIGINT], [signal.SIGTERM]):
            assert read_lines(crawl.cwd / FEED) == [EARLIER_LINE, *result.items]
    crawl(site.url, *words, spider="words.py")
    assert differences(expected, outputs(crawl.cwd)) == []


def test_files_that_cannot_grow(serve, crawl, unbroken):
    """The limit is met by the new store, by the store's log, and by the records."""
    long_pages = {f"/{n}": page(f"/{n}") + f"<p>{f'word{n} ' * 9000}" for n in range(20, 59)}
    site = serve(routes(60) | long_pages)
    expected, words = unbroken(site), prepare(crawl.cwd)
    errors = []
    for size in (0, 20_000, 200_000, 1_500_000):

        def limit(size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        result = crawl(site.url, *words, spider="words.py", popen={"preexec_fn": limit}, code=1)
        errors += [line for line in result.stderr.splitlines() if line.startswith("Error: cannot")]
    assert len(errors) == 4
    assert result.records
    crawl(site.url, *words, spider="words.py")
    assert differences(expected, outputs(crawl.cwd)) == []


def test_a_short_soak(tmp_path):
    trial = soak(tmp_path, kills=8, pages=300, seed=3)
    assert trial.moments.total() == 8
    assert trial.problems == []
