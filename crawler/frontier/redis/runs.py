"""Opening, finding, changing and removing runs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from crawler.errors import Conflict, Unavailable
from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.identity import LATEST_IDENTITY, Identity, IdentityRules, identity_rules
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import cookie_changes, milliseconds
from crawler.frontier.redis.layout import BATCH, LEASE_SECONDS, Key, RunFields, RunLimits
from crawler.frontier.redis.leases import released_tasks
from crawler.frontier.redis.outbox import pack
from crawler.model.queued_request import PageTask
from crawler.model.record import Commit
from crawler.model.rendering import LocalStorage
from crawler.options import MB, Options, validate_options
from crawler.spiders.spider import SpiderSource


class RedisFull(Unavailable):
    def __init__(self) -> None:
        super().__init__("Redis is full; raise its maxmemory or delete a crawl, then run the command again")


@dataclass(frozen=True)
class RunConfig:
    """All that a worker needs to work on a run."""

    spider: SpiderSource
    store_id: str
    store_url: str
    # The spider's own options, and those that were given for the crawl, which win and are stored as "flags".
    spider_options: dict[str, Any] = field(default_factory=dict)
    given_options: dict[str, Any] = field(default_factory=dict)
    # Where the spider was on the machine that seeded it. Only `resume` looks there, never a worker.
    spider_path: str | None = None
    # This grows each time that workers must load the spider again, as its data files may have changed.
    spider_reloads: int = 0
    ca_pem: str | None = None
    # The local storage in the file that --cookies names.
    local_storage: LocalStorage = field(default_factory=dict, repr=False)
    # Redis holds only the counts of a reparse, and not its seen set, so such a run takes no more requests.
    is_reparse: bool = False
    # For a reparse: whether --max-pages or --max-time had ended the run that it read.
    source_ended_on_budget: bool = False
    # This is equal for runs that the same command began with the same spider. None if it had a seed list.
    start_digest: str | None = None
    # The version of the rules by which its requests are told apart; see `Identity`.
    identity: int = LATEST_IDENTITY

    @cached_property
    def options(self) -> Options:
        return Options(
            **validate_options(self.spider_options | self.given_options, "the crawl's stored options")
        )

    @cached_property
    def identity_rules(self) -> IdentityRules:
        return identity_rules(self.identity, self.options)


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    number: int
    state: str
    # This grows with each change of the config.
    version: int
    config: RunConfig


def names(redis: RedisConnection) -> list[str]:
    return sorted(name.decode() for name in redis.command("HKEYS", redis.key(Key.CRAWLS)))


def unended(redis: RedisConnection) -> list[str]:
    """The ids of the runs that are running, or have yet to be finished."""
    running, finishing = redis.commands(
        *(("SMEMBERS", redis.key(key)) for key in (Key.RUNNING, Key.FINISHING))
    )
    return [run_id.decode() for run_id in (*running, *finishing)]


def asleep(redis: RedisConnection) -> set[str]:
    """The running runs that have nothing to do for now; see lua/lib/idle_runs.lua."""
    return {
        run_id.decode() for run_id in redis.command("ZRANGEBYSCORE", redis.key(Key.WAKE_TIMES), 1, "+inf")
    }


def needs_browser(redis: RedisConnection) -> bool:
    """Whether a crawl that is at work has asked for a page to be rendered."""
    awake = redis.command("ZRANGEBYSCORE", redis.key(Key.WAKE_TIMES), 0, 0)
    return any(redis.command("HGET", redis.key(Key.RUN, run=run_id.decode()), "renders") for run_id in awake)


def is_held_open(redis: RedisConnection, run: Run) -> bool:
    """Whether the run is running, and cannot finish without a dedicated worker."""
    values = redis.command("HMGET", redis.key(Key.RUN, run=run.id), "state", "held_open")
    return bool(values == [b"running", b"1"])


def find(redis: RedisConnection, name: str) -> Run | None:
    """A crawl's current run."""
    tried = None
    # The next run may take its place between the two reads.
    while (run_id := redis.command("HGET", redis.key(Key.CRAWLS), name)) and run_id != tried:
        if run := load(redis, run_id.decode()):
            return run
        tried = run_id
    return None


def load(redis: RedisConnection, run_id: str) -> Run | None:
    # The version is read first. If the config changes in between, a worker merely reads it once more.
    (name, number, state, version), text = redis.commands(
        ("HMGET", redis.key(Key.RUN, run=run_id), "name", "number", "state", "version"),
        ("GET", redis.key(Key.CONFIG, run=run_id)),
    )
    if state is None or text is None:
        return None
    values = json.loads(text)
    values["given_options"] = values.pop("flags")
    # Redis format 2 had this field, which no longer means anything.
    values["spider"].pop("has_last_step", None)
    # A run from Redis format 1 does not name its identity rules.
    config = RunConfig(**{"identity": Identity.V1} | values | {"spider": SpiderSource(**values["spider"])})
    return Run(run_id, name.decode(), int(number), state.decode(), int(version), config)


