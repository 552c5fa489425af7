"""What some tests need from outside the project. Without it they skip; in CI they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PUBLIC_DATA = ROOT.parent / "shared" / "data"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and no test may skip in CI")
    pytest.skip(f"{what} is missing")


def public_data(name):
    path = PUBLIC_DATA / name
    return path if path.exists() else missing(f"public test data {path}")


def program(name):
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=search) or missing(f"the program {name}")


def debian_docs(package):
    path = DEBIAN_DOCS[package]
    return path if path.exists() else missing(f"the Debian package {package}")


DEBIAN_DOCS = {
    "openjdk-17-doc": Path("/usr/share/doc/openjdk-17-jre-headless/api"),
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "apache2-doc": Path("/usr/share/doc/apache2-doc/manual"),
    "sqlite3-doc": Path("/usr/share/doc/sqlite3"),
}
