"""What a run's dedicated workers, and the supervisors that start them, ask of Redis.

lua/lib/dedicated.lua says how they work together.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from crawler.errors import CrawleryError
from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.protocol import Outcome
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import Feedback, feedback_from, milliseconds
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.leases import released_tasks
from crawler.frontier.redis.outbox import pack
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Commit
from crawler.model.urls import host_of

# These come from commands, or are about the workers, so they stay when a run is emptied.
_LASTING_KEYS = (
    *(Key.CONFIG, Key.SEEDERS, Key.SCOPE, Key.PRIVATE_HOSTS, Key.ORIGINS, Key.GIVEN_COOKIES, Key.OUTBOX),
    *(Key.DEDICATED_WORKERS, Key.GIVEN_SEEDS, Key.GIVEN_FINGERPRINTS, Key.SPIDER_STATE),
)
# The other fields of `RunHostFields` say how to treat the host, so they stay too.
_HOST_COUNTS = (
    "accepted",
    "queued",
    "active",
    "done",
    "failed",
    "skipped",
    "spilled",
    "split_queues",
    "level",
)


def own_queue(run_id: str) -> str:
    """The broker queue of a run's dedicated workers. lua/lib/leases.lua spells it too."""
    return f"run-{run_id}"


def is_own_queue(queue: str) -> bool:
    return queue.startswith(own_queue(""))


class RunNeedingWorkers(NamedTuple):
    run_id: str
    crawl: str
    is_spread: bool


def runs_needing_workers(redis: RedisConnection) -> list[RunNeedingWorkers]:
    # Most clusters have no such run, and this is cheaper than a script.
    if not redis.command("EXISTS", redis.key(Key.DEDICATED_RUNS)):
        return []
    return [RunNeedingWorkers(*values) for values in redis.script("runs_needing_workers")["runs"]]


@dataclass(frozen=True)
class Report:
    """What a dedicated worker tells its run."""

    joins: bool = False
    leaves: bool = False
    # It cannot join, because it cannot load the spider.
    spider_problem: str | None = None
    # How many of the given seeds its spider has dealt with.
    seeds_taken: int = 0
    # No request is to be leased for now.
    holds_queue: bool = False
    # The spider wants no more pages, so the queued requests are to be skipped.
    closes_run: bool = False
    # The spider has ended its work, so the run may finish once this worker has left.
    has_closed: bool = False
    # Values to store in the spider's state.
    state: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RunProgress:
    """The run as it was when a dedicated worker reported."""

    state: str
    version: int
    is_leader: bool
    is_closed: bool
    # A command is still adding seeds.
    is_seeding: bool
    seeds_given: int
    seeds_taken: int
    queued: int
    active: int
    failed: int
    discovered: int
    recorded: int
    spent_budget: Literal["", "pages", "time"]
    # How long before this report the last one was, by any worker.
    seconds_since_check_in: float

    @property
    def has_no_work(self) -> bool:
        return not self.active and (not self.queued or bool(self.spent_budget))


class WorkerNotWanted(CrawleryError):
    """The run is gone or is another worker's, or Redis has lost something that this worker recorded."""


