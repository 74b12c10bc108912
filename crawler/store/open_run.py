"""A stored run, together with the open store that holds it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status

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

    @classmethod
    def of(cls, run: Run, store: "Store", status: Status | None) -> "OpenRun":
        config = run.config
        return cls(store, run.name, run.id, run.number, config.options.content, status, config.identity_rules)
