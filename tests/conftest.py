from contextlib import ExitStack

import pytest

from tests.support.commands import Shell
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
