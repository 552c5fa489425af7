"""The installed `crawlproj` command, and the demo, as someone new runs them."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.crawling import environment, read_lines
from tests.needs import ROOT, program
from tests.sites import tree


def run(*words, cwd, env=None):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def source(tmp_path):
    """A copy, because a build leaves files beside its source."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "crawlproj", copy / "crawlproj", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "requirements.txt", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def as_wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", ".", cwd=source)
    [wheel] = (source / "dist").glob("*.whl")
    return wheel


def as_git_url(source):
    git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the source"]):
        run(*git, *words, cwd=source)
    return f"git+{source.as_uri()}"


def install(requirement, home):
    """Into a new environment that borrows this one's libraries, but not its editable install."""
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    run(*pip, "install", "--no-deps", "--ignore-installed", requirement, cwd=home)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return packages


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_installed_command_works_outside_the_checkout(package, source, serve, tmp_path):
    packages = install(package(source), tmp_path / "env")
    assert files_in(packages / "crawlproj") == files_in(source / "crawlproj")
    shutil.rmtree(source)

    server, command = serve(tree(4)), tmp_path / "env/bin/crawlproj"
    outside = {"cwd": tmp_path, "env": {"PATH": os.defpath}}
    assert "crawlproj URL" in run(command, "--help", **outside).stdout
    words = ["-a", f"seed={server.url}", "-s", "DOWNLOAD_DELAY=0"]
    run(command, "crawl", "site", *words, **outside)
    [job] = (tmp_path / "crawls").iterdir()
    records = read_lines(job / "pages.jsonl")
    assert sorted(record["title"] for record in records) == ["/", "/1", "/2", "/3"]
    run(command, "report", job, "--html", "report.html", **outside)
    assert server.host in (tmp_path / "report.html").read_text()


def test_the_demo_crawls_its_whole_site(tmp_path):
    done = run(sys.executable, "-m", "demo", cwd=tmp_path, env=environment())
    [job] = (tmp_path / "crawls").iterdir()
    statuses = sorted(record["status"] for record in read_lines(job / "pages.jsonl"))
    pages = list((ROOT / "demo/site").rglob("*.html"))
    assert statuses == [200] * len(pages) + [301, 404]
    assert "1 out of scope" in done.stderr
    assert "1 by robots.txt" in done.stderr
