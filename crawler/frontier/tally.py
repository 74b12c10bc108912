"""The counts of a run that never passed through the frontier, so that `status` can show it."""

from collections import Counter
from dataclasses import dataclass, field

from crawler.frontier.connection import RedisConnection
from crawler.model.record import Record


@dataclass
class Tally:
    # Both are named as in Redis; see lua/lib/base.lua.
    counts: Counter[str] = field(default_factory=Counter)
    stats: Counter[str] = field(default_factory=Counter)

    def add(self, record: Record, items: int, *, is_page: bool) -> None:
        self.counts.update({"discovered": 1, record.outcome: 1, "items": items, "pages": int(is_page)})
        if record.reason:
            self.stats[f"{record.outcome}:{record.reason}"] += 1
        if record.status:
            self.stats[f"status:{record.status}"] += 1


def put_tally(redis: RedisConnection, run_id: str, tally: Tally) -> None:
    redis.script("tally", run=run_id, counts=tally.counts, stats=tally.stats)
