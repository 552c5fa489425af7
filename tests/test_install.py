"""The installed `crawlproj` command, and the demo, as someone new runs them."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from crawlproj import extras
from crawlproj.errors import InputError
from crawlproj.exports.export import FORMATS
from tests.crawling import environment, read_lines
from tests.manual import PAGES, demo_in, jobs, run_examples
from tests.needs import ROOT, program
from tests.postgres import PostgresServer


def run(*words, cwd, env=None, code=0):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def as_wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", ".", cwd=source)
    [wheel] = (source / "dist").glob("*.whl")
    return wheel


def as_git_url(source):
    git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the source"]):
        run(*git, *words, cwd=source)
    return f"git+{source.as_uri()}"


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


def required_by(package):
    """The libraries that pip would install with it, as this environment has them."""
    found, waiting = {}, [(package, set())]
    while waiting:
        package, wanted_extras = waiting.pop()
        for needed in map(Requirement, package.requires or ()):
            if not needed.marker or any(
                needed.marker.evaluate({"extra": extra}) for extra in {"", *wanted_extras}
            ):
                key = needed.name, frozenset(needed.extras)
                if key not in found:
                    found[key] = distribution(needed.name)
                    waiting.append((found[key], needed.extras))
    return found.values()


class Installation:
    """A new environment with no extras. What it was installed from is gone."""

    def __init__(self, packaged, folder):
        # A copy, because a build leaves files beside its source.
        source, home = folder / "source", folder / "env"
        shutil.copytree(ROOT / "crawlproj", source / "crawlproj", ignore=lambda *_: ["__pycache__"])
        for name in ("pyproject.toml", "requirements.txt", "README.md"):
            shutil.copy(ROOT / name, source)
        venv.create(home, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
        run(*pip, "install", "--no-deps", "--ignore-installed", packaged(source), cwd=home)
        self._packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
        assert files_in(self._packages / "crawlproj") == files_in(source / "crawlproj")
        shutil.rmtree(source)

        [info] = self._packages.glob("crawlproj-*.dist-info")
        for library in [*required_by(Distribution.at(info)), distribution("pip")]:
            self._borrow(library)
        scrapy = home / "bin/scrapy"
        scrapy.write_text(f"#!{home}/bin/python\nfrom scrapy.cmdline import execute\nexecute()\n")
        scrapy.chmod(0o755)
        self.env = {"PATH": f"{home / 'bin'}:{os.defpath}", "LC_ALL": "C.UTF-8"}

    def _borrow(self, library):
        """Quicker than a download, and an import of anything undeclared still fails."""
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (self._packages / top).exists():
                (self._packages / top).symlink_to(library.locate_file(top))

    def run(self, line, cwd, code=0):
        return run(*shlex.split(line), cwd=cwd, env=self.env, code=code)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return Installation(as_wheel, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def demo(tmp_path):
    with demo_in(tmp_path) as port:
        yield f"http://localhost:{port}"


def test_each_job_of_the_readme_runs_without_extras(bare, demo, tmp_path):
    assert "crawlproj URL" in bare.run("crawlproj --help", tmp_path).stdout
    assert "crawlproj corpus [options]" in bare.run("crawlproj help corpus", tmp_path).stdout
    assert len(jobs()) == 7
    for job in jobs():
        bare.run(f"{job.replace('example.org', f'{demo}/shop/')} -s DOWNLOAD_DELAY=0", tmp_path)
    assert "scrub it" in (tmp_path / "corpus/llms-full.txt").read_text()
    assert (tmp_path / "copy/index.html").exists()
    assert (tmp_path / "prices.xlsx").exists()


def test_options_may_come_before_the_url(bare, demo, tmp_path):
    bare.run(f"crawlproj -s DOWNLOAD_DELAY=0 -O a.jsonl {demo}/shop/ -a scope=seeds", tmp_path)
    assert [record["title"] for record in read_lines(tmp_path / "a.jsonl")] == ["Feeder shop"]


def test_each_feed_export_and_report_is_written_without_extras(bare, demo, tmp_path):
    feeds = " ".join(f"-O out/feed.{name}" for name in "jsonl json csv xml xlsx parquet".split())
    words = f"-a warc=yes -a assets=all -s JOBDIR=job -s DOWNLOAD_DELAY=0 {feeds}"
    bare.run(f"crawlproj {demo}/shop/ {words}", tmp_path)
    for name in FORMATS:
        bare.run(f"crawlproj export job {name} out/export.{name}", tmp_path)
    bare.run("crawlproj report job --html out/a.html --csv out/a.csv --junit out/a.xml", tmp_path)
    written = [path for path in (tmp_path / "out").iterdir() if path.stat().st_size]
    assert len(written) == 6 + len(FORMATS) + 3
    assert "Seed tube" in (tmp_path / "out/feed.xml").read_text()
    assert demo.removeprefix("http://") in (tmp_path / "out/a.html").read_text()


@pytest.mark.parametrize("page", ["logins.md", "library.md", "addon.md"])
def test_a_page_of_the_manual_holds_without_extras(bare, page, tmp_path):
    run_examples(PAGES[page].read_text(), tmp_path, bare.env)


def test_a_missing_extra_is_named_with_a_command_that_installs_it(demo, tmp_path):
    program("chromium")
    installed = Installation(as_git_url, tmp_path)
    installer = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    with PostgresServer() as server:
        for extra, words, title in [
            ("render", "/app/ -a render=auto", "How we count"),
            ("postgres", f"/shop/ -a store={server.url}", "Seed tube"),
        ]:
            crawl = f"crawlproj {demo}{words} -s DOWNLOAD_DELAY=0 -s JOBDIR={extra}"
            [line] = installed.run(crawl, tmp_path, code=2).stderr.splitlines()
            assert f"the extra `{extra}`" in line
            command = shlex.split(line.partition("To add it: ")[2])
            run(*command, "-c", ROOT / "constraints.txt", cwd=tmp_path, env=installer)
            installed.run(crawl, tmp_path)
            assert title in {r["title"] for r in read_lines(tmp_path / extra / "pages.jsonl")}


@pytest.mark.parametrize(
    ("uv", "command"),
    [("/bin/uv", "uv pip install --python {} playwright"), (None, "pip --python {} install")],
)
def test_an_environment_without_pip_gets_another_command(uv, command, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr(shutil, "which", lambda name: uv)
    with pytest.raises(InputError) as raised:
        extras.require_extra("render")
    assert f": {command.format(shlex.quote(sys.executable))}" in str(raised.value)


def test_the_extras_that_are_named_are_the_packages_own():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["optional-dependencies"]
    del declared["dev"]
    assert {name: [library] for name, library in extras.EXTRAS.items()} == {
        name: [line.partition(">=")[0] for line in lines] for name, lines in declared.items()
    }


def test_the_demo_crawls_its_whole_site(tmp_path):
    done = run(sys.executable, "-m", "demo", cwd=tmp_path, env=environment())
    [job] = (tmp_path / "crawls").iterdir()
    statuses = sorted(record["status"] for record in read_lines(job / "pages.jsonl"))
    pages = list((ROOT / "demo/site").rglob("*.html"))
    assert statuses == [200] * len(pages) + [301, 404]
    assert "1 out of scope" in done.stderr
    assert "1 by robots.txt" in done.stderr
