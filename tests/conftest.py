from contextlib import ExitStack

import pytest

from crawler.store.store import Store
from tests.support.commands import Shell
from tests.support.postgres import Postgres
from tests.support.redis_server import RedisServer
from tests.support.server import Server


@pytest.fixture
def serve():
    """Starts a site that lasts as long as the test."""
    with ExitStack() as servers:
        yield lambda *routes, **how: servers.enter_context(Server(*routes, **how))


@pytest.fixture
def shell(tmp_path):
    """A terminal in an empty folder, so its commands use the embedded Redis."""
    with Shell(tmp_path / "home") as shell:
        yield shell


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def cluster_shell(redis_server, shell):
    """A terminal whose commands use `redis_server`."""
    shell.environment["CRAWLERY_REDIS_URL"] = redis_server.url
    return shell


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    """A place for a new result store, in each kind of database."""
    if request.param == "sqlite":
        return str(tmp_path / "results.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(store_url):
    """A result store in which the run "run" of the crawl "shop" has begun."""
    with Store.open(store_url, create=True) as opened:
        opened.begin_run("shop", 1, "run")
        yield opened
