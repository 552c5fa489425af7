"""Runs the examples in the manual."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from functools import partial
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from demo.__main__ import SITE, QuietHandler
from tests.crawling import environment, read_lines
from tests.needs import ROOT
from tests.sites import Answer, page

MANUAL = (ROOT / "docs" / "python.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL))
COMMANDS = re.findall(r"```sh\n(.*?)\n```", MANUAL, re.DOTALL)

PRICES = {"Jam": "4.10", "Oil": None, "Tea": "3.50"}
OUTPUTS = {
    "prices.py": ("prices.csv", "price", {"Jam": "4.10", "Oil": "", "Tea": "3.50"}),
    "catalogue.py": ("catalogue.jsonl", "currency", dict.fromkeys(PRICES, "SEK")),
    "stock.py": ("stock.jsonl", "left", {"Jam": 7, "Oil": None, "Tea": 0}),
    "cents.py": ("cents.jsonl", "cents", {"Jam": 410, "Tea": 350}),
    "run.py": ("shop/items.jsonl", "price", PRICES),
}
"""For each example: the file that it writes, and one key's value for each product in it."""


def stock(asked):
    left = {"Jam": 7, "Tea": 0}.get(json.loads(asked.body)["product"])
    return Answer(json.dumps({"left": left}), 404 if left is None else 200, {}, "application/json")


@pytest.fixture
def shop(serve):
    routes = {
        "/": page("Shop", "/product/Jam", "/product/Oil") + "<p class=pages><a href=/2>2</a>",
        "/2": page("More", "/product/Tea"),
        "/api/stock": stock,
    }
    for name, price in PRICES.items():
        tag = f"<p class=price>{price}</p>" if price else ""
        routes[f"/product/{name}"] = f"<div class=product><h1>{name}</h1>{tag}</div>"
    return serve(routes)


def test_every_example_is_run():
    assert FILES.keys() == OUTPUTS.keys()
    assert MANUAL.count("```python") == len(FILES) == len(COMMANDS)


@pytest.mark.parametrize("example", OUTPUTS)
def test_an_example_gives_its_items(example, shop, crawl):
    def local(text):
        return text.replace("https://shop.example/", shop.url).replace('DELAY": 2', 'DELAY": 0')

    for name, source in FILES.items():
        (crawl.cwd / name).write_text(local(source))
    (command,) = (command for command in COMMANDS if f" {example}" in command)
    program, *words = shlex.split(local(command))
    if program == "scrapy":
        crawl.command(*words, "-s", "DOWNLOAD_DELAY=0")
    else:
        variables = environment()
        del variables["SCRAPY_SETTINGS_MODULE"]
        subprocess.run(
            [sys.executable, *words], cwd=crawl.cwd, env=variables, check=True, timeout=120
        )

    file, key, expected = OUTPUTS[example]
    if file.endswith(".csv"):
        items = csv.DictReader((crawl.cwd / file).read_text("utf-8-sig").splitlines())
    else:
        items = read_lines(crawl.cwd / file)
    assert sorted((item["name"], item[key]) for item in items) == list(expected.items())


@pytest.mark.parametrize("example", ["titles.py", "skips.py"])
def test_an_example_of_the_library_prints_what_the_manual_shows(example, shop, crawl):
    manual = (ROOT / "docs" / "library.md").read_text().replace("https://shop.example/", shop.url)
    source, shown = re.search(rf"(?s)# {example}\n(.*?)```\n\n.*?\n(.*?)\n\n", manual).groups()
    source = re.sub(r'settings=\{("DOWNLOAD_DELAY": 2)?', 'settings={"DOWNLOAD_DELAY": 0, ', source)
    command = [sys.executable, "-c", source]
    printed = subprocess.check_output(command, cwd=crawl.cwd, env=environment(), text=True)
    assert {line.strip() for line in shown.splitlines()} - {"..."} <= set(printed.splitlines())


def test_the_tutorials_commands_print_what_it_shows(crawl):
    handler = partial(QuietHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        text = (ROOT / "docs" / "tutorial.md").read_text().replace("8000", str(server.server_port))
        (crawl.cwd / "sizes.py").write_text(re.search(r"(?s)```python\n(.*?)```", text)[1])
        steps = re.findall(r"    \$ (.*)\n((?:    [^$].*\n)*)", text)
        variables = environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        for command, shown in steps:
            printed = subprocess.check_output(
                command,
                shell=True,
                cwd=crawl.cwd,
                env=variables,
                text=True,
                stderr=subprocess.STDOUT,
            )
            for line in shown.splitlines():
                assert re.sub(r"Finished in \S+", "", line.strip()) in printed
        server.shutdown()
    assert len(steps) == 6
