"""Crawls whose queues do not fit in Redis, or are no longer wanted."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.redis_server import RedisServer
from tests.support.server import html, links
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import free_port

FAST = ("--rate", 0, "--workers", 1)


def wide_site(pages):
    """The front page links to all the others."""
    return {"/": html("0", links(*(f"/{n}" for n in range(1, pages)))), "*": lambda hit: html(hit.target[1:])}


def blocks_in_store(shell):
    with closing(sqlite3.connect(shell.folder / ".crawlery/results.sqlite")) as store:
        return store.execute("SELECT count(*) FROM crawlery_queue_blocks").fetchone()[0]


def test_a_crawl_that_spills_fetches_each_page_once(cluster_shell, serve, postgres):
    site = serve(tree(300, fan=100))
    items = cluster_shell.crawl(site.url(), "--queue-memory-mb", 0.005, "--store", postgres.new_database())
    assert titles(items) == list(range(300))
    assert len(page_hits(site)) == 300


def test_status_why_and_a_new_run_know_the_spilled_requests(cluster_shell):
    shell = cluster_shell
    shell.write("seeds.txt", "\n".join(f"http://127.0.0.1:9/{n}" for n in range(1200)))
    shell.run("seed", "--seeds", "seeds.txt", "--name", "big", "--queue-memory-mb", 0.002)
    status = shell.status("big")
    assert (status["queued"], status["spilled"] > 900, blocks_in_store(shell) > 0) == (1200, True, True)
    assert "/700: queued" in shell.run("why", "big", "http://127.0.0.1:9/700").stdout
    shell.run("seed", "http://127.0.0.1:9/", "--name", "big", "--new-run")
    assert blocks_in_store(shell) == 0


def test_a_full_redis_is_worked_down_by_each_command_that_frees_memory(cluster_shell, redis_server):
    shell, paths = cluster_shell, [f"{kind}/{n}" for kind in ("calendar", "page") for n in range(20)]
    shell.write("seeds.txt", "\n".join(f"http://127.0.0.{n}:9/{path}" for n in (1, 2) for path in paths))
    shell.run("seed", "--seeds", "seeds.txt", "--name", "stuck")
    redis_server.client.config_set("maxmemory", 1)

    assert "Skipped 40 queued requests" in shell.run("tune", "stuck", "--drop-matching", "/calendar/").stderr
    shell.run("tune", "stuck", "--host", "127.0.0.2", "--drop")
    status = shell.status("stuck")
    assert (status["queued"], status["reasons"]["skipped"]) == (20, {"dropped": 40, "host_dropped": 20})
    assert len(shell.records("stuck")) == 60

    # The new run replaces the old one, whose keys are freed. No seed fits in one byte, though.
    assert (
        "Redis is full"
        in shell.run("seed", "http://127.0.0.1:9/", "--name", "stuck", "--new-run", code=1).stderr
    )
    assert (shell.status("stuck")["run"], redis_server.client.keys("*:slices:*")) == (2, [])


def test_a_bad_pattern_to_drop_is_refused(cluster_shell):
    said = cluster_shell.run("tune", "any", "--drop-matching", "(", code=2).stderr
    assert "--drop-matching is '(', but must be a regular expression" in said


@pytest.mark.parametrize(
    ("flags", "skipped", "fetched"),
    [
        (("--exclude", "/1.?$"), {"excluded": 11}, 19),
        pytest.param(("--include", "/2"), {"not_included": 18}, 12, marks=pytest.mark.long),
        pytest.param(("--max-depth", 0), {"too_deep": 29}, 1, marks=pytest.mark.long),
    ],
)
def test_a_changed_scope_applies_to_what_is_queued(cluster_shell, serve, flags, skipped, fetched):
    shell, site = cluster_shell, serve(wide_site(30))
    # A worker could leave tasks in the broker, and those are skipped in their turn, after the message.
    shell.run("run", site.url(), "--name", "shop", "--max-pages", 1, "--rate", 0, "--serial")
    said = shell.run("run", site.url(), "--name", "shop", *flags, "--rate", 0, "--serial").stderr
    assert f"Skipped {sum(skipped.values())} queued requests that" in said
    assert (shell.status("shop")["reasons"]["skipped"], len(page_hits(site))) == (skipped, fetched)


def test_any_host_follows_links_to_other_hosts_but_not_to_private_ones(cluster_shell, serve):
    other = serve({"/": html("1")}, address="127.0.0.2")
    site = serve({"/": html("0", links(other.url()))})
    cluster_shell.run("run", site.url(), "--name", "broad", "--any-host", *FAST)
    assert (cluster_shell.status("broad")["reasons"]["failed"], other.hits) == ({"private_address": 1}, [])
    assert titles(cluster_shell.crawl(site.url(), "--any-host", "--allow-private")) == [0, 1]


@pytest.mark.parametrize("database", [0, 1])
def test_a_redis_cluster_is_refused_by_name(shell, database):
    with RedisServer(cluster_enabled="yes", cluster_port=free_port()) as server:
        said = shell.run("status", "--redis", f"{server.url[:-1]}{database}", code=1).stderr
    assert "is a Redis Cluster; Crawlery needs a single server" in said
