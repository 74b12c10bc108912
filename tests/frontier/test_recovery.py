"""Single paths through the scripts, on a clock that the test moves."""

from dataclasses import replace

import pytest

from crawler.errors import CrawleryError, PageError
from crawler.frontier.redis import outbox, robots_cache, runs, workers
from crawler.frontier.redis.feedback import Feedback
from crawler.frontier.redis.layout import LEASE_SECONDS, OUTBOX_BYTES, Key
from crawler.frontier.redis.status import read_status
from crawler.frontier.redis.waits import run_waits
from tests.support.frontiers import SteeredRedis, candidates, commit_of, open_run, received, seed
from tests.support.redis_server import cut_log, log_size

HOME = "http://a.test/"

ANYONE = robots_cache.Requester("crawl", "digest", is_anonymous=True)


def next_lease(redis, within=120):
    """Be a worker that holds nothing, until a request is released."""
    for _ in range(2 * within):
        workers.beat(redis, "worker", {"fetch": 1}, [], {"fetch": redis.now})
        if tasks := workers.release(redis)[0]:
            return received(redis, tasks[0])
        redis.now += 500
    return None


def claim(lease):
    while (
        got := lease.claim(lease.task.url, worker="worker", allowed_seconds=60, may_wait=True)
    ).wait_seconds:
        lease.redis.now += round(got.wait_seconds * 1000) + 1
    return got.verdict


def fetching(redis, **flags):
    run = open_run(redis, **flags)
    seed(redis, run, [HOME])
    lease = next_lease(redis)
    assert claim(lease) == "go"
    return run, lease


def test_a_page_whose_lease_expired_is_committed_only_by_its_new_holder(redis):
    run, first = fetching(redis)
    second = next_lease(redis, within=LEASE_SECONDS + 1)
    assert not first.commit(commit_of(HOME), candidates([HOME + "stale"])).held
    assert claim(second) == "go"
    assert second.commit(commit_of(HOME)).held
    assert not second.commit(commit_of(HOME)).held
    status = read_status(redis, run.id)
    assert (status.discovered, status.done, status.items, status.outbox) == (1, 1, 1, 1)


def test_a_page_that_hangs_loses_its_lease_though_its_worker_renews_it(redis):
    run, lease = fetching(redis)
    for second in range(60 + LEASE_SECONDS):
        assert read_status(redis, run.id).active == 1, second
        redis.now += 1000
        workers.beat(redis, "worker", {"fetch": 1}, [(lease.task.token, 0)], {})
    assert read_status(redis, run.id).queued == 1


def test_a_message_that_waits_in_a_busy_broker_is_not_taken_for_lost(redis):
    run = open_run(redis, scheduler="simple")
    _, [message] = seed(redis, run, [HOME])
    for _ in range(100):
        redis.now += 1000
        workers.beat(redis, "worker", {"fetch": 1}, [], {})
    assert claim(received(redis, message)) == "go"


def test_new_links_under_the_simple_scheduler_do_not_starve_a_dead_workers_page(redis):
    run = open_run(redis, scheduler="simple")
    assert claim(received(redis, seed(redis, run, [HOME])[1][0])) == "go"
    workers.remove_dead(redis, "worker", crashed=True)
    _, [message] = seed(redis, run, [HOME + "new"])
    assert claim(received(redis, message)) == "requeued"
    assert next_lease(redis).task.url == HOME


def test_a_simple_crawl_that_keeps_finding_links_leaves_room_for_another(redis):
    _, lease = fetching(redis, scheduler="simple")
    seed(redis, open_run(redis, "other"), ["http://b.test/"])
    released = lease.commit(commit_of(HOME), candidates([f"{HOME}{n}" for n in range(9)])).released
    assert [message.url for message in released] == ["http://b.test/"]


def test_links_admitted_ahead_of_a_commit_are_not_lost_with_the_last_writes(redis_server):
    redis = SteeredRedis(redis_server.url)
    run, lease = fetching(redis)
    mark = log_size(redis_server.folder)
    assert lease.admit(candidates([HOME + "ahead"]), batches_before=0).held
    redis_server.kill()
    cut_log(redis_server.folder, mark)
    redis_server.start()

    assert not lease.commit(commit_of(HOME), candidates([HOME + "last"]), batches_before=1).held
    assert next_lease(redis).task.url == HOME
    assert read_status(redis, run.id).discovered == 1


def test_a_seeder_is_told_when_redis_has_lost_seeds_that_it_had_accepted(redis_server):
    redis = SteeredRedis(redis_server.url)
    run = open_run(redis)
    mark = log_size(redis_server.folder)
    seed(redis, run, [HOME])
    redis_server.kill()
    cut_log(redis_server.folder, mark)
    redis_server.start()

    with pytest.raises(CrawleryError, match="lost its last writes"):
        seed(redis, run, [HOME + "next"])
    with pytest.raises(CrawleryError, match="run the same command again"):
        runs.end_seeding(redis, run, "test")
    assert read_status(redis, run.id).state == "running"


