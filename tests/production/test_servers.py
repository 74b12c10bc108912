"""Whole crawls with RabbitMQ as the broker and PostgreSQL as the result store."""

import re
import threading
import time
from dataclasses import replace

import psycopg
import pytest

from benchmarks.sites import slow_hosts
from crawler.demo.server import demo_site
from crawler.store import snapshots
from crawler.store.store import Store
from tests.support.commands import ROOT
from tests.support.frontiers import commit_of
from tests.support.gates import gated_tree
from tests.support.postgres import Postgres
from tests.support.rabbitmq import RabbitMQ
from tests.support.sites import page_hits, titles
from tests.support.waiting import eventually

PAGES = 300
# RabbitMQ starts twice, and needs over a minute for that on a busy machine.
pytestmark = pytest.mark.timeout(480)


@pytest.fixture(scope="module")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


def stored_titles(url):
    with psycopg.connect(url) as connection:
        return titles(data for (data,) in connection.execute("SELECT data FROM crawlery_latest_items"))


def test_every_broker_and_store_gives_the_same_items(cluster_shell, rabbitmq, postgres):
    ways = {
        "redis-sqlite": [],
        "rabbitmq-sqlite": ["--broker", rabbitmq.tls_url],
        "rabbitmq-postgres": ["--broker", rabbitmq.url, "--store", postgres.new_database()],
    }
    with demo_site() as origin:
        crawl = [ROOT / "examples/cities.py", f"{origin}/cities"]
        found = [cluster_shell.crawl(*crawl, "--name", name, *flags) for name, flags in ways.items()]
    first, *others = (sorted(items, key=repr) for items in found)
    assert len(first) == 16
    assert others == [first, first]


def test_a_crash_of_rabbitmq_loses_and_doubles_nothing(cluster_shell, serve, rabbitmq, redis_server):
    site = serve(gated_tree(PAGES, 100, gate := threading.Event()))
    cluster_shell.environment["CRAWLERY_BROKER_URL"] = rabbitmq.url
    flags = ["--name", "shop", "--rate", 0, "--workers", 2, "-o", "pages.jsonl"]
    run = cluster_shell.start("run", site.url(), *flags)
    eventually(lambda: len(page_hits(site)) > 100 and rabbitmq.consumers_of("crawlery.fetch") == 2)
    rabbitmq.kill()
    gate.set()
    try:
        eventually(lambda: "Cannot connect to amqp://" in run.stderr, "workers to miss the broker")
        waits = eventually(lambda: cluster_shell.status("shop")["waiting_for"], "status to name the broker")
        assert waits[0].startswith("a worker has lost the broker at amqp://127.0.0.1:")
        assert len(page_hits(site)) < PAGES
    finally:
        rabbitmq.start()
    run.finish()
    assert titles(cluster_shell.read_items("pages.jsonl")) == list(range(PAGES))
    assert rabbitmq.password not in run.stderr
    assert "Traceback" not in run.stderr
    assert "being replaced" not in run.stderr
    assert not redis_server.client.keys("_kombu*")


def test_a_memory_alarm_of_rabbitmq_is_named_and_only_holds_the_crawl(cluster_shell, serve, rabbitmq):
    site = serve(gated_tree(PAGES, 100, gate := threading.Event()))
    cluster_shell.environment["CRAWLERY_BROKER_URL"] = rabbitmq.url
    run = cluster_shell.start(
        "run", site.url(), "--name", "shop", "--rate", 0, "--workers", 1, "-o", "p.jsonl"
    )
    eventually(lambda: len(page_hits(site)) > 100)
    with rabbitmq.memory_alarm():
        gate.set()
        eventually(lambda: "low on memory or disk" in str(cluster_shell.status("shop")["waiting_for"]))
        assert re.search(r"error +broker .* accepts no tasks", cluster_shell.run("doctor", code=1).stdout)
    run.finish()
    assert titles(cluster_shell.read_items("p.jsonl")) == list(range(PAGES))
    assert "Traceback" not in run.stderr


def test_hundreds_of_hosts_finish_on_rabbitmq_at_default_flags(cluster_shell, rabbitmq):
    with slow_hosts(300, pages=2, latency=0) as (urls, _):
        seeds = cluster_shell.write("seeds.txt", "\n".join(urls))
        cluster_shell.run("run", "--seeds", seeds, "--broker", rabbitmq.url, "-o", "pages.jsonl")
    assert len({page["url"] for page in cluster_shell.read_items("pages.jsonl")}) == 600


def test_a_crawl_is_stored_and_exported_through_pgbouncer(postgres):
    with postgres.behind_pgbouncer(postgres.new_database()) as url, Store.open(url, create=True) as store:
        store.begin_run("shop", 1, "run")
        # psycopg would prepare a statement on its sixth use.
        for number in range(1, 21):
            assert store.write("run", [replace(commit_of(f"http://a.test/{number}"), sequence=number)])
        with snapshots.snapshot(store, "run") as taken:
            assert len(list(taken.items())) == 20


def test_a_slow_export_outlasts_the_servers_limit_on_idle_transactions(postgres):
    url = postgres.new_database() + "?options=-c%20idle_in_transaction_session_timeout%3D200"
    with Store.open(url, create=True) as store:
        store.begin_run("shop", 1, "run")
        store.write("run", [commit_of("http://a.test/", items=300)])
        with snapshots.snapshot(store, "run") as taken:
            next(items := iter(taken.items()))
            time.sleep(0.5)
            assert len(list(items)) == 299


def test_a_crash_of_postgresql_loses_and_doubles_nothing(cluster_shell, serve, postgres):
    site, store = serve(gated_tree(PAGES, 100, gate := threading.Event())), postgres.new_database()
    flags = ["--name", "shop", "--rate", 0, "--workers", 2, "--store", store, "-o", "pages.jsonl"]
    run = cluster_shell.start("run", site.url(), *flags)
    eventually(
        lambda: len(page_hits(site)) > 100 and len(stored_titles(store)) > 50, "items in SQL mid-crawl"
    )
    postgres.stop()
    gate.set()

    def behind():
        status = cluster_shell.status("shop")
        return status if status["done"] == PAGES and status["waiting_for"] else None

    status = eventually(behind, "status to name the store")
    assert status["state"] == "running"
    assert status["outbox"] >= PAGES - 100
    assert f"the result store postgresql://crawlery@127.0.0.1:{postgres.port}" in status["waiting_for"][0]
    postgres.start()
    run.finish()
    assert stored_titles(store) == titles(cluster_shell.read_items("pages.jsonl")) == list(range(PAGES))
    assert len(page_hits(site)) == PAGES
    assert postgres.password not in run.stderr + str(status)


@pytest.mark.parametrize("fault", ["password", "authority", "name"])
def test_a_broker_that_refuses_or_cannot_be_trusted_is_one_line(cluster_shell, serve, rabbitmq, fault):
    url, reason = {
        "password": (rabbitmq.url.replace("@", "x@"), "ACCESS_REFUSED"),
        "authority": (rabbitmq.tls_url.partition("?")[0], "CERTIFICATE_VERIFY_FAILED"),
        "name": (rabbitmq.tls_url.replace("127.0.0.1", "localhost"), "Hostname mismatch"),
    }[fault]
    (line,) = cluster_shell.run("seed", serve().url(), "--broker", url, code=1).stderr.splitlines()
    assert line.startswith("error: cannot use the broker at amqp")
    assert reason in line
    assert rabbitmq.password not in line
