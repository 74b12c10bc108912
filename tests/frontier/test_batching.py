"""The calls that a worker has ready go to Redis as one."""

from functools import partial

import pytest
from redis import ResponseError

from crawler.frontier.redis import workers
from crawler.frontier.redis.feedback import Feedback, cookie_changes
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.status import read_status
from crawler.model.cookie import Cookie
from tests.support.frontiers import candidates, commit_of, in_one_batch, open_run, received, seed

HOME = "http://a.test/"


def claim(lease):
    return lease.claim(lease.task.url, worker="worker", allowed_seconds=60, may_wait=True)


def commit(lease, links=()):
    return lease.commit(commit_of(lease.task.url), candidates(links), feedback=Feedback("ok"))


def leases_at_full_speed(redis, connections=8):
    """The leases of a host that has earned all its connections."""
    run = open_run(redis, rate=0, host_concurrency=connections)
    seed(redis, run, [f"{HOME}{n}" for n in range(10 * connections)])
    workers.beat(redis, "worker", {"fetch": 128}, [], {})
    tasks = workers.release(redis).tasks
    while len(tasks) < connections:
        lease = received(redis, tasks.pop(0))
        claim(lease)
        tasks += commit(lease).released
    return run, [received(redis, task) for task in tasks]


def test_eight_pages_in_two_batches_cost_at_most_15_commands_each(redis):
    _, leases = leases_at_full_speed(redis)
    before = redis.client.info("stats")["total_commands_processed"]
    claims = in_one_batch(redis, *(partial(claim, lease) for lease in leases))
    commits = in_one_batch(redis, *(partial(commit, lease, [f"{lease.task.url}/next"]) for lease in leases))
    assert redis.client.info("stats")["total_commands_processed"] - before <= 8 * 15
    assert [one.verdict for one in claims] == ["go"] * 8
    assert len({task.url for one in commits for task in one.released}) == 8


def test_a_claim_gets_the_cookie_that_an_earlier_call_of_its_batch_has_set(redis):
    _, (first, second, third, *_) = leases_at_full_speed(redis)
    claim(first)
    cookie = Cookie("id", "7", "a.test")
    sets_cookie = partial(first.end_fetch, Feedback("ok", cookies=cookie_changes([cookie])))
    before, _, after = in_one_batch(redis, partial(claim, second), sets_cookie, partial(claim, third))
    assert (before.jar, after.jar) == ([], [cookie])


def test_a_call_that_fails_does_not_fail_or_double_the_others_of_its_batch(redis):
    run, (first, second, third, *_) = leases_at_full_speed(redis)
    done = read_status(redis, run.id).done
    broken = partial(second.batched, "end_fetch", feedback={"cookies": 5})
    replies = in_one_batch(redis, partial(commit, first, [HOME + "new"]), broken, partial(commit, third))
    assert [isinstance(reply, ResponseError) for reply in replies] == [False, True, False]
    status = read_status(redis, run.id)
    assert (status.done, status.outbox, status.discovered) == (done + 2, done + 2, 81)


def test_a_page_whose_commit_fails_goes_back_to_its_queue(redis):
    run, (lease, *_) = leases_at_full_speed(redis)
    before = read_status(redis, run.id)
    redis.client.set(redis.key(Key.CHAIN_ENDS, run=run.id), "not a hash")
    with pytest.raises(ResponseError, match="WRONGTYPE"):
        lease.commit(commit_of(lease.task.url), left_pages=["1"], spends_page_budget=True)
    after = read_status(redis, run.id)
    assert (after.done, after.items, after.pages) == (before.done, before.items, before.pages)
    assert (after.queued, after.active) == (before.queued + 1, before.active - 1)


def test_a_new_pooled_connection_does_not_count_as_a_lost_one(redis):
    open_run(redis)
    generation = redis.generation
    redis.command("PING")
    assert redis.generation == generation
    redis.close()
    redis.command("PING")
    assert redis.generation > generation
