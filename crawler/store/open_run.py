"""A stored run, together with the open store that holds it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.coverage import Coverage

if TYPE_CHECKING:
    from crawler.store.store import Store


@dataclass(frozen=True)
class OpenRun:
    store: "Store"
    name: str
    id: str
    number: int
    # The crawl's --content, where that is known.
    content: str | None = None
    # Only the latest run has one, and only while Redis knows the crawl.
    status: Status | None = None
    # Its --ignore-param and --sort-params are included where they are known.
    identity: IdentityRules = LATEST_IDENTITY
    # Says so if the store lacks results that Redis counts as stored.
    loss: str | None = None
    # This is known when `status` is.
    coverage: Coverage | None = None

    @classmethod
    def of(cls, run: Run, store: "Store", status: Status) -> "OpenRun":
        config = run.config
        options, rules = config.options, config.identity_rules
        ended_on_budget = bool(status.queued or config.source_ended_on_budget)
        coverage = Coverage.of(
            options, config.start_digest, ended_on_budget=ended_on_budget, is_reparse=config.is_reparse
        )
        return cls(store, run.name, run.id, run.number, options.content, status, rules, coverage=coverage)
