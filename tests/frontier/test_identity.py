"""A run keeps the identity rules that it began with."""

import json
from dataclasses import replace

import pytest

from crawler import Request
from crawler.engine.seeding import add_seeds
from crawler.frontier.identity import Identity
from crawler.frontier.redis import runs
from crawler.frontier.redis.layout import Key
from crawler.model.request import url_fingerprint
from tests.support.frontiers import open_run

SPELLINGS = ["http://a.test/%7eann", "http://a.test/~ann"]


def as_released(redis, run):
    """The run with its config as Redis format 1 stored it."""
    key = redis.key(Key.CONFIG, run=run.id)
    config = json.loads(redis.client.get(key))
    del config["identity"]
    redis.client.set(key, json.dumps(config))
    return runs.load(redis, run.id)


def new_seeds(redis, run):
    return sum(new for _, new in add_seeds(redis, run, "test", map(Request, SPELLINGS), (), list))


def test_a_new_run_takes_two_spellings_for_one_page(redis):
    assert new_seeds(redis, open_run(redis)) == 1


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_released_run_still_finds_the_fingerprints_that_it_stored(redis, is_resumed):
    run = as_released(redis, open_run(redis))
    redis.client.sadd(redis.key(Key.SEEN, run=run.id, shard=0), *map(url_fingerprint, SPELLINGS[:1]))
    if is_resumed:
        runs.put(redis, replace(run, config=replace(run.config, given_options={"rate": 1})), replaces=run.id)
        run = runs.load(redis, run.id)
    assert sum(new for _, new in add_seeds(redis, run, "test", [Request(SPELLINGS[0])], (), list)) == 0


@pytest.mark.parametrize(
    ("header", "tells_apart"),
    [
        *(
            (name, True)
            for name in ("Accept", "accept-language", "Range", "X-Requested-With", "X-Api-Version")
        ),
        *(
            (name, False)
            for name in ("Accept-Encoding", "Referer", "User-Agent", "X-Request-Id", "X-Signature")
        ),
    ],
)
def test_only_a_header_that_selects_the_content_tells_requests_apart(header, tells_apart):
    plain = Request("http://a.test/")
    requests = [plain, plain.replace(headers={header: "a"}), plain.replace(headers={header: "b"})]
    assert len(set(map(Identity.V3.of, requests))) == (3 if tells_apart else 1)
    assert Identity.V3.of(plain) == Identity.V2.of(plain)
    assert len(set(map(Identity.V2.of, requests))) == 1