def put(
    redis: RedisConnection,
    run: Run,
    *,
    replaces: str | None = None,
    start: bool = True,
    seeder: str | None = None,
    serial: bool = False,
    writes_files: bool = False,
) -> bool:
    """Make `run` its crawl's current run, with its config. Returns False if another command got there first.

    `seeder` identifies a command that is about to add seeds. The run cannot finish until that has ended.
    With `writes_files`, the caller will write the run's files, and then call `mark_files_written`.
    """
    stored = asdict(run.config)
    stored["flags"] = stored.pop("given_options")
    reply = redis.script(
        "open",
        name=run.name,
        run=run.id,
        number=run.number,
        replaces=replaces,
        config=json.dumps(stored),
        limits=asdict(_limits(run.config)),
        start=start,
        seeder=seeder,
        serial=serial,
        writes_files=writes_files,
    )
    if reply.get("full"):
        raise RedisFull
    if reply.get("conflict"):
        return False
    if run.version and not seeder:
        # The limits may have changed, so hosts may be due sooner than the scheduler expects.
        redis.scan_script("wake", run=run.id)
    return True


def _limits(config: RunConfig) -> RunLimits:
    options, dedicated = config.options, "" if config.is_reparse else config.spider.dedicated_workers
    backoff = sum(options.backoff(attempt) for attempt in range(options.retries))
    return RunLimits(
        interval=interval_of(options.rate),
        connections=options.host_concurrency,
        parse_time=milliseconds(2 * options.parse_timeout),
        action_time=milliseconds(2 * options.action_timeout),
        max_pages=options.max_pages or 0,
        max_time=milliseconds(options.max_time or 0),
        depth_limit=0 if options.max_depth is None else options.max_depth + 1,
        max_per_host=options.max_pages_per_host or 0,
        max_per_domain=options.domain_budget or 0,
        queue_memory=round((options.queue_memory_mb or 0) * MB),
        max_queued=options.max_queued or 0,
        ignores_robots=int(options.ignore_robots),
        simple=int(options.scheduler == "simple"),
        bloom=options.bloom_error_rate if options.dedup == "bloom" else 0,
        # These are more tries than a few bad pages cause, and more time than a site takes to restart.
        outage_tries=max(10, 3 * (options.retries + 1)),
        outage_time=milliseconds(max(15, 4 * backoff)),
        dedicated=int(bool(dedicated)),
        spread=int(dedicated == "many"),
    )


def interval_of(rate: float) -> float:
    """The milliseconds between two requests."""
    return 1000 / max(rate, 1e-6) if rate else 0


def add_seeds(redis: RedisConnection, run: Run, seeder: str, batch: SeedBatch) -> tuple[int, list[PageTask]]:
    """Returns how many of the seeds were new, and the tasks to send."""
    reply = redis.script(
        "seed",
        pack(Commit(0))[0],
        run=run.id,
        seeder=seeder,
        candidates=batch.candidates,
        sites=list(batch.sites),
        private_hosts=list(batch.private_hosts),
        origins=batch.origins,
        cookies=cookie_changes(batch.cookies),
        last_at=redis.seeded_at.get(run.id, 0),
    )
    _check_no_seeds_lost(run, reply)
    if reply.get("gone"):
        raise Conflict(f'the crawl "{run.name}" was deleted or started over while it was being seeded')
    if reply.get("full"):
        raise RedisFull
    redis.seeded_at[run.id] = reply["at"]
    return reply["added"], released_tasks(reply)


def has_new_seed(redis: RedisConnection, run: Run, candidates: Sequence[Candidate]) -> bool:
    """Whether `add_seeds` would accept any of these. This changes nothing."""
    return bool(redis.script("has_new_seed", run=run.id, candidates=candidates, reads_only=True)["found"])


def is_being_seeded(redis: RedisConnection, run: Run, seeder: str) -> bool:
    return bool(redis.command("HEXISTS", redis.key(Key.SEEDERS, run=run.id), seeder))


def end_seeding(redis: RedisConnection, run: Run, seeder: str) -> None:
    last_at = redis.seeded_at.pop(run.id, None)
    _check_no_seeds_lost(run, redis.script("end_seeding", run=run.id, seeder=seeder, last_at=last_at))


