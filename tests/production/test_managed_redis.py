"""Redis as others run it: with ACLs, few connections, TLS parameters and other versions."""

import re
import time

import pytest

from crawler.errors import UsageError
from crawler.frontier.redis.connection import RedisConnection
from crawler.runtime.settings import Settings
from tests.support.commands import ROOT
from tests.support.sites import tree
from tests.support.waiting import eventually

RULES = re.search(r"^ACL SETUSER .*", (ROOT / "docs/production.md").read_text(), re.MULTILINE)[0].split()


def add_user(server, shell, *more_rules):
    server.client.execute_command(*RULES, *more_rules)
    shell.environment["CRAWLERY_REDIS_URL"] = server.url.replace("//", "//crawlery:PASSWORD@")


def test_the_manuals_acl_rules_are_enough_and_a_worker_needs_few_connections(redis_server, shell, serve):
    add_user(redis_server, shell)
    run = shell.start("run", serve(tree(300)).url(), "--name", "shop", "--workers", 1, "--rate", 0)
    clients = []
    while run.process.poll() is None:
        clients.append(redis_server.client.info("clients")["connected_clients"])
        time.sleep(0.05)
    assert "300 items" in run.finish().stderr
    shell.run("delete", "shop")
    assert redis_server.client.execute_command("ACL", "LOG") == []
    assert max(clients) <= 20 + 5 + 1


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        (["-zadd"], "the command ZADD"),
        (["-info"], "'info' command"),
        (["-multi"], "the command MULTI"),
        (["resetkeys", "~crawlery:*"], 'the key "crawlery.fetch"'),
        (["resetchannels"], 'the channel "crawlery::'),
    ],
)
def test_a_missing_permission_is_named_before_anything_is_written(redis_server, shell, rules, named):
    add_user(redis_server, shell, *rules)
    [line] = shell.run("worker", code=1).stderr.splitlines()
    assert named in line
    assert redis_server.client.dbsize() == 0


def test_a_redis_with_no_room_for_more_clients_is_named(redis_server, cluster_shell):
    worker = cluster_shell.start("worker", "--workers", 1)
    eventually(lambda: redis_server.client.exists("crawlery::workers"), "the worker")
    redis_server.client.config_set("maxclients", 1)
    redis_server.client.client_kill_filter(_type="normal")
    assert "reached its maxclients" in cluster_shell.run("status", code=1).stderr
    eventually(lambda: re.search("warning: Waiting for Redis .* maxclients", worker.stderr), "a warning")


@pytest.mark.parametrize("spelling", ["CERT_REQUIRED", "required", "REQUIRED"])
def test_celerys_spelling_of_ssl_cert_reqs_is_understood(spelling):
    url = Settings.resolve(redis=f"rediss://127.0.0.1:1/0?ssl_cert_reqs={spelling}").redis_url
    assert RedisConnection(url).client.get_connection_kwargs()["ssl_cert_reqs"] == "required"


@pytest.mark.parametrize("query", ["ssl_cert_reqs=maybe", "colour=red"])
def test_a_bad_parameter_in_the_url_is_a_usage_error(query):
    with pytest.raises(UsageError, match="has a bad parameter"):
        RedisConnection(f"rediss://127.0.0.1:1/0?{query}")


def test_redis_6_is_refused_for_a_state_that_redis_7_wrote(shell, tmp_path):
    (shell.folder / ".crawlery/appendonlydir").mkdir(parents=True)
    program = tmp_path / "redis-server"
    program.touch(0o755)
    program.write_text("#!/bin/sh\necho 'Redis server v=6.2.14'\n")
    shell.environment["PATH"] = str(tmp_path)
    assert "were stored by Redis 7 or newer" in shell.run("status", code=1).stderr