def test_fetching_holds_while_the_store_is_far_behind_and_goes_on_once_it_is_drained(redis):
    run, lease = fetching(redis)
    lease.commit(replace(commit_of(HOME), items=["x" * OUTBOX_BYTES]), candidates([HOME + "next"]))
    assert next_lease(redis, within=5) is None
    assert run_waits(read_status(redis, run.id))[0].pauses_fetching
    waiting = outbox.offer_to_drain(redis, run.id, "drainer", has_store=True, force=True)
    outbox.confirm(redis, run.id, "drainer", outbox.read(redis, run.id, waiting))
    assert next_lease(redis).task.url == HOME + "next"


def test_the_items_of_a_failure_leave_the_count_when_it_is_retried(redis):
    run, lease = fetching(redis)
    lease.commit(commit_of(HOME, "failed", items=2), spends_page_budget=True)
    runs.requeue_failed(redis, run, candidates([HOME]))
    status = read_status(redis, run.id)
    assert (status.items, status.pages, status.failed, status.reasons["failed"]) == (0, 0, 0, {})


def test_what_a_rendered_page_loads_keeps_the_rate_after_a_stop(redis):
    run, lease = fetching(redis, rate=1)
    list(runs.stop(redis, run))
    assert lease.borrow("a.test", "loan", 5, None) == 1


def test_a_full_redis_can_still_be_read_and_emptied(redis):
    run, lease = fetching(redis)
    robots_cache.take_job(lease, "http://a.test", ANYONE)
    robots_cache.put_file(lease, "http://a.test", ANYONE, b"rules")
    redis.client.config_set("maxmemory", 1)
    assert robots_cache.stored(redis, "http://a.test", ANYONE)[0] == b"rules"
    assert runs.find(redis, run.name).id == run.id
    assert lease.commit(commit_of(HOME)).held
    runs.delete(redis, run)
    assert redis.client.keys(redis.key(Key.RUN, run="*")) == []


def fail_for_robots(lease):
    job = robots_cache.take_job(lease, "http://a.test", ANYONE)
    if job.verdict == "yours":
        robots_cache.put_failure(
            lease, "http://a.test", ANYONE, PageError("robots_unreachable"), 1, final=True
        )
    return "crashed" if job.verdict == "crashed" else job.reason


def fail_for_a_host_that_is_down(lease):
    lease.redis.client.hset(lease.redis.key(Key.RUN_HOST, run="crawl", host="a.test"), "down_until", 10**15)
    return claim(lease)


@pytest.mark.parametrize("fail_unfetched", [fail_for_robots, fail_for_a_host_that_is_down])
def test_an_error_handler_that_kills_its_worker_is_caught_even_without_a_fetch(redis, fail_unfetched):
    seed(redis, open_run(redis), [HOME])
    reasons = [fail_unfetched(next_lease(redis)) for _ in range(4)]
    assert [reason == "crashed" for reason in reasons] == [False, False, False, True]


@pytest.mark.parametrize(("signal", "seconds_a_try"), [("error", 0), ("timeout", 30)])
def test_a_host_that_is_down_ends_its_queue_in_a_time_that_does_not_grow_with_it(
    redis, signal, seconds_a_try
):
    run, started, tries = open_run(redis), redis.now, 0
    seed(redis, run, [f"{HOME}{n}" for n in range(300)])
    while read_status(redis, run.id).failed < 300:
        lease = next_lease(redis)
        if (verdict := claim(lease)) == "go":
            tries += 1
            redis.now += seconds_a_try * 1000
            lease.retry(Feedback(signal, unanswered=True), 2)
        elif verdict == "down":
            lease.commit(commit_of(lease.task.url, "failed"), release=False)
    assert tries <= 20
    assert redis.now - started < (90 + 12 * seconds_a_try) * 1000


def test_a_chain_keeps_the_page_that_it_took_when_its_worker_dies(redis):
    _, first = fetching(redis)
    redis.replays = True
    assert first.take_page("7", chain_id=1)
    redis.replays = False
    second = next_lease(redis, within=LEASE_SECONDS + 1)
    assert [second.take_page("7", chain_id) for chain_id in (2, 1)] == [False, True]
    assert not first.take_page("8", chain_id=1)


@pytest.mark.parametrize("write", [open_run, lambda redis: workers.beat(redis, "worker", {}, [], {})])
def test_the_first_write_upgrades_the_format_and_reading_does_not(redis, write):
    redis.client.set(redis.key(Key.FORMAT), 1)
    redis.check()
    read_status(redis, "crawl")
    assert redis.client.get(redis.key(Key.FORMAT)) == b"1"
    write(redis)
    assert redis.client.get(redis.key(Key.FORMAT)) == b"3"
