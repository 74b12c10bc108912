"""Steering crawls that are running, all on one worker with room for four pages."""

import json
import time
from contextlib import closing

import pytest

from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from tests.support.commands import Shell
from tests.support.redis_server import RedisServer
from tests.support.server import Reply, html, in_turn, links
from tests.support.sites import most_in_a_second, page_hits, titles, tree
from tests.support.waiting import eventually

FOLLOWS_WITHIN = 2


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        RedisServer() as redis,
        Shell(tmp_path_factory.mktemp("tuning"), CRAWLERY_REDIS_URL=redis.url) as shell,
    ):
        yield (
            shell,
            shell.start("worker", "--workers", 1, "--concurrency", 4, "--log-json", "--log-level", "info"),
        )


@pytest.fixture
def shell(cluster):
    yield cluster[0]
    # A crawl that a failed test left running would hold up the next.
    with closing(RedisConnection(cluster[0].environment["CRAWLERY_REDIS_URL"])) as frontier:
        for run_id in runs.unended(frontier):
            list(runs.stop(frontier, runs.load(frontier, run_id)))


def tune(shell, *arguments):
    """Returns the moment by which workers must follow."""
    shell.run("tune", *arguments)
    return time.time() + FOLLOWS_WITHIN


def hits_after(site, moment, least):
    def enough():
        hits = [hit for hit in page_hits(site) if hit.time > moment]
        return hits if len(hits) >= least else None

    return eventually(enough, f"{least} more requests")


def test_connections_rate_and_page_limit_change_while_a_crawl_runs(shell, serve):
    site = serve(tree(100_000, delay=0.05))
    shell.run("seed", site.url(), "--name", "shop", "--rate", 0.001, "--ignore-robots")
    eventually(lambda: site.hits)
    # The second page was not due for a quarter of an hour.
    tune(shell, "shop", "--rate", 0)
    eventually(lambda: site.most_at_once > 1, "requests side by side")

    since = tune(shell, "shop", "--host-concurrency", 1)
    assert {hit.at_once for hit in hits_after(site, since, 10)} == {1}

    since = tune(shell, "shop", "--host", "127.0.0.1", "--rate", 2)
    assert most_in_a_second(hits_after(site, since, 5)) <= 3

    tune(shell, "shop", "--max-pages", 1)
    shell.run("wait", "shop")
    budget = len(site.hits) + 2
    tune(shell, "shop", "--max-pages", budget)
    shell.run("wait", "shop")
    assert len(site.hits) == budget


def test_a_paused_host_waits_and_a_dropped_one_is_skipped_while_others_go_on(shell, serve):
    sites = [serve(tree(30, fan=30), address=f"127.0.1.{number}") for number in (1, 2, 3)]
    paused, dropped, other = sites
    shell.run("seed", *(site.url() for site in sites), "--name", "three", "--rate", 0.001, "--ignore-robots")
    eventually(lambda: shell.status("three")["done"] == 3)
    tune(shell, "three", "--host", paused.address, "--pause")
    tune(shell, "three", "--host", dropped.address, "--drop")
    tune(shell, "three", "--rate", 0)
    status = eventually(lambda: (s := shell.status("three"))["done"] + s["skipped"] == 61 and s)
    assert [len(site.hits) for site in sites] == [1, 1, 30]
    assert status["reasons"]["skipped"] == {"host_dropped": 29}
    assert status["waiting_for"] == [f"{paused.address} is paused by `crawlery tune`"]

    tune(shell, "three", "--host", paused.address, "--unpause")
    shell.run("wait", "three")
    assert (len(paused.hits), len(dropped.hits), len(other.hits)) == (30, 1, 30)


@pytest.mark.parametrize("scheduler", ["queued", pytest.param("simple", marks=pytest.mark.long)])
def test_a_small_crawl_gets_its_share_beside_a_large_one(shell, serve, scheduler):
    large = [serve(tree(151, fan=150, delay=0.1), address=f"127.0.2.{number}") for number in range(1, 9)]
    small = serve(tree(41, fan=40, delay=0.1), address="127.0.3.1")
    shell.run(
        "seed", *(site.url() for site in large), "--name", "large", "--rate", 0, "--scheduler", scheduler
    )
    eventually(lambda: sum(len(site.hits) for site in large) > 30, "the large crawl to fill the worker")
    shell.run("seed", small.url(), "--name", "small", "--rate", 0, "--new-run")
    shell.run("wait", "small", seconds=60)
    assert titles(shell.items("small")) == list(range(41))
    assert shell.status("large")["done"] < 1000
    shell.run("delete", "large")
    first, last = page_hits(small)[1].time, small.hits[-1].time
    # By hosts it would be eight for each of the small one's; by crawls it is one.
    assert sum(first < hit.time < last for site in large for hit in site.hits) < 3 * 40


def test_each_log_line_is_json_and_names_the_crawl_url_and_attempt(cluster, serve):
    shell, worker = cluster
    site = serve(
        {"/": html("home", links("/flaky")), "/flaky": in_turn(Reply(status=500), Reply(status=410))}
    )
    shell.run("seed", site.url(), "--name", "logged", "--rate", 0, "--retry-delay", 0)
    shell.run("wait", "logged")
    lines = [json.loads(line) for line in worker.stderr.splitlines()]
    said = [
        (line["url"], line["attempt"], line["message"]) for line in lines if line.get("crawl") == "logged"
    ]
    assert said == [
        (site.url("/flaky"), 1, "will be retried after http_500"),
        (site.url("/flaky"), 2, "failed with http_410"),
    ]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
