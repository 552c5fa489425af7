"""Every test that takes `replay` runs on both databases."""

from functools import partial

import pytest

from benchmarks.replay import Replay
from crawlproj.store.postgres import Postgres
from tests.postgres import PostgresServer


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def replay(request, tmp_path_factory):
    made = []

    def start(web, plan, **options):
        if request.param == "postgres":
            server = request.getfixturevalue("postgres")
            options["connect"] = partial(Postgres, server.url, server.new_job())
        made.append(Replay(web, plan, tmp_path_factory.mktemp("replay"), **options))
        return made[-1]

    yield start
    for each in made:
        each.close()
