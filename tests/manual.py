"""Reads the manual's examples, and runs them against the demo sites.

A `console` block is run, and must print what it shows. `...` stands for any text. A `python` block
begins with the name of the file that it is saved as. An `sh` block needs more than the demo has, so
it is only parsed.
"""

import doctest
import re
import shutil
import subprocess
from contextlib import contextmanager

from demo.server import FILES, serving
from tests.needs import ROOT

PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
_VARIES = {
    r"(?m)^[\d,]+ done, .* pages/s.*\n": "",  # On a slow machine, a crawl prints its progress.
    r"(?<= in )(\d+m)?[\d.]+s(?=:)": "SECONDS",
    r"\d{4}-\d\d-\d\dT[\d:]{8}Z": "TIME",
    r"(?<=-)(\d{8}-\d{4}|[0-9a-f]{8})\b": "ID",  # In the name of a job folder.
    "\ufeff": "",
}


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def steps(text):
    """Each command of the console blocks, and the output that is shown for it."""
    for block in blocks(text, "console"):
        yield from re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block)


def jobs():
    """The README's table of jobs, as far as they are commands."""
    return re.findall(r"(?m)^\| \[.*\| `(crawlproj .*)` \|$", PAGES["README.md"].read_text())


@contextmanager
def demo_in(folder):
    """Serves a copy that the examples may edit, and gives its port."""
    files = shutil.copytree(FILES, folder / "demo")
    with serving(files=files) as port:
        # So that no example can follow the demo's link to another site.
        home = files / "site/index.html"
        home.write_text(home.read_text().replace("https://example.org", f"http://127.0.0.1:{port}"))
        yield port


def run_examples(text, folder, env):
    with demo_in(folder) as port:
        text = re.sub(r"(?<=localhost[:_])8000", str(port), text)
        for source in blocks(text, "python"):
            (folder / re.match(r"# (\w+\.py)\n", source)[1]).write_text(source)
        code, last = 0, ""
        for command, shown in steps(text):
            if command == "echo $?":
                assert code == int(shown), last
                code = 0
                continue
            assert code == 0, last
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=folder,
                env=env | {"PYTHONUNBUFFERED": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=180,
            )
            code, last = done.returncode, f"$ {command}\n{done.stdout}"
            assert is_shown(done.stdout, shown), f"{last}\nThe manual shows:\n{shown}"
        assert code == 0, last


def is_shown(printed, shown):
    def steady(text):
        for pattern, placeholder in _VARIES.items():
            text = re.sub(pattern, placeholder, text)
        return text.strip()

    return doctest.OutputChecker().check_output(steady(shown), steady(printed), doctest.ELLIPSIS)
