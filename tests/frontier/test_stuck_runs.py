"""Waiting for robots.txt, and telling a run that is stuck from one that waits. The test moves the clock."""

import pytest

from crawler.frontier.redis import robots_cache, runs, workers
from crawler.frontier.redis.feedback import Feedback
from crawler.frontier.redis.status import read_status
from crawler.frontier.redis.stuck_runs import stuck_seconds
from crawler.runtime.stuck_watch import look_for_stuck_runs
from tests.frontier.test_recovery import ANYONE, HOME, claim, next_lease
from tests.support.frontiers import commit_of, open_run, received, seed

ORIGIN = HOME.rstrip("/")


def seeded(redis, pages=9, **flags):
    seed(redis, run := open_run(redis, **flags), [f"{HOME}{number}" for number in range(pages)])
    runs.end_seeding(redis, run, "test")
    return run


def stuck_after(redis, run, seconds, on_task):
    """Be a worker that calls `on_task` with each lease."""
    for _ in range(seconds):
        redis.now += 1000
        workers.beat(redis, "worker", {"fetch": 8}, [], {})
        for task in workers.release(redis)[0]:
            on_task(received(redis, task))
        look_for_stuck_runs(redis)
    return stuck_seconds(read_status(redis, run.id))


def test_tasks_that_wait_for_robots_txt_do_not_hold_up_the_one_that_fetches_it(redis):
    seeded(redis, rate=0)
    first = next_lease(redis)
    assert claim(first) == "go"
    workers.beat(redis, "other worker", {"fetch": 8}, [], {})
    holder, waiter = (
        received(redis, task)
        for task in first.commit(commit_of(first.task.url), feedback=Feedback("ok")).released
    )
    assert robots_cache.take_job(holder, ORIGIN, ANYONE).verdict == "yours"
    assert robots_cache.take_job(waiter, ORIGIN, ANYONE).verdict == "busy"
    waiter.requeue(recheck_in=0.3)
    assert holder.claim(HOME, worker="worker", allowed_seconds=60, may_wait=True).verdict == "go"


def test_a_task_gives_up_the_job_of_fetching_robots_txt_when_it_begins_a_back_off(redis):
    seeded(redis)
    holder = next_lease(redis)
    robots_cache.take_job(holder, ORIGIN, ANYONE)
    holder.retry(None, 3000)
    assert robots_cache.take_job(next_lease(redis), ORIGIN, ANYONE).verdict == "yours"


def test_a_run_whose_requests_only_go_back_to_the_queue_is_stuck_until_one_ends(redis):
    run = seeded(redis)
    assert not stuck_after(redis, run, 40, lambda lease: lease.requeue())
    assert stuck_after(redis, run, 30, lambda lease: lease.requeue())
    assert not stuck_after(
        redis, run, 1, lambda lease: lease.commit(commit_of(lease.task.url), release=False)
    )


def test_a_run_whose_tasks_never_arrive_is_stuck(redis):
    assert stuck_after(redis, seeded(redis), 70, lambda lease: None)


def pause_host(lease):
    if claim(lease) == "go":
        lease.retry(Feedback("throttled", pause_seconds=600), 2)


@pytest.mark.parametrize(
    "on_task",
    [
        pause_host,
        lambda lease: lease.retry(None, 600),
        lambda lease: lease.requeue(spider_problem="it is missing"),
    ],
)
def test_a_run_that_has_a_cause_to_wait_is_not_stuck(redis, on_task):
    assert not stuck_after(redis, seeded(redis), 200, on_task)


def test_time_without_workers_does_not_count_as_stuck(redis):
    run = seeded(redis)
    stuck_after(redis, run, 30, lambda lease: lease.requeue())
    redis.now += 86_400_000
    assert not stuck_after(redis, run, 30, lambda lease: lease.requeue())