def _check_no_seeds_lost(run: Run, reply: dict[str, Any]) -> None:
    if reply.get("seeds_lost"):
        raise Unavailable(
            f'Redis lost its last writes while "{run.name}" was being seeded; run the same command again'
        )


def end_stale_seeding(redis: RedisConnection, run: Run) -> None:
    """Let the run finish without the remaining seeds of commands that were killed."""
    redis.script("end_seeding", run=run.id, idle=milliseconds(LEASE_SECONDS))


def stop(redis: RedisConnection, run: Run, reason: str | None = None) -> Iterator[list[str]]:
    """Stop a run, and requeue its waiting leases. Yields their tokens in batches, to be revoked.

    `reason` is the error that users are shown for a run that has stopped itself.
    """
    while tokens := redis.script("stop", run=run.id, reason=reason)["tokens"]:
        yield tokens


def requeue_failed(
    redis: RedisConnection, run: Run, candidates: Sequence[Candidate]
) -> tuple[int, list[PageTask]]:
    """Returns how many of the candidates were queued again, and the tasks to send."""
    reply = redis.script("requeue_failed", run=run.id, candidates=candidates)
    return reply["added"], released_tasks(reply)


def tune_host(
    redis: RedisConnection,
    run: Run,
    host: str,
    given_options: Mapping[str, Any],
    *,
    paused: bool | None,
    dropped: bool | None,
) -> None:
    """`given_options` may hold a rate and a connection limit, which replace the crawl's for this host."""
    given = {"paused": paused, "dropped": dropped, "connections": given_options.get("host_concurrency")}
    settings: dict[str, float] = {name: int(value) for name, value in given.items() if value is not None}
    if "rate" in given_options:
        settings |= {"interval": interval_of(given_options["rate"]), "has_interval": 1}
    redis.script("tune_host", run=run.id, host=host, settings=settings)


def begin_finishing(redis: RedisConnection, run_id: str) -> bool:
    """Take the lease on finishing a run. False if it needs no finishing, or another process is at it."""
    return bool(redis.script("begin_finishing", run=run_id)["taken"])


def end_finishing(
    redis: RedisConnection,
    run_id: str,
    checked: RunFields,
    *,
    held_back: bool = False,
    missed_check: str | None = None,
    loss: str | None = None,
) -> None:
    """`checked` is the run as it was when it was checked. With a `loss`, the run is stopped for good."""
    redis.script(
        "end_finishing",
        run=run_id,
        commits=checked.committed,
        checks=checked.checks,
        held_back=held_back,
        missed_check=missed_check,
        loss=loss,
    )


def set_checks(redis: RedisConnection, run: Run, checks: str) -> None:
    """A run that has been finished with other checks is finished again."""
    redis.script("set_checks", run=run.id, checks=checks)


def set_held_back(redis: RedisConnection, run: Run, held_back: bool) -> None:
    redis.script("set_held_back", run=run.id, held_back=held_back)


def mark_files_written(redis: RedisConnection, run: Run) -> None:
    """Note that the run's files have been written, so that repeating its command repeats the crawl."""
    redis.script("mark_files_written", run=run.id)


def set_counts(redis: RedisConnection, run: Run, counts: Mapping[str, int], stats: Mapping[str, int]) -> None:
    """Store the counts of a run that was made in a memory frontier, so that `status` can show it."""
    redis.script("set_counts", run=run.id, counts=counts, stats=stats)


def has_host(redis: RedisConnection, run: Run, host: str) -> bool:
    """Whether the run has accepted a request for this host."""
    return redis.command("HGET", redis.key(Key.RUN_HOST, run=run.id, host=host), "accepted") is not None


def in_scope(redis: RedisConnection, run: Run, names: Sequence[str]) -> bool:
    """Whether the scope holds any of these sites and folders."""
    return any(redis.command("SMISMEMBER", redis.key(Key.SCOPE, run=run.id), *names))


def delete(redis: RedisConnection, run: Run) -> None:
    redis.script("delete", name=run.name, run=run.id)
    purge(redis)


def purge(redis: RedisConnection) -> None:
    """Remove the keys of runs that were deleted or replaced, even by a command that was then killed."""
    for run_id in redis.command("SMEMBERS", redis.key(Key.DELETED)):
        cursor, pattern = None, redis.key(Key.RUN, run=run_id.decode()) + ":*"
        while cursor != 0:
            cursor, keys = redis.command("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 2 * BATCH)
            if keys:
                redis.command("UNLINK", *keys)
        redis.command("SREM", redis.key(Key.DELETED), run_id)
