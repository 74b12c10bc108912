"""Queues that spill to a real store, on a real Redis."""

from dataclasses import replace

import pytest

from crawler.engine.spilling.blocks import Blocks
from crawler.engine.spilling.shedding import shed
from crawler.engine.spilling.spiller import Spiller
from crawler.engine.worker.drain import Drainer
from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.redis import runs, search, spilling, workers
from crawler.frontier.redis.feedback import Feedback
from crawler.frontier.redis.frontier import RedisFrontier
from crawler.frontier.redis.status import read_status
from crawler.frontier.redis.waits import WaitReason, run_waits
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import StoreError
from crawler.reasons import Reason
from crawler.store import queue_blocks
from crawler.store.store import Store
from tests.support.frontiers import SteeredRedis, commit_of, open_run, received
from tests.support.redis_server import cut_log, log_size

LIMIT = 5000


class Crawl:
    """A run whose queues may take `LIMIT` bytes, with one worker that fetches nothing."""

    def __init__(self, server, store, **flags):
        self.redis, self.store = SteeredRedis(server.url), store
        run = open_run(self.redis, rate=0, host_concurrency=1, queue_memory_mb=LIMIT / 1e6, **flags)
        self.run = replace(run, config=replace(run.config, store_id=store.id))
        runs.put(self.redis, self.run, replaces=run.id)
        store.begin_run(run.name, 1, run.id)
        self.blocks = Blocks(self.redis, run.id, lambda: store)
        self.spiller, self.drainer = Spiller(self.blocks), Drainer(self.redis, store=store)
        self.tasks = []

    def add(self, urls, priority=0, depth=0):
        queued = [QueuedRequest(url, {"priority": priority}, depth=depth) for url in urls]
        runs.add_seeds(self.redis, self.run, "test", SeedBatch([Candidate.of(one, "seed") for one in queued]))

    def fetch(self, most=10_000):
        """The URLs, in the order in which they were released."""
        urls, idle_turns = [], 0
        while len(urls) < most and idle_turns < 5:
            if not self.tasks:
                self.redis.now += 1000
                workers.beat(self.redis, "worker", {"fetch": 1}, [], {})
                self.spiller.take_turn()
                self.tasks, idle_turns = workers.release(self.redis).tasks, idle_turns + 1
                continue
            lease, idle_turns = received(self.redis, self.tasks.pop(0)), 0
            urls.append(lease.task.url)
            self.tasks += lease.commit(commit_of(lease.task.url), feedback=Feedback("ok")).released
        return urls

    def status(self):
        return read_status(self.redis, self.run.id)

    def shed(self, skip_reason):
        hosts = search.queued_hosts(self.redis, self.run.id)
        return shed(self.blocks, hosts, skip_reason, lambda: self.drainer.flush(self.run.id))


@pytest.fixture
def start(redis_server, tmp_path):
    with Store.open(str(tmp_path / "results.sqlite"), create=True) as store:
        yield lambda **flags: Crawl(redis_server, store, **flags)


def urls(name, count, host="a.test"):
    return [f"http://{host}/{name}/{n}" for n in range(count)]


def test_a_queue_under_the_limit_stays_in_redis(start):
    crawl = start()
    crawl.add(urls("page", 40))
    crawl.spiller.take_turn()
    assert crawl.status().spilled == 0


def test_spilling_keeps_the_order_of_priorities_and_of_arrival(start):
    crawl, batches = start(), {name: urls(name, 200) for name in ("low", "first", "second", "high", "late")}
    for name, priority in (("low", -1), ("first", 0), ("second", 0), ("high", 5)):
        crawl.add(batches[name], priority)
        crawl.spiller.spill_to_limit()
        assert crawl.status().fields.queue_bytes <= LIMIT
    assert (crawl.status().queued, crawl.status().spilled > 700) == (800, True)
    fetched = crawl.fetch(250)
    crawl.add(batches["late"])
    fetched += crawl.fetch()
    assert fetched == [url for name in ("high", "first", "second", "late", "low") for url in batches[name]]
    assert (crawl.status().spilled, crawl.status().fields.queue_bytes) == (0, 0)


