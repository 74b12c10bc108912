"""`celery -A tasks worker`, with no supervisor to replace it or to report its death."""

import pytest

from tests.support.frontiers import stored_leases
from tests.support.server import Reply
from tests.support.victim import Victim
from tests.support.waiting import eventually


def start_worker(shell, pool):
    quiet = ("--without-mingle", "--without-gossip")
    return shell.start("-A", "tasks", "worker", "--pool", pool, "--concurrency", 4, *quiet, program="celery")


def is_counting_down_in_a_worker(client):
    return any(lease["state"] == "retrying" and lease["worker"] != "0" for lease in stored_leases(client))


@pytest.mark.parametrize(
    ("pool", "scheduler"),
    [
        ("gevent", "simple"),
        pytest.param("threads", "queued", marks=pytest.mark.long),
        pytest.param("prefork", "queued", marks=pytest.mark.long),
    ],
)
def test_a_worker_that_holds_messages_outlasts_a_restart_of_redis(
    cluster_shell, redis_server, site, pool, scheduler, tmp_path
):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    cluster_shell.environment["TMPDIR"] = str(scratch)
    crawl, worker = Victim(cluster_shell, site, scheduler), start_worker(cluster_shell, pool)
    cluster_shell.run("seed", *crawl.arguments, "--retry-delay", 4)
    crawl.await_pages(10)
    # A retry's message stays unacknowledged through its countdown, which is what Celery 5.7.0 trips over.
    site.mishaps.append(Reply(status=500))
    eventually(lambda: is_counting_down_in_a_worker(redis_server.client), "a retry")
    redis_server.kill()
    redis_server.start()
    crawl.await_pages(30)

    assert crawl.finish().misses() == []
    assert worker.process.poll() is None, worker.stderr
    assert "AttributeError" not in worker.stderr
    assert [file for file in scratch.iterdir() if file.is_file()] == []


def test_a_worker_waits_out_a_full_redis_at_its_start_and_when_it_reconnects(
    cluster_shell, redis_server, site
):
    crawl, client = Victim(cluster_shell, site, "queued"), redis_server.client
    cluster_shell.run("seed", *crawl.arguments)
    client.config_set("maxmemory", 1)
    worker = start_worker(cluster_shell, "gevent")
    eventually(lambda: "Redis is full" in worker.stderr, "the worker to say what it waits for")
    client.config_set("maxmemory", 0)
    crawl.await_pages(3)

    client.config_set("maxmemory", 1)
    client.client_kill_filter(_type="normal")
    eventually(lambda: "OutOfMemoryError" in worker.stderr, "the worker to be refused")
    client.config_set("maxmemory", 0)
    crawl.await_pages(10)
    assert worker.process.poll() is None


def test_the_pages_of_a_worker_that_dies_unseen_run_again_within_30_seconds(cluster_shell, site):
    crawl, doomed = Victim(cluster_shell, site, "queued"), start_worker(cluster_shell, "gevent")
    cluster_shell.run("seed", *crawl.arguments)
    crawl.await_pages(10)
    with site.catching() as page:
        start_worker(cluster_shell, "gevent")
        eventually(lambda: crawl.status().workers == 2, "the second worker")
        doomed.process.kill()
    site.end_at(0)
    crawl.await_refetch(page)
    assert crawl.finish().misses() == []
