import pytest

from tests.support.frontiers import SteeredFrontier
from tests.support.redis_server import RedisServer


@pytest.fixture(scope="module")
def scratch_redis():
    with RedisServer(appendonly="no") as server:
        yield server


@pytest.fixture
def frontier(scratch_redis):
    scratch_redis.client.config_set("maxmemory", 0)
    scratch_redis.client.flushall()
    frontier = SteeredFrontier(scratch_redis.url)
    yield frontier
    frontier.close()
