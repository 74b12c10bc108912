"""The seen set: exact in small shards, or a Bloom filter that grows and keeps to its error rate."""

import random

from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.redis import runs
from crawler.frontier.redis.layout import BATCH, Key
from crawler.model.queued_request import QueuedRequest
from tests.support.frontiers import open_run

ENTRY = QueuedRequest("http://a.test/").encode()


def fingerprints(count):
    chance = random.Random(1)
    return [chance.randrange(-(2**63), 2**63) for _ in range(count)]


def offer(redis, run, numbers):
    """How many of them were taken for new."""
    offered = [Candidate(str(number), "a.test", "", 0, "seed", ENTRY) for number in numbers]
    batches = (SeedBatch(offered[start : start + BATCH]) for start in range(0, len(offered), BATCH))
    return sum(runs.add_seeds(redis, run, "test", batch)[0] for batch in batches)


def test_shards_split_as_they_grow_and_forget_nothing(redis):
    run, numbers = open_run(redis), [*fingerprints(23_000), 0, -1, 2**63 - 1, -(2**63)]
    assert offer(redis, run, numbers) == len(numbers)
    assert offer(redis, run, numbers) == 0

    shards = redis.client.keys(redis.key(Key.SEEN, run=run.id, shard="*"))
    assert sorted(int(n) for shard in shards for n in redis.client.smembers(shard)) == sorted(numbers)
    assert {redis.client.object("encoding", shard) for shard in shards} == {b"intset"}
    assert sum(map(redis.client.memory_usage, shards)) < 12 * len(numbers)


def test_fingerprints_that_a_float_cannot_tell_apart_are_distinct(redis):
    for dedup in ("set", "bloom"):
        assert offer(redis, open_run(redis, dedup, dedup=dedup), range(2**62, 2**62 + 400)) == 400


def test_a_bloom_filter_grows_and_passes_over_no_more_than_its_rate(redis):
    run, numbers = open_run(redis, dedup="bloom", bloom_error_rate=0.05), fingerprints(90_000)
    passed_over = len(numbers) - offer(redis, run, numbers)

    layers = redis.client.keys(redis.key(Key.BLOOM, run=run.id, layer="*"))
    assert len(layers) == 2
    # Each of up to 52 layers gets an equal share of the rate.
    assert 0 < passed_over < len(numbers) * 0.05 * len(layers) / 52
    assert offer(redis, run, numbers[::20]) == 0
    assert sum(map(redis.client.strlen, layers)) < 3 * len(numbers)


def test_the_probes_of_a_fingerprint_do_not_fall_together(redis):
    run = open_run(redis, dedup="bloom", bloom_error_rate=1e-9)
    # With double hashing, this one's step is a multiple of the layer's size.
    assert offer(redis, run, [600274]) == 1
    assert redis.client.bitcount(redis.key(Key.BLOOM, run=run.id, layer="1")) == 36
