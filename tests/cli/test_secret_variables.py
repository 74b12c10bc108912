import pytest

from crawler.errors import UsageError
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.runtime.settings import Settings
from tests.support.server import html


def test_secrets_come_from_variables_and_files_and_a_flag_wins(shell, serve):
    site = serve({"/": html("home")})
    (shell.folder / "headers").write_text("X-Key: one\r\n\r\nX-Other: two\r\n", encoding="utf-16")
    shell.environment |= {"CRAWLERY_HEADER_FILE": "headers", "CRAWLERY_AUTH": "ann:secret"}
    shell.run("parse", site.url())
    shell.run("parse", site.url(), "--header", "X-Key: flag")
    first, second = (hit.headers for hit in site.hits_of("/"))
    assert (first["x-key"], first["x-other"], first["authorization"]) == (
        "one",
        "two",
        "Basic YW5uOnNlY3JldA==",
    )
    assert second["x-key"] == "flag"


def test_a_servers_url_comes_from_a_file_that_must_exist_and_hold_something(tmp_path, monkeypatch):
    monkeypatch.delenv("CRAWLERY_REDIS_URL", raising=False)
    monkeypatch.setenv("CRAWLERY_REDIS_URL_FILE", str(file := tmp_path / "url"))
    with pytest.raises(UsageError, match="cannot read"):
        Settings.resolve()
    file.write_text("\n")
    with pytest.raises(UsageError, match="is empty"):
        Settings.resolve()
    file.write_bytes("redis://:sécret@a.test/0".encode("latin-1"))
    with pytest.raises(UsageError, match="not UTF-8"):
        Settings.resolve()
    file.write_text("redis://:<meta charset=koi8-r>é@a.test/0\n", encoding="utf-8")
    assert Settings.resolve().redis == "redis://:<meta charset=koi8-r>é@a.test/0"


def test_a_flag_wins_over_a_file_that_cannot_be_read(shell, serve):
    site = serve({"/": html("home")})
    shell.environment["CRAWLERY_AUTH_FILE"] = "missing"
    shell.run("parse", site.url(), "--auth", "ann:secret")
    assert site.hits_of("/")[0].headers["authorization"] == "Basic YW5uOnNlY3JldA=="


@pytest.mark.parametrize("variable", ["CRAWLERY_AUTH", "CRAWLERY_AUTH_FILE"])
def test_an_invalid_secret_is_reported_by_its_variable_and_not_shown(shell, serve, variable):
    (shell.folder / "hunter2").write_text("hunter2")
    shell.environment[variable] = "hunter2"
    error = shell.run("parse", serve({}).url(), code=2).stderr
    assert f"${variable} " in error
    assert "hunter2" not in error


def test_resume_does_not_give_a_crawl_the_secret_of_another(cluster_shell, redis_server, serve):
    shell = cluster_shell
    shell.run("seed", serve().url(), "--name", "shop", "--auth", "ann:right")
    shell.environment["CRAWLERY_AUTH"] = "bob:other"
    shell.run("resume", "shop")
    assert runs.find(RedisConnection(redis_server.url), "shop").config.options.auth == "ann:right"
