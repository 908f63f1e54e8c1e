"""Each test has a database of its own, on one PostgreSQL and one MySQL that all share."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from databases import DATABASES, PASSWORD, Database
from sql_rig import Rig

_names = (f"test{number}" for number in itertools.count())


@pytest.fixture(scope="session", params=["postgres", "mysql"])
def server(request: pytest.FixtureRequest) -> Iterator[Database]:
    with DATABASES[request.param]("sql") as server:
        yield server


@pytest.fixture
def rig(server: Database, tmp_path: Path) -> Iterator[Rig]:
    with ExitStack() as stack:
        rig = Rig(server, next(_names), tmp_path, stack)
        yield rig
    if server.process.poll() is not None:
        server.start()
    server.drop(rig.name)
    for node in rig.nodes:
        log = node.log.read_text()
        assert "panicked at" not in log
        assert PASSWORD not in log


@pytest.fixture(scope="module")
def mariadb() -> Iterator[Database]:
    with DATABASES["mariadb"]("sql") as server:
        yield server