def test_spilling_keeps_a_depth_limited_crawl_breadth_first(start):
    crawl = start(max_depth=5)
    for depth in (2, 1):
        crawl.add(urls(depth, 150), depth=depth)
        crawl.spiller.spill_to_limit()
    assert crawl.fetch() == urls(1, 150) + urls(2, 150)


def test_hosts_whose_turn_is_far_off_keep_nothing_in_redis(start):
    crawl, everything = start(), [url for n in range(60) for url in urls("page", 8, f"host{n}.test")]
    crawl.add(everything)
    crawl.spiller.spill_to_limit()
    assert 0 < len(crawl.redis.client.keys("*:queue:*")) < 10
    assert sorted(crawl.fetch()) == sorted(everything)


def test_a_block_that_a_killed_process_left_in_redis_is_stored_by_the_next(start):
    crawl = start()
    crawl.add(urls("page", 300))
    list(
        spilling.spill(
            crawl.redis, crawl.run.id, ["a.test"], spilling.queue_memory(crawl.redis, crawl.run.id)
        )
    )
    assert spilling.unstored_block_ids(crawl.redis, crawl.run.id)
    assert crawl.fetch() == urls("page", 300)
    assert not spilling.unstored_block_ids(crawl.redis, crawl.run.id)


@pytest.mark.parametrize("lost", ["the spill", "the refills"])
def test_nothing_is_lost_when_redis_forgets(start, redis_server, lost):
    crawl = start()
    crawl.add(urls("page", 300))
    if lost == "the refills":
        crawl.spiller.spill_to_limit()
    mark = log_size(redis_server.folder)
    crawl.fetch(200)
    redis_server.kill()
    cut_log(redis_server.folder, mark)
    redis_server.start()
    crawl.tasks = []
    assert crawl.fetch() == urls("page", 300)


def test_a_store_that_has_lost_a_block_holds_the_crawl_and_says_so(start):
    crawl = start()
    crawl.add(urls("page", 300))
    crawl.spiller.spill_to_limit()
    queue_blocks.delete(crawl.store, crawl.run.id)
    with pytest.raises(StoreError, match="has lost a part of the queue"):
        crawl.fetch()
    with pytest.raises(StoreError):
        crawl.drainer.spill_and_refill(crawl.run.id, crawl.drainer.flush(crawl.run.id))
    assert WaitReason.QUEUE_IN_STORE in [wait.reason for wait in run_waits(crawl.status())]
    assert crawl.status().state == "running"


def test_a_search_finds_requests_in_the_head_the_blocks_and_the_tail(start):
    crawl = start()
    crawl.add(urls("page", 300))
    crawl.spiller.spill_to_limit()
    crawl.add(urls("late", 1))
    for url in ("http://a.test/page/0", "http://a.test/page/299", "http://a.test/late/0"):
        assert search.find_unfinished(crawl.redis, crawl.run, url, crawl.blocks.read)[0] == "queued"
    assert search.count_parsers(crawl.redis, crawl.run, crawl.blocks.read) == {"parse": 301}


def test_shedding_on_a_full_redis_skips_the_unwanted_and_keeps_the_order_of_the_rest(start):
    crawl = start()
    crawl.add(urls("page", 300))
    crawl.spiller.spill_to_limit()
    crawl.add([*urls("late", 20), "http://b.test/7"])
    crawl.redis.client.config_set("maxmemory", 1)
    assert crawl.shed(lambda queued: Reason.DROPPED if queued.url.endswith("7") else None) == 33
    crawl.redis.client.config_set("maxmemory", 0)
    status = crawl.status()
    assert (status.queued, status.reasons["skipped"], status.outbox) == (288, {"dropped": 33}, 0)
    assert crawl.fetch() == [url for url in urls("page", 300) + urls("late", 20) if not url.endswith("7")]


def test_a_worker_skips_a_queued_request_that_the_options_no_longer_accept(start):
    crawl = start(exclude=["/old/"])
    crawl.add(urls("old", 1))
    workers.beat(crawl.redis, "worker", {"fetch": 1}, [], {})
    [task] = workers.release(crawl.redis).tasks
    assert RedisFrontier(crawl.redis, crawl.run, "worker").claim(task).error.reason == Reason.EXCLUDED