class Membership:
    """One dedicated worker's part in its run. The methods that change the run may raise `WorkerNotWanted`."""

    def __init__(self, redis: RedisConnection, run_id: str, worker: str) -> None:
        self._redis, self._run_id, self._worker = redis, run_id, worker
        # The run's count of calls of `record`, after this worker's last.
        self.recorded = 0

    def _key(self, key: Key, **parts: object) -> str:
        return self._redis.key(key, run=self._run_id, **parts)

    def check_in(self, report: Report) -> RunProgress:
        reply = self._redis.script(
            "check_in",
            run=self._run_id,
            worker=self._worker,
            recorded=self.recorded,
            joins=report.joins,
            leaves=report.leaves,
            spider_problem=report.spider_problem,
            seeds_taken=report.seeds_taken,
            holds_queue=report.holds_queue,
            closes_run=report.closes_run,
            has_closed=report.has_closed,
            state=report.state,
        )
        return RunProgress(**_unless_unwanted(reply))

    def remove(self) -> None:
        """Make room at once for a successor, after the worker has died."""
        self._redis.command("ZREM", self._key(Key.DEDICATED_WORKERS), self._worker)

    def given_seeds(self, start: int) -> list[QueuedRequest]:
        """A batch of the seeds that commands have given, from this position on."""
        entries = self._redis.command("LRANGE", self._key(Key.GIVEN_SEEDS), start, start + BATCH - 1)
        return [QueuedRequest.decode(entry.decode()) for entry in entries]

    def state(self) -> dict[str, str]:
        stored = self._redis.command("HGETALL", self._key(Key.SPIDER_STATE))
        return {name.decode(): value.decode() for name, value in stored.items()}

    def store_state(self, name: str, value: str) -> None:
        self._redis.command("HSET", self._key(Key.SPIDER_STATE), name, value)

    def is_failed(self, request_id: int) -> bool:
        """False once `crawlery retry` has queued a failed request again."""
        return bool(self._redis.command("HEXISTS", self._key(Key.FAILED), request_id))

    def record(
        self, candidates: Sequence[Candidate], seeds: SeedBatch, outcome: Outcome | None = None
    ) -> list[PageTask]:
        """Offer candidates, and then end a request that has no lease. Returns the tasks to send.

        Of `seeds`, only the privileges of their hosts and origins count. This waits while Redis is full or
        the result store is behind.
        """
        released = []
        for start in range(0, max(len(candidates), 1), BATCH):
            ended = outcome if start + BATCH >= len(candidates) else None
            while "must_wait" in (
                reply := self._record_batch(candidates[start : start + BATCH], seeds, ended)
            ):
                time.sleep(0.1)
            self.recorded = reply["recorded"]
            released += released_tasks(reply)
        return released

    def _record_batch(
        self, candidates: Sequence[Candidate], seeds: SeedBatch, ended: Outcome | None
    ) -> dict[str, Any]:
        reply = self._redis.script(
            "record",
            *pack(ended.to_commit(list(ended.output.refused)) if ended else Commit(0)),
            run=self._run_id,
            worker=self._worker,
            recorded=self.recorded,
            candidates=candidates,
            private_hosts=list(seeds.private_hosts),
            origins=seeds.origins,
            ending=ended and _ending(ended),
        )
        return _unless_unwanted(reply)

    def borrow(self, host: str, loan: str, seconds: float, crawl_delay: float | None) -> float:
        """Ask for one of a host's connections. Returns the seconds to wait, or 0 once it is lent."""
        delay = None if crawl_delay is None else milliseconds(crawl_delay)
        reply = self._redis.script(
            "borrow", run=self._run_id, host=host, loan=loan, duration=milliseconds(seconds), delay=delay
        )
        return float(_unless_unwanted(reply)["wait"]) / 1000

    def end_loan(self, host: str, loan: str, feedback: Feedback, seconds: float) -> None:
        self._redis.script(
            "end_loan",
            run=self._run_id,
            host=host,
            loan=loan,
            feedback=feedback.to_lua(),
            duration=milliseconds(seconds),
        )

    def end_leases(self) -> None:
        """The first step in emptying the run. No earlier worker can commit anything after it."""
        self._redis.scan_script("empty_run", run=self._run_id, worker=self._worker)

    def empty_run(self) -> None:
        """Forget every request of the run, whether it is queued or has ended."""
        self.end_leases()
        lasting = {self._key(key).encode() for key in _LASTING_KEYS}
        hosts, cookies = self._key(Key.RUN_HOST, host="").encode(), self._key(Key.COOKIES, site="").encode()
        cursor = None
        while cursor != 0:
            pattern = self._key(Key.RUN) + ":*"
            cursor, keys = self._redis.command("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 2 * BATCH)
            for key in keys:
                if key.startswith(hosts):
                    self._redis.command("HDEL", key, *_HOST_COUNTS)
                elif key not in lasting and not key.startswith(cookies):
                    self._redis.command("UNLINK", key)


def _unless_unwanted(reply: dict[str, Any]) -> dict[str, Any]:
    if not reply:
        raise WorkerNotWanted("the crawl has another worker, or Redis has lost a part of it")
    return reply


def _ending(outcome: Outcome) -> dict[str, object]:
    record, download = outcome.record, outcome.download
    return {
        "fingerprint": str(record.id),
        "host": host_of(record.url),
        "outcome": record.outcome,
        "reason": record.reason or "",
        "items": len(outcome.output.items),
        "pages": int(outcome.spends_page_budget),
        "stats": feedback_from(download).stats if download.response else {},
        "may_be_retried": record.request is not None,
    }
