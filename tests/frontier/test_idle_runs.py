"""A run that has nothing to do is not looked at, and is woken as soon as it has."""

import pytest

from crawler.frontier.redis import runs, workers
from crawler.frontier.redis.status import read_status
from tests.support.frontiers import open_run, received, seed


def tick(redis, seconds=0.5):
    """Be a worker for this long, and return the URLs that were released."""
    urls = []
    for _ in range(int(2 * seconds)):
        redis.now += 500
        workers.beat(redis, "worker", {"fetch": 8}, [], {})
        urls += [task.url for task in workers.release(redis).tasks]
    return urls


def paused_run(redis, name="crawl", **flags):
    run = open_run(redis, name, **flags)
    runs.tune_host(redis, run, f"{name}.test", {}, paused=True, dropped=None)
    seed(redis, run, [f"http://{name}.test/"])
    return run


def commands_in_a_tick(redis):
    before = redis.client.info("stats")["total_commands_processed"]
    tick(redis)
    return redis.client.info("stats")["total_commands_processed"] - before


def test_idle_runs_add_no_commands_to_a_heartbeat_or_a_release(redis):
    tick(redis, 4)
    alone = commands_in_a_tick(redis)
    idle = {paused_run(redis, f"idle{n}").id for n in range(30)}
    tick(redis, 6)
    assert runs.asleep(redis) == idle
    assert commands_in_a_tick(redis) == alone


@pytest.mark.parametrize("event", ["unpause", "new seed"])
def test_a_sleeping_run_is_released_at_once_when_it_has_work(redis, event):
    run = paused_run(redis)
    tick(redis, 6)
    assert runs.asleep(redis) == {run.id}
    if event == "unpause":
        runs.tune_host(redis, run, "crawl.test", {}, paused=False, dropped=None)
    else:
        seed(redis, run, ["http://other.test/"])
    assert len(workers.release(redis).tasks) == 1


def test_a_runs_time_begins_with_its_first_fetch_even_before_a_heartbeat(redis):
    workers.beat(redis, "worker", {"fetch": 8}, [], {})
    run = open_run(redis, max_time=18)
    seed(redis, run, ["http://crawl.test/"])
    [task] = workers.release(redis).tasks
    received(redis, task).claim(task.url, worker="worker", allowed_seconds=60, may_wait=True)
    tick(redis)
    assert read_status(redis, run.id).elapsed == 0.5


def test_a_sleeping_run_ends_at_its_time_limit(redis):
    run = paused_run(redis, max_time=18)
    runs.end_seeding(redis, run, "test")
    tick(redis, 18)
    assert read_status(redis, run.id).state == "running"
    tick(redis, 1)
    status = read_status(redis, run.id)
    assert (status.state, status.elapsed) == ("finished", 18)
