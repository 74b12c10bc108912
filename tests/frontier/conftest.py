import pytest

from tests.support.frontiers import SteeredRedis
from tests.support.redis_server import RedisServer


@pytest.fixture(scope="module")
def scratch_redis():
    with RedisServer(appendonly="no") as server:
        yield server


@pytest.fixture
def redis(scratch_redis):
    scratch_redis.client.config_set("maxmemory", 0)
    scratch_redis.client.flushall()
    redis = SteeredRedis(scratch_redis.url)
    yield redis
    redis.close()
