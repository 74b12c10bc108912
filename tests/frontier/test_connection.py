"""What is refused or warned about at start-up, and calls that outlast Redis."""

import threading

import pytest

from crawler.errors import CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection, RedisUnreachable
from crawler.frontier.redis.layout import FORMAT
from tests.support.frontiers import open_run
from tests.support.redis_server import RedisServer


def test_a_redis_that_keeps_everything_gets_no_warning(redis_server):
    assert RedisConnection(redis_server.url).check() == []


def test_a_redis_that_does_not_persist_is_warned_about(shell):
    with RedisServer(appendonly="no") as server:
        assert "set appendonly yes" in shell.run("seed", "http://127.0.0.1:1/", "--redis", server.url).stderr


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-lru"])
def test_a_redis_that_may_evict_takes_no_work_but_still_gives_up_its_crawls(
    redis_server, cluster_shell, policy
):
    seed = ("seed", "http://127.0.0.1:1/", "--name", "shop")
    cluster_shell.run(*seed)
    redis_server.client.config_set("maxmemory-policy", policy)
    for command in (seed, ("resume", "shop"), ("worker",)):
        said = cluster_shell.run(*command, code=1).stderr
        assert f"may evict keys (maxmemory-policy {policy})" in said and "maxmemory-policy noeviction" in said
    assert cluster_shell.status("shop")["queued"] == 1
    cluster_shell.run("delete", "shop")


def test_a_newer_format_is_refused_by_name_and_left_alone(redis_server, cluster_shell):
    redis_server.client.set("crawlery::format", FORMAT + 1)
    refusal = f"format {FORMAT + 1}, and this Crawlery reads format {FORMAT}; upgrade Crawlery"
    with pytest.raises(CrawleryError, match=refusal):
        RedisConnection(redis_server.url).check()
    assert refusal in cluster_shell.start("-A", "tasks", "worker", program="celery").finish(code=1).stderr
    assert redis_server.client.keys() == [b"crawlery::format"]


def test_a_call_waits_for_redis_to_come_back(redis_server):
    redis = RedisConnection(redis_server.url)
    run, generation = open_run(redis), redis.generation
    redis_server.kill()
    restart = threading.Timer(0.3, redis_server.start)
    restart.start()
    assert list(runs.stop(redis, run)) == []
    restart.join()
    assert runs.find(redis, run.name).state == "stopped"
    assert redis.generation > generation


def test_a_redis_that_stays_away_is_named_without_its_password():
    with RedisServer(requirepass="hunter2") as server:
        url = server.url.replace("//", "//:hunter2@")
    with pytest.raises(RedisUnreachable, match=f"cannot use Redis at {server.url} ") as raised:
        runs.names(RedisConnection(url, timeout=0.3))
    assert "hunter2" not in str(raised.value)
