"""Watches real WordPress and MediaWiki sites, and counts the alarms."""

import json
import subprocess

from benchmarks.bench import SCRAPY
from benchmarks.measure import Failed
from benchmarks.table import Table
from tests.cms import MediaWiki, WordPress
from tests.crawling import environment

TOLD = "told.json"


def run_watch(site, folder):
    """What one run reports, as JSON, or None if it reports nothing."""
    (folder / TOLD).unlink(missing_ok=True)
    words = [*SCRAPY, "watch", site.url, "-s", "DOWNLOAD_DELAY=0", "--keep", "1"]
    done = subprocess.run(
        [*words, "--run", f"cat > {TOLD}"], cwd=folder, env=environment(), capture_output=True
    )
    if done.returncode not in (0, 4):
        raise Failed(f"exit {done.returncode}: {done.stderr.decode()}")
    return json.loads((folder / TOLD).read_text()) if done.returncode else None


def times_shown(sentence, url, report):
    """How often a report spells out a sentence as an edit of that page."""
    edits = [edit for page in report["changed"] if page["url"] == url for edit in page["edits"]]
    edits += [group["edit"] for group in report["shared"] if url in group["urls"]]
    return sum(sentence in edit["new"] for edit in edits)


def watch_cms(bench):
    """False alarms in twenty runs with no edit, and the reports of single edits."""
    quiet_runs, edits = bench.size(20, 2), bench.size(3, 1)
    columns = ("Runs with no edit", "Alarms", "Edits", "Shown once", "Alarms in the next run")
    table = Table("Real sites, with default arguments", "Site", *columns)
    for software in (WordPress, MediaWiki):
        folder = bench.new_folder()
        with software(articles=6) as site:
            run_watch(site, folder)
            alarms = sum(bool(run_watch(site, folder)) for _ in range(quiet_runs))
            once = echoes = 0
            for number in range(edits):
                sentence = f"The ferry now also calls at pier {number} on Sundays."
                site.edit(number, sentence)
                report = run_watch(site, folder)
                url = site.article_urls[number]
                once += bool(report) and times_shown(sentence, url, report) == 1
                echoes += bool(run_watch(site, folder))
        table.row(software.__name__, quiet_runs, alarms, edits, once, echoes)
