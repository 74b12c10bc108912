"""What `status` says that a quiet crawl waits for."""

import pytest

from crawler.engine.heartbeat import Heartbeat
from crawler.frontier import workers
from crawler.frontier.status import read_status
from tests.frontier.test_recovery import HOME, next_lease
from tests.support.frontiers import open_run, seed


def test_a_lost_broker_is_named_for_a_few_beats(redis):
    run, heartbeat = open_run(redis), Heartbeat("worker", {"fetch": 1}, list)
    heartbeat.beat(redis)
    assert read_status(redis, run.id).waiting_for == []
    heartbeat.lost_broker = "amqp://b.test"
    heartbeat.beat(redis)
    [wait] = read_status(redis, run.id).waiting_for
    assert wait.startswith("a worker has lost the broker at amqp://b.test;")
    assert 0 < redis.command("PTTL", redis.key("lost-broker")) <= 3000


def test_another_crawls_serial_run_is_no_worker_for_this_one(redis):
    run = open_run(redis)
    seed(redis, run, [HOME])
    workers.beat(redis, "debugger", {"serial": 1}, [], {})
    [wait] = read_status(redis, run.id).waiting_for
    assert wait.startswith("no workers are running")


@pytest.mark.parametrize(("delay", "cause"), [(1, "rate"), (30, "Crawl-delay of 30 s")])
def test_a_hosts_wait_is_put_down_to_the_stricter_of_rate_and_crawl_delay(redis, delay, cause):
    run = open_run(redis, rate=0.1)
    seed(redis, run, [HOME, f"{HOME}2"])
    claim = next_lease(redis).claim(
        HOME, worker="worker", allowed_seconds=60, patient=True, crawl_delay=delay
    )
    assert claim.verdict == "go"
    [wait] = read_status(redis, run.id).waiting_for
    assert wait.endswith(f"under its {cause}")
