"""What `status` says that a quiet crawl waits for."""

import pytest

from crawler.engine.worker.heartbeat import Heartbeat
from crawler.frontier.redis import runs, workers
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.status import read_status
from crawler.frontier.redis.waits import Wait, WaitReason
from crawler.runtime.settings import Settings
from crawler.service.queries.waits import describe, waiting_for
from tests.frontier.test_recovery import HOME, next_lease
from tests.support.frontiers import open_run, seed


def sentences(redis, run):
    return waiting_for(read_status(redis, run.id), Settings.resolve())


def test_a_lost_broker_is_named_for_a_few_beats(redis):
    run, heartbeat = open_run(redis), Heartbeat("worker", {"fetch": 1}, list)
    heartbeat.beat(redis)
    assert sentences(redis, run) == []
    heartbeat.lost_broker = "amqp://b.test"
    heartbeat.beat(redis)
    [wait] = sentences(redis, run)
    assert wait.startswith("a worker has lost the broker at amqp://b.test;")
    assert 0 < redis.command("PTTL", redis.key(Key.LOST_BROKER)) <= 3000


def test_another_crawls_serial_run_is_no_worker_for_this_one(redis):
    run = open_run(redis)
    seed(redis, run, [HOME])
    workers.beat(redis, "debugger", {"serial": 1}, [], {})
    [wait] = sentences(redis, run)
    assert wait.startswith("no workers are running")


@pytest.mark.parametrize(("delay", "cause"), [(1, "rate"), (30, "Crawl-delay of 30 s")])
def test_a_hosts_wait_is_put_down_to_the_stricter_of_rate_and_crawl_delay(redis, delay, cause):
    run = open_run(redis, rate=0.1)
    seed(redis, run, [HOME, f"{HOME}2"])
    claim = next_lease(redis).claim(
        HOME, worker="worker", allowed_seconds=60, may_wait=True, crawl_delay=delay
    )
    assert claim.verdict == "go"
    [wait] = sentences(redis, run)
    assert wait.endswith(f"under its {cause}")


def test_every_wait_has_words_of_its_own():
    said = {describe(Wait(reason, "the detail", 3), "shop", Settings.resolve()) for reason in WaitReason}
    assert len(said) == len(WaitReason)


def test_a_suggested_resume_names_the_crawl(redis):
    run = open_run(redis)
    runs.put(redis, run, serial=True, seeder="another command")
    [sentence] = sentences(redis, run)
    assert sentence.endswith(f"`crawlery resume {run.name}`")
