"""How much of a site a run was asked to crawl. Runs can be compared only if they were asked for the same."""

import math
from dataclasses import dataclass
from typing import Any, Self

from crawler.options import Options
from crawler.reasons import Reason

_BUDGETS = ("max_pages", "max_time")
_LIMITS = {
    "max_depth": Reason.TOO_DEEP,
    "max_pages_per_host": Reason.HOST_FULL,
    "max_pages_per_domain": Reason.DOMAIN_FULL,
    "max_queued": Reason.QUEUE_FULL,
}
_WIDENING_SWITCHES = ("sitemaps", "documents", "ignore_robots")
_LISTS = ("include", "exclude", "allow_domain")


@dataclass(frozen=True)
class Coverage:
    # Whether it ended on --max-pages or --max-time, with requests still queued.
    ended_on_budget: bool = False
    # The options above, by name. This is None for a run from store format 2 or earlier.
    options: dict[str, Any] | None = None
    # See `RunConfig`.
    start_digest: str | None = None
    is_reparse: bool = False

    @classmethod
    def of(
        cls, options: Options, start_digest: str | None, *, ended_on_budget: bool, is_reparse: bool = False
    ) -> Self:
        names = (*_BUDGETS, *_LIMITS, *_WIDENING_SWITCHES, "any_host", "extract")
        values = {name: getattr(options, name) for name in names}
        lists = {name: sorted(getattr(options, name)) for name in _LISTS}
        return cls(ended_on_budget, values | lists, start_digest, is_reparse)

    @property
    def may_end_early(self) -> bool:
        """Whether it may have stopped before the pages that give items."""
        return self.ended_on_budget or (self.options or {}).get("max_depth") is not None

    @property
    def extract(self) -> str | None:
        return (self.options or {}).get("extract")

    def has_smaller_budget(self, other: "Coverage") -> bool:
        """A budget that the run has not reached does not count."""
        if not (self.options and other.options):
            return self.ended_on_budget and not other.ended_on_budget
        return self.ended_on_budget and _has_lower(_BUDGETS, self.options, other.options)

    def narrowings(self, other: "Coverage") -> set[Reason | None]:
        """The ways in which its scope is narrower than the other's.

        Each is the reason for which a link is then left out, or None if no link shows it.
        """
        own, others = self.options, other.options
        if not (own and others):
            return set()
        includes_all = not own["include"] or (others["include"] and {*own["include"]} >= {*others["include"]})
        lacks_domains = others["any_host"] or {*others["allow_domain"]} - {*own["allow_domain"]}
        is_narrower: dict[Reason | None, object] = {
            Reason.NOT_INCLUDED: not includes_all,
            Reason.EXCLUDED: {*own["exclude"]} - {*others["exclude"]},
            Reason.OUT_OF_SCOPE: lacks_domains and not own["any_host"],
            None: any(others[name] and not own[name] for name in _WIDENING_SWITCHES),
            **{reason: _has_lower((name,), own, others) for name, reason in _LIMITS.items()},
        }
        return {reason for reason, applies in is_narrower.items() if applies}


def _has_lower(names: tuple[str, ...], own: dict[str, Any], others: dict[str, Any]) -> bool:
    return any(_limit(own[name]) < _limit(others[name]) for name in names)


def _limit(value: float | None) -> float:
    return math.inf if value is None else value
