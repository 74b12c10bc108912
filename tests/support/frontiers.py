"""The scripts on a real Redis, with a clock that the test moves and replies that it can lose."""

import json
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.redis import batching, runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.frontier.redis.scripts import LUA, Script, load_script
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import Commit, Record
from crawler.model.urls import site_of
from crawler.spiders.spider import SpiderSource
from tests.support.waiting import eventually

# A second call of the first three may move more. The others count their calls, in a version or the outbox.
_MAY_CHANGE_AGAIN = ("release", "spill", "plan_refills", "open", "seed", "admit")

PACKED_LEASE_FIELDS = re.findall(
    r"lease\.(\w+)",
    re.search(r"cmsgpack\.pack\((.*?)\)", (LUA / "lib/lease_storage.lua").read_text(), re.S)[1],
)

_DUMP = """
local readers = {hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1}, string = {'STRLEN'},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, stream = {'XLEN'}}
local all = {}
for _, key in ipairs(redis.call('KEYS', ARGV[1] .. '*')) do
  local kind = redis.call('TYPE', key).ok
  all[key:sub(#ARGV[1] + 1)] = {kind, redis.call(readers[kind][1], key, unpack(readers[kind], 2))}
  local packed = kind == 'hash' and redis.call('HGET', key, 'packed')
  if packed then
    local fields = {'entry', redis.call('HGET', key, 'entry')}
    for i, value in ipairs({cmsgpack.unpack(packed)}) do
      fields[2 * i + 1], fields[2 * i + 2] = ARGV[i + 1], tostring(value)
    end
    all[key:sub(#ARGV[1] + 1)] = {kind, fields}
  end
end
return cjson.encode(all)
"""


def dump(client, prefix="crawlery::"):
    """Every key, less the prefix. Hashes and sorted sets are dicts; strings and streams are lengths."""
    keys = {}
    for key, (kind, value) in json.loads(client.eval(_DUMP, 0, prefix, *PACKED_LEASE_FIELDS)).items():
        if kind in ("hash", "zset"):
            value = dict(zip(value[::2], value[1::2], strict=True))
        keys[key] = set(value) if kind == "set" else value
    return keys


def stored_leases(client):
    return list(dump(client, "crawlery::lease:").values())


@cache
def _with_given_clock(name):
    source = load_script(name).source
    assert source.count("redis.call('TIME')") == 1
    return Script.of(source.replace("redis.call('TIME')", "args.clock"))


class SteeredRedis(RedisConnection):
    def __init__(self, url):
        super().__init__(url)
        # Ahead of the real clock, so that Redis expires nothing.
        self.now = int(time.time() + 86_400) * 1000
        # Whether each script's first reply is lost, so that it runs again.
        self.replays = False

    def load_script(self, name):
        return _with_given_clock(name)

    def script(self, name, /, *blobs, **arguments):
        arguments["clock"] = [self.now // 1000, self.now % 1000 * 1000]
        reply = super().script(name, *blobs, **arguments)
        if self.replays:
            before = self.dump()
            reply = super().script(name, *blobs, **arguments)
            assert name in _MAY_CHANGE_AGAIN or self.dump() == before, f"a replay of {name} changed something"
        return reply

    def dump(self):
        return dump(self.client, self.prefix)


def open_run(redis, name="crawl", run_id=None, **flags):
    """A running run, held open by the seeder "test"."""
    config = RunConfig(SpiderSource("site"), "store", "nowhere", given_options=flags)
    run = Run(run_id or name, name, 1, "running", 0, config)
    assert runs.put(redis, run, seeder="test")
    return run


def received(redis, task):
    """The lease as a worker holds it. Each delivery of a task has an owner of its own."""
    return Lease(redis, replace(task, owner=os.urandom(4).hex()))


def in_one_batch(redis, *calls):
    """Make each call in a thread of its own, so they join one batch in this order. Returns the results."""
    batcher, usual_wait, may_send = redis.batcher, redis.batcher.wait_until_idle, threading.Event()
    batcher.wait_until_idle = lambda _seconds: may_send.wait(30)
    with ThreadPoolExecutor(len(calls)) as pool, patch.object(batching, "_LONGEST_WAIT_SECONDS", 60):
        futures = []
        for call in calls:
            futures.append(pool.submit(call))
            eventually(lambda: batcher._open and len(batcher._open.calls) == len(futures), "a call", every=0)
        batcher.wait_until_idle = usual_wait
        may_send.set()
    return [future.exception() or future.result() for future in futures]


def candidates(urls, found_as="link", depth=0):
    return [Candidate.of(QueuedRequest(url, depth=depth), found_as) for url in urls]


def seed(redis, run, urls):
    """How many were new, and their tasks."""
    batch = SeedBatch(candidates(urls, "seed"), {site_of(url) for url in urls})
    return runs.add_seeds(redis, run, "test", batch)


def commit_of(url, outcome="done", items=1):
    reason = None if outcome == "done" else f"why_{outcome}"
    return Commit(0, Record(QueuedRequest(url).id, url, outcome, reason), ["{}"] * items)
