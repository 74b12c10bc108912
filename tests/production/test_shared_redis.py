"""A Redis with a password and TLS, and projects that share one."""

import json
from urllib.parse import quote

import pytest
from celery import Celery

from crawler.runtime.broker.config import connection_config
from crawler.runtime.settings import Settings
from tests.support.certificates import write_certificates
from tests.support.commands import Shell
from tests.support.redis_server import RedisServer
from tests.support.sites import titles, tree
from tests.support.waiting import free_port

PASSWORD = "p@ss/w;rd+%3F?"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server, and its TLS URL for database 2."""
    files, port = write_certificates(tmp_path_factory.mktemp("tls")), free_port()
    tls = {"tls_port": port, "tls_cert_file": files.certificate, "tls_key_file": files.key}
    with RedisServer(requirepass=PASSWORD, tls_auth_clients="no", **tls) as server:
        yield server, f"rediss://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}?db=2&ssl_ca_certs={files.ca}"


def test_a_crawl_runs_over_tls_with_a_password_and_keeps_to_its_database(shell, serve, guarded):
    server, url = guarded
    assert titles(shell.crawl(serve(tree(30)).url(), "--redis", url)) == list(range(30))
    assert list(server.client.info("keyspace")) == ["db2"]


@pytest.mark.parametrize("fault", ["password", "authority", "name"])
def test_a_redis_that_refuses_or_cannot_be_trusted_is_one_line(shell, guarded, fault):
    url, reason = {
        "password": (guarded[1].replace("@", "x@"), "password"),
        "authority": (guarded[1].partition("?")[0], "CERTIFICATE_VERIFY_FAILED"),
        "name": (guarded[1].replace("127.0.0.1", "localhost"), "Hostname mismatch"),
    }[fault]
    (line,) = shell.run("status", "--redis", url, code=1).stderr.splitlines()
    assert line.startswith("error: cannot use Redis at rediss://")
    assert reason in line
    assert "p%40ss" not in line


def test_projects_see_neither_each_others_crawls_nor_tasks_nor_revokes(tmp_path, serve, redis_server):
    variables = {"CRAWLERY_REDIS_URL": redis_server.url}
    with (
        Shell(tmp_path, **variables) as plain,
        Shell(tmp_path, **variables, CRAWLERY_PROJECT="blue") as blue,
    ):
        plain_site, blue_site = serve(tree(20)), serve(tree(30, fan=30))
        plain.run("seed", plain_site.url(), "--name", "shop", "--rate", 0)
        plain_keys = set(redis_server.client.keys())
        assert json.loads(blue.run("status", "--json").stdout) == []
        blue.run("seed", blue_site.url(), "--name", "shop", "--rate", 0, "--scheduler", "simple")
        assert all(b"blue" in key for key in set(redis_server.client.keys()) - plain_keys)

        plain.start("worker", "--workers", 1)
        plain.run("wait", "shop")
        assert blue_site.hits == []
        assert blue.status("shop")["workers"] == 0

        assert "1 task revoked" in blue.run("stop", "shop").stderr
        config = connection_config(Settings(plain.folder, redis=redis_server.url))
        with Celery(set_as_current=False, changes=config) as app:
            # A worker takes these in order, so by its answer it would have heard the other project's too.
            app.control.revoke("its-own")
            assert list(app.control.inspect(timeout=60, limit=1).revoked().values()) == [["its-own"]]

        blue.run("delete", "shop")
        assert titles(plain.items("shop")) == list(range(20))
        assert plain.status("shop")["state"] == "finished"


def test_a_project_can_neither_read_nor_delete_nor_join_anothers_store(cluster_shell, serve):
    url, red = serve().url(), ["--store", "shared.sqlite", "--project", "red"]
    blue = [*red[:-1], "blue"]
    cluster_shell.run("seed", url, "--name", "shop", *red)
    for command in (["seed", url, "--name", "shop"], ["export", "shop"]):
        assert "belongs to --project red" in cluster_shell.run(*command, *blue, code=1).stderr
    assert "no crawl named" in cluster_shell.run("delete", "shop", *blue, code=1).stderr
