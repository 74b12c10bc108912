from collections.abc import Iterator
from pathlib import Path

import pytest

from crawler.store.store import Store
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """Where a store can be made, in each kind of database."""
    if request.param == "sqlite":
        return str(tmp_path / "results.db")
    server: Postgres = request.getfixturevalue("postgres")
    return server.new_database()


@pytest.fixture
def store(url: str) -> Iterator[Store]:
    """A store in which the run "run" of the crawl "shop" has begun."""
    with Store.open(url, create=True) as opened:
        opened.begin_run("shop", 1, "run")
        yield opened
