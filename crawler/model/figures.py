"""The figures of a run. They are small enough to keep, so that each run is read only once."""

from dataclasses import dataclass, field
from typing import Any, Self

from crawler.reasons import http_reason

# Some spiders use data as the names of fields, so only this many are counted for each type of item.
MAX_FIELDS = 500
SAMPLED_SEEDS = 64
SAMPLED_ITEMS = 50
# With these the site says for certain that a page is gone, which is a change and not a fault.
GONE = (http_reason(404), http_reason(410))


@dataclass(frozen=True)
class ItemFigures:
    count: int
    # For each field, the number of items in which it is not empty.
    filled: dict[str, int]
    # For each field, how many different values it has in the first `SAMPLED_ITEMS` items.
    distinct: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Failures:
    count: int
    # The URL and the detail of the first.
    example: str


@dataclass(frozen=True)
class Figures:
    # How many requests each parser had. A chain of redirects counts as one request.
    requests_by_parser: dict[str, int]
    items_by_type: dict[str, ItemFigures]
    failures_by_reason: dict[str, Failures]
    # The page that most redirects ended on, and how many did.
    redirect_end: str
    redirect_end_count: int
    # The method and the URL of the request that ended last. Its query is left out, as it may hold a password.
    last_request: str
    # The fields below are missing from the figures that store format 2 kept.
    # How many pages were fetched and parsed, and how many of those a browser cut short.
    succeeded: int | None = None
    cut_short: int = 0
    has_saved_files: bool = False
    # By reason, the failures that any run may have: those of dead hosts, and of what pages refer to.
    ordinary_failures: dict[str, int] = field(default_factory=dict)
    dead_host_requests: int = 0
    # By reason, the links that were not followed and the requests that were skipped.
    left_out: dict[str, int] = field(default_factory=dict)
    # The lowest ids among its seeds. Ids are hashes, so two runs sample the seeds that they share alike.
    seed_sample: list[int] = field(default_factory=list)

    @property
    def requests(self) -> int:
        return sum(self.requests_by_parser.values())

    @property
    def items(self) -> int:
        return sum(figures.count for figures in self.items_by_type.values())

    @property
    def failed_share(self) -> float:
        failed = sum(one.count for reason, one in self.failures_by_reason.items() if reason not in GONE)
        return failed / max(self.requests, 1)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        by_type = {name: ItemFigures(**one) for name, one in values["items_by_type"].items()}
        by_reason = {name: Failures(**one) for name, one in values["failures_by_reason"].items()}
        nested: dict[str, Any] = {"items_by_type": by_type, "failures_by_reason": by_reason}
        return cls(**values | nested)
